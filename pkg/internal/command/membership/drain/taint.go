// Package drain is `navarch cordon`, `uncordon`, `taint` and `drain`.
package drain

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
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

// NewTaintCommand returns `navarch taint`.
func NewTaintCommand(flags command.Flags) *cobra.Command {
	var dryRun, overwrite bool
	c := &cobra.Command{
		Use:   "taint NAME KEY[=VALUE]:EFFECT[-]...",
		Short: "Add taints to a member, or remove them",
		Long: "Add taints to a member. To remove a taint, end it with -. NoSchedule keeps new objects away unless their policy tolerates it.\n" +
			"NoExecute also moves the objects that the member has, if another member can take them.",
		Example: "  navarch taint member1 gpu=a100:NoSchedule\n  navarch taint member1 outage:NoExecute\n  navarch taint member1 outage-",
		RunE: func(c *cobra.Command, args []string) error {
			// karmadactl wants the kind before the name.
			if len(args) > 2 && (args[0] == "cluster" || args[0] == "clusters") && len(validation.IsDNS1123Label(args[1])) == 0 {
				args = args[1:]
			}
			if len(args) < 2 {
				return fmt.Errorf("give a member's name and at least one taint: %s", c.UseLine())
			}
			if err := command.ClusterName(c, args[:1]); err != nil {
				return err
			}
			edits, err := parseEdits(args[1:])
			if err != nil {
				return err
			}
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			var verb string
			if _, _, err := command.EditTaints(c.Context(), api, args[0], dryRun, func(taints []corev1.Taint) (result []corev1.Taint, err error) {
				result, verb, err = edits.apply(taints, overwrite)
				return result, err
			}); err != nil {
				return err
			}
			say(c.OutOrStdout(), args[0], verb, dryRun)
			return nil
		},
	}
	c.Flags().BoolVar(&overwrite, "overwrite", false, "Replace the value of a taint that has the same key and effect")
	addDryRun(c, &dryRun)
	return c
}

// edits are the arguments of `navarch taint`. A taint to remove may have no effect, and then matches all taints with its key.
type edits struct{ add, remove []corev1.Taint }

func covers(removal, taint corev1.Taint) bool {
	return removal.Key == taint.Key && (removal.Effect == "" || removal.Effect == taint.Effect)
}

func parseEdits(args []string) (e edits, err error) {
	for _, arg := range args {
		text, removal := strings.CutSuffix(arg, "-")
		taint, err := parseTaint(text, removal)
		if err != nil {
			return e, fmt.Errorf("%q is not a valid taint: %w", arg, err)
		}
		if slices.ContainsFunc(slices.Concat(e.add, e.remove), func(other corev1.Taint) bool { return covers(other, taint) || covers(taint, other) }) {
			return e, fmt.Errorf("the taint %s is named twice: name it once", taint.Key)
		}
		switch {
		case scheduler.FollowsHealth(taint):
			return e, fmt.Errorf("the taint %s is set by the manager from the member's Ready condition: use `navarch cordon` to keep objects away", taint.ToString())
		case removal:
			e.remove = append(e.remove, taint)
		case taint.Key == v1alpha1.DrainTaint:
			return e, fmt.Errorf("the taint %s is reserved for drains: use `navarch drain`", taint.Key)
		default:
			e.add = append(e.add, taint)
		}
	}
	return e, nil
}

func parseTaint(text string, removal bool) (taint corev1.Taint, err error) {
	pair, effect, hasEffect := strings.Cut(text, ":")
	taint.Key, taint.Value, _ = strings.Cut(pair, "=")
	taint.Effect = corev1.TaintEffect(effect)
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	switch {
	case len(validation.IsQualifiedName(taint.Key)) > 0:
		return taint, errors.New("its key must be a valid label key")
	case len(validation.IsValidLabelValue(taint.Value)) > 0:
		return taint, errors.New("its value must be a valid label value")
	case (hasEffect || !removal) && !slices.Contains(effects, taint.Effect):
		return taint, errors.New("end it with :NoSchedule, :PreferNoSchedule or :NoExecute")
	}
	return taint, nil
}

// apply returns the taints with the edits made, and kubectl's word for that.
func (e edits) apply(taints []corev1.Taint, overwrite bool) (result []corev1.Taint, verb string, err error) {
	switch {
	case len(e.remove) == 0:
		verb = "tainted"
	case len(e.add) == 0:
		verb = "untainted"
	default:
		verb = "modified"
	}
	for _, removal := range e.remove {
		count := len(taints)
		taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool { return covers(removal, t) })
		if len(taints) == count {
			return nil, "", fmt.Errorf("the member has no taint %s: see its Cluster's spec.taints", strings.TrimSuffix(removal.Key+":"+string(removal.Effect), ":"))
		}
	}
	for _, taint := range e.add {
		if i := slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
			if !overwrite {
				return nil, "", fmt.Errorf("the member has the taint %s already: add --overwrite to replace it", taints[i].ToString())
			}
			verb = "modified"
		}
		taints = command.WithTaint(taints, taint)
	}
	return taints, verb, nil
}
