package mirror

import (
	"context"
	"errors"
	"fmt"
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

	"github.com/navarch-io/navarch/pkg/internal/catalog"
)

// fillWait is how long, from the start of a watch, reads wait for its first list. Later ones fail
// at once, so that one slow kind cannot hold the workers that other kinds need.
const fillWait = 3 * time.Second

// longestFill is how long a first list counts as arriving, however many times it begins again.
const longestFill = 5 * time.Minute

// staleWait is how long a filled copy is trusted while the server fails to list or watch its kind.
const staleWait = 15 * time.Second

// Kind is the copy of one kind.
type Kind struct {
	catalog.Resource
	mirror *Mirror
	stop   context.CancelFunc
	began  time.Time
	// lastListed is when an item of a list last came.
	lastListed atomic.Pointer[time.Time]
	// answered is closed once the first list has arrived or been refused, or fillWait has passed.
	answered chan struct{}
	answer   func()

	mu sync.RWMutex
	// objects is by namespace, then name.
	objects map[string]map[string]*Object
	// version is how far the watch has got. It is empty until the first list.
	version string
	// refused is why the server will not list or watch the kind.
	refused error
	// failingSince is when it began to answer with errors of its own, or zero.
	failingSince time.Time
}

func startKind(m *Mirror, resource catalog.Resource) *Kind {
	ctx, stop := context.WithCancel(m.ctx)
	k := &Kind{Resource: resource, mirror: m, stop: stop, began: time.Now(), answered: make(chan struct{}), objects: map[string]map[string]*Object{}}
	k.answer = sync.OnceFunc(func() { close(k.answered) })
	time.AfterFunc(fillWait, k.answer)

	client := k.Client(metav1.NamespaceAll)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = m.selector
			list, err := Paged(client.List, k.listed)(ctx, options)
			k.noteRefusal(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = m.selector
			events, err := client.Watch(ctx, options)
			k.noteRefusal(err)
			if err == nil && options.SendInitialEvents == nil {
				k.setRefused(nil)
			}
			return events, err
		},
	}
	reflector := cache.NewReflectorWithOptions(source, nil, (*store)(k), cache.ReflectorOptions{
		Name: resource.GroupResource().String(), TypeDescription: resource.GroupResource().String(),
		// The default would leave a copy stale for up to a minute after an outage.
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

// Fetch is Get from the server itself, which also finds objects outside the mirror's selector.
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

// Select returns the objects known so far that have this namespace and name. Empty stands for any.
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
			for _, object := range objects {
				selected = append(selected, object)
			}
		} else if object := objects[name]; object != nil {
			selected = append(selected, object)
		}
	}
	return selected
}

// Wrote records the server's answer to a write of ours, so that reads need not wait for the watch.
func (k *Kind) Wrote(answer *unstructured.Unstructured) (*Object, error) {
	object, err := Pack(answer)
	if err == nil {
		k.keep(object)
	}
	return object, err
}

func (k *Kind) keep(object *Object) {
	k.mu.Lock()
	var changes []Change
	if k.version == "" || newer(object.ResourceVersion, k.version) {
		changes = k.put(object)
	}
	k.mu.Unlock()
	k.mirror.tell(changes...)
}

func (k *Kind) trusted(ctx context.Context) error {
	select {
	case <-k.answered:
	case <-ctx.Done():
		return ctx.Err()
	}
	arriving := k.arriving()
	k.mu.RLock()
	defer k.mu.RUnlock()
	switch {
	case k.refused != nil || k.version != "":
		return k.refused
	case arriving:
		return ErrSyncInProgress
	}
	return ErrNotSynced
}

// noteRefusal leaves outages to the health check: they concern every kind, and mostly pass.
func (k *Kind) noteRefusal(err error) {
	// A server answers so for as long as it cannot read a kind, as when its conversion webhook is down.
	broken := apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
	k.mu.Lock()
	if broken && k.failingSince.IsZero() {
		k.failingSince = time.Now()
	}
	patience := staleWait
	if k.version == "" {
		patience = fillWait
	}
	overdue := time.Since(k.failingSince) > patience
	k.mu.Unlock()
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) || overdue && broken {
		k.setRefused(fmt.Errorf("watching %s: %w", k.GroupResource(), err))
		k.answer()
	}
}

func (k *Kind) setRefused(err error) {
	k.mu.Lock()
	changed := (k.refused == nil) != (err == nil)
	if k.refused = err; err == nil {
		k.failingSince = time.Time{}
	}
	k.mu.Unlock()
	if changed {
		for _, object := range k.Select("", "") {
			k.mirror.tell(Change{Old: object, New: object})
		}
	}
}
