package apply

import (
	"context"
	"errors"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// replaceableKinds have immutable fields, and a deletion that orphans takes neither Pods nor stored data with it.
// A custom kind is never among them, because nothing says what its operator does on a deletion.
var replaceableKinds = []schema.GroupKind{
	interpreter.StatefulSet, interpreter.Deployment, interpreter.DaemonSet, interpreter.ReplicaSet, interpreter.Job,
	interpreter.Service, interpreter.Secret, {Kind: "ConfigMap"}, {Kind: "ResourceQuota"},
	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}, {Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"},
	{Group: "storage.k8s.io", Kind: "StorageClass"}, {Group: "storage.k8s.io", Kind: "CSIDriver"}, {Group: "scheduling.k8s.io", Kind: "PriorityClass"},
	{Group: "networking.k8s.io", Kind: "IngressClass"}, {Group: "node.k8s.io", Kind: "RuntimeClass"},
}

// replaceable reports whether the member's copy is left from an earlier template of the same name, and may give way to the present one.
func (a *applier) replaceable(o *objectApply) bool {
	const key = workv1alpha2.ResourceTemplateUIDAnnotation
	was, is := o.live.Annotations[key], interpreter.Annotation(o.desired, key)
	return was != "" && is != "" && was != is && owns(a.member, o.work, o.live) && slices.Contains(replaceableKinds, o.ref.GroupKind())
}

// replace repeats in the member what was done on the hub: it deletes the copy and orphans its dependents. A later reconcile creates the new copy.
func (a *applier) replace(ctx context.Context, o *objectApply, refusal error) (*blocked, error) {
	object, err := o.objectFor(nil)
	if err != nil {
		return nil, err
	}
	// A server looks for an existing object last, so this answer shows that it would take the new one.
	if _, err := o.post(ctx, object, metav1.DryRunAll); !apierrors.IsAlreadyExists(err) {
		return nil, errors.Join(refusal, err)
	}
	err = o.kind.Client(o.ref.Namespace).Delete(ctx, o.ref.Name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationOrphan),
		Preconditions:     &metav1.Preconditions{UID: &o.live.UID, ResourceVersion: &o.live.ResourceVersion},
	})
	if err != nil {
		return nil, err
	}
	metrics.MemberWrites.WithLabelValues(a.member.Name, "delete").Inc()
	return blockedByReplacement(), nil
}

func blockedByReplacement() *blocked {
	return blockedf(reasonDeleteWaiting, "its template was deleted and created again: waiting for the member to orphan what the old copy owns, and to delete that copy")
}
