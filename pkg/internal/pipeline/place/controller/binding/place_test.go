package binding_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Placing by available capacity", func() {
	const dynamic = "replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}"
	var member *v1alpha1.Member
	withFleet()
	BeforeEach(func(ctx SpecContext) {
		member = &v1alpha1.Member{ObjectMeta: harness.Named(harness.ExecutionNamespace("a"), "a")}
		env.Hub.Make(ctx, member)
	})
	// offer has the member a report one Node with that many free CPUs, and none of our Pods yet.
	offer := func(ctx context.Context, cpus int) {
		env.Hub.MergeStatus(ctx, member, `{"status":{"capacity":{"pools":[{"groups":[{"count":1,"free":{"cpu":"%d","pods":"110"}}]}]}}}`, cpus)
	}
	submit := func(ctx context.Context, name string, labels map[string]string) {
		deployment := harness.NewDeployment(ns, name, 1)
		deployment.Labels = labels
		deployment.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		env.Hub.Make(ctx, deployment)
	}
	// placed lists the Deployments that have a member, once there are that many bindings.
	placed := func(ctx context.Context, bindings int) func(Gomega) []string {
		return func(g Gomega) (names []string) {
			all, err := hub.ListBindings(ctx, env.Hub, client.InNamespace(ns))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(all).To(HaveLen(bindings))
			for _, binding := range all {
				if len(binding.Spec.Clusters) > 0 {
					names = append(names, binding.Spec.Resource.Name)
				}
			}
			return names
		}
	}

	It("does not overcommit in a burst or after a restart, and places the rest when capacity grows", func(ctx SpecContext) {
		offer(ctx, 4)
		env.Hub.Make(ctx, harness.NewPolicy(ns, "p", placement(dynamic), harness.Deployments))
		for i := range 6 {
			submit(ctx, fmt.Sprint("d", i), nil)
		}
		Eventually(ctx, placed(ctx, 6)).Should(HaveLen(4))
		restart(ctx, func() {})
		Consistently(ctx, placed(ctx, 6)).Should(HaveLen(4))
		offer(ctx, 6)
		Eventually(ctx, placed(ctx, 6)).Should(HaveLen(6))
	})

	It("gives new capacity to the highest priority first, and displaces nothing", func(ctx SpecContext) {
		labels := map[string]string{"urgent": ""}
		urgent := harness.NewPolicy(ns, "urgent", placement(dynamic), selector{APIVersion: "apps/v1", Kind: "Deployment", LabelSelector: &metav1.LabelSelector{MatchLabels: labels}})
		urgent.Spec.SchedulePriority = &policyv1alpha1.SchedulePriority{PriorityClassSource: policyv1alpha1.KubePriorityClass, PriorityClassName: ns}
		env.Hub.Make(ctx, &schedulingv1.PriorityClass{ObjectMeta: harness.Named("", ns), Value: 7}, urgent, harness.NewPolicy(ns, "plain", placement(dynamic), harness.Deployments))
		awaitSeen(ctx, urgent)
		offer(ctx, 0)
		for _, name := range []string{"d0", "d1", "d2", "d3"} {
			submit(ctx, name, nil)
			Eventually(ctx, scheduledSays(name, "lacks cpu")).Should(Succeed())
		}
		submit(ctx, "y", labels)
		Eventually(ctx, scheduledSays("y", "lacks cpu")).Should(Succeed())

		offer(ctx, 1)
		Eventually(ctx, placed(ctx, 5)).Should(ConsistOf("y"))
		offer(ctx, 2)
		Eventually(ctx, placed(ctx, 5)).Should(HaveLen(2))
		submit(ctx, "z", labels)
		Eventually(ctx, scheduledSays("z", "lacks cpu")).Should(Succeed())
		Expect(placed(ctx, 6)(Default)).To(And(HaveLen(2), ContainElement("y")))
	})
})

var _ = Describe("A new binding that a webhook suspends", func() {
	withFleet()

	It("is created unplaced, whatever words the hub's refusal has, and is placed once it is resumed", func(ctx SpecContext) {
		suspendNewBindings(ctx)
		const reworded = "not in these words"
		admission := harness.Get[admissionv1.ValidatingAdmissionPolicy](ctx, Default, env.Hub, "", "bindings.navarch.io")
		setMessage := func(ctx context.Context, message string) {
			before := admission.DeepCopy()
			admission.Spec.Validations[len(admission.Spec.Validations)-1].Message = message
			Expect(env.Hub.Patch(ctx, admission, client.MergeFrom(before))).To(Succeed())
		}
		DeferCleanup(setMessage, admission.Spec.Validations[len(admission.Spec.Validations)-1].Message)
		setMessage(ctx, reworded)
		Eventually(ctx, func() error {
			return env.Hub.Create(ctx, &hub.Binding{ObjectMeta: harness.Named(ns, "probe"), Spec: workv1alpha2.ResourceBindingSpec{
				Resource: workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: ns, Name: "probe"},
				Clusters: []workv1alpha2.TargetCluster{{Name: "a"}},
			}}, client.DryRunAll, client.FieldOwner("navarch"))
		}).Should(MatchError(ContainSubstring(reworded)))

		env.Hub.Make(ctx, newPolicy(ns, "p", "a", 0, harness.Deployments), harness.NewDeployment(ns, "web", 1))
		binding := harness.Await[hub.Binding](ctx, env.Hub, ns, "web-deployment")
		Expect(binding.Spec.SchedulingSuspended()).To(BeTrue())
		Expect(binding.Spec.Clusters).To(BeEmpty())
		env.Hub.Merge(ctx, binding, `{"spec":{"suspension":null}}`)
		Eventually(ctx, isOn(ctx, "web", shares{"a": 1})).Should(Succeed())
	})
})

// suspendNewBindings has the hub call a webhook that suspends the scheduling of each new binding, as a batch queue does.
func suspendNewBindings(ctx context.Context) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var review reviewv1.AdmissionReview
		Expect(json.NewDecoder(r.Body).Decode(&review)).To(Succeed())
		review.Response = &reviewv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(reviewv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op":"add","path":"/spec/suspension","value":{"scheduling":true}}]`),
		}
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	}))
	DeferCleanup(server.Close)
	env.Hub.Make(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: harness.Named("", ns), Webhooks: []admissionv1.MutatingWebhook{{
		Name: "suspend.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: ns}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{workv1alpha2.GroupName}, APIVersions: []string{"*"}, Resources: []string{"resourcebindings"}},
		}},
	}}})
}
