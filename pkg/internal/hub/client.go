package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

const (
	// cacheWait is how long a read waits for the cache before it asks the hub whether there is anything to wait for.
	cacheWait = 5 * time.Second
	// deletionPoll is how often a read looks whether the cache shows a deletion.
	deletionPoll = 5 * time.Millisecond
)

// NewClient is client.New. If the options give a cache, a read waits until the cache shows this client's earlier writes:
// a Get waits for the writes to that object, and a List for all writes of its kind.
// The one exception is the update that removes a last finalizer, because it returns no new version to wait for.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	cached := options.Cache
	options.Cache = nil
	live, err := client.New(config, options)
	if err != nil || cached == nil {
		return live, err
	}
	options.Cache = &client.CacheOptions{Reader: cached.Reader, EnableReadYourWritesConsistency: new(true)}
	consistent, err := client.New(config, options)
	return &cachedClient{Client: consistent, cache: cached.Reader, live: live, deleted: lru.New(4096)}, err
}

// cachedClient makes controller-runtime's read-your-writes client safe against gaps in a watch.
// That client waits for the event of each write, and an informer that has to list again never gets the events that it missed.
type cachedClient struct {
	client.Client
	cache client.Reader
	live  client.Client
	// deleted has the UIDs of the latest deletions. controller-runtime is not told of them, because it never forgets one whose event is lost.
	deleted *lru.Cache
}

// Delete makes the object's UID a precondition, so that it never deletes a newer object of the same name.
func (c *cachedClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	all := (&client.DeleteOptions{}).ApplyOptions(options)
	preconditions := ptr.Deref(all.Preconditions, metav1.Preconditions{})
	uid := ptr.Deref(preconditions.UID, object.GetUID())
	if uid != "" {
		preconditions.UID = &uid
		c.deleted.Add(uid, nil)
	}
	all.Preconditions = &preconditions
	err := c.live.Delete(ctx, object, all)
	if err != nil {
		c.deleted.Remove(uid)
	}
	return err
}

// query reads an object or a list.
type query func(ctx context.Context, from client.Reader, into runtime.Object) error

func (c *cachedClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	get := func(ctx context.Context, from client.Reader, into runtime.Object) error {
		return from.Get(ctx, key, into.(client.Object), options...)
	}
	return c.read(ctx, object, get, get)
}

func (c *cachedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	with := func(options ...client.ListOption) query {
		return func(ctx context.Context, from client.Reader, into runtime.Object) error {
			return from.List(ctx, into.(client.ObjectList), options...)
		}
	}
	// The hub does not know the cache's indexes, so the whole namespace is compared.
	return c.read(ctx, list, with(options...), with(client.InNamespace((&client.ListOptions{}).ApplyOptions(options).Namespace)))
}

// read answers from the cache once that shows our writes, or gives the same answer to probe as the hub does.
func (c *cachedClient) read(ctx context.Context, into runtime.Object, ask, probe query) error {
	for {
		waiting, cancel := context.WithTimeout(ctx, cacheWait)
		err := c.awaitWrites(waiting, into, ask)
		overdue := err != nil && waiting.Err() != nil && ctx.Err() == nil
		cancel()
		if !overdue {
			return err
		}
		inCache, onHub := into.DeepCopyObject(), into.DeepCopyObject()
		if err := errors.Join(client.IgnoreNotFound(probe(ctx, c.live, onHub)), client.IgnoreNotFound(probe(ctx, c.cache, inCache))); err != nil {
			return fmt.Errorf("comparing the cache with the hub: %w", err)
		}
		if versions := versionsIn(onHub); maps.Equal(versions, versionsIn(inCache)) {
			// A restore of the hub can bring a deleted object back.
			for uid := range versions {
				c.deleted.Remove(uid)
			}
			return ask(ctx, c.cache, into)
		}
	}
}

// awaitWrites reads until the answer has no object that we have deleted, and leaves into as it is if that fails.
func (c *cachedClient) awaitWrites(ctx context.Context, into runtime.Object, ask query) error {
	stale := func(object metav1.Object) bool {
		_, deleted := c.deleted.Get(object.GetUID())
		return deleted && object.GetDeletionTimestamp() == nil
	}
	for {
		answer := into.DeepCopyObject()
		if err := ask(ctx, c.Client, answer); err != nil {
			return err
		}
		if !slices.ContainsFunc(objectsIn(answer), stale) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(answer).Elem())
			return nil
		}
		if !loop.Sleep(ctx, clock.RealClock{}, deletionPoll) {
			return ctx.Err()
		}
	}
}

// objectsIn returns the items of a list, or else the object itself.
func objectsIn(answer runtime.Object) (objects []metav1.Object) {
	if object, ok := answer.(metav1.Object); ok {
		return []metav1.Object{object}
	}
	// This cannot fail for a list that a client has filled.
	_ = meta.EachListItem(answer, func(item runtime.Object) error {
		objects = append(objects, item.(metav1.Object))
		return nil
	})
	return objects
}

func versionsIn(answer runtime.Object) map[types.UID]string {
	versions := map[types.UID]string{}
	for _, object := range objectsIn(answer) {
		versions[object.GetUID()] = object.GetResourceVersion()
	}
	return versions
}
