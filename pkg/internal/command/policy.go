package command

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// PolicySeen reports whether a manager has processed a policy. The manager labels each policy with its ID when it first sees it.
func PolicySeen(policy *claim.Policy) bool {
	mark := claim.MarkFor(policy)
	return policy.Labels[mark.IDLabel()] == mark.ID
}

// MoveTo changes an object's namespace, along with a policy's selectors, which must agree with it.
// It lets one namespace stand in, in a dry run, for another that is yet to be made.
func MoveTo(object *unstructured.Unstructured, namespace string) {
	selectors, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "resourceSelectors")
	list, _ := selectors.([]any)
	for _, item := range list {
		if selector, ok := item.(map[string]any); ok && selector["namespace"] == object.GetNamespace() {
			selector["namespace"] = namespace
		}
	}
	object.SetNamespace(namespace)
}

// Find reads a server's object that has the same kind and name as another. It returns nil if the server has no such object or kind.
func Find(ctx context.Context, api client.Reader, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(like.GroupVersionKind())
	if err := api.Get(ctx, client.ObjectKeyFromObject(like), object); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
