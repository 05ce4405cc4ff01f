package simulate

import (
	"context"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// noteShares records the shares that budgets will follow once a workload has been placed. If it gets a new goal, those are
// the shares at the end of the move. A move that is already under way is not a result of the supposition, so it stays as it stands.
func (s *Simulation) noteShares(f *Result) {
	settled := *place.Shifted(f.Binding)
	settled.Spec.GracefulEvictionTasks = nil
	if f.Stored != nil && slices.Equal(settled.Spec.Clusters, place.Shifted(f.Stored).Spec.Clusters) {
		settled.Spec.Clusters, settled.Spec.GracefulEvictionTasks = f.Stored.Spec.Clusters, f.Stored.Spec.GracefulEvictionTasks
	}
	s.settled[client.ObjectKeyFromObject(f.Binding)] = &settled
}

// workloadsFor returns the workloads whose Pods a template may count, if it is a PodDisruptionBudget.
func (s *Simulation) workloadsFor(ctx context.Context, f *Result) ([]render.Workload, error) {
	budget := f.Ref
	if budget.GroupKind() != interpreter.DisruptionBudget {
		return nil, nil
	}
	var neighbours []*hub.Binding
	for _, binding := range s.World.Bindings {
		if binding.Namespace != budget.Namespace {
			continue
		}
		if settled := s.settled[client.ObjectKeyFromObject(binding)]; settled != nil {
			binding = settled
		}
		neighbours = append(neighbours, binding)
	}
	return render.WorkloadReader{
		Template: func(ref names.Ref) (*unstructured.Unstructured, error) {
			found, err := s.find(ctx, ref)
			if len(found) == 0 {
				return nil, s.excuse(ref.Kind+" objects", err)
			}
			return found[0].(*unstructured.Unstructured), nil
		},
		Works: func(binding *hub.Binding) (map[string]*workv1alpha1.Work, error) {
			ref, works := names.TemplateOf(binding.Spec.Resource), map[string]*workv1alpha1.Work{}
			for _, share := range names.Targets(&binding.Spec) {
				// A tenant may not read Works, and then sees the budget divided by the shares.
				if work, err := hub.FindWork(ctx, s.Hub, ref, share.Name, names.Work(ref)); err == nil {
					works[share.Name] = work
				} else if !apierrors.IsForbidden(err) {
					return nil, err
				}
			}
			return works, nil
		},
	}.Selected(interpreter.BudgetSelector(f.Template), neighbours)
}

// budgetsBeside lists the budgets that may count the Pods of some templates.
func (s *Simulation) budgetsBeside(templates []names.Ref) (budgets []names.Ref) {
	namespaces := sets.New[string]()
	for _, ref := range templates {
		if interpreter.MayHaveReplicas(ref.GroupKind()) {
			namespaces.Insert(ref.Namespace)
		}
	}
	for _, binding := range s.World.Bindings {
		if ref := names.TemplateOf(binding.Spec.Resource); ref.GroupKind() == interpreter.DisruptionBudget && namespaces.Has(ref.Namespace) {
			budgets = append(budgets, ref)
		}
	}
	return budgets
}
