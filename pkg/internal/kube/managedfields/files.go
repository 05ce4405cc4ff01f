package managedfields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fileTools are the field managers of kubectl, Helm, Argo CD and Flux when they write the objects of a set of files, one after another.
var fileTools = []string{
	"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "helm", "argocd-controller", "kustomize-controller", "helm-controller",
}

// FilesAppliedAt is the Unix time at which a tool that applies files last changed an object, or 0 if none has.
func FilesAppliedAt(entries ...metav1.ManagedFieldsEntry) (at int64) {
	for _, entry := range entries {
		if entry.Time != nil && entry.Subresource == "" && slices.Contains(fileTools, entry.Manager) {
			at = max(at, entry.Time.Unix())
		}
	}
	return at
}
