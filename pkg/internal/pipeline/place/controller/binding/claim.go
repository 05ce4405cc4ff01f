package binding

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// nameRetry is how often a template is tried while other bindings have all its names. No index leads from those to the template.
const nameRetry = 20 * time.Second

// claimed is what the claim step hands to the place step. It is valid even along with an error.
type claimed struct {
	// binding is nil if the template is to have none.
	binding *hub.Binding
	// revision is claim.Result.Revision.
	revision string
	// policyIsStale is set if the cache is behind on the policy. Nothing is written then, and the policy's event will enqueue the template.
	policyIsStale bool
	// awaitsApply is set if the claim is put off until retryAt, because the apply that wrote the template or its policy may not have finished.
	awaitsApply bool
	retryAt     time.Time
}

// claim carries out claim.Plan, up to the write of the binding.
func (c *Controller) claim(ctx context.Context, t *template, stored *hub.Binding, newName string) (claimed, error) {
	if t.object == nil {
		return claimed{binding: stored.DeepCopy()}, nil
	}
	holder := claim.Holder(t.object, stored)
	in, plan, err := c.plan(ctx, t, holder, stored, newName)
	if err != nil {
		return claimed{binding: stored.DeepCopy()}, err
	}
	if in.Policy != nil {
		now := c.Hub.Clock.Now()
		if wait := c.Outcomes.Applies.Wait(now, t.ref, client.ObjectKeyFromObject(in.Policy), holder.Policy); wait > 0 {
			result := claimed{binding: stored.DeepCopy(), awaitsApply: true, retryAt: now.Add(wait)}
			if plan.Active && stored != nil && !claim.Superseded(stored, t.object) {
				// The next command may delete the template, and counts on preserveResourcesOnDeletion.
				result.binding = claim.Protected(stored, in.Policy)
			}
			return result, nil
		}
	}
	// A binding that was made from the template is used only if the template's marks can be written.
	result := claimed{binding: plan.Binding}
	if plan.Revision != "" {
		result.binding = stored.DeepCopy()
	}
	if plan.Active && claim.Lazy(in.Policy) {
		result.policyIsStale, err = c.isStale(ctx, in.Policy)
		if result.policyIsStale || err != nil {
			return result, err
		}
	}
	if registry.IsTransient(plan.RuleErr) {
		delete(plan.Marks.Annotations, v1alpha1.BlockedAnnotation)
	}
	err = c.mark(ctx, t, plan.Marks)
	c.announcePreemption(ctx, t, holder, plan.Marks.Claim, err)
	switch {
	case err != nil || t.cached == nil:
		return result, err
	case plan.RuleErr != nil:
		if in.RuleErr == nil && !registry.IsTransient(plan.RuleErr) {
			c.Events.Warning(in.Rule.NeedsFunction()+"Failed", plan.RuleErr.Error(), t.object)
		}
		return result, plan.RuleErr
	case plan.Marks.Annotations[v1alpha1.BlockedAnnotation] != "":
		c.Events.Warning("ApplyPolicyFailed", plan.Blocked.Message, t.object)
		if plan.Blocked.Is(claim.ReasonNoBindingName) {
			result.retryAt = c.Hub.Clock.Now().Add(nameRetry)
		}
		return result, nil
	case plan.Revision == "":
		return result, nil
	}

	if stored != nil && metav1.GetControllerOfNoCopy(stored) == nil {
		// The binding may just have been orphaned, by a deletion that the cached template does not show yet.
		if live, err := t.kind.Fetch(ctx, t.ref.Namespace, t.ref.Name); live == nil || !live.DeletionTimestamp.IsZero() {
			return result, err
		}
	}
	if claim.Changed(stored, plan.Binding) {
		plan.Binding.Spec.Resource.ResourceVersion = t.cached.ResourceVersion // Marking the template has changed it.
		c.announceNeeds(t, plan.Binding)
	}
	return claimed{binding: plan.Binding, revision: plan.Revision}, nil
}

