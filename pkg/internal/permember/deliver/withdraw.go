package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/ownership"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// target is an object to remove, and the version that it was delivered in.
type target struct {
	ref  names.Ref
	kind schema.GroupVersionKind
}

// withdrawal is the removal of some of a Work's objects.
type withdrawal struct {
	work    *workv1alpha1.Work
	cluster *clusterv1alpha1.Cluster
	// why is a value of the Work's annotation for that.
	why string
}

// whyWithdrawn is empty while nothing shows that a Work's deletion was meant for its objects too.
func (d deliverer) whyWithdrawn(ctx context.Context, work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) (string, error) {
	if why := order.Withdrawal(work, cluster); why != "" || d.Hub.TemplateDeleted == nil {
		return why, nil
	}
	if deleted, err := d.Hub.TemplateDeleted(ctx, work); !deleted {
		return "", err
	}
	return v1alpha1.WithdrawDeleted, nil
}

// withdraw takes a deleted Work's objects out of the member, and then lets the Work go.
func (d deliverer) withdraw(ctx context.Context, work *workv1alpha1.Work, cluster *clusterv1alpha1.Cluster) error {
	if uid, _ := d.withdrawn.Get(work.Name); uid == work.UID || !controllerutil.ContainsFinalizer(work, names.WorkFinalizer) {
		return nil
	}
	if uid, _ := d.emptied.Get(work.Name); uid != work.UID {
		why, err := d.whyWithdrawn(ctx, work, cluster)
		if why == "" || err != nil {
			return requeue(time.Second) // The hub either records a reason, or lets the Work go without its objects.
		}
		if problems := d.removeAll(ctx, withdrawal{work, cluster, why}, d.targetsOf(work)); len(problems) > 0 {
			return d.reportUnremoved(ctx, work, problems)
		}
		d.emptied.Set(work.Name, work.UID)
	}
	work.Finalizers = slices.Clone(work.Finalizers)
	controllerutil.RemoveFinalizer(work, names.WorkFinalizer)
	if err := client.IgnoreNotFound(d.Hub.Client.Update(ctx, work)); err != nil {
		return err
	}
	d.withdrawn.Set(work.Name, work.UID)
	return nil
}

// targetsOf lists all that a Work has in the member, last first.
func (d deliverer) targetsOf(work *workv1alpha1.Work) []target {
	var targets []target
	listed := sets.New[names.Ref]()
	for _, raw := range slices.Backward(work.Spec.Workload.Manifests) {
		if manifest, err := render.ParseHead(raw); err == nil {
			listed.Insert(names.RefOf(manifest))
			targets = append(targets, target{names.RefOf(manifest), manifest.GroupVersionKind()})
		}
	}
	return append(targets, d.dropped(work, listed)...)
}

// dropped lists what a Work once had and has no longer. The Work's status lists such objects
// until they are gone, and the member's cache has those that were never reported.
func (d deliverer) dropped(work *workv1alpha1.Work, wanted sets.Set[names.Ref]) []target {
	had := map[names.Ref]schema.GroupVersionKind{}
	for _, entry := range work.Status.ManifestStatuses {
		ref, kind := member.Identified(entry.Identifier)
		had[ref] = kind
	}
	// A generated Work is about one object all its life, and is spared the search.
	if work.Annotations[v1alpha1.RevisionAnnotation] == "" {
		for _, kind := range d.Objects.Kinds() {
			for _, object := range kind.Select("", "") {
				// An operator may have copied our marks to what it makes, but not our entry in managedFields.
				if ownership.Owner(object, work, d.Hub.Hub) == ownership.Ours && object.Applied {
					had[object.Ref] = kind.GroupVersionKind()
				}
			}
		}
	}
	var targets []target
	for ref, kind := range had {
		if !wanted.Has(ref) {
			targets = append(targets, target{ref, kind})
		}
	}
	// In a fixed order, so that the message of a failure does not change from one try to the next.
	slices.SortFunc(targets, func(a, b target) int { return strings.Compare(a.ref.Key(), b.ref.Key()) })
	return targets
}

// removeAll leaves Namespaces and CRDs until last, as they stay if anything is left in them.
func (d deliverer) removeAll(ctx context.Context, w withdrawal, targets []target) (problems []error) {
	for _, holders := range []bool{false, true} {
		for _, t := range targets {
			if interpret.HoldsOthers(t.ref.GroupKind()) != holders {
				continue
			}
			if err := d.remove(ctx, w, t.ref, t.kind); err != nil {
				problems = append(problems, err)
			}
		}
	}
	return problems
}

