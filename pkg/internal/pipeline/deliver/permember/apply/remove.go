package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// remover deletes a Work's objects in a member, or releases them: it leaves them there, no longer managed.
type remover struct {
	member   *member.Member
	ordering *ordering
}

// removal is a request to remove some of a Work's objects.
type removal struct {
	request
	// reason is a value of v1alpha1.WithdrawAnnotation.
	reason string
}

// target is an object to remove, with the API version in which it was delivered.
type target struct {
	ref  names.Ref
	kind schema.GroupVersionKind
}

// withdrawalReason is empty as long as nothing shows that a deleted Work's objects are meant to be deleted too.
func (r *remover) withdrawalReason(ctx context.Context, req request) string {
	if reason := order.Withdrawal(req.work, req.cluster); reason != "" || r.member.Hub.TemplateDeleted == nil {
		return reason
	}
	if deleted, err := r.member.Hub.TemplateDeleted(ctx, req.work); err != nil || !deleted {
		return ""
	}
	return v1alpha1.WithdrawDeleted
}

// targetsOf lists everything that a Work has in the member, in the reverse order of its manifests.
func (r *remover) targetsOf(work *workv1alpha1.Work) []target {
	var targets []target
	listed := sets.New[names.Ref]()
	for _, raw := range slices.Backward(work.Spec.Workload.Manifests) {
		if manifest, err := render.ParseHead(raw); err == nil {
			listed.Insert(names.RefOf(manifest))
			targets = append(targets, target{names.RefOf(manifest), manifest.GroupVersionKind()})
		}
	}
	return append(targets, r.dropped(work, listed)...)
}

