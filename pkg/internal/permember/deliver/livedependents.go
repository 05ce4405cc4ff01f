package deliver

import (
	"context"
	"errors"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
)

// syncTimeout is how long deletions wait, after a start, for a kind whose first list does not arrive.
const syncTimeout = 30 * time.Second

// onObjectChange keeps liveDependents up to date. Changes can arrive out of order, so it reads the cache and does not apply the change itself.
func (o *ordering) onObjectChange(change mirror.Change) {
	if len(dependsOn(change.Old)) == 0 && len(dependsOn(change.New)) == 0 {
		return
	}
	ref := change.Object().Ref
	o.liveDependents.replace(ref, func() (prerequisites []names.Ref) {
		for _, live := range o.cached(ref) {
			prerequisites = append(prerequisites, dependsOn(live)...)
		}
		return prerequisites
	})
}

// findLiveDependents returns the delivered objects whose depends-on, as the member has it, names ref.
func (o *ordering) findLiveDependents(ctx context.Context, ref names.Ref) (found []*mirror.Object, err error) {
	if err := o.syncLiveDependents(ctx); err != nil {
		return nil, err
	}
	for _, dependent := range slices.SortedFunc(slices.Values(o.liveDependents.find(ref)), names.Compare) {
		// The index may be a moment behind the cache.
		versions := o.cached(dependent)
		if i := slices.IndexFunc(versions, func(live *mirror.Object) bool { return slices.Contains(dependsOn(live), ref) }); i >= 0 {
			found = append(found, versions[i])
		}
	}
	return found, nil
}

// syncLiveDependents watches every kind that a Work holds, so that a deletion just after a start overlooks no dependent.
func (o *ordering) syncLiveDependents(ctx context.Context) error {
	if o.synced.Load() {
		return nil
	}
	m := o.member
	var works workv1alpha1.WorkList
	if err := m.Hub.Cache.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(m.Name)), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	versions := sets.New[schema.GroupVersionKind]()
	for i := range works.Items {
		for _, node := range member.NodesOf(&works.Items[i]) {
			versions.Insert(node.GroupVersionKind())
		}
	}
	var kinds []*mirror.Kind
	for version := range versions {
		// If the member lacks a kind or cannot list it, there are no objects of that kind to find.
		if kind, _ := servedKind(ctx, m, version); kind != nil {
			kinds = append(kinds, kind)
		}
	}
	for _, kind := range kinds {
		_, err := kind.Get(ctx, "", "")
		syncing := errors.Is(err, mirror.ErrNotSynced) && (o.syncing.Start(struct{}{}, m.Clock.Now()) < syncTimeout || errors.Is(err, mirror.ErrSyncInProgress))
		if syncing || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		for _, object := range kind.Select("", "") {
			o.onObjectChange(mirror.Change{New: object})
		}
	}
	o.synced.Store(true)
	return nil
}

// cached returns an object from the member's cache, once for each API version in which its kind is watched.
func (o *ordering) cached(ref names.Ref) (versions []*mirror.Object) {
	for _, kind := range o.member.Objects.Kinds() {
		if kind.GroupVersionKind().GroupKind() == ref.GroupKind() {
			versions = append(versions, kind.Select(ref.Namespace, ref.Name)...)
		}
	}
	return versions
}

func dependsOn(object *mirror.Object) []names.Ref {
	if object == nil {
		return nil
	}
	refs, _ := order.DependsOn(object.Annotations)
	return refs
}
