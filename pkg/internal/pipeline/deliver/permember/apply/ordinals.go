package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// resumeOrdinals gives a StatefulSet that is about to be created the ordinals of the claims or Pods that an earlier
// copy has left in the member. It would not find them again under any others.
func (a *applier) resumeOrdinals(ctx context.Context, set *unstructured.Unstructured) error {
	if names.RefOf(set).GroupKind() != interpreter.StatefulSet || interpreter.Annotation(set, v1alpha1.OrdinalOffsetAnnotation) == v1alpha1.OrdinalsOverridden {
		return nil
	}
	selector, _, _ := unstructured.NestedStringMap(set.Object, "spec", "selector", "matchLabels")
	var podNames, claimNames []string
	pods, err := a.member.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(set.GetNamespace()).
		List(ctx, metav1.ListOptions{LabelSelector: labels.Set(selector).String()})
	if err == nil {
		for _, pod := range pods.Items {
			podNames = append(podNames, pod.Name)
		}
	} else if !apierrors.IsForbidden(err) {
		return fmt.Errorf("looking for the Pods of an earlier copy: %w", err)
	}
	if templates, _, _ := unstructured.NestedSlice(set.Object, "spec", "volumeClaimTemplates"); len(templates) > 0 {
		_, claims, err := a.member.ListClaims(ctx, set.GetNamespace())
		if err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("looking for the claims of an earlier copy: %w", err)
		}
		for _, claim := range claims {
			if claim.DeletionTimestamp.IsZero() {
				claimNames = append(claimNames, claim.Name)
			}
		}
	}
	interpreter.ResumeOrdinals(set, podNames, claimNames)
	return nil
}
