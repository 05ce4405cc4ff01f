package view

import (
	"context"
	"errors"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// Why a copy differs.
const (
	CauseDrift     = "Drift"
	CauseBehind    = "Behind"
	CausePending   = "Pending"
	CauseMissing   = "Missing"
	CauseUnmanaged = "Unmanaged"
	CauseStray     = "Stray"
)

// Comparison is what `navarch diff` reports.
type Comparison struct {
	// Compared counts copies, whether or not they differ.
	Compared    int           `json:"compared"`
	Differences []Difference  `json:"differences"`
	Problems    []NotCompared `json:"problems,omitempty"`
}

// Difference is one copy that is not as the hub wants it.
type Difference struct {
	Member string        `json:"member"`
	Object string        `json:"object"`
	Cause  string        `json:"cause"`
	Note   string        `json:"note"`
	Fields []EditedField `json:"fields,omitempty"`
	Diff   string        `json:"diff,omitempty"`
}

// EditedField is a field that someone has changed in a member.
type EditedField struct {
	Path    string `json:"path"`
	Manager string `json:"manager,omitempty"`
	Removed bool   `json:"removed,omitempty"`
}

// NotCompared is a member, or one object in it, that could not be compared.
type NotCompared struct {
	Member  string `json:"member"`
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
}

// Add appends another comparison.
func (r *Comparison) Add(other *Comparison) {
	r.Compared += other.Compared
	r.Differences, r.Problems = append(r.Differences, other.Differences...), append(r.Problems, other.Problems...)
}

// parallelReads limits the requests that are in flight to one server.
const parallelReads = 8

// CompareEach compares several items at a time, and adds up the results in the order of the items.
func CompareEach[T any](items []T, compare func(T) Comparison) *Comparison {
	parts := make([]Comparison, len(items))
	workqueue.ParallelizeUntil(context.Background(), parallelReads, len(items), func(i int) { parts[i] = compare(items[i]) })
	sum := &Comparison{}
	for i := range parts {
		sum.Add(&parts[i])
	}
	return sum
}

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
