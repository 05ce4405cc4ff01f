package ui

import (
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/view"
)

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
	// State is healthy, drifted, pending, unhealthy, failed or unknown.
	State string `json:"state"`
	Drift *drift `json:"drift,omitempty"`
}

type drift struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func describeRow(binding *hub.Binding, down map[string]bool, drifts map[string]*drift) row {
	report := view.OfBinding(binding)
	r := row{
		ref: ref(names.TemplateOf(binding.Spec.Resource)), title: report.Object, Summary: report.Summary, Errors: report.Binding.Errors,
		Drifted: meta.IsStatusConditionTrue(binding.Status.Conditions, v1alpha1.ConditionDrifted), Cells: cells(report, down, drifts),
	}
	if c := meta.FindStatusCondition(binding.Status.Conditions, v1alpha1.ConditionRolledOut); c != nil && c.Status != metav1.ConditionTrue {
		r.Rollout = c.Reason
	}
	r.Attention = len(r.Errors) > 0 || slices.ContainsFunc(r.Cells, func(c cell) bool { return !c.Sound() })
	return r
}

func cells(report *view.Object, down map[string]bool, drifts map[string]*drift) []cell {
	all := []cell{}
	for _, c := range report.Copies() {
		all = append(all, cell{Copy: c, State: state(c, down[c.Name], drifts[c.Name] != nil), Drift: drifts[c.Name]})
	}
	return all
}

func state(c view.Copy, down, drifted bool) string {
	fails := slices.ContainsFunc(c.Errors, func(why string) bool { return why != aggregate.WaitingForWork && why != aggregate.WaitingForMember })
	switch sound := c.Sound(); {
	case sound && drifted:
		return "drifted"
	case sound:
		return "healthy"
	case down:
		return "unknown"
	case fails:
		return "failed"
	case !c.Applied:
		return "pending"
	case c.Health == string(workv1alpha2.ResourceUnhealthy):
		return "unhealthy"
	}
	return "unknown"
}

// driftsOf sorts the Works that have drifted by binding and member.
func driftsOf(works []workv1alpha1.Work) map[client.ObjectKey]map[string]*drift {
	all := map[client.ObjectKey]map[string]*drift{}
	for _, work := range hub.Pointers(works) {
		condition := meta.FindStatusCondition(work.Status.Conditions, v1alpha1.ConditionDrifted)
		if condition == nil {
			continue
		}
		binding, _ := render.BindingOf(work)
		cluster, _ := names.ClusterOf(work.Namespace)
		if all[binding] == nil {
			all[binding] = map[string]*drift{}
		}
		all[binding][cluster] = &drift{Reason: condition.Reason, Message: condition.Message}
	}
	return all
}