// dropped lists the objects whose manifests have been taken out of a Work. The Work's status lists such objects
// until they are gone, and the member's cache has the ones that were never reported.
func (r *remover) dropped(work *workv1alpha1.Work, wanted sets.Set[names.Ref]) []target {
	had := map[names.Ref]schema.GroupVersionKind{}
	for _, entry := range work.Status.ManifestStatuses {
		ref, kind := member.Identified(entry.Identifier)
		had[ref] = kind
	}
	// A generated Work always holds the same object, so only hand-written Works need the search.
	if work.Annotations[v1alpha1.RevisionAnnotation] == "" {
		for _, kind := range r.member.Objects.Kinds() {
			for _, object := range kind.Select("", "") {
				// An operator may copy our labels and annotations to the objects that it creates, but not our managedFields entry.
				if owns(r.member, work, object) && object.Applied {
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
	// The order is fixed, so that the message of a failure is the same at every retry.
	slices.SortFunc(targets, func(a, b target) int { return names.Compare(a.ref, b.ref) })
	return targets
}

// removeAll adds to left whatever keeps a target in the member. Namespaces and CRDs go last, because they stay if anything is left in them.
func (r *remover) removeAll(ctx context.Context, req removal, targets []target, left *problems) {
	for _, containers := range []bool{false, true} {
		for _, t := range targets {
			if interpreter.HoldsOthers(t.ref.GroupKind()) == containers {
				left.add(r.remove(ctx, req, t))
			}
		}
	}
}

// remove deletes or releases one object, if it belongs to the Work.
func (r *remover) remove(ctx context.Context, req removal, t target) (block *blocked, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	kind, err := servedKind(ctx, r.member, t.kind)
	if kind == nil {
		return nil, err
	}
	ref := t.ref
	if !kind.Namespaced {
		ref.Namespace = ""
	} else if ref.Namespace == "" {
		return nil, nil
	}
	r.member.ForgetResult(ref)
	r.ordering.waiters.Add(req.work.Name, order.Is(ref))

	// The cache saves a request if it has the object. If it does not, the member may still have it.
	cached, _ := kind.Get(ctx, ref.Namespace, ref.Name)
	var live *dynamiccache.Object
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		live, cached = cached, nil
		if live == nil {
			live, err = kind.Fetch(ctx, ref.Namespace, ref.Name)
		}
		switch {
		case live == nil || !owns(r.member, req.work, live):
		case !live.DeletionTimestamp.IsZero():
			block = awaitDeletion(req.work, live, slices.Contains(live.Finalizers, metav1.FinalizerDeleteDependents))
		default:
			block, err = r.deleteOrRelease(ctx, req, kind, live)
		}
		return err
	})
	if err != nil && !dynamiccache.Gone(err, ref.Name) {
		return nil, fmt.Errorf("removing %s: %w", ref, redact(err, nil, live))
	}
	if block.waitsForObject() {
		block.message = fmt.Sprintf("removing %s: %s", ref, block.message)
	}
	return block, nil
}

func (r *remover) deleteOrRelease(ctx context.Context, req removal, kind *dynamiccache.Kind, live *dynamiccache.Object) (*blocked, error) {
	m, work := r.member, req.work
	unjoining, container := !req.cluster.DeletionTimestamp.IsZero(), interpreter.HoldsOthers(live.Ref.GroupKind())
	switch {
	case unjoining && container, req.reason == v1alpha1.WithdrawMoved && volume.Stores(live.Ref.GroupKind()) && volume.Bound(live.Unpack()):
		return r.release(ctx, req, kind, live, m.Hub.ID)
	case ptr.Deref(work.Spec.PreserveResourcesOnDeletion, false), unjoining && req.cluster.Annotations[v1alpha1.UnjoinAnnotation] == v1alpha1.UnjoinKeep:
		return r.release(ctx, req, kind, live, "")
	case req.paused && container:
		return blockedByPause("delete", live.Ref, "unless that would also delete other objects"), nil
	case req.paused:
		return blockedByPause("delete", live.Ref, ""), nil
	}
	unlock, err := r.ordering.locks.lockForDeletion(ctx, live.Ref)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if block, err := r.ordering.check(ctx, req.request).readyToDelete(ctx, live); block != nil || err != nil {
		return block, err
	}
	if container {
		found, err := checkContents(ctx, m, live, work)
		switch {
		case err != nil:
			return nil, err
		case found.foreign != "":
			m.Hub.Events.Warning("DeletionSkipped", fmt.Sprintf("%s stays in %s, because deleting it would also delete %s", live.Ref, m.Name, found.foreign), req.cluster)
			return r.release(ctx, req, kind, live, m.Hub.ID)
		case found.leaving != "":
			return blockedf(reasonDeleteWaiting, "waiting for %s to be removed", found.leaving), nil
		}
	}
	mayHaveClaims := slices.ContainsFunc(work.Spec.Workload.Manifests, func(m workv1alpha1.Manifest) bool { return volume.MayUse(live.Ref, m.Raw) })
	if req.reason != v1alpha1.WithdrawDeleted && mayHaveClaims {
		if block, err := r.keepOrDeleteClaims(ctx, kind, live, req.reason == v1alpha1.WithdrawDisposed); block != nil || err != nil {
			return block, err
		}
	}
	propagation := r.propagationPolicy(ctx, work, live)
	// The resourceVersion is checked as well as the UID, because another hub may have taken the object over since it was read.
	err = kind.Client(live.Namespace).Delete(ctx, live.Name, metav1.DeleteOptions{
		PropagationPolicy: &propagation,
		Preconditions:     &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion},
	})
	if err := r.count("delete", err); err != nil {
		return nil, err
	}
	return awaitDeletion(work, live, propagation == metav1.DeletePropagationForeground), nil
}

// release takes our labels and annotations off an object. It uses a patch, because an empty apply would reset every field that we own.
func (r *remover) release(ctx context.Context, req removal, kind *dynamiccache.Kind, live *dynamiccache.Object, releasedBy string) (*blocked, error) {
	if req.paused {
		return blockedByPause("release", live.Ref, "it stays, without Navarch's labels and annotations"), nil
	}
	_, err := r.patch(ctx, kind, live, func(object *unstructured.Unstructured) {
		render.Release(object)
		names.Annotate(object, v1alpha1.ReleasedByAnnotation, releasedBy)
	})
	return nil, err
}

// patch writes what change does to an object, if anything, on condition that the object is still at the version that was read.
func (r *remover) patch(ctx context.Context, kind *dynamiccache.Kind, live *dynamiccache.Object, change func(*unstructured.Unstructured)) (changed bool, err error) {
	before, after := live.Unpack(), live.Unpack()
	change(after)
	if render.Same(before.Object, after.Object) {
		return false, nil
	}
	patch, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	if err != nil {
		return false, err
	}
	_, err = kind.Client(live.Namespace).Patch(ctx, live.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: names.FieldManager})
	return err == nil, r.count("release", err)
}

