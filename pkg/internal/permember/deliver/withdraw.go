package deliver

import (
	"context"
	"errors"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// withdraw takes a deleted Work's objects out of the member, last first, and then lets the Work go.
func (d deliverer) withdraw(ctx context.Context, work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) error {
	if !controllerutil.ContainsFinalizer(work, names.WorkFinalizer) {
		return nil
	}
	var problems []error
	done := sets.New[names.Ref]()
	for i := range work.Spec.Workload.Manifests {
		if manifest, err := render.Parse(work.Spec.Workload.Manifests[len(work.Spec.Workload.Manifests)-1-i]); err == nil {
			done.Insert(names.RefOf(manifest))
			problems = append(problems, d.remove(ctx, work, cluster, names.RefOf(manifest), manifest.GroupVersionKind()))
		}
	}
	if err := errors.Join(append(problems, d.removeDropped(ctx, work, cluster, done))...); err != nil {
		if d.inconclusive(ctx, err) || errors.Is(err, errEmptying) {
			return loop.After(500 * time.Millisecond)
		}
		outcome := member.Outcome{UID: work.UID, Generation: work.Generation, Reason: "DeleteFailed", Message: oneLine(err)}
		d.Outcomes.Post(work.Name, outcome)
		d.Hub.Events.Warning("SyncFailed", fmt.Sprintf("In %s: %s", d.Name, outcome.Message), work)
		return errors.New(outcome.Message)
	}
	controllerutil.RemoveFinalizer(work, names.WorkFinalizer)
	return client.IgnoreNotFound(d.Hub.Client.Update(ctx, work))
}

// removeDropped removes what a Work once had and has no longer. The Work's status lists such objects
// until they are gone, and the member's cache has those that were never reported.
func (d deliverer) removeDropped(ctx context.Context, work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster, wanted sets.Set[names.Ref]) error {
	dropped := map[names.Ref]schema.GroupVersionKind{}
	for _, entry := range work.Status.ManifestStatuses {
		ref, kind := member.Identified(entry.Identifier)
		dropped[ref] = kind
	}
	// A generated Work is about one object all its life, and is spared the search.
	if work.Annotations[v1alpha1.RevisionAnnotation] == "" {
		for _, kind := range d.Objects.Kinds() {
			for _, object := range kind.Select("", "") {
				if render.Owner(object, work, d.Hub.Hub) == render.Ours {
					dropped[object.Ref] = kind.GroupVersionKind()
				}
			}
		}
	}
	var problems []error
	for ref, kind := range dropped {
		if !wanted.Has(ref) {
			problems = append(problems, d.remove(ctx, work, cluster, ref, kind))
		}
	}
	return errors.Join(problems...)
}

// remove deletes or releases one object, if it is this Work's.
func (d deliverer) remove(ctx context.Context, work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster, ref names.Ref, gvk schema.GroupVersionKind) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	kind, err := d.anyVersion(ctx, gvk)
	if kind == nil {
		return err
	}
	if !kind.Namespaced {
		ref.Namespace = ""
	} else if ref.Namespace == "" {
		return nil
	}
	d.ForgetResult(ref)

	// The cache saves a request when it has the object. Its absence there proves nothing.
	live, _ := kind.Get(ctx, ref.Namespace, ref.Name)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if live == nil {
			if live, err = kind.Fetch(ctx, ref.Namespace, ref.Name); live == nil {
				return err
			}
		}
		object := live
		live = nil
		if render.Owner(object, work, d.Hub.Hub) != render.Ours || !object.DeletionTimestamp.IsZero() {
			return nil
		}
		return d.dispose(ctx, work, cluster, kind, object)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing %s: %w", ref, err)
	}
	return nil
}

// anyVersion finds a kind even if the member has stopped serving that version. It is nil if the kind is gone or was never delivered.
func (d deliverer) anyVersion(ctx context.Context, gvk schema.GroupVersionKind) (*mirror.Kind, error) {
	if _, err := d.Catalog.Resource(ctx, gvk); err != nil && !errors.As(err, &catalog.NotServedError{}) {
		return nil, err
	}
	for _, resource := range d.Catalog.Latest().Kinds[gvk.GroupKind()] {
		if resource.Version == gvk.Version && resource.Manageable {
			return d.Objects.Watch(resource), nil
		}
	}
	if served := d.Catalog.Latest().Kinds[gvk.GroupKind()]; len(served) > 0 && served[0].Manageable {
		return d.Objects.Watch(served[0]), nil
	}
	return nil, nil
}

func (d deliverer) dispose(ctx context.Context, work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster, kind *mirror.Kind, live *mirror.Object) error {
	leaving := !cluster.DeletionTimestamp.IsZero()
	switch {
	case leaving && interpret.HoldsOthers(live.Ref.GroupKind()):
		return d.release(ctx, kind, live, d.Hub.ID)
	case ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false), leaving && cluster.Annotations[v1alpha1.UnjoinAnnotation] == v1alpha1.UnjoinKeep:
		return d.release(ctx, kind, live, "")
	case interpret.HoldsOthers(live.Ref.GroupKind()):
		tenant, err := d.tenantOf(ctx, live)
		if err != nil {
			return err
		}
		if tenant != "" {
			d.Hub.Events.Warning("DeletionSkipped", fmt.Sprintf("%s stays in %s, as deleting it would take %s along", live.Ref, d.Name, tenant), cluster)
			return d.release(ctx, kind, live, d.Hub.ID)
		}
	}
	// The version as well as the UID: another hub may have taken the object over since it was read.
	err := kind.Client(live.Namespace).Delete(ctx, live.Name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions:     &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion},
	})
	return d.count("delete", err)
}

// release is a patch: an empty apply would reset every field that we own.
func (d deliverer) release(ctx context.Context, kind *mirror.Kind, live *mirror.Object, releasedBy string) error {
	before, after := live.Unpack(), live.Unpack()
	render.Release(after)
	render.Annotate(after, v1alpha1.ReleasedByAnnotation, releasedBy)
	patch, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	if err != nil {
		return err
	}
	_, err = kind.Client(live.Namespace).Patch(ctx, live.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: names.FieldManager})
	return d.count("release", err)
}

func (d deliverer) count(action string, err error) error {
	if err == nil {
		d.Hub.Pace.Delivery.Note()
		metrics.MemberWrites.WithLabelValues(d.Name, action).Inc()
	}
	return err
}
