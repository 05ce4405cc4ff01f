package interpret

import (
	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Dependencies lists what an object of a built-in kind needs beside it.
func Dependencies(*unstructured.Unstructured) ([]configv1alpha1.DependentObjectReference, error) {
	return nil, nil
}
