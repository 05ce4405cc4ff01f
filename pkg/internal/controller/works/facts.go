package works

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/depend"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
)

// facts gathers what a rollout's step goes by.
func (s *staging) facts(ctx context.Context) (rollout.Facts, error) {
	facts := rollout.Facts{
		Rules: s.policy, Asked: s.Spec, Now: time.Now(), Watching: s.started,
		Targets: map[string]rollout.Target{}, Approvers: map[string]string{}, Ousted: map[string]bool{},
		Same:    func(member string, revision int64) bool { return s.same(ctx, member, revision) },
		Look:    func(member string, revision int64) rollout.Sight { return s.look(ctx, member, revision) },
		Idle:    func(member string) bool { return s.idle(ctx, member) },
		Blocked: func(member string) string { return s.blocked(ctx, member) },
	}
	for _, share := range names.Targets(&s.binding.Spec) {
		cluster, err := s.Hub.Clusters.Get(ctx, share.Name)
		if err != nil {
			return facts, err
		}
		pause, err := s.Hub.Clusters.Pause(ctx, share.Name)
		if err != nil {
			return facts, err
		}
		target := rollout.Target{Stage: rollout.StageOf(s.policy, share.Name, cluster), Away: aggregate.Unreachable(cluster)}
		switch {
		case target.Away != "":
			target.Unreachable = true
		case pause != nil:
			target.Away = "the member is paused"
		case names.Suspended(&s.binding.Spec, share.Name):
			target.Away = "dispatching to the member is suspended"
		}
		facts.Targets[share.Name] = target
	}
	for _, task := range s.binding.Spec.GracefulEvictionTasks {
		facts.Ousted[task.FromCluster] = task.Reason == workv1alpha2.EvictionReasonApplicationFailure
	}
	if s.Status.Phase != v1alpha1.RolloutProgressing {
		return facts, nil
	}
	var approvals v1alpha1.RolloutApprovalList
	err := s.Hub.Cache.List(ctx, &approvals, client.InNamespace(s.Namespace), client.UnsafeDisableDeepCopy)
	for _, approval := range approvals.Items {
		if approval.Spec.Rollout == s.Name && approval.Spec.Revision == rollout.Record(&s.Status, s.Status.Revision).Name {
			facts.Approvers[approval.Spec.Stage] = approval.Spec.Approver
		}
	}
	return facts, err
}

func (s *staging) same(ctx context.Context, member string, number int64) bool {
	earlier, err := s.revisionAt(ctx, number)
	if err != nil {
		s.suspect(err)
		return false
	}
	then, thenErr := s.copyAt(ctx, earlier, member)
	now, err := s.copyAt(ctx, s.revision, member)
	var alike bool
	if err = cmp.Or(thenErr, err); err == nil {
		alike, err = render.Alike(then.Manifest, now.Manifest, s.rule)
	}
	s.suspect(err)
	return alike
}

func (s *staging) look(ctx context.Context, member string, number int64) rollout.Sight {
	users, err := s.users(ctx, member)
	s.doubt = cmp.Or(s.doubt, err)
	unwritten, _ := s.Outcomes.Unwritten.Get(client.ObjectKeyFromObject(s.binding))
	return rollout.Look(s.works[member], number, unwritten.Reasons[member], users)
}

func (s *staging) idle(ctx context.Context, member string) bool {
	if !judgedByUsers(s.ref) {
		return rollout.Idle(s.works[member])
	}
	users, err := s.users(ctx, member)
	s.doubt = cmp.Or(s.doubt, err)
	return !slices.ContainsFunc(users, func(user *workv1alpha1.Work) bool { return !rollout.Idle(user) })
}

// judgedByUsers reports whether an object has no health but that of the workloads that use it.
func judgedByUsers(ref names.Ref) bool {
	return ref.Group == "" && (ref.Kind == "ConfigMap" || ref.Kind == "Secret")
}

