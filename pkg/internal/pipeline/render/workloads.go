package render

import (
	"fmt"
	"maps"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Workload is an object whose Pods a PodDisruptionBudget may count.
type Workload struct {
	PodLabels labels.Set
	Spec      *workv1alpha2.ResourceBindingSpec
	// Works show, by member, where an override has set the replicas.
	Works map[string]*workv1alpha1.Work
}

// WorkloadReader reads what the hub has about the workloads beside a budget.
type WorkloadReader struct {
	// Template returns nil for one that does not exist.
	Template func(names.Ref) (*unstructured.Unstructured, error)
	Works    func(*workv1alpha2.ResourceBinding) (map[string]*workv1alpha1.Work, error)
}

// Selected returns the workloads among the bindings of a namespace whose Pods a budget selects. It is empty if no binding is Divided.
func (r WorkloadReader) Selected(budget labels.Selector, bindings []*workv1alpha2.ResourceBinding) (workloads []Workload, err error) {
	bindings = slices.DeleteFunc(slices.Clone(bindings), func(binding *workv1alpha2.ResourceBinding) bool {
		return binding.Spec.Replicas == 0 && !interpreter.HasReplicas(names.TemplateOf(binding.Spec.Resource).GroupKind())
	})
	if !slices.ContainsFunc(bindings, func(binding *workv1alpha2.ResourceBinding) bool { return names.Divided(&binding.Spec) }) {
		return nil, nil
	}
	for _, binding := range bindings {
		workload, err := r.read(budget, binding)
		if err != nil {
			return nil, fmt.Errorf("reading %s, whose Pods it may count: %w", names.TemplateOf(binding.Spec.Resource), err)
		}
		if workload != nil {
			workloads = append(workloads, *workload)
		}
	}
	return workloads, nil
}

// read returns nil for a workload that the budget does not select.
func (r WorkloadReader) read(budget labels.Selector, binding *workv1alpha2.ResourceBinding) (*Workload, error) {
	template, err := r.Template(names.TemplateOf(binding.Spec.Resource))
	if err != nil || template != nil && !budget.Matches(interpreter.PodLabels(template)) {
		return nil, err
	}
	works, err := r.Works(binding)
	if err != nil {
		return nil, err
	}
	// The copies of a template that was deleted with orphaning still run.
	if template == nil && len(works) > 0 {
		template, _ = soleManifest(works[slices.Min(slices.Collect(maps.Keys(works)))])
	}
	if template == nil || !budget.Matches(interpreter.PodLabels(template)) {
		return nil, nil
	}
	return &Workload{PodLabels: interpreter.PodLabels(template), Spec: &binding.Spec, Works: works}, nil
}
