// Package quickcache is controller-runtime's cache, with reads that go straight to the informers' stores.
// A step makes a dozen reads, and the standard cache spends far more on finding the store than on the read.
package quickcache

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// New is cache.New, for a cache that is not limited to some namespaces.
// An index has each key once, for all namespaces. One that is searched within a namespace should have that in its keys.
func New(config *rest.Config, options cache.Options) (cache.Cache, error) {
	standard, err := cache.New(config, options)
	return &quickCache{Cache: standard, options: options}, err
}

type quickCache struct {
	cache.Cache
	options cache.Options
	// stores has a *store for the reflect.Type of each object and list, once that is filled.
	stores sync.Map
}

type store struct {
	toolscache.Indexer
	kind       schema.GroupVersionKind
	namespaced bool
	// items is the number of a list's field of that name.
	items int
}

// untyped reports whether an object's Go type leaves its kind open.
func untyped(object runtime.Object) bool {
	switch object.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return true
	}
	return false
}

func (c *quickCache) storeOf(ctx context.Context, object runtime.Object) (*store, error) {
	if known, ok := c.stores.Load(reflect.TypeOf(object)); ok {
		return known.(*store), nil
	}
	s, itemType := &store{}, reflect.TypeOf(object).Elem()
	if _, isList := object.(client.ObjectList); isList {
		items, _ := itemType.FieldByName("Items")
		s.items, itemType = items.Index[0], items.Type.Elem()
	}
	item := reflect.New(itemType).Interface().(client.Object)
	// The standard read starts the informer and waits for it, or says why it cannot.
	if err := c.Cache.Get(ctx, client.ObjectKey{}, item); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	informer, err := c.GetInformer(ctx, item)
	if err != nil {
		return nil, err
	}
	s.Indexer = informer.(toolscache.SharedIndexInformer).GetIndexer()
	if s.kind, err = apiutil.GVKForObject(item, c.options.Scheme); err != nil {
		return nil, err
	}
	if s.namespaced, err = apiutil.IsGVKNamespaced(s.kind, c.options.Mapper); err != nil {
		return nil, err
	}
	c.stores.Store(reflect.TypeOf(object), s)
	return s, nil
}

func (c *quickCache) IndexField(ctx context.Context, kind client.Object, name string, keys client.IndexerFunc) error {
	if untyped(kind) {
		return c.Cache.IndexField(ctx, kind, name, keys)
	}
	informer, err := c.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	return informer.AddIndexers(toolscache.Indexers{name: func(object any) ([]string, error) { return keys(object.(client.Object)), nil }})
}

// Peek returns an object that must not be changed, or nil if there is none. From a cache made by New it is not even a copy.
func Peek[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	if c, quick := reader.(*quickCache); quick {
		_, found, err := c.lookUp(ctx, key, P(nil))
		object, _ := found.(P)
		return object, err
	}
	object := P(new(T))
	if err := reader.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

func (c *quickCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if untyped(object) {
		return c.Cache.Get(ctx, key, object, options...)
	}
	s, found, err := c.lookUp(ctx, key, object)
	switch {
	case err != nil:
		return err
	case found == nil:
		return apierrors.NewNotFound(schema.GroupResource{Group: s.kind.Group, Resource: s.kind.Kind}, key.Name)
	}
	s.fill(reflect.ValueOf(object).Elem(), found, len(options) == 1 && options[0] == client.UnsafeDisableDeepCopy)
	return nil
}

func (c *quickCache) lookUp(ctx context.Context, key client.ObjectKey, kind client.Object) (*store, client.Object, error) {
	s, err := c.storeOf(ctx, kind)
	if err != nil {
		return nil, nil, err
	}
	name := key.Name
	if s.namespaced && key.Namespace != "" {
		name = key.Namespace + "/" + key.Name
	}
	item, _, err := s.GetByKey(name)
	found, _ := item.(client.Object)
	return s, found, err
}

func (c *quickCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	var wanted client.ListOptions
	var index, key string
	for _, option := range options {
		if fields, ok := option.(client.MatchingFields); ok && len(fields) == 1 && index == "" {
			for index, key = range fields {
				break
			}
		} else {
			option.ApplyToList(&wanted)
		}
	}
	switch more := wanted.LabelSelector != nil || wanted.FieldSelector != nil || wanted.Limit > 0 || wanted.Continue != ""; {
	case untyped(list), more && index == "":
		return c.Cache.List(ctx, list, options...)
	case more:
		return errors.New("a search of an index can be narrowed only to a namespace")
	case index == "" && wanted.Namespace != "":
		index, key = toolscache.NamespaceIndex, wanted.Namespace
	}
	s, err := c.storeOf(ctx, list)
	if err != nil {
		return err
	}
	found, err := s.find(index, key)
	if err != nil {
		return fmt.Errorf("searching the cache of %s: %w", s.kind.Kind, err)
	}
	items := reflect.ValueOf(list).Elem().Field(s.items)
	items.SetZero()
	items.Grow(len(found))
	for _, item := range found {
		if object := item.(client.Object); wanted.Namespace == "" || object.GetNamespace() == wanted.Namespace {
			items.SetLen(items.Len() + 1)
			s.fill(items.Index(items.Len()-1), object, ptr.Deref(wanted.UnsafeDisableDeepCopy, false))
		}
	}
	return nil
}

func (s *store) find(index, key string) ([]any, error) {
	if index == "" {
		return s.List(), nil
	}
	return s.ByIndex(index, key)
}

func (s *store) fill(into reflect.Value, object client.Object, shallow bool) {
	if !shallow {
		object = object.DeepCopyObject().(client.Object)
		object.GetObjectKind().SetGroupVersionKind(s.kind)
	}
	into.Set(reflect.ValueOf(object).Elem())
}
