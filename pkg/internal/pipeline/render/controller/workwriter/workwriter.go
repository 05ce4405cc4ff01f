// Package workwriter stores the Works that the render stage makes, both for bindings and for Namespaces.
package workwriter

import (
	"context"
	"fmt"
	"slices"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Writer stores Works, and records the events about their overrides.
type Writer struct {
	hub    *hub.View
	events *events.Recorder
	// shared has each namespace in which a RoleBinding has been seen, and which may therefore have a tenant.
	// Only users with rights in every namespace can write in the others.
	shared sync.Map
}

// New returns a Writer. It calls onShared when it first learns that a namespace may have a tenant.
// The caller must then write the Works of that namespace again.
func New(ctx context.Context, view *hub.View, recorder *events.Recorder, onShared func(namespace string)) (*Writer, error) {
	w := &Writer{hub: view, events: recorder}
	roleBindings := &metav1.PartialObjectMetadata{}
	roleBindings.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind("RoleBinding"))
	return w, loop.Watch(ctx, view.Cache, roleBindings, func(e loop.Event[*metav1.PartialObjectMetadata]) {
		if _, known := w.shared.LoadOrStore(e.Object.Namespace, true); !known {
			onShared(e.Object.Namespace)
		}
	})
}

// Write stores want in place of stored, unless they are the same. stored has no resourceVersion if the Work is new.
func (w *Writer) Write(ctx context.Context, stored, want *workv1alpha1.Work) (written bool, err error) {
	// A member cannot tell who wrote a depends-on. The mark is never taken off, because the tenant may have
	// gone, or have edited the annotation, while their copy stays.
	if want.Annotations[v1alpha1.TenantAnnotation] == "" && w.leavesSharedNamespace(want) {
		names.Annotate(want, v1alpha1.TenantAnnotation, "true")
	}
	return hub.StoreWork(ctx, w.hub.Client, stored, want)
}

// leavesSharedNamespace reports whether a Work's object is in a namespace that may have a tenant, and depends on something outside it.
func (w *Writer) leavesSharedNamespace(work *workv1alpha1.Work) bool {
	if order.Free(work) {
		return false
	}
	return slices.ContainsFunc(order.Nodes(work), func(node order.Node) bool {
		_, shared := w.shared.Load(order.Home(node.Ref))
		return shared && slices.ContainsFunc(node.After, func(prerequisite names.Ref) bool { return !order.MayHold(node.Ref, prerequisite, nil) })
	})
}

// OverridesApplied records on a template which override rules went into a member's Work.
func (w *Writer) OverridesApplied(template runtime.Object, member string, rules []override.Rule) {
	for _, rule := range rules {
		w.events.Success("ApplyOverridePolicySucceed", fmt.Sprintf("Applied %s for %s", rule, member), template)
	}
}

// OverrideFailed records why an override keeps new content from a member.
func (w *Writer) OverrideFailed(member, message string, subjects ...runtime.Object) {
	w.events.Warning("ApplyOverridePolicyFailed", fmt.Sprintf("For %s: %s", member, message), subjects...)
}
