package bootstrap

import (
	"context"
	"fmt"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// watchedCRDs are the CRDs of the kinds that an agent may watch.
var watchedCRDs = []string{"works.work.karmada.io", "members.navarch.io", "clusters.cluster.karmada.io"}

// denialTimeout bounds the wait for a revocation to take effect. A supplied user may have other rights, and is then never denied.
const denialTimeout = 3 * time.Second

// grantee returns the user that has an agent's rights now, or "".
func grantee(ctx context.Context, hub client.Client, cluster string) (string, error) {
	var binding rbacv1.ClusterRoleBinding
	if err := hub.Get(ctx, client.ObjectKey{Name: userPrefix + cluster}, &binding); err != nil || len(binding.Subjects) == 0 {
		return "", client.IgnoreNotFound(err)
	}
	return binding.Subjects[0].Name, nil
}

// endWatches closes the watches of a user that has lost an agent's rights. user is empty if that happened earlier.
//
// An API server checks rights only when a watch starts. But when a CRD's spec changes, every API server replaces that kind's
// storage, which closes all its watches. Clients that still have their rights open new ones.
func endWatches(ctx context.Context, hub client.Client, cluster, user string) error {
	if user != "" {
		if err := awaitDenial(ctx, hub, cluster, user); err != nil {
			return fmt.Errorf("checking that the agent has lost its rights: %w", err)
		}
	}
	// A schema's title has no effect, so it can change freely.
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/title","value":"revocation-%s"}]`, randomText(10))
	for _, name := range watchedCRDs {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := client.IgnoreNotFound(hub.Patch(ctx, crd, client.RawPatch(types.JSONPatchType, patch))); err != nil {
			return fmt.Errorf("ending the agent's watches: %w", err)
		}
	}
	return nil
}

// awaitDenial waits until the authorizer's cache has seen the revocation. Until then the user could open a new watch.
func awaitDenial(ctx context.Context, hub client.Client, cluster, user string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, denialTimeout, true, func(context.Context) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "watch", Group: workv1alpha1.GroupName, Resource: workv1alpha1.ResourcePluralWork, Namespace: names.ExecutionNamespace(cluster),
		}}}
		err := hub.Create(ctx, review)
		return !review.Status.Allowed, err
	})
	if wait.Interrupted(err) {
		return ctx.Err()
	}
	return err
}
