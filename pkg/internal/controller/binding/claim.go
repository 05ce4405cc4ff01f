package binding

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// errPolicyStale needs no retry: the policy's change is on its way, and queues the template.
var errPolicyStale = errors.New("the cache is behind on its policy")

// claim settles which policy has the template, marks the template, and brings s.want in line with both.
func (c *Controller) claim(ctx context.Context, s *subject) error {
	// A binding on its way out is an earlier template's, or has to go before it can be made again.
	leaving := s.stored != nil && (!s.stored.DeletionTimestamp.IsZero() || ownedByAnother(s.stored, s.template.UID))
	bound := s.stored != nil && !leaving
	holder := claim.MarkOn(s.template)
	if !holder.Held() && bound {
		// `kubectl replace` drops the marks, and must not change who has the template.
		holder = claim.MarkOn(s.stored)
	}
	if !holder.Held() {
		c.overlooked.begin(s.template)
	}
	policy, err := c.decide(ctx, s.template, holder)
	if err != nil {
		return err
	}
	if policy == nil {
		return c.release(ctx, s, bound)
	}

	// An error waits until the rule is needed.
	rule, ruleErr := c.Hub.Rules.For(ctx, s.kind.GroupVersionKind())
	object := s.template.UnpackFor(rule)
	if !bound {
		// Once there is a binding, its Works do the waiting.
		if why, err := hub.AwaitedOverrides(ctx, c.Hub.Cache, policy); why != "" || err != nil {
			if why != "" {
				c.Events.Warning("ApplyPolicyFailed", why, object)
			}
			return err
		}
	}
	s.salt = claim.Salt(object, rand.Text)
	revision, err := claim.ContentOf(object)
	if err != nil {
		return err
	}
	var boundHash, hold string
	if bound {
		boundHash = s.stored.Annotations[v1alpha1.TemplateHashAnnotation]
	}
	active := claim.Active(policy, s.template, holder, revision.TemplateHash, boundHash)
	if !active && revision.TemplateHash != boundHash {
		hold = revision.TemplateHash
	}
	if active && claim.Lazy(policy) {
		if err := c.confirmCurrent(ctx, policy); err != nil {
			return err
		}
	}
	mark := claim.MarkFor(policy)
	if err := c.markAndAnnounce(ctx, s, object, holder, mark, hold); err != nil {
		return err
	}
	if !active || leaving || s.template == nil || !s.template.DeletionTimestamp.IsZero() {
		return nil
	}
	priority, err := hub.Priority(ctx, c.Hub.Cache, policy)
	if err != nil && !errors.As(err, new(hub.MissingPriorityError)) {
		return err
	}
	if err := cmp.Or(claim.Check(s.template.Annotations), err); err != nil {
		c.Events.Warning("ApplyPolicyFailed", err.Error(), object)
		if bound {
			// These protect members' copies, and must arrive whatever the template says.
			bind.Control(&s.want.Spec, policy.Spec.DeepCopy())
		}
		return nil // What can help is watched, and queues the template.
	}
	if bound && metav1.GetControllerOfNoCopy(s.stored) == nil {
		// It may just have been orphaned, by a deletion that our copy of the template does not show yet.
		if live, err := s.kind.Fetch(ctx, s.ref.Namespace, s.ref.Name); live == nil || !live.DeletionTimestamp.IsZero() {
			return err
		}
	}
	object.SetResourceVersion(s.template.ResourceVersion)
	if ruleErr != nil {
		return ruleErr
	}
	return c.makeBinding(s, bind.Source{Name: s.freeName, Template: object, Revision: revision, Rule: rule, Policy: policy, Priority: priority})
}

func (c *Controller) makeBinding(s *subject, from bind.Source) error {
	want, err := bind.Make(s.stored, from)
	if err == nil {
		s.want = want
	} else if errors.As(err, new(bind.NeedsError)) && !rulebook.IsTransient(err) {
		c.Events.Warning(from.Rule.NeedsFunction()+"Failed", err.Error(), from.Template)
	}
	return err
}

