// Package binding claims each template for a policy and places it. Both results go into one write of its binding.
//
// A reconcile has three steps, each in its own file: claim, place, and collect the binding of a deleted template.
package binding

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// transientRetry is how soon a template is tried again while a cache is syncing or the rules' runners are busy.
const transientRetry = time.Second

// Controller reconciles templates.
type Controller struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
	Outcomes  *hub.Outcomes
	// EvictionRate is how many objects failover and failback may move in a second.
	EvictionRate float64
	// EvictionSettlePeriod and FailureThreshold are described at place.World.
	EvictionSettlePeriod, FailureThreshold time.Duration

	queue     *loop.Loop[names.Ref]
	late      *latePolicies
	placer    *placer
	collector *collector
}

// template is what one reconcile knows of a template.
type template struct {
	ref  names.Ref
	kind *dynamiccache.Kind
	// cached and object are the same template. They are nil if it does not exist, or if readErr says why it cannot be read.
	cached  *dynamiccache.Object
	object  *unstructured.Unstructured
	readErr error
	rule    interpreter.Rule
	ruleErr error
}

func (c *Controller) reconcile(ctx context.Context, ref names.Ref) (reconcile.Result, error) {
	ticket, began := c.placer.unschedulable.begin(), c.Hub.Clock.Now()
	t := &template{ref: ref}
	t.kind, t.cached, t.readErr = c.Templates.Get(ctx, ref)
	if t.cached != nil {
		t.rule, t.ruleErr = c.Hub.Rules.For(ctx, t.kind.GroupVersionKind())
		t.object = t.cached.UnpackFor(t.rule)
	}

	placed, err := c.claimAndPlace(ctx, t)
	if !placed.again.IsZero() {
		c.queue.EnqueueAfter(placed.again.Sub(c.Hub.Clock.Now()), ref)
	}
	if placed.yieldFor > 0 {
		// The unschedulable queue enqueues it sooner, once those of higher priority have had their attempt.
		c.queue.RecheckAfter(placed.yieldFor, placed.priority, ref)
		return reconcile.Result{}, err
	}
	if placed.awaitsApply {
		// The edit has not been placed yet, so the brake and the bindings of lower priority still wait for it.
		return reconcile.Result{}, err
	}
	c.placer.unschedulable.end(ref, ticket, placed.waitsForCapacity, placed.priority)

	syncing := registry.IsTransient(t.readErr)
	if !syncing && !loop.IsConflict(err) {
		c.Outcomes.Replans.Placed(ref, began)
	} else if syncing && c.Outcomes.Replans.Pending(ref, began) {
		// The first list of its kind will not enqueue a template that does not exist.
		c.queue.EnqueueAfter(transientRetry, ref)
	}

	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil
	case registry.IsTransient(err):
		return loop.RequeueAfter(transientRetry), nil
	case err != nil:
		if t.object != nil && !loop.IsConflict(err) {
			c.Events.Warning("ApplyPolicyFailed", err.Error(), t.object)
		}
		return reconcile.Result{}, err
	}
	return c.collector.collect(ctx, t, placed.binding)
}

// claimAndPlace writes a template's binding, and any that were written for it by hand.
func (c *Controller) claimAndPlace(ctx context.Context, t *template) (placement, error) {
	stored, newName, err := hub.FindBinding(ctx, c.Hub.Client, t.ref)
	if err != nil {
		return placement{}, err
	}
	// Even if the claim fails, the binding still lets go of a deleted policy and of members that leave.
	claimed, claimErr := c.claim(ctx, t, stored, newName)
	if claimed.policyIsStale {
		return placement{}, nil
	}
	subject := place.SubjectOf(t.ref, t.object, t.readErr)
	subject.Revision = claimed.revision
	if t.cached != nil {
		subject.Scaling = place.ScalingOf(stored, claimed.binding, subject, func() []metav1.ManagedFieldsEntry { return t.cached.Unpack().GetManagedFields() })
	}
	placed, placeErr := c.placer.place(ctx, stored, claimed.binding, subject)
	placed.again, placed.awaitsApply = earliest(placed.again, claimed.retryAt), claimed.awaitsApply

	subject.Revision, subject.Scaling = "", nil
	others, err := c.Hub.Bindings.OfTemplate(ctx, t.ref)
	for _, other := range others {
		if (claimed.binding == nil || other.Name != claimed.binding.Name) && other.Annotations[v1alpha1.TemplateHashAnnotation] == "" {
			result, otherErr := c.placer.place(ctx, other, other.DeepCopy(), subject)
			placed.merge(result)
			err = errors.Join(err, otherErr)
		}
	}
	return placed, errors.Join(claimErr, placeErr, err)
}
