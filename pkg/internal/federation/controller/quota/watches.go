package quota

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
)

// watches watches the kinds that quotas count, to learn when a namespace's usage may have dropped.
type watches struct {
	start func(schema.GroupVersionResource) context.CancelFunc

	mu      sync.Mutex
	running map[discovery.Resource]context.CancelFunc
}

// newWatches calls freed, which must not block, until ctx ends.
func newWatches(ctx context.Context, client metadata.Interface, freed func(namespace string)) *watches {
	return &watches{running: map[discovery.Resource]context.CancelFunc{}, start: func(resource schema.GroupVersionResource) context.CancelFunc {
		ctx, stop := context.WithCancel(ctx)
		go watch(ctx, client, resource, freed)
		return stop
	}}
}

// ensure watches a namespaced resource if the hub serves it, and stops the watches of those that it no longer serves.
func (w *watches) ensure(kinds *discovery.Snapshot, wanted schema.GroupResource) (served schema.GroupVersionResource, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for resource, stop := range w.running {
		if !kinds.Serves(resource) {
			stop()
			delete(w.running, resource)
		}
	}
	for _, versions := range kinds.Kinds {
		if resource := versions[0]; resource.GroupResource() == wanted && resource.Namespaced && resource.Manageable {
			if w.running[resource] == nil {
				w.running[resource] = w.start(resource.GroupVersionResource)
			}
			return resource.GroupVersionResource, true
		}
	}
	return served, false
}

func watch(ctx context.Context, client metadata.Interface, resource schema.GroupVersionResource, freed func(namespace string)) {
	informer := metadatainformer.NewFilteredMetadataInformer(client, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
	tell := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			freed(name.Namespace)
		}
	}
	// Neither call can fail before the informer runs.
	_ = informer.SetTransform(onlyName)
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		DeleteFunc: tell,
		UpdateFunc: func(_, object any) {
			// An edit of a Service can give up a load balancer or node ports.
			if resource.GroupResource() == services {
				tell(object)
			}
		},
	})
	go informer.RunWithContext(ctx)
	// Objects may have gone between the first count and the watch's first list.
	if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		freed(metav1.NamespaceAll)
	}
}

// onlyName saves memory, and drops annotations that can hold a Secret's data.
func onlyName(object any) (any, error) {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		partial.ObjectMeta = metav1.ObjectMeta{Namespace: partial.Namespace, Name: partial.Name, UID: partial.UID, ResourceVersion: partial.ResourceVersion}
	}
	return object, nil
}
