// Package autoscaler keeps the hub from fighting the HorizontalPodAutoscalers that run in members.
package autoscaler

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// Marker puts the retain-replicas label on the target of each propagated autoscaler, and removes it when the autoscaler goes.
type Marker struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates

	// scaled has the targets that have an autoscaler, whether or not they exist.
	scaled syncmap.Map[names.Ref, struct{}]
	// targets caches the target of each autoscaler, so that a reconcile need not decode all autoscalers of a namespace.
	targets syncmap.Map[names.Ref, cachedTarget]
}

// cachedTarget is the target of one version of an autoscaler.
type cachedTarget struct {
	version string
	target  names.Ref
}

// Watch implements loop.Controller.
func (m *Marker) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[names.Ref]("autoscaled", 2, m.Hub.Clock)
	m.Templates.Listen(func(change dynamiccache.Change) {
		ref := change.Object().Ref
		if ref.GroupKind() == interpreter.Autoscaler {
			queue.EnqueueEvent(change.Initial, m.retargeted(change)...)
		}
		if _, scaled := m.scaled.Get(ref); templates.Edited(change) && (scaled || change.Object().Annotations[v1alpha1.AutoscaledByAnnotation] != "") {
			queue.EnqueueEvent(change.Initial, ref)
		}
	})
	return queue.Runner(m.reconcile), m.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
		ref := names.TemplateOf(e.Object.Spec.Resource)
		if ref.GroupKind() != interpreter.Autoscaler || !e.Created && !e.Deleted {
			return
		}
		// If the cache of autoscalers has not synced yet, its first list enqueues the targets.
		if kind, err := m.Templates.Kind(interpreter.Autoscaler); err == nil {
			for _, autoscaler := range kind.Select(ref.Namespace, ref.Name) {
				queue.EnqueueEvent(e.Initial, m.targetOf(autoscaler))
			}
		}
	})
}

// retargeted returns the targets that a change of an autoscaler concerns. Most changes are of its status.
func (m *Marker) retargeted(change dynamiccache.Change) []names.Ref {
	switch {
	case change.New == nil:
		defer m.targets.Delete(change.Old.Ref)
		fallthrough
	case change.Old == nil || change.Old == change.New:
		return []names.Ref{m.targetOf(change.Object())}
	}
	if before, after := m.targetOf(change.Old), m.targetOf(change.New); before != after {
		return []names.Ref{before, after}
	}
	return nil
}

func (m *Marker) targetOf(autoscaler *dynamiccache.Object) names.Ref {
	if known, _ := m.targets.Get(autoscaler.Ref); known.version == autoscaler.ResourceVersion {
		return known.target
	}
	field, _, _ := unstructured.NestedStringMap(autoscaler.Unpack().Object, "spec", "scaleTargetRef")
	target := names.NewRef(schema.FromAPIVersionAndKind(field["apiVersion"], field["kind"]).GroupKind(), autoscaler.Namespace, field["name"])
	m.targets.Set(autoscaler.Ref, cachedTarget{autoscaler.ResourceVersion, target})
	return target
}

func (m *Marker) reconcile(ctx context.Context, ref names.Ref) (reconcile.Result, error) {
	autoscaler, err := m.autoscalerOf(ctx, ref)
	if err != nil {
		return reconcile.Result{}, err
	}
	if autoscaler == "" {
		m.scaled.Delete(ref)
	} else {
		m.scaled.Set(ref, struct{}{})
	}
	kind, target, _ := m.Templates.Get(ctx, ref)
	if target == nil {
		return reconcile.Result{}, nil // The target is enqueued again when it is created or can be read.
	}
	// A label without our annotation was written by a user, so it is left alone.
	label := target.Labels[names.RetainReplicasLabel]
	if target.Annotations[v1alpha1.AutoscaledByAnnotation] == "" && label != "" {
		return reconcile.Result{}, nil
	}

	_, err = kind.EditMetadata(ctx, target, func(edited metav1.Object) {
		switch {
		case label != "" && label != "true":
			// The user has changed it, and so taken it over.
			autoscaler = ""
		case autoscaler == "":
			names.Label(edited, names.RetainReplicasLabel, "")
		default:
			names.Label(edited, names.RetainReplicasLabel, "true")
		}
		names.Annotate(edited, v1alpha1.AutoscaledByAnnotation, autoscaler)
	})
	err = updateError(ref, err)
	if err != nil && !loop.IsConflict(err) {
		m.Events.Warning("RetainReplicasFailed", err.Error(), target.Unpack())
	}
	return reconcile.Result{}, err
}

// Autoscaled reports whether a target should have the label.
func (m *Marker) Autoscaled(ctx context.Context, target names.Ref) (bool, error) {
	autoscaler, err := m.autoscalerOf(ctx, target)
	return autoscaler != "", err
}

// autoscalerOf names the first of a target's autoscalers that has a binding. The binding counts, and not the policy,
// because an autoscaler still runs in its members after its policy is deleted.
func (m *Marker) autoscalerOf(ctx context.Context, target names.Ref) (string, error) {
	autoscalers, err := m.Templates.Find(ctx, names.NewRef(interpreter.Autoscaler, target.Namespace, ""))
	if err != nil {
		return "", err
	}
	var found []string
	for _, object := range autoscalers {
		if autoscaler := object.(*dynamiccache.Object); m.targetOf(autoscaler) == target {
			bindings, err := m.Hub.Bindings.OfTemplate(ctx, autoscaler.Ref)
			if err != nil {
				return "", err
			}
			if len(bindings) > 0 {
				found = append(found, autoscaler.Name)
			}
		}
	}
	if len(found) == 0 {
		return "", nil
	}
	return slices.Min(found), nil
}

// updateError names the template that could not be patched. One that has gone is no error.
func updateError(ref names.Ref, err error) error {
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("updating %s: %w", ref, err)
	}
	return nil
}
