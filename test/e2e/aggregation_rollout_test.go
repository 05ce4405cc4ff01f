package e2e

import (
	"context"
	"fmt"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Aggregated status of a rollout", func() {
	It("keeps kubectl waiting until the last member has the new version", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		web := newDeployment(ns, "web", 2)
		hub.Make(ctx, web, newPolicy(ns, "web", on(), deployments))
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web").OK()

		By("running member3's own generation far ahead of the hub's")
		for i := range 8 {
			m3.Merge(ctx, newDeployment(ns, "web", 2), `{"metadata":{"annotations":{"local":"%d"}}}`, i)
		}
		lift := m3.Refuse(ctx, ns, "deployments", "not now", func(ctx context.Context) error {
			return m3.Patch(ctx, newDeployment(ns, "web", 2), labelForProbe, client.DryRunAll)
		}, admissionv1.Update)
		setImage(ctx, hub, web, "app:2")
		rollout := hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web").Start()

		for _, member := range []*Cluster{m1, m2} {
			Await(ctx, member, ns, "web", hasRolledOutImage("app:2"))
		}
		Consistently(ctx, func(g Gomega) {
			g.Expect(rollout).NotTo(gexec.Exit())
			g.Expect(Get[appsv1.Deployment](ctx, g, hub, ns, "web").Status.ObservedGeneration).To(BeNumerically("<", web.Generation))
		}).Should(Succeed())

		lift(ctx)
		Eventually(ctx, rollout).Should(gexec.Exit(0))
		hasRolledOutImage("app:2")(Default, Get[appsv1.Deployment](ctx, Default, m3, ns, "web"))
	})

	It("serves kubectl wait, scale and rollout status as one cluster would", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		kubectl := func(args ...string) *Command { return hub.Kubectl(ctx, append([]string{"-n", ns}, args...)...) }
		availableInMembers := func() (sum int32) {
			for _, member := range fleet.Members {
				sum += Get[appsv1.Deployment](ctx, Default, member, ns, "web").Status.AvailableReplicas
			}
			return sum
		}
		web := newDeployment(ns, "web", 3)
		hub.Make(ctx, web, newPolicy(ns, "web", divided(1, 1, 1), deployments))
		kubectl("wait", "--for=condition=Available", "deployment/web", "--timeout=45s").OK()
		Expect(availableInMembers()).To(BeEquivalentTo(3))

		for _, replicas := range []int32{7, 0, 3} {
			By(fmt.Sprint("scaling to ", replicas))
			kubectl("scale", "deployment/web", fmt.Sprint("--replicas=", replicas)).OK()
			kubectl("rollout", "status", "deployment/web").OK()
			Await(ctx, hub, ns, "web", hasReady(replicas), hasAvailability(corev1.ConditionTrue))
			Expect(availableInMembers()).To(Equal(replicas))
			Expect(kubectl("get", "deployment/web", "--subresource=scale", "-o=jsonpath={.status.replicas}").OK()).To(Equal(fmt.Sprint(replicas)))
		}

		By("failing a rollout whose Pods never become ready")
		hub.Merge(ctx, web, `{"spec":{"progressDeadlineSeconds":1,"template":{"metadata":{"annotations":{%q:"unready"}}}}}`, outcome)
		Expect(kubectl("rollout", "status", "deployment/web").Fails()).To(ContainSubstring("exceeded its progress deadline"))
		Expect(kstatusOnHub(ctx, Default, "Deployment", ns, "web").Status).To(Equal(kstatus.FailedStatus))

		By("not holding that against the next version")
		hub.Merge(ctx, web, `{"spec":{"progressDeadlineSeconds":600,"template":{"metadata":{"annotations":{%q:"run"}}}}}`, outcome)
		kubectl("rollout", "status", "deployment/web").OK()
		Expect(availableInMembers()).To(BeEquivalentTo(3))
	})

	It("lets kstatus reach Current for Divided workloads, and for Duplicated ones shown per member", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		perMember := map[string]string{"navarch.io/status": "PerMember"}
		helm := map[string]string{"app.kubernetes.io/managed-by": "Helm"}
		cases := []struct {
			name             string
			template, policy metav1.ObjectMeta
			divided          bool
			ready            int32
		}{
			{name: "divided", divided: true, ready: 2},
			{name: "by-template", template: metav1.ObjectMeta{Annotations: perMember}, ready: 2},
			{name: "by-policy", policy: metav1.ObjectMeta{Annotations: perMember}, ready: 2},
			{name: "by-helm", template: metav1.ObjectMeta{Labels: helm}, ready: 2},
			{name: "summed", template: metav1.ObjectMeta{Labels: helm, Annotations: map[string]string{"navarch.io/status": "Sum"}}, ready: 4},
		}
		for _, c := range cases {
			policy := newPolicy(ns, c.name, on(m1, m2),
				Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: c.name}, Selector{APIVersion: "apps/v1", Kind: "StatefulSet", Name: c.name + "-db"})
			policy.Annotations = c.policy.Annotations
			if c.divided {
				policy.Spec.Placement = divided(1, 1)
			}
			hub.Make(ctx, policy)
			for _, workload := range []client.Object{newDeployment(ns, c.name, 2), newRollingSet(ns, c.name+"-db", 2)} {
				workload.SetLabels(c.template.Labels)
				workload.SetAnnotations(c.template.Annotations)
				hub.Make(ctx, workload)
			}
		}
		for _, c := range cases {
			By(c.name)
			want := kstatus.CurrentStatus
			if c.ready > 2 {
				want = kstatus.InProgressStatus
			}
			Eventually(ctx, func(g Gomega) {
				g.Expect(Get[appsv1.Deployment](ctx, g, hub, ns, c.name).Status.ReadyReplicas).To(Equal(c.ready))
				g.Expect(Get[appsv1.StatefulSet](ctx, g, hub, ns, c.name+"-db").Status.ReadyReplicas).To(Equal(c.ready))
				g.Expect(kstatusOnHub(ctx, g, "Deployment", ns, c.name)).To(HaveField("Status", want))
				g.Expect(kstatusOnHub(ctx, g, "StatefulSet", ns, c.name+"-db")).To(HaveField("Status", want))
			}).Should(Succeed())
		}

		By("showing the member that falls behind")
		setOnePodReady(ctx, m2, ns, "by-helm", corev1.ConditionFalse)
		Await(ctx, hub, ns, "by-helm", hasReady(1))
		Expect(kstatusOnHub(ctx, Default, "Deployment", ns, "by-helm").Status).To(Equal(kstatus.InProgressStatus))

		By("following a change of the policy's annotation")
		hub.Merge(ctx, &Policy{ObjectMeta: named(ns, "by-policy")}, `{"metadata":{"annotations":{"navarch.io/status":null}}}`)
		Await(ctx, hub, ns, "by-policy", hasReady(4))
	})

	It("sums a StatefulSet and a DaemonSet, and finishes when every member has", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		set, pods := newRollingSet(ns, "db", 2), podTemplate("agent")
		daemons := &appsv1.DaemonSet{ObjectMeta: named(ns, "agent"), Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: pods.Labels}, Template: pods}}
		hub.Make(ctx, set, daemons, newPolicy(ns, "all", on(), Selector{APIVersion: "apps/v1", Kind: "StatefulSet"}, Selector{APIVersion: "apps/v1", Kind: "DaemonSet"}))

		for _, image := range []string{"app:1", "app:2"} {
			By("rolling out " + image)
			setImage(ctx, hub, set, image)
			setImage(ctx, hub, daemons, image)
			hub.Kubectl(ctx, "-n", ns, "rollout", "status", "statefulset/db").OK()
			for _, member := range fleet.Members {
				own := Get[appsv1.StatefulSet](ctx, Default, member, ns, "db")
				Expect(own.Spec.Template.Spec.Containers[0].Image).To(Equal(image))
				Expect(own.Status).To(And(HaveField("UpdatedReplicas", int32(2)), HaveField("ReadyReplicas", int32(2))))
			}
			Expect(Get[appsv1.StatefulSet](ctx, Default, hub, ns, "db").Status).To(And(HaveField("UpdatedReplicas", int32(6)), HaveField("ReadyReplicas", int32(6))))

			hub.Kubectl(ctx, "-n", ns, "rollout", "status", "daemonset/agent").OK()
			var nodes int32
			for _, member := range fleet.Members {
				own := Get[appsv1.DaemonSet](ctx, Default, member, ns, "agent")
				Expect(own.Spec.Template.Spec.Containers[0].Image).To(Equal(image))
				Expect(own.Status.UpdatedNumberScheduled).To(And(BeNumerically(">", 0), Equal(own.Status.DesiredNumberScheduled)))
				nodes += own.Status.DesiredNumberScheduled
			}
			Expect(Get[appsv1.DaemonSet](ctx, Default, hub, ns, "agent").Status).To(And(HaveField("UpdatedNumberScheduled", nodes), HaveField("NumberAvailable", nodes)))
		}
	})
})

func newRollingSet(namespace, name string, replicas int32) *appsv1.StatefulSet {
	template := podTemplate(name)
	return &appsv1.StatefulSet{ObjectMeta: named(namespace, name), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, ServiceName: name, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}}
}

func hasRolledOutImage(image string) func(Gomega, *appsv1.Deployment) {
	return func(g Gomega, d *appsv1.Deployment) {
		g.Expect(d.Spec.Template.Spec.Containers[0].Image).To(Equal(image))
		g.Expect(d.Status.ObservedGeneration).To(Equal(d.Generation))
		g.Expect([]int32{d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.AvailableReplicas}).To(HaveEach(*d.Spec.Replicas))
	}
}

// kstatusOnHub is what Helm and Flux make of a workload.
func kstatusOnHub(ctx context.Context, g Gomega, kind, namespace, name string) *kstatus.Result {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(kind))
	g.Expect(hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)).To(Succeed())
	result, err := kstatus.Compute(object)
	g.Expect(err).NotTo(HaveOccurred())
	return result
}
