package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

const (
	probeTimeout = 10 * time.Second
	syncTimeout  = 2 * time.Minute
)

// cachedHub is a client that reads the large kinds from watches, and everything else from the hub. It lets the dashboard read the view
// repeatedly at almost no cost to the hub.
type cachedHub struct {
	client.Client
	cache cache.Cache
	// kinds maps each watched type to the namespace that its watch covers, or to "" for all namespaces.
	kinds map[reflect.Type]string
	// api is the hub with this as its client.
	api *server.Server
	// namespace is empty if all are shown.
	namespace string
	changed   atomic.Bool
	stop      context.CancelFunc
	// These are used only by the goroutine that takes the snapshots.
	fleet     view.FleetReader
	heartbeat view.Heartbeat

	// works caches the list of one binding's Works, for when Works are not watched. bindingEvents is part of the cache key, so a change of any
	// binding invalidates the lists.
	works         *utilcache.Expiring
	bindingEvents atomic.Int64
}

// watch starts watches for the kinds that the user may read.
func watch(ctx context.Context, live *server.Server, namespace string, chosen bool) (*cachedHub, error) {
	api := *live
	w := &cachedHub{Client: live.Client, api: &api, kinds: map[reflect.Type]string{}, works: utilcache.NewExpiring()}
	api.Client = w
	kinds, err := w.readable(ctx, namespace, chosen)
	if err != nil {
		return nil, err
	}
	w.fleet = view.FleetReader{Namespace: w.namespace, Chosen: w.namespace != ""}
	options := cache.Options{Scheme: hub.Scheme, Mapper: live.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields(), SyncPeriod: new(time.Duration(0))}
	if w.namespace == "" {
		options.ByObject = map[client.Object]cache.ByObject{&workv1alpha1.Work{}: {Transform: withoutContent}}
	} else {
		options.ByObject = map[client.Object]cache.ByObject{&hub.Binding{}: {Namespaces: map[string]cache.Config{w.namespace: {}}}}
	}
	config := rest.CopyConfig(live.Config)
	config.Timeout = 0 // It would cut the watches off.
	w.cache, err = cache.New(config, options)
	if err != nil {
		return nil, err
	}
	ctx, w.stop = context.WithCancel(ctx)
	for _, kind := range kinds {
		w.kinds[reflect.TypeOf(kind).Elem()] = ""
		err = errors.Join(err, loop.Watch(ctx, w.cache, kind, func(loop.Event[client.Object]) {
			if _, ok := kind.(*hub.Binding); ok {
				w.bindingEvents.Add(1)
			}
			w.changed.Store(true)
		}))
	}
	w.kinds[reflect.TypeFor[hub.Binding]()] = w.namespace
	go func() { _ = w.cache.Start(ctx) }() // It fails only if started twice.
	syncing, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err == nil && !w.cache.WaitForCacheSync(syncing) {
		err = cmp.Or(ctx.Err(), fmt.Errorf("the hub has not listed its objects in %s: limit the dashboard to one namespace with -n", syncTimeout))
	}
	if err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

// withoutContent empties a Work's manifests, which are most of a fleet's bytes and may be Secrets. It keeps their number.
// A Namespace's Work is recognized by its manifest, so that is kept.
func withoutContent(item any) (any, error) {
	if work, ok := item.(*workv1alpha1.Work); ok {
		if hub.SoleManifest(work).GroupKind() != interpreter.Namespace {
			clear(work.Spec.Workload.Manifests)
		}
		work.ManagedFields = nil
	}
	return item, nil
}

// readable chooses the kinds to watch, and the namespace.
func (w *cachedHub) readable(ctx context.Context, namespace string, chosen bool) ([]client.Object, error) {
	if err := w.tryList(ctx, &clusterv1alpha1.Cluster{}, ""); err != nil {
		return nil, err
	}
	kinds, optional := []client.Object{&clusterv1alpha1.Cluster{}, &hub.Binding{}}, []client.Object{&v1alpha1.Member{}}
	switch err := cmp.Or(w.tryList(ctx, &hub.Binding{}, ""), w.tryList(ctx, &workv1alpha2.ClusterResourceBinding{}, "")); {
	case chosen || apierrors.IsForbidden(err):
		w.namespace = namespace
	case err != nil:
		return nil, err
	default:
		kinds, optional = append(kinds, &workv1alpha2.ClusterResourceBinding{}), append(optional, &workv1alpha1.Work{}, &v1alpha1.StagedRollout{})
	}
	if err := w.probe(ctx); apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("these credentials may not list the ResourceBindings of the namespace %q: name one of yours with -n", w.namespace)
	} else if err != nil {
		return nil, err
	}
	for _, kind := range optional {
		if err := w.tryList(ctx, kind, ""); err == nil {
			kinds = append(kinds, kind)
		} else if !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	return kinds, nil
}

// probe fails if the hub is unreachable or the credentials have expired. A watch would only stop sending events.
func (w *cachedHub) probe(ctx context.Context) error {
	return w.tryList(ctx, &hub.Binding{}, w.namespace)
}

func (w *cachedHub) tryList(ctx context.Context, of client.Object, namespace string) error {
	kind, err := w.GroupVersionKindFor(of)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return w.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(1))
}

