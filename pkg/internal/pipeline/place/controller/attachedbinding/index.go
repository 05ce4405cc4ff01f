package attachedbinding

import (
	"context"
	"errors"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
)

const (
	// byDependency indexes the bindings and Works of workloads by dependency.Where of each of their dependencies.
	byDependency = "dependency"
	// byWorkload indexes the bindings of dependencies by the workloads that they serve.
	byWorkload = "workload"
)

func (c *Controller) index(ctx context.Context) error {
	return errors.Join(
		c.Hub.Bindings.Index(ctx, byDependency, func(binding *hub.Binding) (keys []string) {
			for _, reference := range dependency.Declared(binding) {
				keys = append(keys, dependency.Where(reference).Key())
			}
			return keys
		}),
		c.Hub.Bindings.Index(ctx, byWorkload, func(binding *hub.Binding) (keys []string) {
			for workload := range requiring(binding) {
				keys = append(keys, workload.String())
			}
			return keys
		}),
		c.Hub.Cache.IndexField(ctx, &workv1alpha1.Work{}, byDependency, func(object client.Object) (keys []string) {
			for ref := range needs(object.(*workv1alpha1.Work)) {
				keys = append(keys, ref.Key())
			}
			return keys
		}))
}

func (c *Controller) bindings(ctx context.Context, index, key string) ([]*hub.Binding, error) {
	return hub.ListBindings(ctx, c.Hub.Cache, client.MatchingFields{index: key}, client.UnsafeDisableDeepCopy)
}

// dependentsOf returns the bindings that may declare an object as a dependency, and the Works that name it.
func (c *Controller) dependentsOf(ctx context.Context, ref names.Ref) (declaring []*hub.Binding, _ []*workv1alpha1.Work, _ error) {
	for _, place := range dependency.Places(ref) {
		found, err := c.bindings(ctx, byDependency, place.Key())
		if err != nil {
			return nil, nil, err
		}
		declaring = append(declaring, found...)
	}
	var works workv1alpha1.WorkList
	err := c.Hub.Cache.List(ctx, &works, client.MatchingFields{byDependency: ref.Key()}, client.UnsafeDisableDeepCopy)
	return declaring, hub.Pointers(works.Items), err
}

// mayBeNeeded reports whether any workload may depend on an object.
func (c *Controller) mayBeNeeded(ctx context.Context, ref names.Ref) bool {
	declaring, works, err := c.dependentsOf(ctx, ref)
	return err != nil || len(declaring)+len(works) > 0
}
