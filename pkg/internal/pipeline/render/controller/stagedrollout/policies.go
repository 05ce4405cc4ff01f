package stagedrollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// recountDelay delays a policy's status, so that many objects that come under it together cost one write.
const recountDelay = 300 * time.Millisecond

// Policies writes the status of both kinds of rollout policy.
type Policies struct {
	Hub    *hub.View
	Events *events.Recorder
}

// Watch implements loop.Controller.
func (c *Policies) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("rolloutpolicy", 1, c.Hub.Clock)
	enqueueFor := func(namespace string) {
		policies, _ := hub.RolloutPoliciesFor(ctx, c.Hub.Cache, namespace, client.UnsafeDisableDeepCopy)
		for _, policy := range policies {
			queue.EnqueueAfter(recountDelay, client.ObjectKeyFromObject(policy))
		}
	}
	return queue.Runner(c.reconcile), errors.Join(
		c.Hub.RolloutPolicies.Watch(ctx, func(e loop.Event[*rollout.Policy]) {
			queue.EnqueueAfter(recountDelay, client.ObjectKeyFromObject(e.Object))
		}),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.StagedRollout{}, func(e loop.Event[*v1alpha1.StagedRollout]) {
			count(e.Old, -1)
			count(e.New, 1)
			if e.Deleted || !e.Created && !slices.Equal(policiesOf(e.Old), policiesOf(e.New)) || e.Created && !e.Initial {
				enqueueFor(e.Object.Namespace)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if !hub.Retargeted(e) && !e.Deleted {
				return
			}
			enqueueFor("")
			var namespaced v1alpha1.RolloutPolicyList
			_ = c.Hub.Cache.List(ctx, &namespaced, client.UnsafeDisableDeepCopy)
			for _, policy := range hub.Pointers(namespaced.Items) {
				queue.EnqueueAfter(recountDelay, client.ObjectKeyFromObject(policy))
			}
		}))
}

// count adds a rollout, which may be nil, to the gauge of its phase.
func count(staged *v1alpha1.StagedRollout, by float64) {
	if staged != nil && staged.Status.Phase != "" {
		metrics.Rollouts.WithLabelValues(string(staged.Status.Phase)).Add(by)
	}
}

// policiesOf names those that select an object, the one in force first.
func policiesOf(staged *v1alpha1.StagedRollout) []string {
	return append([]string{staged.Status.Policy}, staged.Status.Overruled...)
}

func (c *Policies) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	policy := &rollout.Policy{}
	policy.Namespace = key.Namespace
	if err := c.Hub.Client.Get(ctx, key, hub.RolloutPolicyObject(policy)); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var rollouts v1alpha1.StagedRolloutList
	fleet, err := c.Hub.Clusters.List(ctx)
	if err = errors.Join(err, c.Hub.Cache.List(ctx, &rollouts, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy)); err != nil {
		return reconcile.Result{}, err
	}

	before := policy.Status.DeepCopy()
	policy.Status.Objects = 0
	var shared []*v1alpha1.StagedRollout
	for _, staged := range hub.Pointers(rollouts.Items) {
		if staged.Status.Policy == rollout.Name(policy) {
			policy.Status.Objects++
		}
		if len(staged.Status.Overruled) > 0 && slices.Contains(policiesOf(staged), rollout.Name(policy)) {
			shared = append(shared, staged)
		}
	}
	ready := readiness(rollout.EmptyStages(&policy.Spec, fleet), shared)
	ready.ObservedGeneration = policy.Generation
	if meta.SetStatusCondition(&policy.Status.Conditions, ready) && ready.Status != metav1.ConditionTrue {
		c.Events.Warning(ready.Reason, ready.Message, hub.RolloutPolicyObject(policy))
	}
	if equality.Semantic.DeepEqual(before, &policy.Status) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(c.Hub.Client.Status().Update(ctx, hub.RolloutPolicyObject(policy)))
}

// readiness names a policy's stages that have no member, and the first of its objects that other policies select too.
func readiness(empty []string, shared []*v1alpha1.StagedRollout) metav1.Condition {
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse}
	var problems []string
	if len(empty) > 0 {
		ready.Reason = "StageWithoutMembers"
		problems = append(problems, "no member belongs to the stage "+strings.Join(empty, ", nor to ")+": correct its clusters, or remove the stage")
	}
	if len(shared) > 0 {
		first := slices.MinFunc(shared, func(a, b *v1alpha1.StagedRollout) int { return names.Compare(rollout.Template(a), rollout.Template(b)) })
		problem := fmt.Sprintf("%s is selected by %s, which is in force, and by %s", rollout.Template(first), first.Status.Policy, strings.Join(first.Status.Overruled, " and "))
		if len(shared) > 1 {
			problem += fmt.Sprintf(" (and %d more objects have several policies)", len(shared)-1)
		}
		ready.Reason, problems = "PolicyConflict", append(problems, problem+": narrow their resourceSelectors")
	}
	ready.Message = events.Clip(strings.Join(problems, "; "))
	if len(problems) == 0 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Ready", "every stage has a member"
	}
	return ready
}
