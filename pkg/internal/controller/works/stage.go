package works

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// maxOverruled bounds the other policies that a StagedRollout names.
const maxOverruled = 20

// staging is one pass over the rollout of a batch's object.
type staging struct {
	*batch
	*v1alpha1.StagedRollout
	policy    *v1alpha1.RolloutSpec
	works     map[string]*workv1alpha1.Work
	revisions revisions
	// doubt is set when a question of the rollout's could not be answered, so that its step must be dropped.
	doubt error
}

// stage moves the object's rollout on, if it has one. The outcome is stored before any Work that follows from it,
// so a Work is never ahead of the record, wherever the manager stops.
func (b *batch) stage(ctx context.Context, works map[string]*workv1alpha1.Work) error {
	policies, err := hub.RolloutPoliciesFor(ctx, b.Hub.Cache, b.ref.Namespace, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	if len(policies) > 0 {
		policies = rollout.Select(b.ref, b.template.GetLabels(), policies)
	}
	stored, err := b.rolloutFor(ctx, len(policies) > 0)
	if stored == nil {
		return err
	}

	s := &staging{batch: b, StagedRollout: stored.DeepCopy(), works: works}
	if !b.binding.Spec.PropagateDeps {
		b.sought.forget(client.ObjectKeyFromObject(b.binding))
	}
	if len(policies) > 0 {
		s.policy = &policies[0].Spec
		err = s.begin(ctx)
	} else if ended, endErr := s.endHold(ctx); ended {
		return endErr
	} else {
		s.policy, err = rollout.HoldRules(&s.Status), endErr
	}
	if err != nil {
		return err
	}
	facts, err := s.facts(ctx)
	if err != nil {
		return err
	}
	facts.OnHold = len(policies) == 0
	wake := rollout.Step(&s.Status, facts)
	if s.doubt != nil {
		return s.doubt
	}
	s.describe(policies)
	if !equality.Semantic.DeepEqual(stored.Status, s.Status) {
		if err := b.Hub.Client.Status().Update(ctx, s.StagedRollout); err != nil {
			return fmt.Errorf("writing its StagedRollout: %w", err)
		}
		s.announce(&stored.Status)
	}
	if !wake.IsZero() {
		b.queue.EnqueueAfter(max(time.Until(wake), time.Millisecond), client.ObjectKeyFromObject(b.binding))
	}
	b.staged = s
	return nil
}

// rolloutFor returns the binding's StagedRollout if it is to have one, and deletes any other. An unfinished one outlasts its policy.
func (b *batch) rolloutFor(ctx context.Context, wanted bool) (*v1alpha1.StagedRollout, error) {
	key := client.ObjectKeyFromObject(b.binding)
	stored, err := hub.GetRollout(ctx, b.Hub.Client, key)
	if stored != nil {
		ours := metav1.IsControlledBy(stored, b.binding) ||
			slices.ContainsFunc(stored.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == b.template.GetUID() })
		if (wanted || rollout.Unfinished(&stored.Status)) && ours && rollout.Template(stored) == b.ref {
			return b.ownRollout(ctx, stored)
		}
		err = client.IgnoreNotFound(b.Hub.Client.Delete(ctx, stored, client.Preconditions{UID: &stored.UID}))
	}
	if err != nil || !wanted {
		return nil, err
	}
	made := &v1alpha1.StagedRollout{
		ObjectMeta: metav1.ObjectMeta{Namespace: hub.RolloutKey(key).Namespace, Name: key.Name, OwnerReferences: b.rolloutOwners()},
		Spec: v1alpha1.StagedRolloutSpec{Resource: v1alpha1.StagedResource{
			APIVersion: b.template.GetAPIVersion(), Kind: b.ref.Kind, Namespace: b.ref.Namespace, Name: b.ref.Name,
		}},
	}
	if err := b.Hub.Client.Create(ctx, made); err != nil {
		return nil, fmt.Errorf("creating its StagedRollout: %w", err)
	}
	return made, nil
}

// rolloutOwners are the binding and the template. The garbage collector waits for both to go,
// so the rollout outlasts a binding that is deleted and made again.
func (b *batch) rolloutOwners() []metav1.OwnerReference {
	kind := workv1alpha2.ResourceKindResourceBinding
	if b.binding.Namespace == "" {
		kind = workv1alpha2.ResourceKindClusterResourceBinding
	}
	return []metav1.OwnerReference{
		{APIVersion: workv1alpha2.GroupVersion.String(), Kind: kind, Name: b.binding.Name, UID: b.binding.UID, Controller: new(true)},
		{APIVersion: b.template.GetAPIVersion(), Kind: b.ref.Kind, Name: b.ref.Name, UID: b.template.GetUID()},
	}
}

// ownRollout gives a rollout its present owners. It may have been an earlier binding's, or have had only its binding.
func (b *batch) ownRollout(ctx context.Context, stored *v1alpha1.StagedRollout) (*v1alpha1.StagedRollout, error) {
	owners := b.rolloutOwners()
	if equality.Semantic.DeepEqual(stored.OwnerReferences, owners) {
		return stored, nil
	}
	owned := stored.DeepCopy()
	owned.OwnerReferences = owners
	if err := b.Hub.Client.Update(ctx, owned); err != nil {
		return nil, fmt.Errorf("setting the owners of its StagedRollout: %w", err)
	}
	return owned, nil
}

