package nodelifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

// maxListed is the CRD's limit on status.nodeLifecycle.unhealthy.
const maxListed = 200

// planWithoutPolicy describes the unready Nodes of a member where no policy is in force.
func planWithoutPolicy(nodes []lifecycle.Node, blocked *v1alpha1.Blocked) lifecycle.Plan {
	cause := "no NodeLifecyclePolicy chooses this member"
	if blocked != nil {
		cause = blocked.Message
	}
	var plan lifecycle.Plan
	for _, node := range nodes {
		if !node.Ready {
			plan.Decisions = append(plan.Decisions, lifecycle.Decision{Node: node, Cause: cause, Next: "nothing"})
		}
	}
	return plan
}

func (c *controller) publish(ctx context.Context, memberObject *v1alpha1.Member, plan lifecycle.Plan, blocked *v1alpha1.Blocked) error {
	conditions := plan.Conditions
	if blocked != nil {
		conditions = []metav1.Condition{{Type: v1alpha1.ConditionActive, Status: metav1.ConditionFalse, Reason: blocked.Reason, Message: blocked.Message}}
	} else if c.evaluator != nil {
		conditions = append(conditions, metav1.Condition{Type: v1alpha1.ConditionActive, Status: metav1.ConditionTrue, Reason: "InForce", Message: "the policy is in force"})
	}
	var worsened []metav1.Condition
	err := c.patchReport(ctx, memberObject, func(report *v1alpha1.NodeLifecycleReport) {
		report.ObservedGeneration = memberObject.Generation
		report.Conditions = slices.DeleteFunc(report.Conditions, func(old metav1.Condition) bool { return meta.FindStatusCondition(conditions, old.Type) == nil })
		for _, condition := range conditions {
			if condition.Status == metav1.ConditionFalse && !meta.IsStatusConditionFalse(report.Conditions, condition.Type) {
				worsened = append(worsened, condition)
			}
			condition.Message = events.Clip(condition.Message)
			meta.SetStatusCondition(&report.Conditions, condition)
		}
		fillReport(report, len(c.Nodes.GetStore().ListKeys()), plan.Decisions)
	})
	if cluster, getErr := c.Cluster(ctx); getErr == nil {
		for _, condition := range worsened {
			c.Hub.Events.Warning(condition.Reason, "Node lifecycle: "+condition.Message, cluster)
		}
	}
	return err
}

func fillReport(report *v1alpha1.NodeLifecycleReport, total int, decisions []lifecycle.Decision) {
	report.NodeCounts = v1alpha1.NodeCounts{Nodes: int32(total), NotReady: int32(len(decisions)), Deleted: report.Deleted}
	counts := map[provider.State]*int32{
		provider.Unknown: &report.Unknown, provider.Exists: &report.Exists, provider.Stopped: &report.Stopped, provider.Gone: &report.Gone,
	}
	report.Unhealthy = nil
	for _, decision := range slices.SortedStableFunc(slices.Values(decisions), func(a, b lifecycle.Decision) int { return cmp.Compare(b.State, a.State) }) {
		*counts[decision.State]++
		if len(report.Unhealthy) == maxListed {
			continue
		}
		node := v1alpha1.UnhealthyNode{
			Name: decision.Name, UID: decision.UID, NotReadySince: metav1.NewTime(decision.NotReadySince),
			Verdict: decision.State.String(), Cause: events.Clip(decision.Cause), Next: events.Clip(decision.Next),
		}
		if !decision.At.IsZero() {
			// The hub stores whole seconds. A more precise time would look like a change on every reconcile.
			node.At = new(metav1.NewTime(decision.At.Truncate(time.Second)))
		}
		report.Unhealthy = append(report.Unhealthy, node)
	}
}

// patchReport edits this controller's part of the Member's status, both on the hub and in memberObject.
func (c *controller) patchReport(ctx context.Context, memberObject *v1alpha1.Member, edit func(*v1alpha1.NodeLifecycleReport)) error {
	return c.PatchStatus(ctx, memberObject, func(status *v1alpha1.MemberStatus) {
		report := cmp.Or(status.NodeLifecycle, &v1alpha1.NodeLifecycleReport{})
		status.NodeLifecycle = report
		edit(report)
		changed := !equality.Semantic.DeepEqual(memberObject.Status.NodeLifecycle, report)
		// Keep the latest deletion however old it is, because deleteInterval may be longer than an hour.
		for changed && len(report.Deletions) > 1 && c.Clock.Since(report.Deletions[0].Time) > time.Hour {
			report.Deletions = report.Deletions[1:]
		}
	})
}