// count adds a successful write to the metric, and returns err.
func (r *remover) count(action string, err error) error {
	if err == nil {
		metrics.MemberWrites.WithLabelValues(r.member.Name, action).Inc()
	}
	return err
}

// servedKind finds a kind even if the member no longer serves the given version. It returns nil if the kind is gone or cannot have been delivered.
func servedKind(ctx context.Context, m *member.Member, gvk schema.GroupVersionKind) (*dynamiccache.Kind, error) {
	if _, err := m.Catalog.Resource(ctx, gvk); err != nil && !errors.As(err, &discovery.NotServedError{}) {
		return nil, err
	}
	served := m.Catalog.Latest().Kinds[gvk.GroupKind()]
	i := max(0, slices.IndexFunc(served, func(r discovery.Resource) bool { return r.Version == gvk.Version && r.Manageable }))
	if len(served) == 0 || !served[i].Manageable {
		return nil, nil
	}
	return m.Objects.Watch(served[i]), nil
}

// forced reports whether an administrator has asked for a deleted Work's objects to be removed without any wait.
func forced(work *workv1alpha1.Work) bool {
	return !work.DeletionTimestamp.IsZero() && work.Annotations[v1alpha1.RemoveNowAnnotation] == "true"
}

// purged reports whether a replacement in another member waits for this Work to go.
func purged(work *workv1alpha1.Work) bool {
	return !work.DeletionTimestamp.IsZero() && work.Annotations[v1alpha1.PurgeAnnotation] == "true"
}

// moved reports whether a Work is deleted although its template still exists.
func moved(work *workv1alpha1.Work) bool {
	reason := order.Withdrawal(work, nil)
	return !work.DeletionTimestamp.IsZero() && reason != "" && reason != v1alpha1.WithdrawDeleted
}

// awaitDeletion keeps a deleted Work until its object has gone, if anything has to wait for that. The others watch the Work, not the object.
func awaitDeletion(work *workv1alpha1.Work, live *dynamiccache.Object, hasPods bool) *blocked {
	awaited := live.Annotations[v1alpha1.DependsOnAnnotation] != "" || len(order.Needs(work)) > 0 || purged(work) || moved(work) && hasPods
	if !awaited || work.DeletionTimestamp.IsZero() || forced(work) {
		return nil
	}
	block := blockedf(reasonDeleteWaiting, "waiting for the member to finish deleting it")
	if len(live.Finalizers) > 0 {
		block.message += fmt.Sprintf(" (finalizers: %v)", live.Finalizers)
	}
	return block
}

// propagationPolicy chooses foreground deletion for a workload that moves or has depends-on, so that what its Pods need stays until they are gone.
// Without Pods it chooses background deletion: such a member may have no garbage collector, and a foreground deletion would never end.
func (r *remover) propagationPolicy(ctx context.Context, work *workv1alpha1.Work, live *dynamiccache.Object) metav1.DeletionPropagation {
	if live.Annotations[v1alpha1.DependsOnAnnotation] == "" && !purged(work) && !moved(work) || live.Namespace == "" || forced(work) {
		return metav1.DeletePropagationBackground
	}
	var written metav1.LabelSelector
	content, _, _ := unstructured.NestedMap(live.Unpack().Object, "spec", "selector")
	parseErr := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &written)
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if parseErr != nil || err != nil || selector.Empty() {
		return metav1.DeletePropagationBackground
	}
	pods, err := r.member.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(live.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String(), Limit: 1})
	if err != nil || len(pods.Items) == 0 {
		return metav1.DeletePropagationBackground
	}
	return metav1.DeletePropagationForeground
}
