// Package binding claims each template for a policy, and writes its binding, already scheduled.
package binding

import (
	"context"
	"errors"
	"fmt"
	"maps"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
	"github.com/navarch-io/navarch/pkg/internal/templates"
)

// Controller reconciles templates.
type Controller struct {
	Hub       *hub.View
	Templates *templates.Templates
	Outcomes  *hub.Outcomes

	// deleted has the UID of each template that was seen to go, until its binding has too.
	deleted    ledger.Ledger[names.Ref, types.UID]
	collecting loop.Holder[names.Ref]
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[names.Ref]("binding", 8)
	c.Templates.Listen(func(change mirror.Change) {
		if change.New == nil {
			c.deleted.Post(change.Old.Ref, change.Old.UID)
		}
		if templates.Edited(change) {
			queue.Notice(change.Initial, change.Object().Ref)
		}
	})
	notice := func(initial bool, bindings ...*hub.Binding) {
		for _, binding := range bindings {
			queue.Notice(initial, names.TemplateOf(binding.Spec.Resource))
		}
	}
	c.Hub.Rules.Listen(func(kind schema.GroupKind) {
		bindings, _ := c.Hub.BindingsOfKind(ctx, kind)
		notice(true, bindings...)
	})
	err := errors.Join(
		c.Hub.WatchBindings(ctx, func(e loop.Event[*hub.Binding]) {
			if e.Edited() {
				// Most are our own writes.
				notice(!e.Deleted, e.Object)
			}
		}),
		c.Hub.WatchPolicies(ctx, func(e loop.Event[*claim.Policy]) {
			for _, policy := range []*claim.Policy{e.Old, e.New} {
				if policy == nil {
					continue
				}
				for _, template := range c.Templates.SelectedBy(policy) {
					queue.Notice(e.Initial, template.Ref)
				}
			}
			claimed, _ := c.Hub.BindingsClaimedBy(ctx, client.ObjectKeyFromObject(e.Object))
			notice(e.Initial, claimed...)
		}),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if !e.Initial && affectsPlacement(e) {
				all, _ := c.Hub.Bindings(ctx)
				notice(true, all...)
			}
		}))
	return queue.Runner(c.reconcile), err
}

func affectsPlacement(e loop.Event[*clusterv1alpha1.Cluster]) bool {
	return e.Created || e.Deleted || e.Old.Generation != e.New.Generation || !maps.Equal(e.Old.Labels, e.New.Labels) ||
		len(schedule.Taints(e.Old)) != len(schedule.Taints(e.New)) ||
		!equality.Semantic.DeepEqual(e.Old.Status.APIEnablements, e.New.Status.APIEnablements)
}

// subject is one template and what has been learnt of it so far.
type subject struct {
	ref  names.Ref
	kind *mirror.Kind
	rule interpret.Rule
	// template is nil if it does not exist, or cannot be read.
	template *mirror.Object
	// stored is the binding on the hub and want what it should be. Either may be nil.
	stored, want *hub.Binding
	// freeName is the name for a new binding.
	freeName string
	// finished and hasCompletions are about a Job.
	finished, hasCompletions bool
}

func (c *Controller) reconcile(ctx context.Context, ref names.Ref) error {
	s := &subject{ref: ref}
	var err error
	if s.stored, s.freeName, err = hub.FindBinding(ctx, c.Hub.Client, ref); err != nil {
		return err
	}
	s.want = s.stored.DeepCopy()
	var unread error
	s.kind, s.template, unread = c.Templates.Get(ctx, ref)

	// Whatever fails on the way, a binding still lets go of a deleted policy and of members that leave.
	var claimErr error
	if s.template != nil {
		if claimErr = c.claim(ctx, s); errors.Is(claimErr, errPolicyStale) {
			return nil
		}
	}
	err = errors.Join(claimErr, c.dropDeadClaim(ctx, s.want), c.placeAndStore(ctx, s), c.placeHandWritten(ctx, s))
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	case err != nil:
		if s.template != nil && !loop.Raced(err) {
			c.Hub.Events.Warning("ApplyPolicyFailed", err.Error(), s.template.Unpack())
		}
		return err
	}
	return c.collect(ctx, s, unread)
}

// placeAndStore schedules s.want, writes it if it has changed, and posts the verdict for the status controller.
func (c *Controller) placeAndStore(ctx context.Context, s *subject) error {
	want := s.want
	if want == nil || !want.DeletionTimestamp.IsZero() {
		return nil
	}
	fleet, err := c.Hub.Clusters(ctx)
	if err != nil {
		return err
	}
	if s.rule, err = c.Hub.Rules.For(ctx, schema.FromAPIVersionAndKind(want.Spec.Resource.APIVersion, want.Spec.Resource.Kind)); err != nil {
		return err
	}
	decision, scheduled, err := place(s, fleet)
	if err != nil {
		return err
	}
	changed := s.stored == nil || !equality.Semantic.DeepEqual(s.stored.ObjectMeta, want.ObjectMeta) || !equality.Semantic.DeepEqual(s.stored.Spec, want.Spec)
	if changed {
		if s.stored == nil {
			err = c.Hub.Client.Create(ctx, hub.BindingObject(want))
		} else {
			err = c.Hub.Client.Update(ctx, hub.BindingObject(want))
		}
		if err != nil {
			return fmt.Errorf("writing the binding: %w", err)
		}
		c.Hub.Pace.Delivery.Note()
		if mark := claim.MarkOn(want); mark.Held() {
			c.Hub.Events.Success("ApplyPolicySucceed", "Applied "+mark.String(), hub.TemplateSubject(want))
		}
	}
	if scheduled {
		c.post(s, decision)
	}
	s.stored = want
	return nil
}

// placeHandWritten covers further bindings that someone wrote for the template under other names.
func (c *Controller) placeHandWritten(ctx context.Context, s *subject) error {
	bindings, err := c.Hub.BindingsOf(ctx, s.ref)
	for _, binding := range bindings {
		if (s.want == nil || binding.Name != s.want.Name) && binding.Annotations[v1alpha1.TemplateHashAnnotation] == "" {
			other := &subject{ref: s.ref, stored: binding, want: binding.DeepCopy()}
			err = errors.Join(err, c.dropDeadClaim(ctx, other.want), c.placeAndStore(ctx, other))
		}
	}
	return err
}
