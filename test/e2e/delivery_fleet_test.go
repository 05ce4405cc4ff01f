package e2e

import (
	"context"
	"maps"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// expectGuardedFirstApply checks a behaviour that delivery depends on, and that Kubernetes does not document.
func expectGuardedFirstApply(ctx context.Context, c *Cluster, namespace string) {
	GinkgoHelper()
	apply := func(value string) error {
		object := corev1ac.ConfigMap("guarded", namespace).WithResourceVersion("1").WithData(map[string]string{"key": value})
		return c.Apply(ctx, object, client.FieldOwner("first-apply"), client.ForceOwnership)
	}
	Expect(apply("first")).To(Succeed())
	Expect(apply("second")).To(MatchError(apierrors.IsConflict, "IsConflict"))
	holdsValue("first")(Default, Get[corev1.ConfigMap](ctx, Default, c, namespace, "guarded"))
}

var _ = Describe("Delivery's first apply", Label("skew"), func() {
	It("creates a missing object and gets Conflict on an existing one", func(ctx SpecContext) {
		expectGuardedFirstApply(ctx, m1, fleet.Namespace(ctx))
	})

	It("does so in the oldest member supported, which takes deliveries from this hub", Label("long"), func(ctx SpecContext) {
		old := StartFleet(ctx, sandbox.Options{Members: 1, Empty: true, Bare: true, Kubernetes: "1.29.4"})
		elder := old.Members[0]
		fleet.Navarch(ctx, "join", "elder", "--cluster-kubeconfig", old.Kubeconfig(), "--cluster-context", elder.Name).OK()
		DeferCleanup(func(ctx SpecContext) { fleet.Navarch(ctx, "unjoin", "elder", "--yes").OK() })
		elder.Name = "elder"
		ns := fleet.Namespace(ctx)
		Await[corev1.Namespace](ctx, elder, "", ns)
		expectGuardedFirstApply(ctx, elder, ns)

		web := newDeployment(ns, "web", 1)
		hub.Make(ctx, newPolicy(ns, "all", on(elder), deployments, jobs, configMaps), web, newJob(ns, "once"), newConfigMap(ns, "guarded", "hub"))
		awaitAppliedIn(ctx, elder, ns, "once-job")
		awaitUnappliedIn(ctx, elder, ns, "guarded-configmap", ContainSubstring("conflict"))
		setImage(ctx, hub, web, "app:2")
		setImage(ctx, elder, Await(ctx, elder, ns, "web", runsImage("app:2")), "drifted:1")
		Await(ctx, elder, ns, "web", runsImage("app:2"))
		Expect(hub.Delete(ctx, web)).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, elder, ns, "web")
	})
})

