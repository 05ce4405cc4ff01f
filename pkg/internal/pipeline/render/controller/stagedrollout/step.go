// Package stagedrollout runs staged rollouts. The works controller calls a Stepper before it writes the Works of a binding.
// Two small controllers write the status of the rollout policies, and delete the revisions and approvals that are no longer used.
package stagedrollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// maxOverruled bounds the other policies that a StagedRollout names.
const maxOverruled = 20

// Stepper moves rollouts on. Call Watch before Step.
type Stepper struct {
	Hub    *hub.View
	Events *events.Recorder

	// started is when it began to watch. What happened in the members before then is not known.
	started time.Time
}

// Request is the object whose rollout is to move on.
type Request struct {
	// Input must have a template that is not blocked. It is not changed.
	Input *render.Input
	// Unwritten says, by member, why the binding's Work could not be written the last time.
	Unwritten map[string]string
	// Prerequisite says what must reach a member before its turn begins, or is empty.
	Prerequisite func(member string) (string, error)
}

// Result is the state of a rollout after a step.
type Result struct {
	// Rollout is nil if the object is not staged, or if Blocked is set.
	Rollout *render.Rollout
	Blocked *names.Blocked
	// Due is when the passing of time will move the rollout on, or zero.
	Due time.Time
}

// Step moves an object's rollout on, if it has one. The result is stored before it is returned,
// so no Work is ever ahead of its StagedRollout, wherever the manager stops.
func (s *Stepper) Step(ctx context.Context, request Request) (Result, error) {
	in := request.Input
	policies, err := hub.RolloutPoliciesFor(ctx, s.Hub.Cache, in.Ref().Namespace, client.UnsafeDisableDeepCopy)
	if err != nil {
		return Result{}, err
	}
	policies = rollout.Select(in.Ref(), in.Template.GetLabels(), policies)
	stored, blocked, err := s.rolloutFor(ctx, in, len(policies) > 0)
	if stored == nil {
		return Result{Blocked: blocked}, err
	}

	staged := stored.DeepCopy()
	h := &history{client: s.Hub.Client, in: in, staged: staged, read: map[int64]render.Revision{}}
	var rules *v1alpha1.RolloutSpec
	if len(policies) > 0 {
		rules = &policies[0].Spec
		err = h.beginIfChanged(ctx, rules)
	} else {
		var over bool
		if over, err = h.holdIsOver(ctx); over {
			return Result{}, s.delete(ctx, staged)
		}
		rules = rollout.HoldRules(&staged.Status)
	}
	if err != nil {
		return Result{}, err
	}

	o := &observer{hub: s.Hub, request: request, history: h}
	facts, err := o.facts(ctx, rules)
	if err != nil {
		return Result{}, err
	}
	facts.OnHold, facts.Now, facts.WatchingSince = len(policies) == 0, s.Hub.Clock.Now(), s.started
	due := rollout.Step(&staged.Status, facts)
	if o.err != nil {
		return Result{}, o.err
	}
	describe(staged, in, policies)
	if !equality.Semantic.DeepEqual(stored.Status, staged.Status) {
		if err := s.Hub.Client.Status().Update(ctx, staged); err != nil {
			return Result{}, fmt.Errorf("writing its StagedRollout: %w", err)
		}
		s.recordEvent(in.Binding, &stored.Status, &staged.Status)
	}
	revision := func(number int64) (render.Revision, error) { return h.revision(ctx, number) }
	return Result{Rollout: &render.Rollout{Status: &staged.Status, Revision: revision}, Due: due}, nil
}

