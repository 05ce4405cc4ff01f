package resource

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubectl/pkg/polymorphichelpers"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// HasPods returns NotFound for a workload that has no Pod in a member. kubectl would wait for a Pod, but a member with a share of 0 never
// gets one.
func HasPods(ctx context.Context, member *command.Reached, object runtime.Object) error {
	switch object := object.(type) {
	case *corev1.Pod:
		return nil
	case *corev1.PodList:
		return anyPods(object)
	}
	namespace, selector, err := polymorphichelpers.SelectorsForObject(object)
	if err != nil {
		return apierrors.NewBadRequest("name a Pod, or a workload or Service that has Pods: " + err.Error())
	}
	pods, err := member.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String(), Limit: 1})
	if err != nil {
		return err
	}
	return anyPods(pods)
}

func anyPods(pods *corev1.PodList) error {
	if len(pods.Items) > 0 {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonNotFound, Message: "its Pods were not found"}}
}
