package hub

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// pair is a namespaced kind and a cluster-scoped kind with the same fields, such as ResourceBinding and ClusterResourceBinding.
// The rest of the code handles only the namespaced Go type, in which an empty namespace stands for the cluster-scoped kind.
type pair[N, C client.Object] struct {
	// These are empty prototypes.
	namespaced                  N
	namespacedList, clusterList client.ObjectList
	// These convert pointers, so the result shares the memory of the argument.
	toCluster   func(N) C
	fromCluster func(C) N
}

// object returns the Go type that a client needs for the object's real kind.
func (p pair[N, C]) object(object N) client.Object {
	if object.GetNamespace() == "" {
		return p.toCluster(object)
	}
	return object
}

// convert is the inverse of object.
func (p pair[N, C]) convert(object runtime.Object) N {
	if clusterScoped, ok := object.(C); ok {
		return p.fromCluster(clusterScoped)
	}
	return object.(N)
}

// get returns nil if the object does not exist.
func (p pair[N, C]) get(ctx context.Context, reader client.Reader, key client.ObjectKey, options ...client.GetOption) (none N, _ error) {
	object := p.namespaced.DeepCopyObject().(N)
	object.SetNamespace(key.Namespace)
	if err := reader.Get(ctx, key, p.object(object), options...); err != nil {
		return none, client.IgnoreNotFound(err)
	}
	return object, nil
}

// list returns the objects of both kinds.
func (p pair[N, C]) list(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]N, error) {
	namespaced, err := p.listKind(ctx, reader, p.namespacedList, options)
	if err != nil {
		return nil, err
	}
	clusterScoped, err := p.listKind(ctx, reader, p.clusterList, options)
	if err != nil {
		return nil, err
	}
	return append(namespaced, clusterScoped...), nil
}

// listFor returns the objects that can apply to a namespace: those in it, and all cluster-scoped ones.
// If one kind cannot be listed, it returns the other together with the error.
func (p pair[N, C]) listFor(ctx context.Context, reader client.Reader, namespace string, options ...client.ListOption) ([]N, error) {
	clusterScoped, err := p.listKind(ctx, reader, p.clusterList, options)
	if namespace == "" {
		return clusterScoped, err
	}
	namespaced, namespacedErr := p.listKind(ctx, reader, p.namespacedList, append(slices.Clip(options), client.InNamespace(namespace)))
	return append(namespaced, clusterScoped...), errors.Join(err, namespacedErr)
}

func (p pair[N, C]) listKind(ctx context.Context, reader client.Reader, prototype client.ObjectList, options []client.ListOption) (items []N, _ error) {
	list := prototype.DeepCopyObject().(client.ObjectList)
	if err := reader.List(ctx, list, options...); err != nil {
		return nil, err
	}
	err := meta.EachListItem(list, func(item runtime.Object) error {
		items = append(items, p.convert(item))
		return nil
	})
	return items, err
}

// watch is loop.Watch for both kinds.
func (p pair[N, C]) watch(ctx context.Context, informers cache.Informers, listener func(loop.Event[N])) error {
	return errors.Join(
		loop.Watch(ctx, informers, p.namespaced, listener),
		loop.Watch(ctx, informers, p.toCluster(p.namespaced), func(e loop.Event[C]) {
			listener(loop.Event[N]{
				Old: p.fromCluster(e.Old), New: p.fromCluster(e.New), Object: p.fromCluster(e.Object), Created: e.Created, Deleted: e.Deleted, Initial: e.Initial,
			})
		}))
}

// index adds an index to the caches of both kinds.
func (p pair[N, C]) index(ctx context.Context, indexer client.FieldIndexer, name string, keys func(N) []string) error {
	extract := func(object client.Object) []string { return keys(p.convert(object)) }
	return errors.Join(indexer.IndexField(ctx, p.namespaced, name, extract), indexer.IndexField(ctx, p.toCluster(p.namespaced), name, extract))
}

// Pointers points to each item of a list.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