// rolloutFor returns the binding's StagedRollout if it is to have one, and deletes any other.
// selected says whether a policy selects the object. An unfinished rollout is kept even without one.
func (s *Stepper) rolloutFor(ctx context.Context, in *render.Input, selected bool) (*v1alpha1.StagedRollout, *names.Blocked, error) {
	key, ref := client.ObjectKeyFromObject(in.Binding), in.Ref()
	stored, err := hub.GetRollout(ctx, s.Hub.Client, key)
	if stored != nil {
		ours := metav1.IsControlledBy(stored, in.Binding) ||
			slices.ContainsFunc(stored.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == in.Template.GetUID() })
		if (selected || rollout.Unfinished(&stored.Status)) && ours && rollout.Template(stored) == ref {
			stored, err = s.setOwners(ctx, stored, owners(in))
			return stored, nil, err
		}
		if err = s.delete(ctx, stored); err == nil && selected && len(stored.Finalizers) > 0 {
			return nil, &names.Blocked{Reason: render.ReasonPreviousRollout, Message: fmt.Sprintf(
				"waiting for the StagedRollout %s of an earlier object to be deleted: it has the finalizer %s", client.ObjectKeyFromObject(stored), stored.Finalizers[0])}, nil
		}
	}
	if err != nil || !selected {
		return nil, nil, err
	}
	made := &v1alpha1.StagedRollout{
		ObjectMeta: metav1.ObjectMeta{Namespace: hub.RolloutKey(key).Namespace, Name: key.Name, OwnerReferences: owners(in)},
		Spec: v1alpha1.StagedRolloutSpec{Resource: v1alpha1.StagedResource{
			APIVersion: in.Template.GetAPIVersion(), Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name,
		}},
	}
	if err := s.Hub.Client.Create(ctx, made); err != nil {
		return nil, nil, fmt.Errorf("creating its StagedRollout: %w", err)
	}
	return made, nil, nil
}

func (s *Stepper) delete(ctx context.Context, staged *v1alpha1.StagedRollout) error {
	if !staged.DeletionTimestamp.IsZero() {
		return nil
	}
	return client.IgnoreNotFound(s.Hub.Client.Delete(ctx, staged, client.Preconditions{UID: &staged.UID}))
}

// owners are the binding and the template. The garbage collector waits for both to go,
// so a rollout survives if its binding is deleted and made again.
func owners(in *render.Input) []metav1.OwnerReference {
	kind := workv1alpha2.ResourceKindResourceBinding
	if in.Binding.Namespace == "" {
		kind = workv1alpha2.ResourceKindClusterResourceBinding
	}
	return []metav1.OwnerReference{
		{APIVersion: workv1alpha2.GroupVersion.String(), Kind: kind, Name: in.Binding.Name, UID: in.Binding.UID, Controller: new(true)},
		{APIVersion: in.Template.GetAPIVersion(), Kind: in.Ref().Kind, Name: in.Ref().Name, UID: in.Template.GetUID()},
	}
}

// setOwners updates the owners of a rollout, which may have belonged to an earlier binding, or only to its binding.
func (s *Stepper) setOwners(ctx context.Context, stored *v1alpha1.StagedRollout, owners []metav1.OwnerReference) (*v1alpha1.StagedRollout, error) {
	if equality.Semantic.DeepEqual(stored.OwnerReferences, owners) {
		return stored, nil
	}
	stored.OwnerReferences = owners
	if err := s.Hub.Client.Update(ctx, stored); err != nil {
		return nil, fmt.Errorf("setting the owners of its StagedRollout: %w", err)
	}
	return stored, nil
}

// describe records in the status which version of the object it is about, and which policies select that.
func describe(staged *v1alpha1.StagedRollout, in *render.Input, policies []*rollout.Policy) {
	status := &staged.Status
	status.ObservedGeneration, status.ObservedTemplate = staged.Generation, rollout.Version(in.Template, in.Revision.Overrides())
	status.Policy, status.Overruled = rollout.NoPolicy, nil
	if len(policies) == 0 {
		return
	}
	status.Policy = rollout.Name(policies[0])
	for _, policy := range policies[1:min(len(policies), maxOverruled+1)] {
		status.Overruled = append(status.Overruled, rollout.Name(policy))
	}
}

// recordEvent records an event on the template if the rollout has reached a new phase.
func (s *Stepper) recordEvent(binding *hub.Binding, before, status *rollout.Status) {
	subject, summary := hub.TemplateSubject(binding), rollout.Summary(status)
	fresh := status.Revision != before.Revision
	switch {
	case rollout.OnHold(status) && !rollout.OnHold(before):
		s.Events.Warning("RolloutOnHold", summary, subject)
	case rollout.Stopped(status) && (fresh || !rollout.Stopped(before)):
		reason := "RolloutFailed"
		if status.Reason == rollout.ReasonUndone {
			reason = "RolloutUndone"
		}
		s.Events.Warning(reason, summary, subject)
	case status.Phase == v1alpha1.RolloutComplete && before.Revision != 0 && (fresh || before.Phase != status.Phase):
		s.Events.Success("RolloutComplete", summary, subject)
	case status.Reason == rollout.ReasonAwaitingApproval && status.Message != before.Message:
		s.Events.Success("RolloutAwaitsApproval", summary, subject)
	case status.Phase == v1alpha1.RolloutProgressing && fresh:
		s.Events.Success("RolloutStarted", summary, subject)
	}
}
