// Package drain is `navarch cordon`, `uncordon`, `taint` and `drain`.
package drain

import (
	"context"
	"fmt"
	"io"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

var (
	cordoned = corev1.Taint{Key: clusterv1alpha1.TaintClusterUnscheduler, Effect: corev1.TaintEffectNoSchedule}
	draining = corev1.Taint{Key: v1alpha1.DrainTaint, Effect: corev1.TaintEffectNoExecute}
)

// NewCordonCommand returns `navarch cordon`.
func NewCordonCommand(flags command.Flags) *cobra.Command {
	return newSwitch(flags, "cordon", "Keep new objects away from a member, and leave those that it has", func(taints []corev1.Taint) []corev1.Taint {
		return with(taints, cordoned)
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
			_, changed, err := retaint(c.Context(), api, args[0], dryRun, func(taints []corev1.Taint) ([]corev1.Taint, error) { return edit(taints), nil })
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

// with adds a taint, or gives its value to the one with the same key and effect, whose clock runs on.
func with(taints []corev1.Taint, taint corev1.Taint) []corev1.Taint {
	if i := slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
		taints[i].Value = taint.Value
		return taints
	}
	return append(taints, taint)
}

// retaint edits a member's taints, and returns its Cluster. The list has other writers, so the write is for the version that was read.
func retaint(ctx context.Context, api *server.Server, name string, dryRun bool, edit func([]corev1.Taint) ([]corev1.Taint, error)) (cluster *clusterv1alpha1.Cluster, changed bool, err error) {
	var options []client.PatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		stored := &clusterv1alpha1.Cluster{}
		if err := api.Get(ctx, client.ObjectKey{Name: name}, stored); err != nil {
			return err
		}
		cluster = stored.DeepCopy()
		if cluster.Spec.Taints, err = edit(cluster.Spec.Taints); err != nil {
			return err
		}
		if changed = !equality.Semantic.DeepEqual(cluster.Spec.Taints, stored.Spec.Taints); !changed {
			return nil
		}
		return api.Patch(ctx, cluster, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), options...)
	})
	if apierrors.IsNotFound(err) {
		return nil, false, fmt.Errorf("no member is named %s: `navarch status` lists them", name)
	}
	return cluster, changed, api.Explain(err)
}
