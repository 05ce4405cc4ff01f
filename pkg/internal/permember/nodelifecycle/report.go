package nodelifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/nodefate"
	"github.com/navarch-io/navarch/pkg/internal/provider"
)

// maxListed is the CRD's limit on status.nodeLifecycle.unhealthy.
const maxListed = 200

// unjudged describes the unready Nodes of a member where no policy is in force.
func unjudged(nodes []nodefate.Node, blocked *v1alpha1.Blocked) nodefate.Decision {
	cause := "no NodeLifecyclePolicy chooses this member"
	if blocked != nil {
		cause = blocked.Message
	}
	var decision nodefate.Decision
	for _, node := range nodes {
		if !node.Ready {
			decision.Fates = append(decision.Fates, nodefate.Fate{Node: node, Cause: cause, Next: "nothing"})
		}
	}
	return decision
}

func (c *controller) publish(ctx context.Context, projection *v1alpha1.Member, decision nodefate.Decision, blocked *v1alpha1.Blocked) error {
	conditions := decision.Conditions
	if blocked != nil {
		conditions = []metav1.Condition{{Type: v1alpha1.ConditionActive, Status: metav1.ConditionFalse, Reason: blocked.Reason, Message: blocked.Message}}
	} else if c.judge != nil {
		conditions = append(conditions, metav1.Condition{Type: v1alpha1.ConditionActive, Status: metav1.ConditionTrue, Reason: "InForce", Message: "the policy is in force"})
	}
	var worsened []metav1.Condition
	err := c.store(ctx, projection, func(report *v1alpha1.NodeLifecycleReport) {
		report.ObservedGeneration = projection.Generation
		report.Conditions = slices.DeleteFunc(report.Conditions, func(old metav1.Condition) bool { return meta.FindStatusCondition(conditions, old.Type) == nil })
		for _, condition := range conditions {
			if condition.Status == metav1.ConditionFalse && !meta.IsStatusConditionFalse(report.Conditions, condition.Type) {
				worsened = append(worsened, condition)
			}
			condition.Message = events.Clip(condition.Message)
			meta.SetStatusCondition(&report.Conditions, condition)
		}
		list(report, len(c.Nodes.GetStore().ListKeys()), decision.Fates)
	})
	if cluster, unread := c.Cluster(ctx); unread == nil {
		for _, condition := range worsened {
			c.Hub.Events.Warning(condition.Reason, "Node lifecycle: "+condition.Message, cluster)
		}
	}
	return err
}

func list(report *v1alpha1.NodeLifecycleReport, total int, fates []nodefate.Fate) {
	report.NodeCounts = v1alpha1.NodeCounts{Nodes: int32(total), NotReady: int32(len(fates)), Deleted: report.Deleted}
	counts := map[provider.State]*int32{
		provider.Unknown: &report.Unknown, provider.Exists: &report.Exists, provider.Stopped: &report.Stopped, provider.Gone: &report.Gone,
	}
	report.Unhealthy = nil
	for _, fate := range slices.SortedStableFunc(slices.Values(fates), func(a, b nodefate.Fate) int { return cmp.Compare(b.State, a.State) }) {
		if *counts[fate.State]++; len(report.Unhealthy) == maxListed {
			continue
		}
		node := v1alpha1.UnhealthyNode{
			Name: fate.Name, UID: fate.UID, NotReadySince: metav1.NewTime(fate.NotReadySince),
			Verdict: fate.State.String(), Cause: events.Clip(fate.Cause), Next: events.Clip(fate.Next),
		}
		if !fate.At.IsZero() {
			// To the second, as it is stored, or it would never equal what was.
			node.At = new(metav1.NewTime(fate.At.Truncate(time.Second)))
		}
		report.Unhealthy = append(report.Unhealthy, node)
	}
}

// store edits this controller's part of the Member's status, on the hub and in projection.
func (c *controller) store(ctx context.Context, projection *v1alpha1.Member, edit func(*v1alpha1.NodeLifecycleReport)) error {
	want := projection.DeepCopy()
	report := cmp.Or(want.Status.NodeLifecycle, &v1alpha1.NodeLifecycleReport{})
	want.Status.NodeLifecycle = report
	edit(report)
	if equality.Semantic.DeepEqual(projection.Status, want.Status) {
		return nil
	}
	// The last one stays, for a deleteInterval of more than an hour.
	for len(report.Deletions) > 1 && time.Since(report.Deletions[0].Time) > time.Hour {
		report.Deletions = report.Deletions[1:]
	}
	if err := c.Hub.Client.Status().Patch(ctx, want, client.MergeFrom(projection)); err != nil {
		return err
	}
	projection.Status = want.Status
	return nil
}

func deletions(projection *v1alpha1.Member) []time.Time {
	var times []time.Time
	if report := projection.Status.NodeLifecycle; report != nil {
		for _, at := range report.Deletions {
			times = append(times, at.Time)
		}
	}
	return times
}

// announce records each change of verdict. A Node that cannot be asked about has none.
func (c *controller) announce(ctx context.Context, decision nodefate.Decision) {
	told := map[types.UID]string{}
	for _, fate := range decision.Fates {
		if !fate.Asked {
			continue
		}
		reason, kind := "Machine"+fate.State.String(), corev1.EventTypeWarning
		message := fmt.Sprintf("the verdict on its machine is %s: %s", fate.State, fate.Cause)
		switch {
		case fate.Due && c.judge.Spec.Action != v1alpha1.ActionDelete:
			reason, message = "WouldDeleteNode", "its machine is gone, and it would be deleted now if the policy's action were Delete"
		case fate.State == provider.Exists:
			kind = corev1.EventTypeNormal
		}
		if told[fate.UID] = reason; c.told[fate.UID] != reason {
			c.tell(ctx, fate.Node, kind, reason, message)
		}
	}
	c.told = told
}

// tell records an event on the Node, in the member, and on the Cluster.
func (c *controller) tell(ctx context.Context, node nodefate.Node, kind, reason, message string) {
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
