package pause

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

type resuming struct {
	scope
	yes, force, dryRun bool
	format             command.Format
	in                 io.Reader
	// out receives the preview. notes receives the other messages, which must not be mixed with the output of -o.
	out, notes io.Writer
}

// NewResumeCommand returns `navarch resume`.
func NewResumeCommand(flags command.Flags) *cobra.Command {
	var r resuming
	c := &cobra.Command{
		Use:     "resume NAME|--all",
		Short:   "End a member's pause or release its brake, after listing what that will change",
		Example: "  navarch resume --all --dry-run\n  navarch resume member1",
		RunE: func(c *cobra.Command, args []string) error {
			r.in, r.out, r.notes = c.InOrStdin(), c.OutOrStdout(), r.format.Progress(c)
			if err := r.connect(c.Context(), flags, args); err != nil {
				return err
			}
			return r.hub.Explain(r.run(c.Context()))
		},
	}
	r.add(c, "End the pause of the hub and of every member")
	r.format.Add(c)
	c.Flags().BoolVarP(&r.yes, "yes", "y", false, "Do not ask for confirmation")
	c.Flags().BoolVar(&r.force, "force", false, "With --yes, resume even a member whose list of changes is incomplete")
	c.Flags().BoolVar(&r.dryRun, "dry-run", false, "List what would change, and stay paused")
	return c
}

func (r *resuming) run(ctx context.Context) error {
	all, err := pause.OfHub(ctx, r.hub)
	if err != nil {
		return err
	}
	previews := []preview{}
	for _, cluster := range r.clusters {
		p := preview{Member: cluster.Name, Pause: pause.Of(cluster, all), leaving: !cluster.DeletionTimestamp.IsZero()}
		if removal.Engaged(cluster) {
			if err := r.listBraked(ctx, &p, cluster); err != nil {
				return err
			}
		}
		if p.Pause != nil || len(p.Braked) > 0 {
			previews = append(previews, p)
		}
	}
	if err := r.survey(ctx, previews); err != nil {
		return err
	}
	err = command.Show(r.format, r.out, previews, printPreviews)
	subject := "every member"
	if !r.all {
		subject = r.clusters[0].Name
	}
	switch idle := len(previews) == 0; {
	case err != nil:
		return err
	case idle && !r.all:
		fmt.Fprintf(r.notes, "%s is not paused.\n", subject)
		return nil
	case idle && all == nil:
		fmt.Fprintln(r.notes, "Nothing is paused.")
		return nil
	case r.dryRun:
		fmt.Fprintln(r.notes, "Nothing was changed (dry run).")
		return nil
	case !r.yes:
		if err := command.Confirm(ctx, r.in, r.notes, "Resume "+subject+"?"); err != nil {
			return err
		}
	case !r.force:
		// With --yes, nobody reads the warning that a list is incomplete.
		if i := slices.IndexFunc(previews, func(p preview) bool { return p.Incomplete != "" }); i >= 0 {
			return fmt.Errorf("what resuming %s would change is not fully known, so nothing was changed: try again, resume the other members by name, or add --force", previews[i].Member)
		}
	}
	if err := r.lift(ctx, all); err != nil {
		return err
	}
	for _, p := range previews {
		if err := r.releaseBrake(ctx, p); err != nil {
			return fmt.Errorf("releasing the brake of %s: %w", p.Member, err)
		}
	}
	fmt.Fprintf(r.notes, "Resumed %s.\n", subject)
	if all != nil && !r.all {
		fmt.Fprintln(r.notes, "The rest of the hub stays paused until you run: navarch resume --all")
	}
	return nil
}

// survey asks each member's controllers which writes they are holding back, so that the list shows exactly what resuming will do.
func (r *resuming) survey(ctx context.Context, previews []preview) error {
	id := string(uuid.NewUUID())
	var asked []string
	for i := range previews {
		p := &previews[i]
		if p.Pause == nil {
			continue
		}
		if p.leaving {
			p.Incomplete = "it is being unjoined, and resuming finishes that: see `navarch unjoin " + p.Member + " --dry-run`"
			continue
		}
		p.Incomplete = fmt.Sprintf("no manager has answered within %s: check that navarch-manager is running", r.wait)
		if err := client.IgnoreNotFound(pause.Ask(ctx, r.hub, p.Member, id)); err != nil {
			return err
		}
		asked = append(asked, p.Member)
	}
	_, err := r.await(ctx, asked, func(m *v1alpha1.Member) bool {
		if m.Status.Pause == nil || m.Status.Pause.Survey == nil || m.Status.Pause.Survey.ID != id {
			return false
		}
		p, survey := &previews[slices.IndexFunc(previews, func(p preview) bool { return p.Member == m.Name })], m.Status.Pause.Survey
		p.Incomplete, p.Counts, p.Changes = survey.Incomplete, survey.Counts, survey.Changes
		return true
	})
	return err
}

// lift ends the pauses that were shown. It fails if someone has started another since then.
func (r *resuming) lift(ctx context.Context, all *v1alpha1.Pause) error {
	now, err := pause.OfHub(ctx, r.hub)
	if err != nil {
		return err
	}
	var again []string
	if now != nil && !equality.Semantic.DeepEqual(now, all) {
		again = append(again, "the hub")
	}
	for _, shown := range r.clusters {
		fresh := &clusterv1alpha1.Cluster{}
		if err := client.IgnoreNotFound(r.hub.Get(ctx, client.ObjectKeyFromObject(shown), fresh)); err != nil {
			return err
		}
		if own := pause.Of(fresh, nil); own != nil && !equality.Semantic.DeepEqual(own, pause.Of(shown, nil)) {
			again = append(again, shown.Name)
		}
	}
	if len(again) > 0 {
		return errors.New("someone has paused " + strings.Join(again, ", ") + " since this list was made, so nothing was changed: run it again")
	}

	if r.all && now != nil {
		if err := pause.ResumeHub(ctx, r.hub); err != nil {
			return err
		}
		now = nil
	}
	for _, cluster := range r.clusters {
		if err := client.IgnoreNotFound(pause.Resume(ctx, r.hub, cluster.Name, now, time.Now())); err != nil {
			return fmt.Errorf("resuming %s: %w", cluster.Name, err)
		}
	}
	return nil
}
