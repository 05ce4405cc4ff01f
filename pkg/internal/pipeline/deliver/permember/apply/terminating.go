package apply

import (
	"context"
	"fmt"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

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
