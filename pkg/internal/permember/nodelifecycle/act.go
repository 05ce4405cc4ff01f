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
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/nodefate"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

const memberTimeout = 15 * time.Second

// act carries a decision out. What fails is told at once, and written into the Node's fate.
func (c *controller) act(ctx context.Context, projection *v1alpha1.Member, decision nodefate.Decision) {
	for i := range decision.Fates {
		fate := &decision.Fates[i]
		var err error
		switch {
		case c.Paused():
			return
		case fate.Due && !time.Now().Before(c.judge.NextDeletion(deletions(projection))):
			err = c.delete(ctx, projection, *fate)
		case len(fate.WantTaints)+len(fate.Taints) > 0:
			err = c.retaint(ctx, *fate)
		}
		if worthTelling(ctx, err) {
			fate.Next, fate.At = "try again, after "+err.Error(), time.Time{}
			c.tell(ctx, fate.Node, corev1.EventTypeWarning, "NodeUpdateFailed", err.Error())
		}
	}
	for _, node := range decision.Scopes {
		err := c.change(ctx, node.Name, func(fresh *corev1.Node) {
			if fresh.UID == node.UID {
				render.Annotate(fresh, v1alpha1.MachineScopeAnnotation, node.Scope)
			}
		})
		if worthTelling(ctx, err) {
			c.tell(ctx, node, corev1.EventTypeWarning, "NodeUpdateFailed", "recording its machine's account: "+err.Error())
			return
		}
	}
}

func worthTelling(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !errors.Is(err, member.ErrPaused)
}

// delete trusts no cache: it reads the Node and its Lease again, and deletes exactly the version that it read.
func (c *controller) delete(ctx context.Context, projection *v1alpha1.Member, fate nodefate.Fate) error {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	nodes := c.Client.CoreV1().Nodes()
	fresh, err := nodes.Get(ctx, fate.Name, metav1.GetOptions{})
	if err != nil || !fate.Unchanged(nodefate.NodeOf(fresh)) || !c.judge.Quiet(c.lease(ctx, fate.Name), time.Now()) {
		return client.IgnoreNotFound(err)
	}
	// Counted before it is made, so that a crash in between errs towards fewer.
	now := metav1.NowMicro()
	if err := c.store(ctx, projection, func(r *v1alpha1.NodeLifecycleReport) { r.Deletions = append(r.Deletions, now) }); err != nil {
		return fmt.Errorf("counting the deletion on the hub: %w", err)
	}
	err = nodes.Delete(ctx, fate.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &fresh.UID, ResourceVersion: &fresh.ResourceVersion}})
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && refusal.ErrStatus.Code < http.StatusInternalServerError {
		// It was refused, as by a webhook, and must not use up the turns of other Nodes.
		undo := c.store(ctx, projection, func(r *v1alpha1.NodeLifecycleReport) { r.Deletions = r.Deletions[:max(0, len(r.Deletions)-1)] })
		err = errors.Join(client.IgnoreNotFound(err), undo)
		if err == nil {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("deleting it: %w", err)
	}
	log.FromContext(ctx).Info("Deleted a Node whose machine is gone", "node", fate.Name, "providerID", fate.Machine.ProviderID, "cause", fate.Cause)
	metrics.NodeDeletions.WithLabelValues(c.Name).Inc()
	c.tell(ctx, fate.Node, corev1.EventTypeWarning, "DeletingNode", "deleted, as its machine is gone: "+fate.Cause)
	if err := c.store(ctx, projection, func(r *v1alpha1.NodeLifecycleReport) { r.Deleted++ }); err != nil {
		log.FromContext(ctx).Error(err, "Adding to the count of deleted Nodes")
	}
	return nil
}

func (c *controller) retaint(ctx context.Context, fate nodefate.Fate) error {
	// The cache says whether there is anything to do, so that a settled Node costs no request.
	if cached := c.Node(fate.Name); cached != nil {
		wanted := cached.DeepCopy()
		nodefate.SetTaints(wanted, fate.WantTaints, time.Now())
		if equality.Semantic.DeepEqual(wanted, cached) {
			return nil
		}
	}
	if slices.Contains(fate.WantTaints, corev1.TaintNodeOutOfService) && !slices.Contains(fate.Taints, corev1.TaintNodeOutOfService) &&
		!c.judge.Quiet(c.lease(ctx, fate.Name), time.Now()) {
		return nil
	}
	var before, after []string
	err := c.change(ctx, fate.Name, func(fresh *corev1.Node) {
		if now := nodefate.NodeOf(fresh); fate.Unchanged(now) {
			nodefate.SetTaints(fresh, fate.WantTaints, time.Now())
			before, after = now.Taints, nodefate.NodeOf(fresh).Taints
		}
	})
	if err != nil {
		return fmt.Errorf("changing its taints: %w", err)
	}
	c.tellTaints(ctx, fate.Node, before, after)
	return nil
}

// liftTaints needs no policy: whoever added a taint must take it off again, at the latest when the member leaves.
func (c *controller) liftTaints(ctx context.Context, name string) (reconcile.Result, error) {
	if c.Paused() {
		return reconcile.Result{}, nil // Resuming queues it again.
	}
	var returned nodefate.Node
	leaving := c.leaving(ctx)
	err := c.change(ctx, name, func(fresh *corev1.Node) {
		if member.NodeReady(fresh) || leaving {
			returned = nodefate.NodeOf(fresh)
			nodefate.SetTaints(fresh, nil, time.Now())
		}
	})
	if err == nil {
		c.tellTaints(ctx, returned, returned.Taints, nil)
	}
	return reconcile.Result{}, err
}

func (c *controller) leaving(ctx context.Context) bool {
	cluster, err := c.Cluster(ctx)
	return err == nil && !cluster.DeletionTimestamp.IsZero()
}

func (c *controller) tellTaints(ctx context.Context, node nodefate.Node, before, after []string) {
	for _, key := range after {
		if !slices.Contains(before, key) {
			c.tell(ctx, node, corev1.EventTypeWarning, "NodeTainted", "given the taint "+key+", as its machine is stopped")
		}
	}
	for _, key := range before {
		if !slices.Contains(after, key) {
			c.tell(ctx, node, corev1.EventTypeNormal, "NodeUntainted", "the taint "+key+" is lifted")
		}
	}
}

// change edits a Node as the member has it now. Its taints are one atomic list, so the write names the version that was read.
func (c *controller) change(ctx context.Context, name string, edit func(*corev1.Node)) error {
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

func (c *controller) lease(ctx context.Context, node string) nodefate.Lease {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	lease, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return nodefate.Lease{Known: err == nil || apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)}
	}
	return nodefate.Lease{Known: true, Renewed: lease.Spec.RenewTime.Time}
}
