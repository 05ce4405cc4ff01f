package e2e

import (
	"context"
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("Tolerations", func() {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	own := corev1.Toleration{Key: "mine", Operator: corev1.TolerationOpExists}
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	// taint gives every Node of a member the control-plane taint, until the spec ends or calls the result.
	taint := func(ctx context.Context, member *Cluster) (lift func(context.Context)) {
		set := func(ctx context.Context, tainted bool) {
			GinkgoHelper()
			var nodes corev1.NodeList
			Expect(member.List(ctx, &nodes)).To(Succeed())
			for i := range nodes.Items {
				member.Merge(ctx, &nodes.Items[i], `{"spec":{"taints":%s}}`, map[bool]string{true: `[{"key":"` + controlPlane + `","effect":"NoSchedule"}]`, false: "null"}[tainted])
			}
			Await(ctx, hub, "karmada-es-"+member.Name, member.Name, func(g Gomega, m *v1alpha1.Member) {
				g.Expect(m.Status.Tolerations).To(HaveField("Taints", ContainElement(And(HaveField("Key", controlPlane), WithTransform(func(t v1alpha1.SeenTaint) bool { return t.GoneAt == nil }, Equal(tainted))))))
			})
		}
		set(ctx, true)
		DeferCleanup(func(ctx SpecContext) { set(ctx, false) })
		return func(ctx context.Context) { set(ctx, false) }
	}
	newTolerationPolicy := func(selectors ...Selector) *v1alpha1.TolerationPolicy {
		for i := range selectors {
			selectors[i].Namespace = ns
		}
		return &v1alpha1.TolerationPolicy{ObjectMeta: named("", ns), Spec: v1alpha1.TolerationSpec{ResourceSelectors: selectors, WellKnown: []v1alpha1.TaintSet{v1alpha1.ControlPlane}}}
	}
	tolerating := func(keys ...string) func(Gomega, *appsv1.Deployment) {
		return func(g Gomega, d *appsv1.Deployment) {
			var got []string
			for _, toleration := range d.Spec.Template.Spec.Tolerations {
				got = append(got, toleration.Key)
			}
			g.Expect(got).To(Equal(keys))
		}
	}
	inForce := func(ctx context.Context, checks ...func(Gomega, *v1alpha1.TolerationPolicy)) {
		GinkgoHelper()
		Await(ctx, hub, "", ns, append(checks, func(g Gomega, p *v1alpha1.TolerationPolicy) {
			g.Expect(p.Status.Conditions).To(haveCondition("Ready", metav1.ConditionTrue))
		})...)
	}

	It("come before the first apply where the taint is, outlast it, and go with their policy", func(ctx SpecContext) {
		lift := taint(ctx, m2)
		policy, web := newTolerationPolicy(deployments), newDeployment(ns, "web", 1)
		policy.Spec.When, web.Spec.Template.Spec.Tolerations = v1alpha1.TaintPresent, []corev1.Toleration{own}
		hub.Make(ctx, policy, newPolicy(ns, "all", on(), deployments), web)
		Await(ctx, hub, ns, "web", hasReady(3), tolerating("mine"))
		Await(ctx, m1, ns, "web", tolerating("mine"))
		Expect(Await(ctx, m2, ns, "web", tolerating("mine", controlPlane)).Generation).To(BeEquivalentTo(1))
		inForce(ctx, func(g Gomega, p *v1alpha1.TolerationPolicy) {
			g.Expect(p.Status.Members).To(HaveExactElements(HaveField("Workloads", BeZero()), HaveField("Workloads", BeEquivalentTo(1)), HaveField("Workloads", BeZero())))
		})

		By("following a taint that comes later, and keeping what was added when it goes, also through a restart")
		taint(ctx, m3)
		Await(ctx, m3, ns, "web", tolerating("mine", controlPlane))
		lift(ctx)
		fleet.RestartManager(ctx, nil)
		hub.Make(ctx, newDeployment(ns, "later", 1))
		Await(ctx, m2, ns, "later", tolerating(controlPlane))
		Consistently(ctx, func(g Gomega) int64 { return Get[appsv1.Deployment](ctx, g, m2, ns, "web").Generation }).Should(BeEquivalentTo(1))

		By("putting back one that is removed in the member")
		m2.Merge(ctx, &appsv1.Deployment{ObjectMeta: named(ns, "later")}, `{"spec":{"template":{"spec":{"tolerations":null}}}}`)
		Await(ctx, m2, ns, "later", tolerating(controlPlane))

		Expect(hub.Delete(ctx, policy)).To(Succeed())
		Await(ctx, m2, ns, "later", tolerating())
		Expect(Await(ctx, m2, ns, "web", tolerating("mine")).Annotations).NotTo(HaveKey(v1alpha1.TolerationsAnnotation))
	})

	It("are named, with the policy that would mend it, when a workload is Pending for want of one", func(ctx SpecContext) {
		taint(ctx, m2)
		hub.Make(ctx, newPolicy(ns, "all", on(m1, m2), deployments), newDeployment(ns, "addon", 2))
		var advice string
		Await(ctx, hub, ns, "addon-deployment", func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition(v1alpha1.ConditionTaintsTolerated, metav1.ConditionFalse))
			advice = meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionTaintsTolerated).Message
		})
		Expect(advice).To(HavePrefix("in member2, Pods are Pending on the taint " + controlPlane + ":NoSchedule"))
		Expect(fleet.Navarch(ctx, "status", "deploy/addon", "-n", ns).OK()).To(ContainSubstring(advice))
		Expect(fleet.Navarch(ctx, "status", "-n", ns).OK()).To(ContainSubstring(advice))

		By("taking the advice as it is written")
		_, spec, _ := strings.Cut(advice, "with ")
		hub.Kubectl(ctx, "create", "-f", "-").Stdin("apiVersion: navarch.io/v1alpha1\nkind: TolerationPolicy\nmetadata: {name: " + ns + "}\n" + spec).OK()
		DeferCleanup(func(ctx SpecContext) { hub.Kubectl(ctx, "delete", "tolerationpolicy", ns).OK() })
		Await(ctx, hub, ns, "addon", hasReady(4))
		Expect(Get[appsv1.Deployment](ctx, Default, m1, ns, "addon").Spec.Template.Spec.Tolerations).To(BeEmpty(), "the Pods of the healthy member stay")
		Await(ctx, hub, ns, "addon-deployment", func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionTaintsTolerated)))
		})
	})

	It("reach every kind with a Pod template, and report a Job that has started", func(ctx SpecContext) {
		template := podTemplate("x")
		selector := &metav1.LabelSelector{MatchLabels: template.Labels}
		workloads := []client.Object{
			&appsv1.StatefulSet{ObjectMeta: named(ns, "x"), Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template}},
			&appsv1.DaemonSet{ObjectMeta: named(ns, "x"), Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}},
			&appsv1.ReplicaSet{ObjectMeta: named(ns, "x"), Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: template}},
			&batchv1.CronJob{ObjectMeta: named(ns, "x"), Spec: batchv1.CronJobSpec{Schedule: "0 0 1 1 *", JobTemplate: batchv1.JobTemplateSpec{Spec: newJob(ns, "x").Spec}}},
			&corev1.Pod{ObjectMeta: named(ns, "x"), Spec: template.Spec},
			newJob(ns, "x"),
		}
		var selectors []Selector
		for _, workload := range workloads {
			kind, err := hub.GroupVersionKindFor(workload)
			Expect(err).NotTo(HaveOccurred())
			selectors = append(selectors, Selector{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind})
		}
		hub.Make(ctx, newPolicy(ns, "first", on(m1), selectors...), newJob(ns, "started"), &corev1.Pod{ObjectMeta: named(ns, "running"), Spec: template.Spec})
		started := Await[batchv1.Job](ctx, m1, ns, "started")
		Await[corev1.Pod](ctx, m1, ns, "running")

		policy := newTolerationPolicy(selectors...)
		hub.Make(ctx, policy)
		Await(ctx, hub, "", ns, func(g Gomega, p *v1alpha1.TolerationPolicy) {
			g.Expect(p.Status.Conditions).To(haveCondition("Ready", metav1.ConditionFalse, HaveField("Message", ContainSubstring("member1: Job "+ns+"/started: the Job has started"))))
		})
		Await(ctx, m1, ns, "running", func(g Gomega, p *corev1.Pod) {
			g.Expect(p.Spec.Tolerations).To(ContainElement(HaveField("Key", controlPlane)))
		})
		hub.Make(ctx, workloads...)
		spec := func(g Gomega, s Selector) string {
			live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": s.APIVersion, "kind": s.Kind}}
			g.Expect(m1.Get(ctx, client.ObjectKey{Namespace: ns, Name: "x"}, live)).To(Succeed())
			text, err := json.Marshal(live.Object["spec"])
			g.Expect(err).NotTo(HaveOccurred())
			return string(text)
		}
		for _, s := range selectors {
			Eventually(ctx, spec).WithArguments(s).Should(ContainSubstring(controlPlane), s.Kind)
		}

		By("taking them off where a template may change, and failing nowhere else")
		Expect(hub.Delete(ctx, policy)).To(Succeed())
		for _, s := range selectors[:4] {
			Eventually(ctx, spec).WithArguments(s).ShouldNot(ContainSubstring(controlPlane), s.Kind)
		}
		applied := func(g Gomega) {
			for _, name := range []string{"x-job", "x-pod", "started-job", "running-pod"} {
				g.Expect(Get[Binding](ctx, g, hub, ns, name).Status.Conditions).To(haveCondition("FullyApplied", metav1.ConditionTrue), name)
			}
		}
		Eventually(ctx, applied).Should(Succeed())
		Consistently(ctx, applied).Should(Succeed())
		Expect(Get[batchv1.Job](ctx, Default, m1, ns, "started")).To(And(HaveField("UID", started.UID), HaveField("Spec.Template", started.Spec.Template)))
	})

	It("are refused at admission when they would do harm or nothing", Label("skew"), func(ctx SpecContext) {
		for want, tolerations := range map[string][]corev1.Toleration{
			"adds nothing":            nil,
			"tolerates everything":    {{Operator: corev1.TolerationOpExists}},
			"out-of-service":          {{Key: corev1.TaintNodeOutOfService, Operator: corev1.TolerationOpExists}},
			"only with NoExecute":     {{Key: "a", TolerationSeconds: new(int64(1))}},
			"or Exists with no value": {{Key: "a", Operator: "Gt", Value: "1"}},
		} {
			policy := newTolerationPolicy(deployments)
			policy.Spec.WellKnown, policy.Spec.Tolerations = nil, tolerations
			Expect(hub.Create(ctx, policy, client.DryRunAll)).To(MatchError(ContainSubstring(want)))
		}
		policy := newTolerationPolicy(deployments)
		policy.Spec.WellKnown = []v1alpha1.TaintSet{"Everything"}
		Expect(hub.Create(ctx, policy, client.DryRunAll)).To(MatchError(ContainSubstring(`supported values: "ControlPlane"`)))
	})
})
