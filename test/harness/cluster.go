package harness

import (
	"context"
	"fmt"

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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var scheme = runtime.NewScheme()

func init() {
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1alpha1.Install, policyv1alpha1.Install, workv1alpha1.Install, workv1alpha2.Install, v1alpha1.Install,
		appsv1alpha1.Install, configv1alpha1.Install)
	utilruntime.Must(builder.AddToScheme(scheme))
}

// Cluster is an administrator's client for the hub or a member. It has no cache.
type Cluster struct {
	client.WithWatch
	Name   string
	Config *rest.Config
	// Shell is what Kubectl and Navarch run in. It is set if the Cluster came from Shell.Connect.
	Shell Shell

	// The remaining fields are set for a member of a sandbox.

	// Hub is the hub of that sandbox.
	Hub *Cluster
	// Link is the proxy through which Navarch reaches the member, if the suite has put one in.
	Link *Link
	// Pulls is set if the sandbox runs an agent for the member.
	Pulls bool
}

// Connect returns a client that knows the kinds of Kubernetes, Karmada and Navarch. The name appears in failure messages.
func Connect(name string, config *rest.Config) *Cluster {
	GinkgoHelper()
	config = rest.CopyConfig(config)
	config.QPS = -1
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return &Cluster{WithWatch: c, Name: name, Config: config}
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

// MergeStatus is Merge for the status subresource. The patch starts at the top of the object: {"status":{...}}.
func (c *Cluster) MergeStatus(ctx context.Context, object client.Object, format string, args ...any) {
	GinkgoHelper()
	Expect(c.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))).To(Succeed())
}

// Events lists the events that have a reason and are about an object of that name. Events about cluster-scoped objects are in "default".
func (c *Cluster) Events(ctx context.Context, g Gomega, namespace, name, reason string) []corev1.Event {
	GinkgoHelper()
	var list corev1.EventList
	g.Expect(c.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{"involvedObject.name": name, "reason": reason})).To(Succeed())
	return list.Items
}

// Writes is the API server's own count of write requests, by resource, whether or not they changed anything.
func (c *Cluster) Writes(ctx context.Context) map[string]int {
	GinkgoHelper()
	return Writes(ctx, c.Config)
}

// Refuse makes the cluster's admission deny operations on a resource in a namespace, until the spec ends or calls lift.
// probe must make such a request as a dry run. It shows when the rule starts and stops being enforced.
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
