package member

import (
	"context"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// WorkEvent is a change of one of the member's Works.
type WorkEvent = loop.Event[*workv1alpha1.Work]

// Outcome is how delivering one generation of a Work went, as its Applied condition will say it.
type Outcome struct {
	UID             types.UID
	Generation      int64
	Applied         bool
	Reason, Message string
	// Waits is set if nothing has failed, and it goes on by itself once its turn comes or the member is resumed.
	Waits bool
	// Held is what a pause keeps from being written.
	Held []v1alpha1.HeldChange
	// Drifted is the Work's condition of that name, or nil.
	Drifted *metav1.Condition
}

// Of reports whether the outcome is that of work as it is now.
func (o Outcome) Of(work *workv1alpha1.Work) bool {
	return o.UID == work.UID && o.Generation == work.Generation
}

// Notify passes on a change from the hub's watch.
func (m *Member) Notify(event WorkEvent) { m.onWork.Notify(event) }

// OnWork calls listener, which must not block, for each later change.
func (m *Member) OnWork(listener func(WorkEvent)) { m.onWork.Add(listener) }

// Follow queues a Work's name when it changes in a way that matters, and every Work's when the member comes online.
func (m *Member) Follow(ctx context.Context, queue *loop.Loop[string], matters func(WorkEvent) bool) {
	m.onWork.Add(func(event WorkEvent) {
		if matters(event) {
			queue.EnqueueEvent(event.Initial, event.Object.Name)
		}
	})
	m.OnOnline(func() { m.RecheckWorks(ctx, queue) })
}

// RecheckWorks queues every Work's name, behind any change.
func (m *Member) RecheckWorks(ctx context.Context, queue *loop.Loop[string]) {
	var list workv1alpha1.WorkList
	if err := m.Hub.Cache.List(ctx, &list, client.InNamespace(names.ExecutionNamespace(m.Name)), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Listing Works")
	}
	for i := range list.Items {
		queue.Recheck(list.Items[i].Name)
	}
}

// Work returns one of the member's Works, or nil. Its maps and slices are the cache's own, and must not be changed.
func (m *Member) Work(ctx context.Context, name string) (*workv1alpha1.Work, error) {
	var work workv1alpha1.Work
	if err := m.Hub.Client.Get(ctx, client.ObjectKey{Namespace: names.ExecutionNamespace(m.Name), Name: name}, &work, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &work, nil
}

// WorkName is the Work that an object in the member says it came from.
func WorkName(object *mirror.Object) string {
	return object.Annotations[workv1alpha2.WorkNameAnnotation]
}

// Kind returns the copy of a kind, watching it from now on.
func (m *Member) Kind(ctx context.Context, kind schema.GroupVersionKind) (*mirror.Kind, error) {
	resource, err := m.Catalog.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	if !resource.Manageable {
		return nil, fmt.Errorf("%s cannot be listed, watched and deleted, so it cannot be delivered", kind.Kind)
	}
	return m.Objects.Watch(resource), nil
}

// Locate finds a manifest's kind, and makes its namespace agree with the kind's scope.
func (m *Member) Locate(ctx context.Context, manifest *unstructured.Unstructured) (*mirror.Kind, error) {
	kind, err := m.Kind(ctx, manifest.GroupVersionKind())
	switch {
	case err != nil:
		return nil, err
	case !kind.Namespaced:
		manifest.SetNamespace("")
	case manifest.GetNamespace() == "":
		return nil, fmt.Errorf("a %s needs metadata.namespace", kind.Kind)
	}
	return kind, nil
}

// Identified is the object that an entry of a Work's status is about.
func Identified(id workv1alpha1.ResourceIdentifier) (names.Ref, schema.GroupVersionKind) {
	kind := schema.GroupVersionKind{Group: id.Group, Version: id.Version, Kind: id.Kind}
	return names.NewRef(kind.GroupKind(), id.Namespace, id.Name), kind
}

// Subjects are what an event about a manifest is recorded on: its Work, and its template if it has one.
func Subjects(work *workv1alpha1.Work, manifest *unstructured.Unstructured) []runtime.Object {
	uid, _, _ := unstructured.NestedString(manifest.Object, "metadata", "annotations", workv1alpha2.ResourceTemplateUIDAnnotation)
	if uid == "" {
		return []runtime.Object{work}
	}
	return []runtime.Object{work, &corev1.ObjectReference{
		APIVersion: manifest.GetAPIVersion(), Kind: manifest.GetKind(), Namespace: manifest.GetNamespace(), Name: manifest.GetName(), UID: types.UID(uid),
	}}
}
