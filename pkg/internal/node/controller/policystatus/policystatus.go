// Package policystatus gathers the Members' reports into the status of each NodeLifecyclePolicy and TolerationPolicy.
package policystatus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

const (
	// debounce lets the reports of many members share one status write.
	debounce = 300 * time.Millisecond
	// reasonPending means that a member has not reported yet. That is not a failure, and records no event.
	reasonPending = "Pending"
)

// Controller reconciles all policies together, because they are few and any Member may affect any of them.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("policystatus", 1, c.Hub.Clock)
	enqueue := func() { queue.EnqueueAfter(debounce, "all") }
	return queue.Runner(c.reconcile), errors.Join(
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.NodeLifecyclePolicy{}, func(loop.Event[*v1alpha1.NodeLifecyclePolicy]) { enqueue() }),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.TolerationPolicy{}, func(loop.Event[*v1alpha1.TolerationPolicy]) { enqueue() }),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.Member{}, func(loop.Event[*v1alpha1.Member]) { enqueue() }),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if e.Edited() || availability.Unreachable(e.Old) != availability.Unreachable(e.New) {
				enqueue()
			}
		}))
}

// member is a Cluster and its Member, which is empty if there is none yet.
type member struct {
	cluster *clusterv1alpha1.Cluster
	v1alpha1.Member
}

type fleet []member

func (f fleet) chosenBy(affinity policyv1alpha1.ClusterAffinity) fleet {
	return slices.DeleteFunc(slices.Clone(f), func(m member) bool {
		return !scheduler.Chooses(affinity, m.cluster) || !m.cluster.DeletionTimestamp.IsZero()
	})
}

func (c *Controller) reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	var lifecycles v1alpha1.NodeLifecyclePolicyList
	var tolerations v1alpha1.TolerationPolicyList
	clusters, err := c.Hub.Clusters.List(ctx)
	if err := errors.Join(err, c.Hub.Client.List(ctx, &lifecycles), c.Hub.Client.List(ctx, &tolerations)); err != nil || len(lifecycles.Items)+len(tolerations.Items) == 0 {
		return reconcile.Result{}, err
	}
	members := make(fleet, len(clusters))
	for i, cluster := range clusters {
		members[i].cluster = cluster
		key := client.ObjectKey{Namespace: names.ExecutionNamespace(cluster.Name), Name: cluster.Name}
		if err := client.IgnoreNotFound(c.Hub.Cache.Get(ctx, key, &members[i].Member)); err != nil {
			return reconcile.Result{}, err
		}
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.cluster.Name, b.cluster.Name) })

	for _, policy := range hub.Pointers(lifecycles.Items) {
		before := policy.DeepCopy()
		ready := nodeLifecycleStatus(policy, members.chosenBy(policy.Spec.Clusters))
		err = errors.Join(err, c.updateStatus(ctx, before, policy, &policy.Status.Conditions, ready))
	}
	for _, policy := range hub.Pointers(tolerations.Items) {
		before := policy.DeepCopy()
		ready := tolerationStatus(policy, members.chosenBy(policy.Spec.Clusters))
		err = errors.Join(err, c.updateStatus(ctx, before, policy, &policy.Status.Conditions, ready))
	}
	return reconcile.Result{}, err
}

func (c *Controller) updateStatus(ctx context.Context, before, policy client.Object, conditions *[]metav1.Condition, ready metav1.Condition) error {
	ready.Type, ready.ObservedGeneration, ready.Message = v1alpha1.ConditionReady, policy.GetGeneration(), events.Clip(ready.Message)
	if meta.SetStatusCondition(conditions, ready) && ready.Status == metav1.ConditionFalse {
		c.Events.Warning(ready.Reason, ready.Message, policy)
	}
	if equality.Semantic.DeepEqual(before, policy) {
		return nil
	}
	return client.IgnoreNotFound(c.Hub.Client.Status().Update(ctx, policy))
}

// readyCondition sums up the members' problems. It is the first one that is False, or else the first one.
func readyCondition(members fleet, problems []metav1.Condition) metav1.Condition {
	if len(members) == 0 {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: "NoMembers", Message: "spec.clusters chooses no member"}
	}
	if len(problems) == 0 {
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: "InForce", Message: fmt.Sprintf("in force in %d members", len(members))}
	}
	return problems[max(0, slices.IndexFunc(problems, func(c metav1.Condition) bool { return c.Status == metav1.ConditionFalse }))]
}

