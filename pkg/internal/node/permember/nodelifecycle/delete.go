package nodelifecycle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
)

const memberTimeout = 15 * time.Second

// act carries out a plan. A failure is recorded as an event and in the Node's decision, which goes into the status.
func (c *controller) act(ctx context.Context, memberObject *v1alpha1.Member, plan lifecycle.Plan) {
	for i := range plan.Decisions {
		decision := &plan.Decisions[i]
		var err error
		switch {
		case c.Paused():
			return
		case decision.Due && !c.Clock.Now().Before(c.evaluator.NextDeletion(deletions(memberObject))):
			err = c.delete(ctx, memberObject, *decision)
		case len(decision.WantTaints)+len(decision.Taints) > 0:
			err = c.updateTaints(ctx, *decision)
		}
		if isReportable(ctx, err) {
			decision.Next, decision.At = "try again, after "+err.Error(), time.Time{}
			c.recordEvent(ctx, decision.Node, corev1.EventTypeWarning, "NodeUpdateFailed", err.Error())
		}
	}
	for _, node := range plan.Scopes {
		err := c.patchNode(ctx, node.Name, func(fresh *corev1.Node) {
			if fresh.UID == node.UID {
				names.Annotate(fresh, v1alpha1.MachineScopeAnnotation, node.Scope)
			}
		})
		if isReportable(ctx, err) {
			c.recordEvent(ctx, node, corev1.EventTypeWarning, "NodeUpdateFailed", "recording its machine's account: "+err.Error())
			return
		}
	}
}

func isReportable(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !errors.Is(err, member.ErrPaused)
}

// delete reads the Node and its Lease from the member again, and deletes only the version of the Node that it read.
func (c *controller) delete(ctx context.Context, memberObject *v1alpha1.Member, decision lifecycle.Decision) error {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	nodes := c.Client.CoreV1().Nodes()
	fresh, err := nodes.Get(ctx, decision.Name, metav1.GetOptions{})
	if err != nil || !decision.Unchanged(lifecycle.NodeOf(fresh)) || !c.evaluator.LeaseIsStale(c.lease(ctx, decision.Name), c.Clock.Now()) {
		return client.IgnoreNotFound(err)
	}
	// Record the deletion before making it. A crash in between then leads to fewer deletions than the limit allows, never more.
	now := metav1.NewMicroTime(c.Clock.Now())
	if err := c.patchReport(ctx, memberObject, func(r *v1alpha1.NodeLifecycleReport) { r.Deletions = append(r.Deletions, now) }); err != nil {
		return fmt.Errorf("counting the deletion on the hub: %w", err)
	}
	err = nodes.Delete(ctx, decision.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &fresh.UID, ResourceVersion: &fresh.ResourceVersion}})
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && refusal.ErrStatus.Code < http.StatusInternalServerError {
		// The member refused, for example through a webhook. That must not count against the limit for other Nodes.
		undo := c.patchReport(ctx, memberObject, func(r *v1alpha1.NodeLifecycleReport) { r.Deletions = r.Deletions[:max(0, len(r.Deletions)-1)] })
		err = errors.Join(client.IgnoreNotFound(err), undo)
		if err == nil {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("deleting it: %w", err)
	}
	log.FromContext(ctx).Info("Deleted a Node whose machine is gone", "node", decision.Name, "providerID", decision.Machine.ProviderID, "cause", decision.Cause)
	metrics.NodeDeletions.WithLabelValues(c.Name).Inc()
	c.recordEvent(ctx, decision.Node, corev1.EventTypeWarning, "DeletingNode", "deleted, as its machine is gone: "+decision.Cause)
	if err := c.patchReport(ctx, memberObject, func(r *v1alpha1.NodeLifecycleReport) { r.Deleted++ }); err != nil {
		log.FromContext(ctx).Error(err, "Adding to the count of deleted Nodes")
	}
	return nil
}

func (c *controller) updateTaints(ctx context.Context, decision lifecycle.Decision) error {
	// Check the cache first, so that a Node that already has the right taints costs no request.
	if cached := c.Nodes.Get(decision.Name); cached != nil {
		wanted := cached.DeepCopy()
		lifecycle.SetTaints(wanted, decision.WantTaints, c.Clock.Now())
		if equality.Semantic.DeepEqual(wanted, cached) {
			return nil
		}
	}
	if slices.Contains(decision.WantTaints, corev1.TaintNodeOutOfService) && !slices.Contains(decision.Taints, corev1.TaintNodeOutOfService) &&
		!c.evaluator.LeaseIsStale(c.lease(ctx, decision.Name), c.Clock.Now()) {
		return nil
	}
	var before, after []string
	err := c.patchNode(ctx, decision.Name, func(fresh *corev1.Node) {
		if now := lifecycle.NodeOf(fresh); decision.Unchanged(now) {
			lifecycle.SetTaints(fresh, decision.WantTaints, c.Clock.Now())
			before, after = now.Taints, lifecycle.NodeOf(fresh).Taints
		}
	})
	if err != nil {
		return fmt.Errorf("changing its taints: %w", err)
	}
	c.recordTaintEvents(ctx, decision.Node, before, after)
	return nil
}

// removeTaints removes Navarch's taints from a Node that is Ready again, or whose member is unjoining. It works without a policy.
func (c *controller) removeTaints(ctx context.Context, name string) (reconcile.Result, error) {
	if c.Paused() {
		return reconcile.Result{}, nil // The Node is enqueued again when the pause ends.
	}
	var untainted lifecycle.Node
	unjoining := c.unjoining(ctx)
	err := c.patchNode(ctx, name, func(fresh *corev1.Node) {
		if member.NodeReady(fresh) || unjoining {
			untainted = lifecycle.NodeOf(fresh)
			lifecycle.SetTaints(fresh, nil, c.Clock.Now())
		}
	})
	if err == nil {
		c.recordTaintEvents(ctx, untainted, untainted.Taints, nil)
	}
	return reconcile.Result{}, err
}

func (c *controller) unjoining(ctx context.Context) bool {
	cluster, err := c.Cluster(ctx)
	return err == nil && !cluster.DeletionTimestamp.IsZero()
}

func (c *controller) recordTaintEvents(ctx context.Context, node lifecycle.Node, before, after []string) {
	for _, key := range after {
		if !slices.Contains(before, key) {
			c.recordEvent(ctx, node, corev1.EventTypeWarning, "NodeTainted", "given the taint "+key+", as its machine is stopped")
		}
	}
	for _, key := range before {
		if !slices.Contains(after, key) {
			c.recordEvent(ctx, node, corev1.EventTypeNormal, "NodeUntainted", "the taint "+key+" is lifted")
		}
	}
}

// patchNode reads a Node from the member, edits it and patches it.
// The taints are one atomic list, so the patch is conditional on the version that was read.
func (c *controller) patchNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	before, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	after := before.DeepCopy()
	edit(after)
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	patch, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	if err == nil {
		_, err = c.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: names.FieldManager})
	}
	return client.IgnoreNotFound(err)
}

func (c *controller) lease(ctx context.Context, node string) lifecycle.Lease {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	lease, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return lifecycle.Lease{Known: err == nil || apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)}
	}
	return lifecycle.Lease{Known: true, Renewed: lease.Spec.RenewTime.Time}
}