// users returns the Works, in a member, of the workloads that use the object, whether or not it is propagated with them.
func (s *staging) users(ctx context.Context, member string) (users []*workv1alpha1.Work, err error) {
	if !judgedByUsers(s.ref) {
		return nil, nil
	}
	bindings, err := hub.ListBindings(ctx, s.Hub.Cache, client.InNamespace(s.ref.Namespace), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	for _, binding := range bindings {
		if binding.Namespace != s.ref.Namespace || !binding.Spec.TargetContains(member) || judgedByUsers(names.TemplateOf(binding.Spec.Resource)) {
			continue
		}
		works, err := hub.WorksOf(ctx, s.Hub.Cache, client.ObjectKeyFromObject(binding))
		if err != nil {
			return nil, err
		}
		if work := works[member]; work != nil && work.DeletionTimestamp.IsZero() && s.usedBy(ctx, work) {
			// As we last wrote it: the version before may be healthy.
			latest := &workv1alpha1.Work{}
			if err := s.Hub.Client.Get(ctx, client.ObjectKeyFromObject(work), latest); err == nil {
				work = latest
			}
			users = append(users, work)
		}
	}
	slices.SortFunc(users, func(a, b *workv1alpha1.Work) int { return cmp.Compare(a.Name, b.Name) })
	return users, nil
}

func (s *staging) usedBy(ctx context.Context, work *workv1alpha1.Work) bool {
	if slices.Contains(order.Needs(work), s.ref) {
		return true
	}
	manifests := work.Spec.Workload.Manifests
	if len(manifests) != 1 || !bytes.Contains(manifests[0].Raw, []byte(s.ref.Name)) {
		return false
	}
	manifest, err := render.Parse(manifests[0])
	if err != nil {
		return false
	}
	rule, err := s.Hub.Rules.For(ctx, manifest.GroupVersionKind())
	var references []depend.Reference
	if err == nil {
		references, err = rule.Dependencies(manifest)
	}
	s.suspect(err)
	references, _ = depend.Allowed(names.RefOf(manifest), references)
	return slices.ContainsFunc(references, func(r depend.Reference) bool { return depend.Selects(r, s.ref, s.template.GetLabels()) })
}

// blocked keeps a member's turn from starting while a rollout holds back one of its prerequisites there.
// Waiting in the Work instead would hold its scaling too, and use up its deadline.
func (s *staging) blocked(ctx context.Context, member string) string {
	after, _ := order.DependsOn(s.template.GetAnnotations())
	node := order.Node{Ref: s.ref, After: after, Needs: s.dependencies}
	if own := s.works[member]; own != nil {
		node.Needs = slices.Concat(node.Needs, order.Needs(own))
	}
	for _, ref := range slices.Concat(node.After, node.Needs) {
		behind, err := s.behind(ctx, ref, member, slices.Contains(after, ref))
		if s.doubt = cmp.Or(s.doubt, err); behind && !s.inCycle(ctx, node) {
			s.queue.EnqueueAfter(time.Second, client.ObjectKeyFromObject(s.binding))
			return fmt.Sprintf("the rollout of %s, which it depends on, has not reached the member", ref)
		}
	}
	return ""
}

// behind reports whether a staged prerequisite has a version that is yet to reach a member.
// Unless it is strict, it makes do with the version that there is when no other is on its way.
func (s *staging) behind(ctx context.Context, ref names.Ref, member string, strict bool) (bool, error) {
	work, err := s.workOf(ctx, ref, member)
	// Two objects that need each other must not wait for each other.
	if work == nil || rollout.NumberOf(work) == 0 || !strict && len(order.Needs(work)) > 0 {
		return false, err
	}
	binding, _ := names.BindingOf(work)
	if unwritten, _ := s.Outcomes.Unwritten.Get(binding); !strict && unwritten.Reasons[member] != "" {
		return false, nil
	}
	// The two may have changed together, and its rollout not have begun.
	if now, err := s.prerequisite(ctx, ref); err != nil || now.hash != "" && now.hash != work.Annotations[v1alpha1.TemplateHashAnnotation] {
		return err == nil, err
	}
	if !rollout.HeldBack(work) || strict {
		return rollout.HeldBack(work), nil
	}
	other, err := hub.GetRollout(ctx, s.Hub.Client, binding)
	return other != nil && other.Status.Phase == v1alpha1.RolloutProgressing, err
}
