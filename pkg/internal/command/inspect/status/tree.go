package status

import (
	"fmt"
	"io"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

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
