package hub

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Deleting one of these CRDs deletes the objects that keep the members' copies in place.
const (
	ClusterCRD = "clusters.cluster.karmada.io"
	WorkCRD    = "works.work.karmada.io"
)

// BindingCRD names the CRD of a binding's kind.
func BindingCRD(binding *Binding) string {
	if binding.Namespace == "" {
		return "clusterresourcebindings.work.karmada.io"
	}
	return "resourcebindings.work.karmada.io"
}

// CRDDeleted reports whether a CRD is being deleted. If so, the deletion of its objects does not mean that a user wants their copies removed.
func CRDDeleted(ctx context.Context, live client.Reader, name string) (bool, error) {
	return deleted(ctx, live, apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), name)
}

// NamespaceDeleted is CRDDeleted for a Namespace.
func NamespaceDeleted(ctx context.Context, live client.Reader, name string) (bool, error) {
	return deleted(ctx, live, corev1.SchemeGroupVersion.WithKind("Namespace"), name)
}

// deleted asks the hub itself, because the cache may lag behind the watch that showed the deleted objects.
func deleted(ctx context.Context, live client.Reader, kind schema.GroupVersionKind, name string) (bool, error) {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	err := live.Get(ctx, client.ObjectKey{Name: name}, object)
	return apierrors.IsNotFound(err) || object.DeletionTimestamp != nil, client.IgnoreNotFound(err)
}

// DeleteExecutionNamespace deletes the execution namespace of a leaving member. It first sets the annotation that admission requires.
func DeleteExecutionNamespace(ctx context.Context, writer client.Writer, member string) error {
	space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.ExecutionNamespace(member)}}
	patch := client.MergeFrom(space.DeepCopy())
	names.Annotate(space, v1alpha1.WithdrawAnnotation, "true")
	if err := writer.Patch(ctx, space, patch); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(writer.Delete(ctx, space))
}
