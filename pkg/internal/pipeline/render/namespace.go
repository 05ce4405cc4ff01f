package render

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// OfNamespace returns a Namespace as a template, and its revision before any override.
func OfNamespace(namespace *corev1.Namespace) (*unstructured.Unstructured, Revision, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(namespace)
	if err != nil {
		return nil, Revision{}, err
	}
	template := &unstructured.Unstructured{Object: content}
	template.SetGroupVersionKind(interpreter.Namespace.WithVersion("v1"))
	revision, err := NewRevision(template)
	return template, revision, err
}
