package plan

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

type report struct {
	Changes  []change  `json:"changes"`
	Warnings []warning `json:"warnings,omitempty"`
	// Unread is what the user may not read, and the plan leaves out.
	Unread []string `json:"unread,omitempty"`
}

type change struct {
	Object         string          `json:"object"`
	Member         string          `json:"member"`
	Action         simulate.Action `json:"action"`
	ReplicasBefore *int32          `json:"replicasBefore,omitempty"`
	ReplicasAfter  *int32          `json:"replicasAfter,omitempty"`
	Note           string          `json:"note,omitempty"`
	LastCopy       bool            `json:"lastCopy,omitempty"`
	Diff           string          `json:"diff,omitempty"`
}

type warning struct {
	Object  string `json:"object"`
	Message string `json:"message"`
}

func describe(plan *simulate.Plan, withDiffs bool) (*report, error) {
	r := &report{Changes: []change{}, Unread: plan.Unread}
	for _, planned := range plan.Changes {
		row := change{Object: planned.Ref.String(), Member: planned.Member, Action: planned.Action, Note: planned.Note, LastCopy: planned.LastCopy}
		var before, after *unstructured.Unstructured
		if planned.Before != nil {
			before, row.ReplicasBefore = planned.Before.Manifest, planned.Before.Replicas
		}
		if planned.After != nil {
			after, row.ReplicasAfter = planned.After.Manifest, planned.After.Replicas
		}
		// Nothing is sent to a member that is lost.
		if withDiffs && planned.Action != simulate.Lose {
			var err error
			row.Diff, err = manifest.Diff(planned.Member, planned.Ref, before, after)
			if err != nil {
				return nil, err
			}
		}
		r.Changes = append(r.Changes, row)
	}
	for _, w := range plan.Warnings {
		r.Warnings = append(r.Warnings, warning{Object: w.Ref.String(), Message: w.Message})
	}
	return r, nil
}

var verbs = map[simulate.Action]string{
	simulate.Create: "create", simulate.Edit: "change", simulate.MoveIn: "move in", simulate.MoveOut: "move out", simulate.Remove: "remove", simulate.Lose: "lose",
	simulate.Keep: "keep",
}

func printReport(out printer.Table, r *report) {
	if len(r.Changes) == 0 {
		out.Row("No member would change.")
	} else {
		out.Row("OBJECT", "MEMBER", "ACTION", "REPLICAS", "NOTE")
	}
	for _, c := range r.Changes {
		if c.LastCopy {
			c.Note = strings.TrimSpace(c.Note + " (last copy)")
		}
		out.Row(c.Object, c.Member, verbs[c.Action], c.replicas(), c.Note)
	}
	for _, c := range r.Changes {
		if c.Diff != "" {
			out.Row()
		}
		printer.Lines(out, c.Diff)
	}
	// Warnings come last, so that a long diff does not push them off the screen.
	if len(r.Warnings)+len(r.Unread) > 0 {
		out.Row()
	}
	for _, w := range r.Warnings {
		out.Row("Warning: " + w.Object + ": " + w.Message)
	}
	if len(r.Unread) > 0 {
		out.Row("Left out, because you may not read them: " + strings.Join(r.Unread, "; "))
	}
}

func (c change) replicas() string {
	switch before, after := ptr.Deref(c.ReplicasBefore, 0), ptr.Deref(c.ReplicasAfter, 0); {
	case c.ReplicasBefore == nil && c.ReplicasAfter == nil:
		return "-"
	case before == after:
		return fmt.Sprint(after)
	default:
		return fmt.Sprintf("%d -> %d", before, after)
	}
}
