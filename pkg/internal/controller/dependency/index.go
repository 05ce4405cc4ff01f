package dependency

import (
	"context"
	"errors"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

const (
	// byDependency finds workloads' bindings and Works by where they look for a dependency.
	byDependency = "dependency"
	// byWorkload finds dependencies' bindings by a workload's.
	byWorkload = "workload"
)

func (c *Controller) index(ctx context.Context) error {
	bindings := func(name string, keys func(*hub.Binding) []string) error {
		return errors.Join(
			c.Hub.Cache.IndexField(ctx, &hub.Binding{}, name, func(object client.Object) []string { return keys(object.(*hub.Binding)) }),
			c.Hub.Cache.IndexField(ctx, &workv1alpha2.ClusterResourceBinding{}, name, func(object client.Object) []string {
				return keys((*hub.Binding)(object.(*workv1alpha2.ClusterResourceBinding)))
			}))
	}
	return errors.Join(
		bindings(byDependency, func(binding *hub.Binding) (keys []string) {
			for _, reference := range depend.Declared(binding) {
				keys = append(keys, depend.Where(reference).Key())
			}
			return keys
		}),
		bindings(byWorkload, func(binding *hub.Binding) (keys []string) {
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

// seekers are the workloads that may need an object.
type seekers struct {
	// naming have it by name, and selecting have a label selector for its kind.
	naming, selecting []*hub.Binding
	works             []*workv1alpha1.Work
}

func (c *Controller) seekersOf(ctx context.Context, ref names.Ref) (seekers, error) {
	naming, namingErr := c.bindings(ctx, byDependency, ref.Key())
	selecting, selectingErr := c.bindings(ctx, byDependency, names.NewRef(ref.GroupKind(), ref.Namespace, "").Key())
	var works workv1alpha1.WorkList
	err := c.Hub.Cache.List(ctx, &works, client.MatchingFields{byDependency: ref.Key()}, client.UnsafeDisableDeepCopy)
	selecting = slices.DeleteFunc(selecting, func(b *hub.Binding) bool { return names.TemplateOf(b.Spec.Resource) == ref })
	return seekers{naming, selecting, hub.Pointers(works.Items)}, errors.Join(namingErr, selectingErr, err)
}

// sought reports whether any workload may need an object.
func (c *Controller) sought(ctx context.Context, ref names.Ref) bool {
	found, err := c.seekersOf(ctx, ref)
	return err != nil || len(found.naming)+len(found.selecting)+len(found.works) > 0
}
