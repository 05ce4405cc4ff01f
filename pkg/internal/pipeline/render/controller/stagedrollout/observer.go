package stagedrollout

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// observer answers the questions that rollout.Step asks about the members.
type observer struct {
	hub     *hub.View
	request Request
	history *history
	// err is set if a question could not be answered. The step must then be dropped.
	err error
}

func (o *observer) note(err error) { o.err = cmp.Or(o.err, err) }

func (o *observer) facts(ctx context.Context, rules *v1alpha1.RolloutSpec) (rollout.Facts, error) {
	in, staged := o.request.Input, o.history.staged
	facts := rollout.Facts{
		Rules: rules, Requested: staged.Spec,
		Targets: map[string]rollout.Target{}, Approvers: map[string]string{}, Evicted: map[string]bool{},
		Same: func(member string, revision int64) bool { return o.same(ctx, member, revision) },
		Observe: func(member string, revision int64) rollout.MemberHealth {
			return rollout.Observe(in.Members[member].Work, revision, o.request.Unwritten[member], o.users(ctx, member))
		},
		Idle: func(member string) bool {
			if !judgedByUsers(in.Ref()) {
				return rollout.Idle(in.Members[member].Work)
			}
			return !slices.ContainsFunc(o.users(ctx, member), func(user *workv1alpha1.Work) bool { return !rollout.Idle(user) })
		},
		Prerequisite: func(member string) string {
			why, err := o.request.Prerequisite(member)
			o.note(err)
			return why
		},
	}
	for _, share := range names.Targets(&in.Binding.Spec) {
		state := in.Members[share.Name]
		target := rollout.Target{Stage: rollout.StageOf(rules, share.Name, state.Cluster), UnavailableReason: availability.Unreachable(state.Cluster)}
		switch {
		case target.UnavailableReason != "":
			target.Unreachable = true
		case state.Paused:
			target.UnavailableReason = "the member is paused"
		case names.Suspended(&in.Binding.Spec, share.Name):
			target.UnavailableReason = "dispatching to the member is suspended"
		}
		facts.Targets[share.Name] = target
	}
	for _, task := range in.Binding.Spec.GracefulEvictionTasks {
		facts.Evicted[task.FromCluster] = task.Reason == workv1alpha2.EvictionReasonApplicationFailure
	}
	if staged.Status.Phase != v1alpha1.RolloutProgressing {
		return facts, nil
	}
	var approvals v1alpha1.RolloutApprovalList
	err := o.hub.Cache.List(ctx, &approvals, client.InNamespace(staged.Namespace), client.UnsafeDisableDeepCopy)
	for _, approval := range approvals.Items {
		if approval.Spec.Rollout == staged.Name && approval.Spec.Revision == rollout.Record(&staged.Status, staged.Status.Revision).Name {
			facts.Approvers[approval.Spec.Stage] = approval.Spec.Approver
		}
	}
	return facts, err
}

func (o *observer) same(ctx context.Context, member string, number int64) (same bool) {
	earlier, err := o.history.revision(ctx, number)
	if err == nil {
		same, err = o.request.Input.SameCopy(earlier, member)
	}
	o.note(onlyTransient(err))
	return same
}

// judgedByUsers reports whether an object has no health of its own, so that the workloads that use it stand for it.
func judgedByUsers(ref names.Ref) bool {
	return ref.Group == "" && (ref.Kind == "ConfigMap" || ref.Kind == "Secret")
}

// users returns the Works, in a member, of the workloads that use the object, whether or not it is propagated with them.
func (o *observer) users(ctx context.Context, member string) (users []*workv1alpha1.Work) {
	ref := o.request.Input.Ref()
	if !judgedByUsers(ref) {
		return nil
	}
	bindings, err := hub.ListBindings(ctx, o.hub.Cache, client.InNamespace(ref.Namespace), client.UnsafeDisableDeepCopy)
	o.note(err)
	for _, binding := range bindings {
		if binding.Namespace != ref.Namespace || !binding.Spec.TargetContains(member) || judgedByUsers(names.TemplateOf(binding.Spec.Resource)) {
			continue
		}
		works, err := hub.WorksOf(ctx, o.hub.Cache, client.ObjectKeyFromObject(binding))
		o.note(err)
		if work := works[member]; work != nil && work.DeletionTimestamp.IsZero() && o.usedBy(ctx, work) {
			// The client shows this process's last write. The cache may still have the version before it, which may be healthy.
			latest, _ := loop.Peek[workv1alpha1.Work](ctx, o.hub.Client, client.ObjectKeyFromObject(work))
			users = append(users, cmp.Or(latest, work))
		}
	}
	slices.SortFunc(users, func(a, b *workv1alpha1.Work) int { return cmp.Compare(a.Name, b.Name) })
	return users
}

func (o *observer) usedBy(ctx context.Context, work *workv1alpha1.Work) bool {
	in := o.request.Input
	if slices.Contains(order.Needs(work), in.Ref()) {
		return true
	}
	manifests := work.Spec.Workload.Manifests
	if len(manifests) != 1 || !bytes.Contains(manifests[0].Raw, []byte(in.Ref().Name)) {
		return false
	}
	manifest, err := render.Parse(manifests[0])
	if err != nil {
		return false
	}
	rule, err := o.hub.Rules.For(ctx, manifest.GroupVersionKind())
	var references []dependency.Reference
	if err == nil {
		references, err = rule.Dependencies(manifest)
	}
	o.note(onlyTransient(err))
	references, _ = dependency.Allowed(names.RefOf(manifest), references)
	return slices.ContainsFunc(references, func(r dependency.Reference) bool { return dependency.Selects(r, in.Ref(), in.Template.GetLabels()) })
}
