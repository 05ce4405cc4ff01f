package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// maxProblems limits the rows of each table. The output of -o has them all.
const maxProblems = 50

func printFleet(out io.Writer, r *view.Fleet) error {
	table := printer.NewTable(out)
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
		printKept(r, row)
		return table.Flush()
	}
	fmt.Fprintf(table, "Problems: %d.\n\n", len(r.Problems))
	row("OBJECT", "MEMBER", "PROBLEM")
	// The problems of members come first, because they often explain those of objects.
	var ofMembers, ofObjects []view.Problem
	for _, p := range r.Problems {
		if p.OfMember {
			ofMembers = append(ofMembers, p)
		} else {
			ofObjects = append(ofObjects, p)
		}
	}
	problems := slices.Concat(ofMembers, ofObjects)
	for _, p := range problems[:min(len(problems), maxProblems)] {
		row(p.Object, p.Member, p.Message)
	}
	if more := len(problems) - maxProblems; more > 0 {
		fmt.Fprintf(table, "… and %d more: choose one namespace with -n, or list them all with -o yaml\n", more)
	}
	printKept(r, row)
	return table.Flush()
}

func printKept(r *view.Fleet, row func(cells ...string)) {
	if len(r.Kept) == 0 {
		return
	}
	row()
	row(fmt.Sprintf("Kept for their data: %d. A kept volume is used again if its workload returns. To remove one, delete it in its member.", len(r.Kept)))
	row()
	row("OBJECT", "MEMBER", "MADE FOR")
	for _, kept := range r.Kept[:min(len(r.Kept), maxProblems)] {
		row(kept.Object, kept.Member, kept.For)
	}
	if more := len(r.Kept) - maxProblems; more > 0 {
		row(fmt.Sprintf("… and %d more: choose one namespace with -n, or list them all with -o yaml", more))
	}
}