// covers reports whether a watch has all of a Go type's objects in a namespace, or in all if that is empty.
func (w *cachedHub) covers(kind reflect.Type, namespace string) bool {
	only, ok := w.kinds[kind]
	return ok && (only == "" || only == namespace)
}

// Get implements client.Reader.
func (w *cachedHub) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if w.covers(reflect.TypeOf(into).Elem(), key.Namespace) {
		return w.cache.Get(ctx, key, into, options...)
	}
	return w.Client.Get(ctx, key, into, options...)
}

// List implements client.Reader. Items are in the hub's order, and share their contents with the watch.
func (w *cachedHub) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	if partial, ok := into.(*metav1.PartialObjectMetadataList); ok && partial.Kind == "WorkList" && w.covers(reflect.TypeFor[workv1alpha1.Work](), "") {
		var works workv1alpha1.WorkList
		err := w.List(ctx, &works, options...)
		partial.Items = make([]metav1.PartialObjectMetadata, len(works.Items))
		for i := range works.Items {
			partial.Items[i].ObjectMeta = works.Items[i].ObjectMeta
		}
		return err
	}
	o := (&client.ListOptions{}).ApplyOptions(options)
	if works, ok := into.(*workv1alpha1.WorkList); ok && w.namespace != "" && o.LabelSelector != nil {
		return w.listWorks(ctx, works, o)
	}
	if o.FieldSelector != nil || !w.covers(reflect.ValueOf(into).Elem().FieldByName("Items").Type().Elem(), o.Namespace) {
		return w.Client.List(ctx, into, options...)
	}
	if err := w.cache.List(ctx, into, o, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	items, err := meta.ExtractList(into)
	if err != nil {
		return err
	}
	slices.SortFunc(items, func(a, b runtime.Object) int {
		x, y := a.(metav1.Object), b.(metav1.Object)
		return cmp.Or(strings.Compare(x.GetNamespace(), y.GetNamespace()), strings.Compare(x.GetName(), y.GetName()))
	})
	return meta.SetList(into, items)
}

// listWorks caches the result, because the hub scans all Works to answer a label selector. Nearly every change of a Work also changes its
// binding, which invalidates the cache.
func (w *cachedHub) listWorks(ctx context.Context, into *workv1alpha1.WorkList, o *client.ListOptions) error {
	key := fmt.Sprint(w.bindingEvents.Load(), " ", o.Namespace, " ", o.LabelSelector)
	if items, ok := w.works.Get(key); ok {
		into.Items = items.([]workv1alpha1.Work)
		return nil
	}
	if err := w.Client.List(ctx, into, o); err != nil {
		return err
	}
	for i := range into.Items {
		clear(into.Items[i].Spec.Workload.Manifests)
	}
	w.works.Set(key, into.Items, maxAge)
	return nil
}
