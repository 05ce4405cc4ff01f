package e2e

import (
	"context"
	"fmt"
	"path/filepath"

	appsv1alpha1 "github.com/karmada-io/api/apps/v1alpha1"
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/test/harness"
)

// Cluster is an administrator's view of the hub or a member.
type Cluster struct {
	client.WithWatch
	Name   string
	Config *rest.Config
	// Link is between the manager and a member. It is nil for the hub.
	Link *Link
	// Pulls is set for a member that the sandbox runs an agent for.
	Pulls bool
	fleet *Fleet
}

func (f *Fleet) connect(name string) *Cluster {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1alpha1.Install, policyv1alpha1.Install, workv1alpha1.Install, workv1alpha2.Install, v1alpha1.Install,
		appsv1alpha1.Install, configv1alpha1.Install)
	Expect(builder.AddToScheme(scheme)).To(Succeed())
	config, err := f.Config(name)
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return &Cluster{WithWatch: c, Name: name, Config: config, fleet: f}
}

// Kubectl prepares a run of kubectl.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *Command {
	env := []string{"KUBECONFIG=" + c.fleet.Kubeconfig(), "KUBECACHEDIR=" + filepath.Join(c.fleet.Dir, "kubectl")}
	return Run(ctx, env, kubectlPath, append([]string{"--context", c.Name}, args...)...)
}

// Make creates objects. Those outside any namespace are deleted after the spec.
func (c *Cluster) Make(ctx context.Context, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(c.Create(ctx, object)).To(Succeed())
		if object.GetNamespace() == "" {
			DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(c.Delete(ctx, object))).To(Succeed()) })
		}
	}
}

// Merge sends a JSON merge patch, given as a format and its arguments, and fills object in with the result.
func (c *Cluster) Merge(ctx context.Context, object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(c.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

// Events lists those with a reason on the objects of a name. Those of cluster-scoped objects are in "default".
func (c *Cluster) Events(ctx context.Context, g Gomega, namespace, name, reason string) []corev1.Event {
	GinkgoHelper()
	var list corev1.EventList
	g.Expect(c.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{"involvedObject.name": name, "reason": reason})).To(Succeed())
	return list.Items
}

// Writes is the API server's own count of write requests, by resource, whether or not they changed anything.
func (c *Cluster) Writes(ctx context.Context) map[string]int {
	GinkgoHelper()
	return harness.Writes(ctx, c.Config)
}

// Refuse has the cluster's admission deny operations on a resource in a namespace, until the spec ends or calls the result.
// probe makes such a request as a dry run, to show when the rule is in force and when it no longer is.
func (c *Cluster) Refuse(ctx context.Context, namespace, resource, message string, probe func(context.Context) error, operations ...admissionv1.OperationType) (lift func(context.Context)) {
	GinkgoHelper()
	policy := &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "refuse-"},
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
				ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: operations, Rule: admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
				}}},
			},
			Validations: []admissionv1.Validation{{Expression: "false", Message: message}},
		},
	}
	c.Make(ctx, policy)
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: policy.Name},
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}
	Expect(c.Create(ctx, binding)).To(Succeed())
	lift = func(ctx context.Context) {
		GinkgoHelper()
		Expect(client.IgnoreNotFound(c.Delete(ctx, binding))).To(Succeed())
		Eventually(ctx, func() string { return fmt.Sprint(probe(ctx)) }).ShouldNot(ContainSubstring(message))
	}
	DeferCleanup(func(ctx SpecContext) { lift(ctx) })
	Eventually(ctx, probe).Should(MatchError(ContainSubstring(message)))
	return lift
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