// release takes the marks off a template that no policy has, and off its binding.
func (c *Controller) release(ctx context.Context, s *subject, bound bool) error {
	if !bound && claim.Copied(s.template) {
		return nil
	}
	if bound {
		if mark := claim.MarkOn(s.want); mark.Held() && claim.HelmRecord(s.ref) {
			holder, err := hub.GetPolicy(ctx, c.Hub.Cache, mark.Policy)
			if err != nil {
				return err
			}
			claim.Withdraw(s.want, holder)
		}
		claim.Mark{}.Stamp(s.want)
	}
	// A Namespace's Works stay with the binding, and auto-propagation's updates must still get through them.
	if bound && s.ref.GroupKind() == interpret.Namespace && claim.AutoPropagated(s.template, c.Hub.RunsWorkloads()) &&
		s.want.Annotations[v1alpha1.TemplateHashAnnotation] != "" {
		revision, err := claim.ContentOf(s.template.Unpack())
		if err != nil {
			return err
		}
		names.Annotate(s.want, v1alpha1.TemplateHashAnnotation, revision.TemplateHash)
	}
	return c.mark(ctx, s, claim.Mark{}, "")
}

// confirmCurrent waits until the cache has a Lazy policy's latest spec. The template's watch may be ahead of
// the policy's, and an edit that activated the older spec would leave the newer one waiting for the next.
func (c *Controller) confirmCurrent(ctx context.Context, policy *claim.Policy) error {
	live, err := hub.GetPolicy(ctx, c.Hub.Live, client.ObjectKeyFromObject(policy))
	if err == nil && (live == nil || live.UID != policy.UID || live.Generation != policy.Generation) {
		return errPolicyStale
	}
	return err
}

func (c *Controller) decide(ctx context.Context, object *mirror.Object, holder claim.Mark) (*claim.Policy, error) {
	ref := object.Ref
	if claim.Ineligible(ref, object, c.Hub.RunsWorkloads()) != "" {
		return nil, nil
	}
	policies, err := c.Hub.Policies.For(ctx, ref)
	template := claim.Template{Ref: ref, Versions: c.Templates.Versions(ref.GroupKind()), Labels: object.Labels}
	if err == nil && len(template.Versions) == 0 {
		err = fmt.Errorf("the hub has stopped serving %s", ref.GroupKind())
	}
	winner := claim.Decide(template, holder.Policy, policies)
	if rivals := c.overlooked.among(policies, object); winner != nil && len(rivals) > 0 {
		winner = claim.Decide(template, types.NamespacedName{}, append(rivals, winner))
	}
	return winner, err
}

func (c *Controller) markAndAnnounce(ctx context.Context, s *subject, object *unstructured.Unstructured, holder, mark claim.Mark, hold string) error {
	err := c.mark(ctx, s, mark, hold)
	if !holder.Held() || holder.Policy == mark.Policy || loop.IsConflict(err) {
		return err
	}
	// A holder that still matches can only have lost by preemption, or to a policy that was overlooked.
	previous, _ := hub.GetPolicy(ctx, c.Hub.Cache, holder.Policy)
	template := claim.Template{Ref: s.ref, Versions: c.Templates.Versions(s.ref.GroupKind()), Labels: object.GetLabels()}
	switch {
	case previous == nil || !previous.DeletionTimestamp.IsZero() || claim.Match(previous, template) == claim.NoMatch:
	case err != nil:
		c.Events.Warning("PreemptPolicyFailed", fmt.Sprintf("%s could not take it from %s: %v", mark, holder, err), object)
	default:
		c.Events.Success("PreemptPolicySucceed", fmt.Sprintf("%s took it from %s", mark, holder), object)
	}
	return err
}

// mark comes before the binding is written: it raises a Deployment's generation, which the Works carry.
func (c *Controller) mark(ctx context.Context, s *subject, mark claim.Mark, hold string) error {
	before := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: s.template.Labels, Annotations: s.template.Annotations}}
	after := before.DeepCopy()
	mark.Stamp(after)
	names.Annotate(after, v1alpha1.LazyHoldAnnotation, hold)
	if s.salt != "" {
		names.Annotate(after, v1alpha1.HashSaltAnnotation, s.salt)
	}
	if loop.SameMetadata(before, after) {
		return nil
	}
	patch, err := s.template.PatchTo(after)
	if err != nil {
		return err
	}
	answer, err := s.kind.MergePatch(ctx, s.ref, patch)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("recording the claim: %w", err)
	}
	if s.template = answer; err == nil {
	}
	return nil
}

// dropDeadClaim releases a binding whose policy is gone, even if its template cannot be read or waits under a Lazy one.
func (c *Controller) dropDeadClaim(ctx context.Context, binding *hub.Binding) error {
	if binding == nil || !claim.MarkOn(binding).Held() {
		return nil
	}
	policy, err := hub.GetPolicy(ctx, c.Hub.Cache, claim.MarkOn(binding).Policy)
	if err == nil && (policy == nil || !policy.DeletionTimestamp.IsZero()) {
		claim.Mark{}.Stamp(binding)
	}
	return err
}
