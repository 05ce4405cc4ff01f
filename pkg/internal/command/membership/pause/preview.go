package pause

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

// preview is what resuming one member will change.
type preview struct {
	Member     string                `json:"member"`
	Pause      *v1alpha1.Pause       `json:"pause"`
	Incomplete string                `json:"incomplete,omitempty"`
	Counts     map[string]int32      `json:"counts,omitempty"`
	Changes    []v1alpha1.HeldChange `json:"changes,omitempty"`
	// Braked lists the removals that the brake holds. lastEdit is the time of the newest edit that caused one.
	Braked   []v1alpha1.HeldChange `json:"braked,omitempty"`
	lastEdit time.Time
	leaving  bool
}

func printPreviews(table printer.Table, previews []preview) {
	for _, p := range previews {
		if len(p.Braked) > 0 {
			fmt.Fprintf(table, "The brake holds %d removals from %s. Resuming it lets them go:\n", len(p.Braked), p.Member)
			printChanges(table, p.Braked)
			fmt.Fprintln(table)
		}
		if p.Pause == nil {
			continue
		}
		fmt.Fprintf(table, "%s is %s.\n", p.Member, printer.Plain(pause.Describe(p.Pause)))
		var counts []string
		unlisted := -len(p.Changes)
		for _, action := range slices.Sorted(maps.Keys(p.Counts)) {
			counts, unlisted = append(counts, fmt.Sprintf("%s %d", action, p.Counts[action])), unlisted+int(p.Counts[action])
		}
		if len(counts) > 0 {
			fmt.Fprintf(table, "Resuming it will %s:\n", printer.Plain(strings.Join(counts, ", ")))
		} else if p.Incomplete == "" {
			fmt.Fprintln(table, "Resuming it will change nothing.")
		}
		printChanges(table, p.Changes)
		if unlisted > 0 {
			fmt.Fprintf(table, "  … and %d more: see `navarch status -o yaml`\n", unlisted)
		}
		if p.Incomplete != "" {
			fmt.Fprintf(table, "Warning: it may change more than is listed, because %s\n", printer.Plain(p.Incomplete))
		}
		fmt.Fprintln(table)
	}
}

func printChanges(table io.Writer, changes []v1alpha1.HeldChange) {
	for _, change := range changes {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", printer.Plain(change.Action), printer.Plain(change.Object), printer.Plain(change.Detail))
	}
}

// listBraked adds to a preview the removals that the brake holds in its member.
func (r *resuming) listBraked(ctx context.Context, p *preview, cluster *clusterv1alpha1.Cluster) error {
	works, err := command.Works(ctx, r.hub, p.Member)
	if err != nil {
		return err
	}
	bindings, err := hub.ListBindings(ctx, r.hub)
	if err != nil {
		return err
	}
	copies, onlyHere := removal.CopiesOf(works, bindings), sets.New[names.Ref]()
	for _, c := range copies {
		if !removal.Elsewhere(c.Binding, p.Member) {
			onlyHere.Insert(names.TemplateOf(c.Binding.Spec.Resource))
		}
	}
	// The release time is that of the newest listed edit, as the hub recorded it. This machine's clock could be ahead, and would release later
	// edits too.
	for ref, at := range removal.Pending(cluster, works, copies, time.Time{}) {
		if !at.IsZero() && !at.After(removal.Released(cluster)) {
			continue
		}
		change := v1alpha1.HeldChange{Action: "delete", Object: ref.String()}
		if volume.Stores(ref.GroupKind()) {
			change.Action, change.Detail = "keep", "unless it is unbound or Disposable"
		} else if onlyHere.Has(ref) {
			change.Detail = "last copy"
		}
		p.Braked = append(p.Braked, change)
		if at.After(p.lastEdit) {
			p.lastEdit = at
		}
	}
	slices.SortFunc(p.Braked, func(a, b v1alpha1.HeldChange) int { return strings.Compare(a.Object, b.Object) })
	return nil
}

// releaseBrake releases the removals that were listed, but none that a later edit has added.
func (r *resuming) releaseBrake(ctx context.Context, p preview) error {
	if p.lastEdit.IsZero() {
		return nil
	}
	return client.IgnoreNotFound(command.AnnotateCluster(ctx, r.hub, p.Member, v1alpha1.ReleaseBrakeAnnotation, p.lastEdit.UTC().Format(time.RFC3339Nano)))
}
