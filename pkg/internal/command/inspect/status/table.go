package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// maxProblems limits the rows of each table. The output of -o has them all.
const maxProblems = 50

func printFleet(table printer.Table, r *view.Fleet) {
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(cell, "-")
		}
		table.Row(cells...)
	}
	if r.Warning != "" {
		fmt.Fprintf(table, "Warning: %s.\n\n", r.Warning)
	}
	if r.Paused != "" {
		row("Delivery is " + r.Paused + ". To resume it, run: navarch resume --all")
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
	} else {
		fmt.Fprintf(table, "Problems: %d.\n\n", len(r.Problems))
		row("OBJECT", "MEMBER", "PROBLEM")
	}
	// The problems of members come first, because they often explain those of objects.
	ofMembers := slices.DeleteFunc(slices.Clone(r.Problems), func(p view.Problem) bool { return !p.OfMember })
	ofObjects := slices.DeleteFunc(slices.Clone(r.Problems), func(p view.Problem) bool { return p.OfMember })
	printFirst(table, slices.Concat(ofMembers, ofObjects), func(p view.Problem) { row(p.Object, p.Member, p.Message) })
	if len(r.Kept) == 0 {
		return
	}
	row()
	row(fmt.Sprintf("Kept for their data: %d. A kept volume is used again if its workload returns. To remove one, delete it in its member.", len(r.Kept)))
	row()
	row("OBJECT", "MEMBER", "MADE FOR")
	printFirst(table, r.Kept, func(kept view.Kept) { row(kept.Object, kept.Member, kept.For) })
}

// printFirst prints up to maxProblems items, and says how many it has left out.
func printFirst[T any](table printer.Table, items []T, row func(T)) {
	for _, item := range items[:min(len(items), maxProblems)] {
		row(item)
	}
	if more := len(items) - maxProblems; more > 0 {
		fmt.Fprintf(table, "… and %d more: choose one namespace with -n, or list them all with -o yaml\n", more)
	}
}