func (c *Controller) plan(ctx context.Context, t *template, holder claim.Mark, stored *hub.Binding, newName string) (in claim.Input, plan claim.Result, err error) {
	if !holder.Held() {
		c.late.begin(t.cached)
	}
	in = claim.Input{Template: t.object, Stored: stored, NewName: newName, NewSalt: rand.Text(), Rule: t.rule, RuleErr: t.ruleErr, HubRunsWorkloads: c.Hub.RunsWorkloads()}
	in.Policy, err = c.choosePolicy(ctx, t.cached, holder)
	if err != nil {
		return in, plan, err
	}
	if err := hub.CompleteClaimInput(ctx, c.Hub.Cache, &in, nil); err != nil {
		return in, plan, err
	}
	plan, err = claim.Plan(in)
	return in, plan, err
}

// choosePolicy returns the policy that should have a template, or nil.
func (c *Controller) choosePolicy(ctx context.Context, object *dynamiccache.Object, holder claim.Mark) (*claim.Policy, error) {
	if claim.Ineligible(object.Ref, object, c.Hub.RunsWorkloads()) != "" {
		return nil, nil
	}
	policies, err := c.Hub.Policies.For(ctx, object.Ref)
	template := claim.Template{Ref: object.Ref, Versions: c.Templates.Versions(object.Ref.GroupKind()), Labels: object.Labels}
	if err == nil && len(template.Versions) == 0 {
		err = fmt.Errorf("the hub has stopped serving %s", object.Ref.GroupKind())
	}
	winner := claim.Decide(template, holder.Policy, policies)
	if rivals := c.late.among(policies, object); winner != nil && len(rivals) > 0 {
		winner = claim.Decide(template, types.NamespacedName{}, append(rivals, winner))
	}
	return winner, err
}

// isStale reports whether the hub has a newer spec of a Lazy policy. The watch of templates can be ahead of the watch of
// policies, and an edit that activated the older spec would leave the newer one waiting for another edit.
func (c *Controller) isStale(ctx context.Context, policy *claim.Policy) (bool, error) {
	live, err := hub.GetPolicy(ctx, c.Hub.Live, client.ObjectKeyFromObject(policy))
	return err == nil && (live == nil || live.UID != policy.UID || live.Generation != policy.Generation), err
}

// mark patches the template, and sets t.cached to the result, or to nil if the template has gone.
// It comes before the binding is written, because it raises a Deployment's generation, which the Works carry.
func (c *Controller) mark(ctx context.Context, t *template, marks claim.Marks) error {
	patched, err := t.kind.EditMetadata(ctx, t.cached, marks.ApplyTo)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("recording the claim: %w", err)
	}
	t.cached = patched
	return nil
}

// announceNeeds records an event if the kind's rule has read replicas or components.
func (c *Controller) announceNeeds(t *template, binding *hub.Binding) {
	switch spec := &binding.Spec; {
	case len(spec.Components) > 0:
		c.Events.Success("GetComponentsSucceed", fmt.Sprintf("Its component count is %d", len(spec.Components)), t.object)
	case t.rule.HasReplicas() || spec.Replicas > 0:
		c.Events.Success("GetReplicasSucceed", fmt.Sprintf("Its replica count is %d", spec.Replicas), t.object)
	}
}

// announcePreemption records an event if one policy has taken the template from another that still selects it.
func (c *Controller) announcePreemption(ctx context.Context, t *template, from claim.Mark, to *claim.Mark, markErr error) {
	if !from.Held() || to == nil || !to.Held() || from.Policy == to.Policy || loop.IsConflict(markErr) {
		return
	}
	previous, _ := hub.GetPolicy(ctx, c.Hub.Cache, from.Policy)
	template := claim.Template{Ref: t.ref, Versions: c.Templates.Versions(t.ref.GroupKind()), Labels: t.object.GetLabels()}
	switch {
	case previous == nil || !previous.DeletionTimestamp.IsZero() || claim.Match(previous, template) == claim.NoMatch:
	case markErr != nil:
		c.Events.Warning("PreemptPolicyFailed", fmt.Sprintf("%s could not take it from %s: %v", to, from, markErr), t.object)
	default:
		c.Events.Success("PreemptPolicySucceed", fmt.Sprintf("%s took it from %s", to, from), t.object)
	}
}
