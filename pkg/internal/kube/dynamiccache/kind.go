package dynamiccache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
)

// syncWait is how long after the start of a watch reads wait for its first list. Later reads fail
// at once, so that one slow kind cannot occupy the workers that other kinds need.
const syncWait = 3 * time.Second

// maxSyncTime is how long a first list can count as in progress, however often it starts again.
const maxSyncTime = 5 * time.Minute

// staleAfter is how long a synced cache is trusted while the server fails to list or watch its kind.
const staleAfter = 15 * time.Second

// Kind is the cache of one kind.
type Kind struct {
	discovery.Resource
	cache *Cache
	stop  context.CancelFunc
	began time.Time
	// lastItemAt is when an item of a list last came.
	lastItemAt atomic.Pointer[time.Time]
	// answered is closed once the first list has arrived or been refused, or syncWait has passed.
	answered chan struct{}
	answer   func()

	// ordering is held from a change of the cache until the listeners have been told, so that they see changes in order.
	ordering sync.Mutex

	mu sync.RWMutex
	// objects is by namespace, then name.
	objects map[string]map[string]*Object
	// version is the resourceVersion that the watch has reached. It is empty until the first list.
	version string
	// refused is why the server will not list or watch the kind.
	refused error
	// failingSince is when the server began to answer with internal errors, or zero.
	failingSince time.Time
}

func startKind(m *Cache, resource discovery.Resource) *Kind {
	ctx, stop := context.WithCancel(m.ctx)
	k := &Kind{Resource: resource, cache: m, stop: stop, began: m.clock.Now(), answered: make(chan struct{}), objects: map[string]map[string]*Object{}}
	k.answer = sync.OnceFunc(func() { close(k.answered) })
	// This bounds a wait for the network, as a request's timeout does, so it runs in real time.
	time.AfterFunc(syncWait, k.answer)

	client := k.Client(metav1.NamespaceAll)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = m.selector
			list, err := Paged(client.List, k.transform)(ctx, options)
			k.observeError(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = m.selector
			events, err := client.Watch(ctx, options)
			k.observeError(err)
			if err == nil && options.SendInitialEvents == nil {
				k.setRefused(nil)
			}
			return events, err
		},
	}
	reflector := cache.NewReflectorWithOptions(source, nil, (*store)(k), cache.ReflectorOptions{
		Name: resource.GroupResource().String(), TypeDescription: resource.GroupResource().String(),
		// The default back-off would leave the cache stale for up to a minute after an outage.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 8, Cap: 3 * time.Second},
	})
	go reflector.RunWithContext(ctx)
	return k
}

// Get returns an object, or nil if there is none. An error means that this is not known.
func (k *Kind) Get(ctx context.Context, namespace, name string) (*Object, error) {
	if err := k.trusted(ctx); err != nil {
		return nil, err
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.objects[namespace][name], nil
}

// Fetch is like Get, but asks the server. So it also finds objects that do not match the Cache's selector.
func (k *Kind) Fetch(ctx context.Context, namespace, name string) (*Object, error) {
	object, err := k.Client(namespace).Get(ctx, name, metav1.GetOptions{})
	if Gone(err, name) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Pack(object)
}

// Gone reports whether an error shows that the named object does not exist.
// A 404 that does not name it is about its kind, or comes from a proxy.
func Gone(err error, name string) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && answer.ErrStatus.Details != nil && answer.ErrStatus.Details.Name == name
}

// Select returns the cached objects with a namespace and name, even if the cache is not trusted. An empty string matches all.
func (k *Kind) Select(namespace, name string) []*Object {
	k.mu.RLock()
	defer k.mu.RUnlock()
	namespaces := k.objects
	if namespace != "" {
		namespaces = map[string]map[string]*Object{namespace: k.objects[namespace]}
	}
	var selected []*Object
	for _, objects := range namespaces {
		if name == "" {
			selected = slices.AppendSeq(selected, maps.Values(objects))
		} else if object := objects[name]; object != nil {
			selected = append(selected, object)
		}
	}
	return selected
}

// Wrote records the server's answer to a write of ours, so that reads need not wait for the watch.
func (k *Kind) Wrote(answer *unstructured.Unstructured) (*Object, error) {
	object, err := Pack(answer)
	if err != nil {
		return nil, err
	}
	k.update(func() []Change {
		if k.version != "" && !newer(object.ResourceVersion, k.version) {
			return nil // The watch has passed this version, and may have seen the object's deletion since.
		}
		return k.put(object)
	})
	return object, nil
}

// update changes the cache under its lock, and then tells the listeners what has changed.
func (k *Kind) update(change func() []Change) {
	k.ordering.Lock()
	defer k.ordering.Unlock()
	k.mu.Lock()
	changes := change()
	k.mu.Unlock()
	for _, change := range changes {
		k.cache.listeners.Notify(change)
	}
}

func (k *Kind) trusted(ctx context.Context) error {
	select {
	case <-k.answered:
	case <-ctx.Done():
		return ctx.Err()
	}
	syncInProgress := k.syncInProgress()
	k.mu.RLock()
	defer k.mu.RUnlock()
	switch {
	case k.refused != nil || k.version != "":
		return k.refused
	case syncInProgress:
		return ErrSyncInProgress
	}
	return ErrNotSynced
}

// observeError stops trusting the cache if the server refuses this kind. It leaves outages to the health check, as they affect all kinds.
func (k *Kind) observeError(err error) {
	// A server gives these errors for as long as it cannot read a kind, for example while its conversion webhook is down.
	broken := apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
	k.mu.Lock()
	if broken && k.failingSince.IsZero() {
		k.failingSince = k.cache.clock.Now()
	}
	tolerated := staleAfter
	if k.version == "" {
		tolerated = syncWait
	}
	overdue := k.cache.clock.Since(k.failingSince) > tolerated
	k.mu.Unlock()
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) || overdue && broken {
		k.setRefused(fmt.Errorf("watching %s: %w", k.GroupResource(), err))
		k.answer()
	}
}

func (k *Kind) setRefused(err error) { k.update(func() []Change { return k.recordRefusal(err) }) }

// recordRefusal needs the lock. When the cache stops or starts being trusted, it returns a Change for every object.
func (k *Kind) recordRefusal(err error) (changes []Change) {
	if (k.refused == nil) != (err == nil) {
		for _, objects := range k.objects {
			for _, object := range objects {
				changes = append(changes, Change{Old: object, New: object})
			}
		}
	}
	k.refused = err
	if err == nil {
		k.failingSince = time.Time{}
	}
	return changes
}
