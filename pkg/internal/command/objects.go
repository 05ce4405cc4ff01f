package command

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// LeaseHeld reports whether a Lease has a holder and has not expired.
func LeaseHeld(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil &&
		now.Sub(spec.RenewTime.Time) < time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second
}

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
