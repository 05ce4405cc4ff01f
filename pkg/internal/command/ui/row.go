package ui

import "github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"

// ref is names.Ref as the page has it.
type ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// row is one object in the grid.
type row struct {
	ref
	title   string
	Summary string   `json:"summary"`
	Errors  []string `json:"errors,omitempty"`
	// Attention is set if `navarch status` would list it.
	Attention bool `json:"attention,omitempty"`
	Drifted   bool `json:"drifted,omitempty"`
	// Rollout is why its staged rollout is not complete, if it is not.
	Rollout string `json:"rollout,omitempty"`
	Cells   []cell `json:"cells"`
}

// cell is an object's copy in one member.
type cell struct {
	view.Copy
	State view.State  `json:"state"`
	Drift *view.Drift `json:"drift,omitempty"`
}

func rowOf(object *view.Object) row {
	return row{
		ref: ref(object.Ref), title: object.Object, Summary: object.Summary, Errors: object.Binding.Errors, Cells: cellsOf(object),
		Attention: object.NeedsAttention(), Drifted: object.Binding.Drift != nil, Rollout: object.Binding.RolloutReason,
	}
}

func cellsOf(object *view.Object) []cell {
	cells := []cell{}
	for _, c := range object.Copies() {
		cells = append(cells, cell{Copy: c, State: c.State(), Drift: c.Drift})
	}
	return cells
}
