package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// checkTenants finds the namespaces in which a tenant can run a privileged Pod, although nobody has chosen that.
func (e *examiner) checkTenants(ctx context.Context, c *check) error {
	var bindings rbacv1.RoleBindingList
	if err := e.hub.List(ctx, &bindings); err != nil {
		return err
	}
	tenants := sets.New[string]()
	for _, binding := range bindings.Items {
		if binding.RoleRef.Kind == "ClusterRole" && binding.RoleRef.Name == "navarch:tenant" {
			tenants.Insert(binding.Namespace)
		}
	}
	var namespaces corev1.NamespaceList
	if err := e.hub.List(ctx, &namespaces); err != nil {
		return err
	}
	for _, namespace := range namespaces.Items {
		switch subject := "the namespace " + namespace.Name; {
		case !tenants.Has(namespace.Name) || !namespace.DeletionTimestamp.IsZero():
		case namespace.Name == metav1.NamespaceDefault:
			c.add(warning, subject, "it has tenants, but the hub cannot enforce Pod Security on it, because members keep their own labels on this namespace", "Give the tenants a namespace of their own.")
		case namespace.Labels[order.EnforceLabel] == "":
			c.add(warning, subject, "it enforces no Pod Security level, so its tenants can run privileged Pods in members",
				fmt.Sprintf("Run `kubectl label namespace %s %s=baseline`, or choose another level.", namespace.Name, order.EnforceLabel))
		}
	}
	c.Summary = fmt.Sprintf("Pod Security in %d tenant namespaces", len(tenants))
	return nil
}
