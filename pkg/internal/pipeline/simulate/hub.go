// Package simulate works out what the manager would do, with the manager's own functions, and writes nothing.
package simulate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

const (
	// getsBeforeList is how many objects of a kind are fetched one by one before a list is tried.
	getsBeforeList = 20
	pageSize       = 500
)

// Hub is a client.Reader of a hub with some changes supposed. It asks for each thing once, so its answers agree
// with one another. It is not safe for concurrent use.
type Hub struct {
	*stored
	// supposed has nil for an object that is supposed gone.
	supposed map[names.Ref]*unstructured.Unstructured
}

// stored is what has been read of the real hub.
type stored struct {
	live    client.Client
	objects map[versioned]*unstructured.Unstructured
	lists   map[scope]listing
	gets    map[schema.GroupVersionKind]int
	typed   map[*unstructured.Unstructured]runtime.Object
}

type versioned struct {
	names.Ref
	version string
}

type scope struct {
	kind      schema.GroupVersionKind
	namespace string
}

type listing struct {
	refs []names.Ref
	err  error
}

// NewHub returns the hub as it is.
func NewHub(live client.Client) *Hub {
	return &Hub{supposed: map[names.Ref]*unstructured.Unstructured{}, stored: &stored{
		live: live, objects: map[versioned]*unstructured.Unstructured{}, lists: map[scope]listing{},
		gets: map[schema.GroupVersionKind]int{}, typed: map[*unstructured.Unstructured]runtime.Object{},
	}}
}

// put supposes that an object of a Go type has been stored.
func (h *Hub) put(object client.Object) error {
	kind, err := h.live.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	untyped := &unstructured.Unstructured{Object: content}
	untyped.SetGroupVersionKind(kind)
	h.supposed[names.RefOf(untyped)] = untyped
	return nil
}

// Get implements client.Reader.
func (h *Hub) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind, err := h.live.GroupVersionKindFor(into)
	if err != nil {
		return err
	}
	ref := names.NewRef(kind.GroupKind(), key.Namespace, key.Name)
	object, supposed := h.supposed[ref]
	if !supposed {
		if object, err = h.fetch(ctx, ref, kind); err != nil {
			return err
		}
	}
	if object == nil {
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
	}
	converted, err := h.convert(object, reflect.TypeOf(into).Elem())
	if err == nil {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(converted.DeepCopyObject()).Elem())
	}
	return err
}

// List implements client.Reader, with no field selectors. Items are sorted by namespace and name.
func (h *Hub) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	o := (&client.ListOptions{}).ApplyOptions(options)
	if o.FieldSelector != nil {
		return errors.New("a supposed hub has no field indexes")
	}
	kind, err := h.live.GroupVersionKindFor(into)
	if err != nil {
		return err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	found := h.list(ctx, scope{kind, o.Namespace})
	// A kind that only a supposed CRD defines has only supposed objects.
	if found.err != nil && !meta.IsNoMatchError(found.err) {
		return found.err
	}
	all := map[names.Ref]*unstructured.Unstructured{}
	for _, ref := range found.refs {
		all[ref] = h.objects[versioned{ref, kind.Version}]
	}
	for ref, object := range h.supposed {
		if ref.GroupKind() == kind.GroupKind() && (o.Namespace == "" || o.Namespace == ref.Namespace) {
			all[ref] = object
		}
	}
	itemType := reflect.ValueOf(into).Elem().FieldByName("Items").Type().Elem()
	var items []runtime.Object
	for _, ref := range slices.SortedFunc(maps.Keys(all), names.Compare) {
		if all[ref] == nil || o.LabelSelector != nil && !o.LabelSelector.Matches(labels.Set(all[ref].GetLabels())) {
			continue
		}
		item, err := h.convert(all[ref], itemType)
		if err != nil {
			return err
		}
		if o.UnsafeDisableDeepCopy == nil || !*o.UnsafeDisableDeepCopy {
			item = item.DeepCopyObject()
		}
		items = append(items, item)
	}
	return meta.SetList(into, items)
}

// convert returns an object as a Go type. The result is shared.
func (s *stored) convert(object *unstructured.Unstructured, to reflect.Type) (runtime.Object, error) {
	if to == reflect.TypeFor[unstructured.Unstructured]() {
		return object, nil
	}
	if known := s.typed[object]; known != nil && reflect.TypeOf(known).Elem() == to {
		return known, nil
	}
	typed := reflect.New(to).Interface().(runtime.Object)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("reading %s: %w", names.RefOf(object), err)
	}
	s.typed[object] = typed
	return typed, nil
}

// fetch returns nil for an object that does not exist.
func (s *stored) fetch(ctx context.Context, ref names.Ref, kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	key := versioned{ref, kind.Version}
	if s.gets[kind]++; s.gets[kind] == getsBeforeList && s.list(ctx, scope{kind, ""}).err != nil {
		s.list(ctx, scope{kind, ref.Namespace})
	}
	if object, known := s.objects[key]; known || s.listed(scope{kind, ""}) || s.listed(scope{kind, ref.Namespace}) {
		return object, nil
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, object); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		object = nil
	} else if err != nil {
		return nil, err
	}
	s.objects[key] = object
	return object, nil
}

func (s *stored) listed(where scope) bool {
	found, asked := s.lists[where]
	return asked && found.err == nil
}

func (s *stored) list(ctx context.Context, where scope) (found listing) {
	if found, asked := s.lists[where]; asked {
		return found
	}
	defer func() { s.lists[where] = found }()
	if whole := (scope{kind: where.kind}); s.listed(whole) {
		return listing{refs: slices.DeleteFunc(slices.Clone(s.lists[whole].refs), func(ref names.Ref) bool { return ref.Namespace != where.namespace })}
	}
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(where.kind.GroupVersion().WithKind(where.kind.Kind + "List"))
		if err := s.live.List(ctx, page, client.InNamespace(where.namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return listing{err: err}
		}
		for i := range page.Items {
			key := versioned{names.RefOf(&page.Items[i]), where.kind.Version}
			if _, known := s.objects[key]; !known {
				s.objects[key] = &page.Items[i]
			}
			found.refs = append(found.refs, key.Ref)
		}
		if next = page.GetContinue(); next == "" {
			return found
		}
	}
}
