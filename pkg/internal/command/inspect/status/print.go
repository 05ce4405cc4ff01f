package status

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// maxProblems limits the rows of each table. The output of -o has them all.
const maxProblems = 50

// maxMembers limits the members that are named for one cause.
const maxMembers = 3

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
	switch {
	case len(r.Problems) > 0:
		fmt.Fprintf(table, "Problems: %d. Causes: %d.\n\n", len(r.Problems), len(r.Causes))
		row("OBJECT", "MEMBER", "PROBLEM")
	case r.Warning != "":
		row("Their health is unknown. To see why, run: navarch doctor")
	default:
		row("Nothing is unhealthy.")
	}
	printFirst(table, r.Causes, func(cause view.Cause) { printCause(table, cause) })
	if len(r.Kept) == 0 {
		return
	}
	row()
	row(fmt.Sprintf("Kept for their data: %d. A kept volume is used again if its workload returns. To remove one, delete it in its member.", len(r.Kept)))
	row()
	row("OBJECT", "MEMBER", "MADE FOR")
	printFirst(table, r.Kept, func(kept view.Kept) { row(kept.Object, kept.Member, kept.For) })
}

func printCause(table printer.Table, cause view.Cause) {
	table.Row(cause.Subject, cmp.Or(someOf(cause.Members[:min(len(cause.Members), maxMembers)], len(cause.Members)), "-"), cause.Message)
	var examples []string
	for _, example := range cause.Examples {
		examples = append(examples, example.Object)
	}
	if len(examples) > 0 && examples[0] != cause.Subject {
		table.Row("", "", "Affects "+printer.Objects(cause.Objects)+": "+someOf(examples, cause.Objects))
	}
	table.Row("", "", "Next: "+cause.Next)
}

// someOf lists the first of a number of names.
func someOf(first []string, total int) string {
	if total > len(first) {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), total-len(first))
	}
	return strings.Join(first, ", ")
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

type branch struct {
	text     string
	errors   []string
	children []branch
}

func printObject(out printer.Table, r *view.Object) {
	below := memberBranches(r.Members)
	if b := r.Binding; b != nil {
		below = []branch{{text: b.Name + "   " + strings.Join(b.TrueConditions, ", "), errors: b.Errors, children: memberBranches(b.Members)}}
	}
	if r.Policy != "" {
		below = []branch{{text: r.Policy, children: below}}
	}
	if r.Rollout != nil {
		below = append(below, branch{text: r.Rollout.Policy + "   " + rollout.Summary(r.Rollout)})
	}
	if r.Warning != "" {
		fmt.Fprintf(out, "Warning: %s.\n\n", r.Warning)
	}
	branch{text: r.Object + "   " + r.Summary, errors: r.Errors, children: below}.write(out, "", "")
	if r.Next != "" {
		fmt.Fprintf(out, "\nNext: %s\n", printer.Plain(r.Next))
	}
}

func memberBranches(members []view.Copy) []branch {
	var nameWidth, stateWidth int
	for _, m := range members {
		nameWidth, stateWidth = max(nameWidth, len(m.Name)), max(stateWidth, len(m.Description()))
	}
	branches := make([]branch, len(members))
	for i, m := range members {
		branches[i] = branch{text: fmt.Sprintf("%-*s   %-*s", nameWidth, m.Name, stateWidth, m.Description()), errors: m.Errors}
		if m.Work != "" {
			branches[i].text += "   Work " + m.Work
		}
	}
	return branches
}

// write prints a branch. lead goes before its own line, and indent before every line below it.
func (b branch) write(out io.Writer, lead, indent string) {
	fmt.Fprintln(out, lead+strings.TrimSpace(printer.Plain(b.text)))
	stem := "  "
	if len(b.children) > 0 {
		stem = "│ "
	}
	for _, message := range b.errors {
		fmt.Fprintln(out, indent+stem+"✗ "+printer.Plain(message))
	}
	for i, child := range b.children {
		if i < len(b.children)-1 {
			child.write(out, indent+"├─ ", indent+"│  ")
		} else {
			child.write(out, indent+"└─ ", indent+"   ")
		}
	}
}
