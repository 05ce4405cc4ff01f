package e2e

import (
	"context"
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// These specs assert what happens first, not how long it takes. They have a fleet of their own, so no flood has to be finished or cleaned up.
var _ = Describe("A busy manager", Label("long"), Ordered, ContinueOnFailure, func() {
	const floodSize = 1500
	var f *Fleet
	var primary, backup *Cluster
	BeforeAll(func(ctx SpecContext) {
		f = StartFleet(ctx, sandbox.Options{Members: 2, Bare: true})
		primary, backup = f.Members[0], f.Members[1]
	})
	AfterEach(func(ctx SpecContext) { f.Untaint(ctx) })
	create := func(ctx context.Context, objects ...client.Object) {
		GinkgoHelper()
		for _, object := range objects {
			Expect(f.Hub.Create(ctx, object)).To(Succeed())
		}
	}
	bindingsIn := func(ctx context.Context, namespace string) []Binding {
		GinkgoHelper()
		var list workv1alpha2.ResourceBindingList
		Expect(f.Hub.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		return list.Items
	}
	// flood creates the ConfigMaps before their policy, so that all are queued at once.
	flood := func(ctx context.Context, policy *Policy) {
		GinkgoHelper()
		var writers errgroup.Group
		writers.SetLimit(16)
		for i := range floodSize {
			writers.Go(func() error { return f.Hub.Create(ctx, newConfigMap(policy.Namespace, fmt.Sprint("flood-", i), "1")) })
		}
		Expect(writers.Wait()).To(Succeed())
		create(ctx, policy)
		Eventually(ctx, bindingsIn).WithArguments(policy.Namespace).Should(ContainElement(HaveField("Name", HavePrefix("flood-"))))
	}
	stillQueued := func(ctx context.Context, namespace string) {
		GinkgoHelper()
		bound := len(bindingsIn(ctx, namespace))
		GinkgoWriter.Println(bound, "bindings were written by then")
		Expect(bound).To(BeNumerically("<", floodSize), "it waited for the whole flood")
	}
	namespace := func(name string) client.Object { return &corev1.Namespace{ObjectMeta: named("", name)} }

	It("lets namespaces take turns to evict", func(ctx SpecContext) {
		const many = 12
		placement := "placement: {" + primaryThenBackup
		all := failoverPolicy("many", "all", placement+"}")
		all.Spec.ResourceSelectors = []Selector{deployments}
		// The toleration makes it the last to ask.
		create(ctx, namespace("many"), namespace("few"), all, newDeployment("few", "web", 1),
			failoverPolicy("few", "web", placement+", clusterTolerations: [{key: broken, operator: Exists, effect: NoExecute, tolerationSeconds: 4}]}"))
		for i := range many {
			create(ctx, newDeployment("many", fmt.Sprint("web-", i), 1))
			Await[appsv1.Deployment](ctx, primary, "many", fmt.Sprint("web-", i))
		}
		Await[appsv1.Deployment](ctx, primary, "few", "web")

		f.Navarch(ctx, "taint", primary.Name, "broken:NoExecute").OK()
		Await[appsv1.Deployment](ctx, backup, "few", "web")
		Expect(bindingsIn(ctx, "many")).To(ContainElement(HaveField("Spec.GracefulEvictionTasks", BeEmpty())), "it waited for all of the other namespace's evictions")
		for _, ns := range []string{"many", "few"} {
			Expect(f.Hub.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(ns))).To(Succeed())
			Eventually(ctx, bindingsIn).WithArguments(ns).Should(BeEmpty())
		}
	})

	It("finishes a failover while a flood is still queued, also in the flood's own namespace", func(ctx SpecContext) {
		namespaces := []string{"quiet", "flood"}
		for _, ns := range namespaces {
			create(ctx, namespace(ns), newConfigMap(ns, "settings", "1"), needingSettings(newDeployment(ns, "web", 1)),
				failoverPolicy(ns, "web", "propagateDeps: true, placement: {"+primaryThenBackup+"}"))
			Await[appsv1.Deployment](ctx, primary, ns, "web")
		}
		policy := newPolicy("flood", "all", on(backup), configMaps)
		flood(ctx, policy)

		f.Navarch(ctx, "taint", primary.Name, "broken:NoExecute").OK()
		ready := mergePatch(`{"status":{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}}`)
		for _, ns := range namespaces {
			Await[corev1.ConfigMap](ctx, backup, ns, "settings")
			Expect(backup.Status().Patch(ctx, Await[appsv1.Deployment](ctx, backup, ns, "web"), ready)).To(Succeed())
		}
		for _, ns := range namespaces {
			AwaitGone[appsv1.Deployment](ctx, primary, ns, "web")
			AwaitGone[corev1.ConfigMap](ctx, primary, ns, "settings")
		}
		stillQueued(ctx, "flood")
		Expect(f.Hub.Delete(ctx, policy)).To(Succeed())
	})

	It("delivers another namespace's edit while a flood with a schedulePriority is still queued", func(ctx SpecContext) {
		settings := newConfigMap("bystander", "settings", "1")
		create(ctx, namespace("bystander"), namespace("important"), settings, newPolicy("bystander", "all", on(backup), configMaps),
			&schedulingv1.PriorityClass{ObjectMeta: named("", "high"), Value: 1000})
		Await[corev1.ConfigMap](ctx, backup, "bystander", "settings")
		policy := newPolicy("important", "all", on(backup), configMaps)
		policy.Spec.SchedulePriority = &policyv1alpha1.SchedulePriority{PriorityClassSource: policyv1alpha1.KubePriorityClass, PriorityClassName: "high"}
		flood(ctx, policy)

		f.Hub.Merge(ctx, settings, `{"data":{"key":"2"}}`)
		Await(ctx, backup, "bystander", "settings", holdsValue("2"))
		stillQueued(ctx, "important")
	})
})
