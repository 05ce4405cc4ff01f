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
)

// Cluster is an administrator's view of the hub or a member. Its writes outlast an outage.
type Cluster struct {
	client.Client
	Name   string
	Config *rest.Config
}

func (f *Fleet) connect(name string) *Cluster {
	GinkgoHelper()
	config, err := f.Config(name)
	Expect(err).NotTo(HaveOccurred())
	config.QPS, config.Timeout, config.WarningHandler = -1, 30*time.Second, rest.NoWarnings{}
	c, err := client.New(config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	return &Cluster{Client: c, Name: name, Config: config}
}

func (c *Cluster) patch(ctx context.Context, u *unstructured.Unstructured, patch client.Patch, options ...client.PatchOption) {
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
func (c *Cluster) Apply(ctx context.Context, objects ...*unstructured.Unstructured) {
	GinkgoHelper()
	for _, u := range objects {
		data, err := u.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		c.patch(ctx, u, client.RawPatch(types.ApplyPatchType, data), client.FieldOwner("chaos"), client.ForceOwnership)
	}
}

// Merge sends a JSON merge patch, given as a format and its arguments.
func (c *Cluster) Merge(ctx context.Context, u *unstructured.Unstructured, format string, args ...any) {
	GinkgoHelper()
	c.patch(ctx, u, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
}

// Remove deletes objects as kubectl does, but does not wait for them to go.
func (c *Cluster) Remove(ctx context.Context, objects ...*unstructured.Unstructured) {
	GinkgoHelper()
	for _, u := range objects {
		Eventually(ctx, func() error {
			return client.IgnoreNotFound(c.Delete(ctx, u, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}).Should(Succeed())
	}
}
