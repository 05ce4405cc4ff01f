package autoscaler

import (
	"context"
	"encoding/json"
	"fmt"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// Syncer sets the replicas of a Divided Deployment that is labelled retain-replicas to what its members run.
type Syncer struct {
	Hub       *hub.View
	Events    *events.Recorder
	Templates *templates.Templates
}

// Watch implements loop.Controller.
func (s *Syncer) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("replicas", 2, s.Hub.Clock)
	// Templates need no watch. A member's count can only differ from its share once the label has arrived there, which changes the binding's status.
	return queue.Runner(s.reconcile), s.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
		// On a hub that runs workloads, the hub's own autoscaler writes spec.replicas.
		if spec := &e.Object.Spec; !e.Deleted && !s.Hub.RunsWorkloads() && names.Divided(spec) && names.TemplateOf(spec.Resource).GroupKind() == interpreter.Deployment {
			queue.EnqueueEvent(e.Initial, client.ObjectKeyFromObject(e.Object))
		}
	})
}

func (s *Syncer) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	binding, err := hub.GetBinding(ctx, s.Hub.Cache, key)
	// Without a policy, an edit of the template would not reach the binding.
	if binding == nil || !binding.DeletionTimestamp.IsZero() || !claim.MarkOn(binding).Held() {
		return reconcile.Result{}, err
	}
	ref := names.TemplateOf(binding.Spec.Resource)
	kind, template, err := s.Templates.Get(ctx, ref)
	if template == nil || template.Labels[names.RetainReplicasLabel] != "true" || template.UID != binding.Spec.Resource.UID {
		return reconcile.Result{}, err
	}
	total, settled := memberReplicas(binding, template.Generation)
	if !settled || total == binding.Spec.Replicas {
		return reconcile.Result{}, nil
	}
	if waits, err := s.lazyChangeWaits(ctx, binding, template); waits || err != nil {
		return reconcile.Result{}, err
	}
	_, err = kind.MergePatch(ctx, ref, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, template.ResourceVersion, total))
	switch err = updateError(ref, err); {
	case err == nil:
		s.Events.Success("SyncReplicasSucceed", fmt.Sprintf("Set spec.replicas to the %d that its members run", total), hub.TemplateSubject(binding))
	case !loop.IsConflict(err):
		s.Events.Warning("SyncReplicasFailed", err.Error(), hub.TemplateSubject(binding))
	}
	return reconcile.Result{}, err
}

// lazyChangeWaits reports whether an edit of the template would activate a change of its policy, which only a user's edit should.
func (s *Syncer) lazyChangeWaits(ctx context.Context, binding *hub.Binding, template *dynamiccache.Object) (bool, error) {
	policy, err := hub.GetPolicy(ctx, s.Hub.Cache, claim.MarkOn(template).Policy)
	if policy == nil || !claim.Lazy(policy) {
		return false, err
	}
	from := claim.Source{Template: template.Unpack(), Policy: policy, Priority: binding.Spec.SchedulePriorityValue()}
	from.Rule, err = s.Hub.Rules.For(ctx, from.Template.GroupVersionKind())
	if err != nil {
		return false, err
	}
	content, err := claim.ContentOf(from.Template)
	if err != nil {
		return false, err
	}
	from.TemplateHash = content.TemplateHash
	activated, err := claim.MakeBinding(binding, from)
	return err == nil && claim.Changed(binding, activated), err
}

// memberReplicas adds up the members' replicas. settled is true only if every member runs the count that it wants, for this generation of the template.
func memberReplicas(binding *hub.Binding, generation int64) (total int32, settled bool) {
	conditions := binding.Status.Conditions
	scheduled, applied := meta.FindStatusCondition(conditions, workv1alpha2.Scheduled), meta.FindStatusCondition(conditions, workv1alpha2.FullyApplied)
	if scheduled == nil || scheduled.ObservedGeneration != binding.Generation || len(binding.Spec.GracefulEvictionTasks) > 0 || place.Shifting(binding) ||
		applied == nil || applied.ObservedGeneration != binding.Generation || applied.Status != metav1.ConditionTrue {
		return 0, false
	}
	for _, item := range binding.Status.AggregatedStatus {
		if !binding.Spec.TargetContains(item.ClusterName) {
			continue // The Deployment is in this member only as a dependency, with all its replicas.
		}
		var status struct {
			appsv1.DeploymentStatus
			Generation, ResourceTemplateGeneration int64
			SpecReplicas                           *int32
		}
		if item.Status == nil || json.Unmarshal(item.Status.Raw, &status) != nil {
			return 0, false
		}
		current := status.ResourceTemplateGeneration == generation && status.ObservedGeneration >= status.Generation
		// The count is not the autoscaler's choice during a rollout's surge, or while Pods are still being created.
		steady := status.Replicas == status.UpdatedReplicas && status.AvailableReplicas+status.UnavailableReplicas == status.UpdatedReplicas
		if !current || !steady || status.Replicas == 0 || status.SpecReplicas != nil && *status.SpecReplicas != status.Replicas {
			return 0, false
		}
		total += status.Replicas
	}
	return total, total > 0
}
