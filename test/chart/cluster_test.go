//go:build chart

package chart

import (
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Cluster is the host, a member or a hub, as one context of a kubeconfig sees it.
type Cluster struct {
	client.WithWatch
	Name, Kubeconfig string
	Config           *rest.Config
}

// Connect reads a kubeconfig. An empty name means its current context.
func Connect(kubeconfig, name string) *Cluster {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1alpha1.Install, policyv1alpha1.Install, workv1alpha1.Install, workv1alpha2.Install, v1alpha1.Install)
	Expect(builder.AddToScheme(scheme)).To(Succeed())
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return &Cluster{WithWatch: c, Name: name, Kubeconfig: kubeconfig, Config: config}
}

// Kubectl prepares a run of kubectl.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *Command {
	return Run(ctx, []string{"KUBECONFIG=" + c.Kubeconfig}, "kubectl", append([]string{"--context=" + c.Name}, args...)...)
}

// Navarch prepares a run of navarch.
func (c *Cluster) Navarch(ctx context.Context, args ...string) *Command {
	return Run(ctx, []string{"KUBECONFIG=" + c.Kubeconfig}, "navarch", append([]string{"--context=" + c.Name}, args...)...)
}

// Join joins a member to this hub, under the name of its context.
func (c *Cluster) Join(ctx context.Context, member *Cluster, flags ...string) *Command {
	return c.Navarch(ctx, append([]string{"join", member.Name, "--cluster-kubeconfig", member.Kubeconfig, "--cluster-context", member.Name}, flags...)...)
}

// Merge sends a JSON merge patch, given as a format and its arguments, and fills object in with the result.
func (c *Cluster) Merge(ctx context.Context, object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(c.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

// Object is a pointer to an API type.
type Object[T any] interface {
	*T
	client.Object
}

// Get reads an object that must exist. Outside Eventually, g is Default.
func Get[T any, P Object[T]](ctx context.Context, g Gomega, c *Cluster, namespace, name string) *T {
	GinkgoHelper()
	object := new(T)
	g.Expect(c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object))).To(Succeed(), "in %s", c.Name)
	return object
}

// Await waits until an object exists and passes the checks, and returns it.
func Await[T any, P Object[T]](ctx context.Context, c *Cluster, namespace, name string, checks ...func(Gomega, *T)) (object *T) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		object = Get[T, P](ctx, g, c, namespace, name)
		for _, check := range checks {
			check(g, object)
		}
	}).Should(Succeed(), "%T %s/%s in %s", object, namespace, name, c.Name)
	return object
}

// Exists reports whether an object does. Any error but NotFound is returned.
func Exists[T any, P Object[T]](ctx context.Context, c *Cluster, namespace, name string) (bool, error) {
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(new(T)))
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// AwaitGone waits until an object does not exist.
func AwaitGone[T any, P Object[T]](ctx context.Context, c *Cluster, namespace, name string) {
	GinkgoHelper()
	Eventually(ctx, func() (bool, error) { return Exists[T, P](ctx, c, namespace, name) }).Should(BeFalse(), "%T %s/%s is still in %s", new(T), namespace, name, c.Name)
}
