package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/navarch-io/navarch/pkg/internal/printer"
	"github.com/navarch-io/navarch/pkg/internal/view"
)

// maxProblems is how many are printed for people. -o has them all.
const maxProblems = 50

func printFleet(out io.Writer, r *view.Fleet) error {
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
		printKept(r, row)
		return table.Flush()
	}
	fmt.Fprintf(table, "Problems: %d.\n\n", len(r.Problems))
	row("OBJECT", "MEMBER", "PROBLEM")
	// A member's own trouble explains its objects', so it comes first.
	problems := slices.Clone(r.Problems)
	slices.SortStableFunc(problems, func(a, b view.Problem) int {
		rank := func(p view.Problem) int {
			if p.OfMember {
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
	printKept(r, row)
	return table.Flush()
}

func printKept(r *view.Fleet, row func(cells ...string)) {
	if len(r.Kept) == 0 {
		return
	}
	row()
	row(fmt.Sprintf("Kept for their data: %d. Each is used again if its workload returns. To remove one, delete it in its member.", len(r.Kept)))
	row()
	row("OBJECT", "MEMBER", "MADE FOR")
	for _, kept := range r.Kept[:min(len(r.Kept), maxProblems)] {
		row(kept.Object, kept.Member, kept.For)
	}
	if more := len(r.Kept) - maxProblems; more > 0 {
		row(fmt.Sprintf("… and %d more: narrow it with -n, or list all with -o yaml", more))
	}
}