func deletions(memberObject *v1alpha1.Member) []time.Time {
	var times []time.Time
	if report := memberObject.Status.NodeLifecycle; report != nil {
		for _, at := range report.Deletions {
			times = append(times, at.Time)
		}
	}
	return times
}

// recordVerdicts records an event for each Node whose verdict has changed.
func (c *controller) recordVerdicts(ctx context.Context, plan lifecycle.Plan) {
	lastReasons := map[types.UID]string{}
	for _, decision := range plan.Decisions {
		if !decision.Asked {
			continue
		}
		reason, kind := "Machine"+decision.State.String(), corev1.EventTypeWarning
		message := fmt.Sprintf("the verdict on its machine is %s: %s", decision.State, decision.Cause)
		switch {
		case decision.Due && c.evaluator.Spec.Action != v1alpha1.ActionDelete:
			reason, message = "WouldDeleteNode", "its machine is gone, and it would be deleted now if the policy's action were Delete"
		case decision.State == provider.Exists:
			kind = corev1.EventTypeNormal
		}
		lastReasons[decision.UID] = reason
		if c.lastReasons[decision.UID] != reason {
			c.recordEvent(ctx, decision.Node, kind, reason, message)
		}
	}
	c.lastReasons = lastReasons
}

// recordEvent records an event on the Node in the member, and on the Cluster in the hub.
func (c *controller) recordEvent(ctx context.Context, node lifecycle.Node, kind, reason, message string) {
	message = "Node " + node.Name + ": " + message
	record := (*events.Recorder).Warning
	if kind == corev1.EventTypeNormal {
		record = (*events.Recorder).Success
	}
	if !c.Paused() {
		record(c.Events(), reason, message, &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID})
	}
	if cluster, err := c.Cluster(ctx); err == nil {
		record(c.Hub.Events, reason, message, cluster)
	}
}

// holdChanges replaces act while the member is paused. It lists what act would have done, and notes the pause in those decisions.
func holdChanges(plan lifecycle.Plan) (held []v1alpha1.HeldChange) {
	for i := range plan.Decisions {
		decision := &plan.Decisions[i]
		change := v1alpha1.HeldChange{Object: "Node " + decision.Name}
		switch {
		case decision.Due:
			change.Action, change.Detail = "delete", "its machine is gone: "+decision.Cause
		case decision.State == provider.Gone && !decision.At.IsZero():
			change.Action, change.Detail = "delete", "not before "+decision.At.UTC().Format(time.RFC3339)+", if its machine is still gone: "+decision.Cause
		case len(decision.WantTaints) == 0 && len(decision.Taints) > 0:
			change.Action, change.Detail = "update", "lift the taints "+strings.Join(decision.Taints, ", ")
		case slices.ContainsFunc(decision.WantTaints, func(key string) bool { return !slices.Contains(decision.Taints, key) }):
			change.Action, change.Detail = "update", "taint it "+strings.Join(decision.WantTaints, ", ")
		default:
			continue
		}
		change.Detail = events.Clip(change.Detail)
		held = append(held, change)
		decision.Next, decision.At = "nothing while the member is paused; then "+decision.Next, time.Time{}
	}
	if count := len(plan.Scopes); count > 0 {
		held = append(held, v1alpha1.HeldChange{Action: "update", Object: fmt.Sprintf("Nodes (%d)", count), Detail: "the annotation " + v1alpha1.MachineScopeAnnotation})
	}
	return held
}

// publishHeld records the changes that a pause holds back, including the taints that removeTaints would remove.
func (c *controller) publishHeld(held []v1alpha1.HeldChange) {
	if c.Paused() {
		for _, node := range c.nodes() {
			if node.Ready && len(node.Taints) > 0 {
				held = append(held, v1alpha1.HeldChange{Action: "update", Object: "Node " + node.Name, Detail: "lift the taints " + strings.Join(node.Taints, ", ")})
			}
		}
	}
	c.Held.Set(member.HeldNodes, held)
}