// endHold deletes a rollout that has no policy, once its template is edited or a retry is asked for.
// An edit of the labels does not count, as that is one way to lose the policy by mistake.
func (s *staging) endHold(ctx context.Context) (ended bool, err error) {
	if s.Spec.Retry != s.Status.Revision {
		last, err := s.revisionAt(ctx, s.Status.Revision)
		if errors.Is(err, errLost) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if edited, err := s.revision.ChangesBeyondLabels(last, s.rule); !edited || err != nil {
			return false, err
		}
	}
	return true, client.IgnoreNotFound(s.Hub.Client.Delete(ctx, s.StagedRollout, client.Preconditions{UID: &s.UID}))
}

// begin starts a rollout if there is a cause for one.
func (s *staging) begin(ctx context.Context) error {
	cause, err := s.change(ctx)
	switch {
	case err != nil, cause == "" && (s.Spec.Retry != s.Status.Revision || !rollout.Stopped(&s.Status)):
		return err
	case cause == "":
		cause = fmt.Sprintf("a retry of revision %d", s.Status.Revision)
	// More people may read the history than a Secret.
	case s.ref.GroupKind() != interpret.Secret && cause != overridesChanged:
		cause = cmp.Or(s.template.GetAnnotations()["kubernetes.io/change-cause"], cause)
	}
	record, err := s.store(ctx, s.revision, cause)
	if err == nil {
		rollout.Begin(&s.Status, record)
	}
	return err
}

const overridesChanged = "its overrides changed"

// change says how the object differs from its last revision, or is empty if it does not.
func (s *staging) change(ctx context.Context) (string, error) {
	if rollout.Record(&s.Status, s.Status.Revision) == nil {
		s.Status = rollout.Status{}
		if err := s.adopt(ctx); err != nil || len(s.Status.History) == 0 {
			return "the first revision", err
		}
		return "it changed as it came under its policy", nil
	}
	last, err := s.revisionAt(ctx, s.Status.Revision)
	if errors.Is(err, errLost) {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	switch template, overrides, err := s.revision.Changes(last, s.rule); {
	case err != nil || !template && !overrides:
		return "", err
	case template:
		return "the template changed", nil
	}
	for _, share := range names.Targets(&s.binding.Spec) {
		if !s.same(ctx, share.Name, s.Status.Revision) {
			return overridesChanged, s.doubt
		}
	}
	// A rule for another member, or for a replica count, must not restart every rollout that it touches, nor retry the failed ones.
	return "", s.amend(ctx)
}

func (s *staging) describe(policies []*rollout.Policy) {
	status := &s.Status
	status.ObservedGeneration, status.ObservedTemplate = s.Generation, rollout.Version(s.template, s.revision.Overrides())
	status.Policy, status.Overruled = rollout.NoPolicy, nil
	if len(policies) == 0 {
		return
	}
	status.Policy = rollout.Name(policies[0])
	for _, policy := range policies[1:min(len(policies), maxOverruled+1)] {
		status.Overruled = append(status.Overruled, rollout.Name(policy))
	}
}

func (s *staging) announce(before *rollout.Status) {
	status, subject := &s.Status, hub.TemplateSubject(s.binding)
	success := func(reason string) { s.Events.Success(reason, rollout.Summary(status), subject) }
	fresh := status.Revision != before.Revision
	switch {
	case rollout.OnHold(status) && !rollout.OnHold(before):
		s.Events.Warning("RolloutOnHold", rollout.Summary(status), subject)
	case rollout.Stopped(status) && (fresh || !rollout.Stopped(before)):
		reason := "RolloutFailed"
		if status.Reason == rollout.ReasonUndone {
			reason = "RolloutUndone"
		}
		s.Events.Warning(reason, rollout.Summary(status), subject)
	case status.Phase == v1alpha1.RolloutComplete && before.Revision != 0 && (fresh || before.Phase != status.Phase):
		success("RolloutComplete")
	case status.Reason == rollout.ReasonAwaitingApproval && status.Message != before.Message:
		success("RolloutAwaitsApproval")
	case status.Phase == v1alpha1.RolloutProgressing && fresh:
		success("RolloutStarted")
	}
}

// given is the number of the revision that a member is to have, and whether that is an earlier one than the template's.
// It is 0 for an object that is not staged.
func (b *batch) given(member string) (number int64, heldBack bool) {
	if b.staged == nil {
		return 0, false
	}
	number = rollout.Member(&b.staged.Status, member).Revision
	return number, number != b.staged.Status.Revision
}

// source is what a member's Work is made from at the template's own revision.
func (b *batch) source(ctx context.Context, member string) (render.Source, error) {
	cluster, err := b.Hub.Clusters.Get(ctx, member)
	return render.Source{Template: b.template, Revision: b.revision, Rule: b.rule, Binding: b.binding, Cluster: cluster}, err
}

// givenSource has the revision that the member's stage has reached.
func (b *batch) givenSource(ctx context.Context, member string) (render.Source, error) {
	source, err := b.source(ctx, member)
	if number, heldBack := b.given(member); err == nil && heldBack {
		source.Revision, err = b.staged.revisionAt(ctx, number)
	}
	return source, err
}

// copyAt is what a revision gives a member.
func (s *staging) copyAt(ctx context.Context, revision render.Revision, member string) (render.Copy, error) {
	source, err := s.source(ctx, member)
	if err != nil {
		return render.Copy{}, err
	}
	source.Revision = revision
	targets := names.Targets(&s.binding.Spec)
	return source.Copy(targets[slices.IndexFunc(targets, func(share schedule.Share) bool { return share.Name == member })])
}