// missingReport says why a member has no current report, or is nil if it has one.
func missingReport(m member, projected bool, observed int64) *metav1.Condition {
	if why := availability.Unreachable(m.cluster); why != "" {
		return &metav1.Condition{Type: v1alpha1.ConditionActive, Status: metav1.ConditionFalse, Reason: "MemberUnreachable", Message: why}
	}
	if !projected || observed != m.Generation {
		return &metav1.Condition{Type: v1alpha1.ConditionActive, Status: metav1.ConditionUnknown, Reason: reasonPending, Message: "waiting for the member's report"}
	}
	return nil
}

func nodeLifecycleStatus(policy *v1alpha1.NodeLifecyclePolicy, members fleet) metav1.Condition {
	before, spec := policy.Status.Members, policy.Spec
	spec.Clusters = policyv1alpha1.ClusterAffinity{}
	policy.Status.Members = nil
	var problems []metav1.Condition
	for _, m := range members {
		entry := v1alpha1.NodeLifecycleMember{Name: m.cluster.Name}
		memberObject, report := m.Spec.NodeLifecycle, cmp.Or(m.Status.NodeLifecycle, &v1alpha1.NodeLifecycleReport{})
		named := memberObject != nil && slices.Contains(strings.Split(memberObject.Policy, ","), policy.Name)
		conditions := report.Conditions
		entry.NodeCounts = report.NodeCounts
		if named && memberObject.Blocked != nil {
			conditions = []metav1.Condition{{Type: v1alpha1.ConditionActive, Status: metav1.ConditionFalse, Reason: memberObject.Blocked.Reason, Message: memberObject.Blocked.Message}}
		} else if why := missingReport(m, named && equality.Semantic.DeepEqual(memberObject.Spec, &spec), report.ObservedGeneration); why != nil {
			conditions, entry.NodeCounts = []metav1.Condition{*why}, v1alpha1.NodeCounts{Deleted: report.Deleted}
		}
		for _, condition := range conditions {
			// A condition whose status has not changed keeps its transition time.
			if i := slices.IndexFunc(before, func(e v1alpha1.NodeLifecycleMember) bool { return e.Name == entry.Name }); i >= 0 {
				if old := meta.FindStatusCondition(before[i].Conditions, condition.Type); old != nil && old.Status == condition.Status {
					condition.LastTransitionTime = old.LastTransitionTime
				}
			}
			meta.SetStatusCondition(&entry.Conditions, condition)
			if condition.Status != metav1.ConditionTrue {
				problems = append(problems, metav1.Condition{Status: condition.Status, Reason: condition.Reason, Message: entry.Name + ": " + condition.Message})
			}
		}
		policy.Status.Members = append(policy.Status.Members, entry)
	}
	return readyCondition(members, problems)
}

func tolerationStatus(policy *v1alpha1.TolerationPolicy, members fleet) metav1.Condition {
	spec := policy.Spec
	spec.Clusters = policyv1alpha1.ClusterAffinity{}
	policy.Status.Members = nil
	var problems []metav1.Condition
	for _, m := range members {
		projected := slices.ContainsFunc(m.Spec.Tolerations, func(t v1alpha1.MemberToleration) bool {
			return t.Policy == policy.Name && equality.Semantic.DeepEqual(t.Spec, spec)
		})
		report := cmp.Or(m.Status.Tolerations, &v1alpha1.TolerationReport{})
		var entry v1alpha1.TolerationResult
		problem := missingReport(m, projected, report.ObservedGeneration)
		if i := slices.IndexFunc(report.Policies, func(r v1alpha1.TolerationResult) bool { return r.Name == policy.Name }); i >= 0 && problem == nil {
			if entry = report.Policies[i]; len(entry.Problems) > 0 {
				problem = &metav1.Condition{Status: metav1.ConditionFalse, Reason: "WorkloadsSkipped", Message: entry.Problems[0]}
			}
		}
		entry.Name = m.cluster.Name
		if problem != nil {
			problem.Message = entry.Name + ": " + problem.Message
			problems = append(problems, *problem)
		}
		policy.Status.Members = append(policy.Status.Members, entry)
	}
	return readyCondition(members, problems)
}