var _ = Describe("Delivery in a fleet of its own", Label("long"), Ordered, ContinueOnFailure, func() {
	var own *Fleet
	var member *Cluster
	BeforeAll(func(ctx SpecContext) {
		own = StartFleet(ctx, sandbox.Options{Members: 1})
		member = own.Members[0]
	})

	It("takes no writes once it has settled, also after a restart", func(ctx SpecContext) {
		own.Hub.Kubectl(ctx, "apply", "-f", "testdata/kinds.yaml").OK()
		Eventually(ctx, func(g Gomega) {
			var works workv1alpha1.WorkList
			g.Expect(own.Hub.List(ctx, &works)).To(Succeed())
			g.Expect(len(works.Items)).To(BeNumerically(">=", 22))
			for _, work := range works.Items {
				g.Expect(work.Status.Conditions).To(haveCondition("Applied", metav1.ConditionTrue), work.Name)
			}
		}).Should(Succeed())
		Await(ctx, own.Hub, "kinds", "it", func(g Gomega, j *batchv1.Job) { g.Expect(j.Status.CompletionTime).NotTo(BeNil()) })
		Eventually(ctx, currentEvents(ctx, own.Hub, "kinds", "it", "SyncSucceed")).ShouldNot(BeEmpty())
		Eventually(ctx, currentEvents(ctx, own.Hub, "kinds", "it", "SyncWorkSucceed")).ShouldNot(BeEmpty())

		writes := func() map[string]int {
			all := map[string]int{}
			for _, c := range []*Cluster{own.Hub, member} {
				for resource, count := range c.Writes(ctx) {
					if resource != "leases" && resource != "events" {
						all[c.Name+" "+resource] = count
					}
				}
			}
			return all
		}
		var settled map[string]int
		Eventually(ctx, func() bool {
			last := settled
			settled = writes()
			return maps.Equal(last, settled)
		}).WithPolling(3 * time.Second).Should(BeTrue())

		dials := member.Link.Dials()
		own.RestartManager(ctx, nil)
		Eventually(ctx, member.Link.Dials).Should(BeNumerically(">", dials))
		Consistently(ctx, writes).Within(5 * time.Second).WithPolling(time.Second).Should(Equal(settled))
	})

	It("leaves another hub's object alone until join --take-over, and then keeps the member's fields", func(ctx SpecContext) {
		ns := own.Namespace(ctx)
		theirs := corev1ac.ConfigMap("settings", ns).WithData(map[string]string{"key": "theirs", "stale": "x"}).
			WithLabels(map[string]string{"karmada.io/managed": "true"}).WithAnnotations(map[string]string{"navarch.io/hub": "elsewhere"})
		Expect(member.Apply(ctx, theirs, client.FieldOwner("navarch"))).To(Succeed())
		before := newConfigMap(ns, "settings", "")
		editAs(ctx, member, "injector", before, `{"data":{"bundle":"x"}}`)

		template := newConfigMap(ns, "settings", "ours")
		template.Annotations = map[string]string{"work.karmada.io/conflict-resolution": "overwrite"}
		own.Hub.Make(ctx, newPolicy(ns, "all", on(member), configMaps), template)
		Await(ctx, own.Hub, ns, "settings-configmap", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, member).AppliedMessage).To(MatchRegexp("the hub elsewhere manages it.*--take-over"))
		})
		Expect(Get[corev1.ConfigMap](ctx, Default, member, ns, "settings").ResourceVersion).To(Equal(before.ResourceVersion))

		own.Join(ctx, member, "--take-over")
		after := Await(ctx, member, ns, "settings", holdsValue("ours"))
		Expect(after.UID).To(Equal(before.UID))
		Expect(after.Data).To(Equal(map[string]string{"key": "ours", "bundle": "x"}))
	})

	It("says so when the member cannot list a kind, and goes on reporting the Work's other objects", func(ctx SpecContext) {
		crd := newCRD("broken.example.com", "Relic")
		crd.Spec.Versions = append(crd.Spec.Versions, crd.Spec.Versions[0])
		crd.Spec.Versions[1].Name, crd.Spec.Versions[1].Storage = "v2", false
		Expect(member.Create(ctx, crd)).To(Succeed())
		relic := func(version string) string {
			return `{"apiVersion":"broken.example.com/` + version + `","kind":"Relic","metadata":{"namespace":"default","name":"a"}}`
		}
		member.Kubectl(ctx, "wait", "--for=condition=Established", "crd/"+crd.Name).OK()
		member.Kubectl(ctx, "create", "-f", "-").Stdin(relic("v1")).OK()
		// The Service does not exist, so nothing is dialled.
		member.Merge(ctx, crd, `{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],
			"clientConfig":{"service":{"namespace":"default","name":"absent"}}}}}}`)

		work := newHandWrittenWork(member, "relic", relic("v2"), coreManifest("ConfigMap", "default", "beside", ""))
		own.Hub.Make(ctx, work)
		Await(ctx, own.Hub, work.Namespace, work.Name, func(g Gomega, w *Work) {
			g.Expect(w.Status.Conditions).To(haveCondition("Applied", metav1.ConditionFalse, HaveField("Message", ContainSubstring("watching relics"))))
			g.Expect(w.Status.ManifestStatuses).To(HaveExactElements(
				HaveField("Health", workv1alpha1.ResourceUnknown), HaveField("Health", workv1alpha1.ResourceHealthy)))
		})
	})
})