// remove deletes or releases one object, if it is this Work's.
func (d deliverer) remove(ctx context.Context, w withdrawal, ref names.Ref, gvk schema.GroupVersionKind) error {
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
	d.waiters.note(w.work.Name, order.Is(ref))

	// The cache saves a request when it has the object. Its absence there proves nothing.
	live, _ := kind.Get(ctx, ref.Namespace, ref.Name)
	var object *mirror.Object
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if live == nil {
			if live, err = kind.Fetch(ctx, ref.Namespace, ref.Name); live == nil {
				return err
			}
		}
		object, live = live, nil
		if ownership.Owner(object, w.work, d.Hub.Hub) != ownership.Ours {
			return nil
		}
		if !object.DeletionTimestamp.IsZero() {
			return d.turnOf(ctx, w.work).toHaveGone(object, slices.Contains(object.Finalizers, metav1.FinalizerDeleteDependents))
		}
		return d.dispose(ctx, w, kind, object)
	})
	if err != nil && !mirror.Gone(err, ref.Name) {
		return fmt.Errorf("removing %s: %w", ref, redact(err, nil, object))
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

func (d deliverer) dispose(ctx context.Context, w withdrawal, kind *mirror.Kind, live *mirror.Object) error {
	work, cluster := w.work, w.cluster
	leaving := !cluster.DeletionTimestamp.IsZero()
	switch {
	case leaving && interpret.HoldsOthers(live.Ref.GroupKind()),
		w.why == v1alpha1.WithdrawMoved && volume.Stores(live.Ref.GroupKind()) && volume.Bound(live.Unpack()):
		return d.release(ctx, kind, live, d.Hub.ID)
	case ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false), leaving && cluster.Annotations[v1alpha1.UnjoinAnnotation] == v1alpha1.UnjoinKeep:
		return d.release(ctx, kind, live, "")
	case d.paused && interpret.HoldsOthers(live.Ref.GroupKind()):
		return hold("delete", live.Ref, "unless something else would go with it")
	case d.paused:
		return hold("delete", live.Ref, "")
	}
	defer d.interlock.remove(live.Ref)()
	turn := d.turnOf(ctx, work)
	if err := turn.toLeave(ctx, live); err != nil {
		return err
	}
	if interpret.HoldsOthers(live.Ref.GroupKind()) {
		tenant, err := d.tenantOf(ctx, live, work)
		if err != nil {
			return err
		}
		if tenant != "" {
			d.Hub.Events.Warning("DeletionSkipped", fmt.Sprintf("%s stays in %s, as deleting it would take %s along", live.Ref, d.Name, tenant), cluster)
			return d.release(ctx, kind, live, d.Hub.ID)
		}
	}
	if w.why != v1alpha1.WithdrawDeleted && slices.ContainsFunc(work.Spec.Workload.Manifests, func(m workv1alpha1.Manifest) bool { return volume.MayUse(live.Ref, m.Raw) }) {
		if err := d.settleOwnClaims(ctx, kind, live, w.why == v1alpha1.WithdrawDisposed); err != nil {
			return err
		}
	}
	// The version as well as the UID: another hub may have taken the object over since it was read.
	propagation := turn.propagation(ctx, live)
	err := kind.Client(live.Namespace).Delete(ctx, live.Name, metav1.DeleteOptions{
		PropagationPolicy: &propagation,
		Preconditions:     &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion},
	})
	if err := d.count("delete", err); err != nil {
		return err
	}
	return turn.toHaveGone(live, propagation == metav1.DeletePropagationForeground)
}

// release is a patch: an empty apply would reset every field that we own.
func (d deliverer) release(ctx context.Context, kind *mirror.Kind, live *mirror.Object, releasedBy string) error {
	if d.paused {
		return hold("release", live.Ref, "it stays, without Navarch's marks")
	}
	_, err := d.edit(ctx, kind, live, func(object *unstructured.Unstructured) {
		render.Release(object)
		names.Annotate(object, v1alpha1.ReleasedByAnnotation, releasedBy)
	})
	return err
}

func (d deliverer) count(action string, err error) error {
	if err == nil {
		metrics.MemberWrites.WithLabelValues(d.Name, action).Inc()
	}
	return err
}
