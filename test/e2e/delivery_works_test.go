package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func newHandWrittenWork(member *Cluster, name string, manifests ...string) *Work {
	work := &Work{ObjectMeta: named("karmada-es-"+member.Name, name)}
	for _, manifest := range manifests {
		work.Spec.Workload.Manifests = append(work.Spec.Workload.Manifests, workv1alpha1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(manifest)}})
	}
	return work
}

// writeWorkByHand makes a Work for a member, and deletes it after the spec.
func writeWorkByHand(ctx context.Context, member *Cluster, name string, manifests ...string) *Work {
	GinkgoHelper()
	work := newHandWrittenWork(member, name, manifests...)
	hub.Make(ctx, work)
	DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(hub.Delete(ctx, work))).To(Succeed()) })
	return work
}

func rewriteWork(ctx context.Context, work *Work, manifests ...string) {
	GinkgoHelper()
	hub.Merge(ctx, work, `{"spec":{"workload":{"manifests":[%s]}}}`, strings.Join(manifests, ","))
}

func awaitWorkApplied(ctx context.Context, work *Work, status metav1.ConditionStatus, more ...OmegaMatcher) {
	GinkgoHelper()
	Await(ctx, hub, work.Namespace, work.Name, func(g Gomega, w *Work) {
		g.Expect(w.Status.Conditions).To(haveCondition("Applied", status, append(more, HaveField("ObservedGeneration", w.Generation))...))
	})
}

func coreManifest(kind, namespace, name, rest string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":%q,"metadata":{"namespace":%q,"name":%q}%s}`, kind, namespace, name, rest)
}

var _ = Describe("Delivery of a hand-written Work", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("reports a field that the member does not know, and creates nothing", Label("skew"), func(ctx SpecContext) {
		work := writeWorkByHand(ctx, m1, ns+"-typo", coreManifest("ConfigMap", ns, "typo", `,"date":{"key":"1"}`))
		awaitWorkApplied(ctx, work, metav1.ConditionFalse, HaveField("Message", ContainSubstring("date")))
		Expect(Exists[corev1.ConfigMap](ctx, m1, ns, "typo")).To(BeFalse())
	})

	It("leaves a Work's spec, and who owns it, as they are when it writes the status", Label("skew"), func(ctx SpecContext) {
		work := writeWorkByHand(ctx, m1, ns+"-owned", coreManifest("ConfigMap", ns, "owned", ""))
		awaitWorkApplied(ctx, work, metav1.ConditionTrue)
		stored := Get[Work](ctx, Default, hub, work.Namespace, work.Name)
		Expect(stored.Spec).To(Equal(work.Spec))
		Expect(stored.ManagedFields).To(ContainElement(work.ManagedFields[0]))
	})

	It("runs a finished Job again once it has been dropped and added again", func(ctx SpecContext) {
		job := fmt.Sprintf(`{"apiVersion":"batch/v1","kind":"Job","metadata":{"namespace":%q,"name":"once"},
			"spec":{"template":{"spec":{"restartPolicy":"Never","containers":[{"name":"main","image":"app:1"}]}}}}`, ns)
		work := writeWorkByHand(ctx, m1, ns, job)
		Await(ctx, m1, ns, "once", func(g Gomega, j *batchv1.Job) { g.Expect(j.Status.CompletionTime).NotTo(BeNil()) })
		rewriteWork(ctx, work)
		AwaitGone[batchv1.Job](ctx, m1, ns, "once")
		awaitWorkApplied(ctx, work, metav1.ConditionTrue)
		Await(ctx, hub, work.Namespace, work.Name, func(g Gomega, w *Work) { g.Expect(w.Status.ManifestStatuses).To(BeEmpty()) })
		rewriteWork(ctx, work, job)
		Await[batchv1.Job](ctx, m1, ns, "once")
	})
})

var _ = Describe("Delivery of a Secret", func() {
	It("keeps its values, old and new, out of events, conditions and the log when a refusal quotes them", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		const old, next = "first-hush-value", "second-hush-value"
		secret := &corev1.Secret{ObjectMeta: named(ns, "login"), StringData: map[string]string{"password": old}}
		hub.Make(ctx, newPolicy(ns, "all", on(m1), coreSelector("Secret")), secret)
		binding := awaitAppliedIn(ctx, m1, ns, "login-secret")

		probe := func(ctx context.Context) error {
			return m1.Delete(ctx, &corev1.Secret{ObjectMeta: named(ns, "login")}, client.DryRunAll)
		}
		lift := m1.Refuse(ctx, ns, "secrets", "no secrets", probe, admissionv1.Update, admissionv1.Delete)
		var rules admissionv1.ValidatingAdmissionPolicyList
		Expect(m1.List(ctx, &rules)).To(Succeed())
		var rule admissionv1.ValidatingAdmissionPolicy
		Expect(rules.Items).To(ContainElement(HaveField("Spec.MatchConstraints.NamespaceSelector.MatchLabels", ContainElement(ns)), &rule))
		m1.Merge(ctx, &rule, `{"spec":{"validations":[{"expression":"false","messageExpression":%q}]}}`,
			`'no secrets: was ' + string(oldObject.data.password) + (object == null ? '' : ', is ' + string(object.data.password))`)
		Eventually(ctx, probe).Should(MatchError(ContainSubstring("no secrets: was ")))

		hub.Merge(ctx, secret, `{"stringData":{"password":%q}}`, next)
		awaitUnappliedIn(ctx, m1, ns, binding.Name, ContainSubstring("was [redacted], is [redacted]"))
		Eventually(ctx, currentEvents(ctx, hub, ns, "login", "SyncFailed")).ShouldNot(BeEmpty())
		Expect(hub.Delete(ctx, secret)).To(Succeed())
		Eventually(ctx, currentWorks(ctx, binding)).Should(ConsistOf(HaveField("Status.Conditions",
			haveCondition("Applied", metav1.ConditionFalse, HaveField("Reason", "DeleteFailed"), HaveField("Message", ContainSubstring("was [redacted]"))))))
		lift(ctx)
		AwaitGone[corev1.Secret](ctx, m1, ns, "login")

		told := hub.Kubectl(ctx, "get", "events", "-A", "-o", "jsonpath={..message}").OK() + fleet.ManagerLog()
		for _, value := range []string{old, next} {
			Expect(strings.Contains(told, value) || strings.Contains(told, base64.StdEncoding.EncodeToString([]byte(value)))).To(BeFalse(), value)
		}
	})
})
