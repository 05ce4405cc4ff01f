package pause

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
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
