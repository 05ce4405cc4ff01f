package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/navarch-io/navarch/pkg/internal/printer"
)

// maxProblems is how many are printed for people. -o has them all.
const maxProblems = 50

func (r *Fleet) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(printer.Plain(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if r.Warning != "" {
		fmt.Fprintf(table, "Warning: %s.\n\n", r.Warning)
	}
	if r.Paused != "" {
		row("Delivery is " + r.Paused + ". To go on: navarch resume --all")
		fmt.Fprintln(table)
	}
	if len(r.Members) == 0 {
		row("No members yet. Add one with `navarch join NAME --cluster-kubeconfig FILE`.")
	} else {
		row("MEMBER", "READY", "VERSION", "NODES", "CPU", "MEMORY", "TAINTS")
	}
	for _, m := range r.Members {
		if m.Paused != "" {
			m.Ready += ",Paused"
		}
		row(m.Name, m.Ready, m.Version, m.Nodes, m.CPU, m.Memory, strings.Join(m.Taints, ","))
	}

	scope := ""
	if r.Namespace != "" {
		scope = " in " + r.Namespace
	}
	fmt.Fprintf(table, "\nObjects propagated%s: %d. ", scope, r.Objects)
	if len(r.Problems) == 0 {
		row("Nothing is unhealthy.")
		r.printKept(row)
		return table.Flush()
	}
	fmt.Fprintf(table, "Problems: %d.\n\n", len(r.Problems))
	row("OBJECT", "MEMBER", "PROBLEM")
	// A member's own trouble explains its objects', so it comes first.
	problems := slices.Clone(r.Problems)
	slices.SortStableFunc(problems, func(a, b Problem) int {
		rank := func(p Problem) int {
			if p.Object == "Cluster "+p.Member {
				return 0
			}
			return 1
		}
		return rank(a) - rank(b)
	})
	for _, p := range problems[:min(len(problems), maxProblems)] {
		row(p.Object, p.Member, p.Message)
	}
	if more := len(problems) - maxProblems; more > 0 {
		fmt.Fprintf(table, "… and %d more: narrow it with -n, or list all with -o yaml\n", more)
	}
	r.printKept(row)
	return table.Flush()
}
