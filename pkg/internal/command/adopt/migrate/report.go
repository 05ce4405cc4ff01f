package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

type finding struct {
	Object  string `json:"object"`
	Message string `json:"message"`
}

// report is what a migration would do, and would not.
type report struct {
	// Copy and Present count, by kind, what is to be copied and what the hub has already and keeps.
	Copy    map[string]int `json:"copy"`
	Present map[string]int `json:"present,omitempty"`
	// Placements is the number of templates that Karmada has in members.
	Placements  int       `json:"placements"`
	Blockers    []finding `json:"blockers,omitempty"`
	Unsupported []finding `json:"unsupported,omitempty"`
	Notes       []finding `json:"notes,omitempty"`
}

func (p *plan) report() report {
	r := report{Copy: map[string]int{}, Present: map[string]int{}, Blockers: p.blockers, Unsupported: p.unsupported, Notes: p.notes}
	counts := map[bool]map[string]int{false: r.Copy, true: r.Present}
	for _, m := range p.members {
		counts[m.present][clusterKind.Kind]++
	}
	for ref, one := range p.items {
		counts[one.present][ref.Kind]++
	}
	for _, members := range p.placed() {
		r.Placements += min(1, len(members))
	}
	return r
}

func printReport(out printer.Table, r report) {
	list := func(title string, findings []finding) {
		if len(findings) == 0 {
			return
		}
		fmt.Fprintf(out, "%s:\n", title)
		for _, f := range findings {
			fmt.Fprintf(out, "  %s: %s\n", printer.Plain(f.Object), printer.Plain(f.Message))
		}
		out.Row()
	}
	list("What stops the migration", r.Blockers)
	list("Not supported", r.Unsupported)
	if len(r.Unsupported) == 0 {
		fmt.Fprint(out, "Everything is supported.\n\n")
	}
	list("Notes", r.Notes)
	count := func(title string, kinds map[string]int) {
		var parts []string
		for _, kind := range slices.Sorted(maps.Keys(kinds)) {
			parts = append(parts, fmt.Sprintf("%s (%d)", printer.Plain(kind), kinds[kind]))
		}
		if len(parts) > 0 {
			fmt.Fprintf(out, "%s: %s\n", title, strings.Join(parts, ", "))
		}
	}
	count("To copy", r.Copy)
	count("On the hub already, and kept as they are", r.Present)
	fmt.Fprintf(out, "Placements to keep: %d\n", r.Placements)
}
