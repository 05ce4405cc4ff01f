package view

import (
	"context"
	"errors"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// Wanted is one manifest that a member should have. It comes from a Work and not from the template, because a rollout may be keeping the
// member at an earlier revision.
type Wanted struct {
	Ref      names.Ref
	Manifest *unstructured.Unstructured
	Work     *workv1alpha1.Work
}

// readWanted returns the manifests in a scope, sorted, by member.
func readWanted(ctx context.Context, api *server.Server, clusters []clusterv1alpha1.Cluster, scope names.Ref) (map[string][]Wanted, error) {
	// For one object with a binding, a label selector avoids reading every Work.
	labels := client.MatchingLabels{}
	if scope.Name != "" {
		binding, _, err := hub.FindBinding(ctx, api, scope)
		if err != nil {
			return nil, api.Explain(err)
		}
		// A Namespace has Works with no binding too.
		if binding != nil && binding.Namespace != "" {
			labels[names.BindingIDLabel(binding)] = binding.Labels[names.BindingIDLabel(binding)]
		}
	}
	all := map[string][]Wanted{}
	for _, cluster := range clusters {
		var works workv1alpha1.WorkList
		switch err := api.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(cluster.Name)), labels); {
		case apierrors.IsForbidden(err):
			return nil, errors.New("you may not read Works, which say what each member should have: ask an administrator, or see `navarch status KIND/NAME` for the fields that have drifted")
		case err != nil:
			return nil, api.Explain(err)
		}
		for _, work := range hub.Pointers(works.Items) {
			all[cluster.Name] = append(all[cluster.Name], manifestsOf(work, scope)...)
		}
		slices.SortStableFunc(all[cluster.Name], func(a, b Wanted) int { return names.Compare(a.Ref, b.Ref) })
	}
	return all, nil
}

func within(scope, ref names.Ref) bool {
	return ref == scope || scope.Name == "" && (scope.Namespace == "" || scope.Namespace == ref.Namespace)
}

func manifestsOf(work *workv1alpha1.Work, scope names.Ref) (found []Wanted) {
	if !work.DeletionTimestamp.IsZero() {
		return nil
	}
	for _, raw := range work.Spec.Workload.Manifests {
		// A manifest that does not parse is never delivered, so it is skipped.
		if manifest, err := render.Parse(raw); err == nil {
			if ref := names.RefOf(manifest); within(scope, ref) {
				found = append(found, Wanted{ref, manifest, work})
			}
		}
	}
	return found
}
