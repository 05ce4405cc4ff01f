//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

// retryingCluster repeats each write until it succeeds, so that a write outlasts an outage.
type retryingCluster struct{ *harness.Cluster }

func retrying(cluster *harness.Cluster) *retryingCluster {
	GinkgoHelper()
	config := rest.CopyConfig(cluster.Config)
	config.Timeout, config.WarningHandler = 30*time.Second, rest.NoWarnings{}
	return &retryingCluster{harness.Connect(cluster.Name, config)}
}

func (c *retryingCluster) patch(ctx context.Context, u *unstructured.Unstructured, patch client.Patch, options ...client.PatchOption) {
	GinkgoHelper()
	Eventually(ctx, func() error {
		err := c.Patch(ctx, manifest(u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName(), object{}), patch, options...)
		if apierrors.IsInvalid(err) {
			return StopTrying("it is refused").Wrap(err)
		}
		return err
	}).Should(Succeed(), "%s %s in %s", u.GetKind(), u.GetName(), c.Name)
}

// Apply is a server-side apply of each object.
func (c *retryingCluster) Apply(ctx context.Context, objects ...*unstructured.Unstructured) {
	GinkgoHelper()
	for _, u := range objects {
		data, err := u.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		c.patch(ctx, u, client.RawPatch(types.ApplyPatchType, data), client.FieldOwner("chaos"), client.ForceOwnership)
	}
}

// Merge sends a JSON merge patch, given as a format and its arguments.
func (c *retryingCluster) Merge(ctx context.Context, u *unstructured.Unstructured, format string, args ...any) {
	GinkgoHelper()
	c.patch(ctx, u, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
}

// Remove deletes objects as kubectl does, but does not wait for them to go.
func (c *retryingCluster) Remove(ctx context.Context, objects ...*unstructured.Unstructured) {
	GinkgoHelper()
	for _, u := range objects {
		Eventually(ctx, func() error {
			return client.IgnoreNotFound(c.Delete(ctx, u, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}).Should(Succeed())
	}
}
