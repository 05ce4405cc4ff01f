// Package drain is `navarch cordon`, `uncordon`, `taint` and `drain`.
package drain

import (
	"fmt"
	"io"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
)

var (
	cordoned = corev1.Taint{Key: clusterv1alpha1.TaintClusterUnscheduler, Effect: corev1.TaintEffectNoSchedule}
	draining = corev1.Taint{Key: v1alpha1.DrainTaint, Effect: corev1.TaintEffectNoExecute}
)

// NewCordonCommand returns `navarch cordon`.
func NewCordonCommand(flags command.Flags) *cobra.Command {
	return newSwitch(flags, "cordon", "Stop placing new objects on a member, without moving those that it has", func(taints []corev1.Taint) []corev1.Taint {
		return command.WithTaint(taints, cordoned)
	})
}

// NewUncordonCommand returns `navarch uncordon`.
func NewUncordonCommand(flags command.Flags) *cobra.Command {
	return newSwitch(flags, "uncordon", "Undo cordon and drain, so that a member gets objects again", func(taints []corev1.Taint) []corev1.Taint {
		return slices.DeleteFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&cordoned) || t.MatchTaint(&draining) })
	})
}

func newSwitch(flags command.Flags, verb, short string, edit func([]corev1.Taint) []corev1.Taint) *cobra.Command {
	var dryRun bool
	c := &cobra.Command{
		Use: verb + " NAME", Short: short, Example: "  navarch " + verb + " member1", Args: command.ClusterName,
		RunE: func(c *cobra.Command, args []string) error {
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			_, changed, err := command.EditTaints(c.Context(), api, args[0], dryRun, func(taints []corev1.Taint) ([]corev1.Taint, error) { return edit(taints), nil })
			if err != nil {
				return err
			}
			if changed {
				say(c.OutOrStdout(), args[0], verb+"ed", dryRun)
			} else {
				say(c.OutOrStdout(), args[0], "already "+verb+"ed", dryRun)
			}
			return nil
		},
	}
	addDryRun(c, &dryRun)
	return c
}

func addDryRun(c *cobra.Command, dryRun *bool) {
	c.Flags().BoolVar(dryRun, "dry-run", false, "Say what would happen, and change nothing")
}

func say(out io.Writer, member, what string, dryRun bool) {
	if dryRun {
		what += " (dry run)"
	}
	fmt.Fprintf(out, "cluster/%s %s\n", member, what)
}
