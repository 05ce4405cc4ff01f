package drain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

type drain struct {
	dryRun, force, yes bool
	timeout            time.Duration
	format             command.Format

	member string
	api    *server.Server
	// progress receives the messages for people. With -o it is standard error.
	progress io.Writer
}

// NewCommand returns `navarch drain`.
func NewCommand(flags command.Flags) *cobra.Command {
	var d drain
	c := &cobra.Command{
		Use:   "drain NAME",
		Short: "Move everything out of a member, and wait until its replacements are healthy",
		Long: "Cordon a member and move its objects to others. Each old copy runs until its replacement is healthy, unless its policy's purge mode says otherwise.\n" +
			"The drain waits for Jobs and other batch workloads that have started. They stay in the member after they finish.\n" +
			"Objects that cannot move stay in the member. The command lists them and exits with code 1.\n" +
			"The drain continues if this command is interrupted. To end it, run `navarch uncordon`.",
		Example: "  navarch drain member1 --dry-run\n  navarch drain member1 --timeout 30m",
		Args:    command.ClusterName,
		RunE: func(c *cobra.Command, args []string) (err error) {
			if d.timeout < 0 {
				return errors.New("--timeout cannot be negative: use 0 for no limit")
			}
			d.member, d.progress = args[0], d.format.Progress(c)
			d.api, err = flags.Installed(c.Context())
			if err != nil {
				return err
			}
			return d.run(c)
		},
	}
	addDryRun(c, &d.dryRun)
	c.Flags().BoolVar(&d.force, "force", false, "Until the member is uncordoned, override tolerations, move running Jobs, and remove the objects that no other member can take")
	c.Flags().BoolVarP(&d.yes, "yes", "y", false, "Do not ask before --force")
	c.Flags().DurationVar(&d.timeout, "timeout", 0, "How long to wait; 0 for no limit")
	d.format.Add(c)
	return c
}

func (d *drain) run(c *cobra.Command) error {
	ctx := c.Context()
	// A dry run comes first, so that a user who lacks the rights to follow the drain does not start it.
	left, err := d.simulate(ctx)
	if err != nil {
		return err
	}
	for _, o := range left {
		if d.dryRun || d.force && (o.State == lost || o.restarts) {
			fmt.Fprintln(d.progress, o.describe(wouldVerbs))
		}
	}
	if d.dryRun {
		if count(left, stays) == 0 {
			say(d.progress, d.member, "drained", true)
		}
		return d.finish(c.OutOrStdout(), left)
	}
	// More objects may be removed than are listed, because --force applies for as long as the taint stays.
	if d.force && !d.yes {
		question := fmt.Sprintf("Until you uncordon %s, Navarch will restart its running Jobs elsewhere and delete the objects that cannot move (now: %s). Force the drain?", d.member, printer.Objects(count(left, lost)))
		if err := command.Confirm(ctx, c.InOrStdin(), d.progress, question); err != nil {
			return err
		}
	}
	if _, _, err := command.EditTaints(ctx, d.api, d.member, false, d.taint); err != nil {
		return err
	}
	say(d.progress, d.member, "cordoned", false)
	if left, err = d.follow(ctx, left); err != nil {
		return err
	}
	if count(left, moving, running, lost, stays) == 0 {
		say(d.progress, d.member, "drained", false)
	}
	return d.finish(c.OutOrStdout(), left)
}

func (d *drain) taint(taints []corev1.Taint) ([]corev1.Taint, error) {
	taint := draining
	if d.force {
		taint.Value = v1alpha1.DrainForce
	}
	return command.WithTaint(command.WithTaint(taints, cordoned), taint), nil
}

// simulate simulates the drain, and returns the objects that it would find in the member.
func (d *drain) simulate(ctx context.Context) ([]object, error) {
	cluster, _, err := command.EditTaints(ctx, d.api, d.member, true, d.taint)
	if err != nil {
		return nil, err
	}
	if held := view.HeldRemovals(cluster); held != "" {
		fmt.Fprintf(d.progress, "Note: a drain does not release the brake. %s.\n", printer.Plain(held))
	}
	left, err := d.survey(ctx, cluster)
	return left, d.api.Explain(err)
}

// follow prints each change until no object is leaving or the timeout passes. It returns the objects that remain.
func (d *drain) follow(ctx context.Context, left []object) ([]object, error) {
	began, printed, total := time.Now(), map[string]object{}, len(left)
	for {
		start := time.Now()
		now, err := d.survey(ctx)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("interrupted, but the drain continues: run this again to follow it, or `navarch uncordon %s` to end it", d.member)
		} else if err != nil {
			return nil, d.api.Explain(err)
		}
		present := make(map[string]bool, len(now))
		for _, o := range now {
			present[o.Name] = true
			if printed[o.Name] != o {
				printed[o.Name] = o
				fmt.Fprintln(d.progress, o.describe(verbs))
			}
		}
		total = max(total, len(now))
		for _, o := range left {
			if !present[o.Name] {
				fmt.Fprintf(d.progress, "%s has left (%d of %d to go)\n", printer.Plain(o.Name), len(now), total)
			}
		}
		left = now
		if count(left, moving, running, lost) == 0 || d.timeout > 0 && time.Since(began) >= d.timeout {
			return left, nil
		}
		// On a large hub, surveys use at most half of the time.
		select {
		case <-ctx.Done():
		case <-time.After(max(500*time.Millisecond, time.Since(start))):
		}
	}
}

// finish prints the data, and fails unless the member is, or would be, empty.
func (d *drain) finish(out io.Writer, left []object) error {
	if d.format != "" {
		if err := d.format.Print(out, map[string]any{"member": d.member, "left": append([]object{}, left...)}); err != nil {
			return err
		}
	}
	if n := count(left, moving, lost); n > 0 && !d.dryRun {
		return fmt.Errorf("after %s, %s still has %s to move: %s. The drain continues. To end it, run `navarch uncordon %[2]s`", d.timeout, d.member, printer.Objects(n), listed(left, moving, lost))
	}
	if n := count(left, running); n > 0 && !d.dryRun {
		return fmt.Errorf("after %s, %s is still running %s: %s. Wait longer, or use --force to start them again elsewhere", d.timeout, d.member, printer.Objects(n), listed(left, running))
	}
	if n := count(left, stays); n > 0 {
		return fmt.Errorf("%s cannot leave %s: %s. Let their policies choose another member, set the annotation navarch.io/volumes=Keep on those that stay because of their volumes, or use --force to remove them", printer.Objects(n), d.member, listed(left, stays))
	}
	return nil
}

func count(left []object, states ...state) (n int) {
	for _, o := range left {
		if slices.Contains(states, o.State) {
			n++
		}
	}
	return n
}

func listed(left []object, states ...state) (text string) {
	const maxListed = 10
	for i, o := range slices.DeleteFunc(slices.Clone(left), func(o object) bool { return !slices.Contains(states, o.State) }) {
		if i > 0 {
			text += ", "
		}
		if i == maxListed {
			return text + "…"
		}
		text += printer.Plain(o.Name)
	}
	return text
}
