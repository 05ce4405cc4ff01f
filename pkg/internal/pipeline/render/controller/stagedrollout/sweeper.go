package stagedrollout

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

const byRollout = "rollout"

// unlistedFor is how long a new revision may wait for the status that names it. It is longer than the reconcile that writes both can take.
const unlistedFor = 3 * time.Minute

// Sweeper deletes the revisions and approvals that no rollout's history has. A revision can have no owner,
// since it is not in its rollout's namespace.
type Sweeper struct{ Hub *hub.View }

// Watch implements loop.Controller.
func (c *Sweeper) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[client.ObjectKey]("revisions", 2, c.Hub.Clock)
	return queue.Runner(c.reconcile), errors.Join(
		c.Hub.Cache.IndexField(ctx, &v1alpha1.RolloutRevision{}, byRollout, func(revision client.Object) []string { return []string{owner(revision).String()} }),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.RolloutRevision{}, func(e loop.Event[*v1alpha1.RolloutRevision]) {
			if e.Created {
				queue.Recheck(owner(e.New))
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.RolloutApproval{}, func(e loop.Event[*v1alpha1.RolloutApproval]) {
			if e.Created {
				queue.Recheck(client.ObjectKey{Namespace: e.New.Namespace, Name: e.New.Spec.Rollout})
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.StagedRollout{}, func(e loop.Event[*v1alpha1.StagedRollout]) {
			if e.Created || e.Deleted || e.Old.Status.Revision != e.New.Status.Revision || len(e.Old.Status.History) != len(e.New.Status.History) {
				queue.Recheck(client.ObjectKeyFromObject(e.Object))
			}
		}))
}

func owner(revision client.Object) client.ObjectKey {
	namespace, name, _ := strings.Cut(revision.GetAnnotations()[v1alpha1.RolloutAnnotation], "/")
	return client.ObjectKey{Namespace: namespace, Name: name}
}

func (c *Sweeper) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	// These are read first, so that the rollout is at least as new as they are.
	var revisions v1alpha1.RolloutRevisionList
	var approvals v1alpha1.RolloutApprovalList
	if err := errors.Join(
		c.Hub.Cache.List(ctx, &revisions, client.MatchingFields{byRollout: key.String()}, client.UnsafeDisableDeepCopy),
		c.Hub.Cache.List(ctx, &approvals, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy),
	); err != nil {
		return reconcile.Result{}, err
	}
	var staged v1alpha1.StagedRollout
	if err := client.IgnoreNotFound(c.Hub.Client.Get(ctx, key, &staged)); err != nil {
		return reconcile.Result{}, err
	}
	kept := func(name string) bool {
		return slices.ContainsFunc(staged.Status.History, func(record v1alpha1.RevisionRecord) bool { return record.Name == name })
	}

	var surplus []client.Object
	var again reconcile.Result
	for _, revision := range hub.Pointers(revisions.Items) {
		ahead := revision.Labels[v1alpha1.RolloutLabel] == string(staged.UID) && rollout.NumberOf(revision) > staged.Status.Revision
		switch {
		case kept(revision.Name):
		case ahead && c.Hub.Clock.Since(revision.CreationTimestamp.Time) < unlistedFor:
			again = loop.RequeueAfter(time.Minute)
		default:
			surplus = append(surplus, revision.DeepCopy())
		}
	}
	for _, approval := range hub.Pointers(approvals.Items) {
		if approval.Spec.Rollout == key.Name && !kept(approval.Spec.Revision) {
			surplus = append(surplus, approval.DeepCopy())
		}
	}
	for _, object := range surplus {
		if err := client.IgnoreNotFound(c.Hub.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})); err != nil {
			return reconcile.Result{}, err
		}
	}
	return again, nil
}
