package binding

import (
	"context"
	"errors"
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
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
	policy, err := c.decide(ctx, s, holder)
	if err != nil {
		return err
	}
	if policy == nil {
		return c.release(ctx, s, bound)
	}

	object := s.template.Unpack()
	s.finished = interpret.Finished(object)
	_, s.hasCompletions = interpret.Completions(object)
	revision, err := render.NewRevision(object)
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
	if err := render.Check(s.template.Annotations); err != nil {
		c.Hub.Events.Warning("ApplyPolicyFailed", err.Error(), object)
		if bound {
			// These protect members' copies, and must arrive whatever the template says.
			copyControls(&s.want.Spec, policy.Spec.DeepCopy())
		}
		return nil // Only an edit can help, and that queues the template.
	}
	if bound && metav1.GetControllerOfNoCopy(s.stored) == nil {
		// It may just have been orphaned, by a deletion that our copy of the template does not show yet.
		if live, err := s.kind.Fetch(ctx, s.ref.Namespace, s.ref.Name); live == nil || !live.DeletionTimestamp.IsZero() {
			return err
		}
	}
	if s.rule, err = c.Hub.Rules.For(ctx, object.GroupVersionKind()); err != nil {
		return err
	}
	return bind(s, object, revision, policy)
}

// release takes the marks off a template that no policy has, and off its binding.
func (c *Controller) release(ctx context.Context, s *subject, bound bool) error {
	if !bound && claim.Copied(s.template) {
		return nil
	}
	if bound {
		claim.Mark{}.Stamp(s.want)
	}
	// A Namespace's Works stay with the binding, and auto-propagation's updates must still get through them.
	if bound && s.ref.GroupKind() == interpret.Namespace && claim.AutoPropagated(s.template, c.Hub.RunsWorkloads()) &&
		s.want.Annotations[v1alpha1.TemplateHashAnnotation] != "" {
		revision, err := render.NewRevision(s.template.Unpack())
		if err != nil {
			return err
		}
		render.Annotate(s.want, v1alpha1.TemplateHashAnnotation, revision.TemplateHash)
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

func (c *Controller) decide(ctx context.Context, s *subject, holder claim.Mark) (*claim.Policy, error) {
	if claim.Ineligible(s.ref, s.template, c.Hub.RunsWorkloads()) != "" {
		return nil, nil
	}
	policies, err := c.Hub.PoliciesFor(ctx, s.ref)
	template := claim.Template{Ref: s.ref, Versions: c.Templates.Versions(s.ref.GroupKind()), Labels: s.template.Labels}
	if err == nil && len(template.Versions) == 0 {
		err = fmt.Errorf("the hub has stopped serving %s", s.ref.GroupKind())
	}
	return claim.Decide(template, holder.Policy, policies), err
}

func (c *Controller) markAndAnnounce(ctx context.Context, s *subject, object *unstructured.Unstructured, holder, mark claim.Mark, hold string) error {
	err := c.mark(ctx, s, mark, hold)
	if !holder.Held() || holder.Policy == mark.Policy || loop.Raced(err) {
		return err
	}
	// A holder that still matches can only have lost by preemption.
	previous, _ := hub.GetPolicy(ctx, c.Hub.Cache, holder.Policy)
	template := claim.Template{Ref: s.ref, Versions: c.Templates.Versions(s.ref.GroupKind()), Labels: object.GetLabels()}
	switch {
	case previous == nil || !previous.DeletionTimestamp.IsZero() || claim.Match(previous, template) == claim.NoMatch:
	case err != nil:
		c.Hub.Events.Warning("PreemptPolicyFailed", fmt.Sprintf("%s could not take it from %s: %v", mark, holder, err), object)
	default:
		c.Hub.Events.Success("PreemptPolicySucceed", fmt.Sprintf("%s took it from %s", mark, holder), object)
	}
	return err
}

// mark comes before the binding is written: it raises a Deployment's generation, which the Works carry.
func (c *Controller) mark(ctx context.Context, s *subject, mark claim.Mark, hold string) error {
	before := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: s.template.ResourceVersion, Labels: s.template.Labels, Annotations: s.template.Annotations,
	}}
	after := before.DeepCopy()
	mark.Stamp(after)
	render.Annotate(after, v1alpha1.LazyHoldAnnotation, hold)
	if loop.SameMetadata(before, after) {
		return nil
	}
	patch, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	if err != nil {
		return err
	}
	answer, err := s.kind.Client(s.ref.Namespace).Patch(ctx, s.ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: names.FieldManager})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("recording the claim: %w", err)
	}
	if s.template = nil; err != nil {
		return nil
	}
	c.Hub.Pace.Delivery.Note()
	s.template, err = s.kind.Wrote(answer)
	return err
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

// bind copies a template and its policy to s.want. What the scheduler and others wrote there stays.
func bind(s *subject, object *unstructured.Unstructured, revision render.Revision, policy *claim.Policy) error {
	needs, err := s.rule.Needs(object)
	if err != nil {
		return err
	}
	if s.want == nil {
		if s.freeName == "" {
			return fmt.Errorf("other bindings have taken each of the names %v", names.Binding(s.ref))
		}
		s.want = &hub.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: s.ref.Namespace, Name: s.freeName}}
	}
	binding, from := s.want, policy.Spec.DeepCopy()
	if binding.Labels[render.BindingIDLabel(binding)] == "" {
		render.Label(binding, render.BindingIDLabel(binding), string(uuid.NewUUID()))
	}
	controllerutil.AddFinalizer(binding, render.BindingFinalizer(binding))
	if metav1.GetControllerOfNoCopy(binding) == nil {
		binding.OwnerReferences = append(binding.OwnerReferences, *metav1.NewControllerRef(object, object.GroupVersionKind()))
	}
	claim.MarkFor(policy).Stamp(binding)
	render.Annotate(binding, v1alpha1.StatusAnnotation, policy.Annotations[v1alpha1.StatusAnnotation])
	render.Annotate(binding, v1alpha1.TemplateHashAnnotation, revision.TemplateHash)

	spec := &binding.Spec
	spec.Resource = workv1alpha2.ObjectReference{
		APIVersion: object.GetAPIVersion(), Kind: s.ref.Kind, Namespace: s.ref.Namespace, Name: s.ref.Name, UID: object.GetUID(),
		ResourceVersion: spec.Resource.ResourceVersion,
	}
	spec.Replicas, spec.ReplicaRequirements, spec.Components = needs.Replicas, needs.Requirements, needs.Components
	spec.Placement, spec.SchedulerName = &from.Placement, from.SchedulerName
	spec.PropagateDeps = from.PropagateDeps || from.Association //nolint:staticcheck // The old name still works.
	copyControls(spec, from)
	// The version moves with every status write too, so it is refreshed only along with something else.
	if s.stored == nil || !loop.SameMetadata(s.stored, binding) || !equality.Semantic.DeepEqual(&s.stored.Spec, spec) {
		spec.Resource.ResourceVersion = s.template.ResourceVersion
	}
	return nil
}

func copyControls(spec *workv1alpha2.ResourceBindingSpec, from *policyv1alpha1.PropagationSpec) {
	spec.ConflictResolution, spec.PreserveResourcesOnDeletion = from.ConflictResolution, from.PreserveResourcesOnDeletion
	suspension := workv1alpha2.Suspension{Suspension: ptr.Deref(from.Suspension, policyv1alpha1.Suspension{})}
	if spec.Suspension != nil {
		suspension.Scheduling = spec.Suspension.Scheduling
	}
	spec.Suspension = nil
	if suspension != (workv1alpha2.Suspension{}) {
		spec.Suspension = &suspension
	}
}
