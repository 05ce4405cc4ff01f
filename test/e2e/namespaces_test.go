package e2e

import (
	"context"
	"path/filepath"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = Describe("Namespace auto-propagation", func() {
	const skip = "namespace.karmada.io/skip-auto-propagation"
	var namespace *corev1.Namespace
	BeforeEach(func() { namespace = &corev1.Namespace{ObjectMeta: named("", "auto-"+rand.String(6))} })

	workFor := func(ctx context.Context, g Gomega, member *Cluster) (work Work) {
		var list workv1alpha1.WorkList
		g.Expect(hub.List(ctx, &list, client.InNamespace("karmada-es-"+member.Name))).To(Succeed())
		g.Expect(list.Items).To(ContainElement(HaveField("Name", HavePrefix(namespace.Name+"-")), &work))
		return work
	}
	hasTeam := func(team string) func(Gomega, *corev1.Namespace) {
		return func(g Gomega, n *corev1.Namespace) { g.Expect(n.Labels["team"]).To(Equal(team)) }
	}

	It("sends a Namespace with no binding, except while it has the skip label", func(ctx SpecContext) {
		namespace.Labels = map[string]string{skip: "True", "team": "a"}
		kube := &corev1.Namespace{ObjectMeta: named("", "kube-"+namespace.Name)}
		hub.Make(ctx, namespace, kube)
		Consistently(ctx, func(g Gomega) {
			for _, name := range []string{namespace.Name, kube.Name, "navarch-system", "karmada-es-member1"} {
				g.Expect(Exists[corev1.Namespace](ctx, m1, "", name)).To(BeFalse(), name)
			}
		}).Should(Succeed())

		hub.Merge(ctx, namespace, `{"metadata":{"labels":{%q:null}}}`, skip)
		for _, member := range fleet.Members {
			Await(ctx, member, "", namespace.Name, hasTeam("a"))
		}
		Expect(workFor(ctx, Default, m1).OwnerReferences).To(ConsistOf(HaveField("UID", namespace.UID)))
		Expect(Exists[workv1alpha2.ClusterResourceBinding](ctx, hub, "", namespace.Name+"-namespace")).To(BeFalse())

		By("stopping updates, and removing nothing, when the label comes later")
		hub.Merge(ctx, namespace, `{"metadata":{"labels":{%q:"true","team":"b"}}}`, skip)
		Consistently(ctx, func(g Gomega) {
			g.Expect(Get[corev1.Namespace](ctx, g, m1, "", namespace.Name)).To(And(HaveField("Labels", HaveKeyWithValue("team", "a")), HaveField("DeletionTimestamp", BeNil())))
		}).Should(Succeed())
	})

	It("adopts a member's own Namespace only when told to overwrite", func(ctx SpecContext) {
		theirs := namespace.DeepCopy()
		m1.Make(ctx, theirs)
		namespace.Labels = map[string]string{"team": "a"}
		hub.Make(ctx, namespace)
		Eventually(ctx, func(g Gomega) {
			g.Expect(workFor(ctx, g, m1).Status.Conditions).To(haveCondition("Applied", metav1.ConditionFalse, HaveField("Message", MatchRegexp("(?i)overwrite"))))
		}).Should(Succeed())
		Await(ctx, m1, "", namespace.Name, hasTeam(""))

		hub.Merge(ctx, namespace, `{"metadata":{"annotations":{"work.karmada.io/conflict-resolution":"overwrite"}}}`)
		Expect(Await(ctx, m1, "", namespace.Name, hasTeam("a")).UID).To(Equal(theirs.UID))
	})

	It("lets a policy alone place a Namespace that has the skip label", func(ctx SpecContext) {
		namespace.Labels = map[string]string{skip: "true"}
		hub.Make(ctx, namespace, newClusterPolicy(namespace.Name, on(m2), Selector{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name}))
		Await[corev1.Namespace](ctx, m2, "", namespace.Name)
		Expect(Exists[corev1.Namespace](ctx, m1, "", namespace.Name)).To(BeFalse())
	})

	It("keeps a Namespace, and what is in it, in a member that a policy takes it out of", func(ctx SpecContext) {
		namespace.Name = fleet.Namespace(ctx)
		policy := newClusterPolicy(namespace.Name, on(m1), Selector{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name})
		m1.Make(ctx, newConfigMap(namespace.Name, "local", "1"))
		hub.Make(ctx, policy)
		before := Await(ctx, m1, "", namespace.Name, func(g Gomega, n *corev1.Namespace) { g.Expect(claimant(n)).To(Equal(policy.Name)) })

		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		Await(ctx, m2, "", namespace.Name, func(g Gomega, n *corev1.Namespace) { g.Expect(claimant(n)).To(Equal(policy.Name)) })
		after := Await(ctx, m1, "", namespace.Name, func(g Gomega, n *corev1.Namespace) { g.Expect(claimant(n)).To(BeEmpty()) })
		Expect(after.UID).To(Equal(before.UID))
		Expect(Exists[corev1.ConfigMap](ctx, m1, namespace.Name, "local")).To(BeTrue())

		By("going on updating it everywhere once the policy is gone")
		Expect(hub.Delete(ctx, policy)).To(Succeed())
		Await(ctx, hub, "", namespace.Name, func(g Gomega, n *corev1.Namespace) { g.Expect(claimant(n)).To(BeEmpty()) })
		hub.Merge(ctx, namespace, `{"metadata":{"labels":{"team":"a"}}}`)
		for _, member := range fleet.Members {
			Await(ctx, member, "", namespace.Name, hasTeam("a"))
		}
	})
})

var _ = Describe("A hub that runs workloads", Label("long"), func() {
	It("keeps totals on the binding, sends Namespaces only by opt-in, and leaves what its controllers own alone", func(ctx SpecContext) {
		f := StartFleet(ctx, sandbox.Options{Members: 2, Empty: true})
		host, member := f.Members[0], f.Members[1]
		Expect(f.Navarch(ctx, "init", "--context", host.Name).OK()).To(ContainSubstring("This hub runs workloads"))
		flags := []string{"--kubeconfig", filepath.Join(f.Dir, host.Name, "kubeconfig"), "--metrics-bind-address=0", "--health-probe-bind-address=0"}
		Run(ctx, nil, programs.Manager, append(flags, quickManager...)...).Start()
		f.Navarch(ctx, "join", member.Name, "--context", host.Name, "--cluster-kubeconfig", f.Kubeconfig(), "--cluster-context", member.Name).OK()

		shop := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"navarch.io/auto-propagate": "true"}}}
		policy := newPolicy("shop", "p", on(), deployments, configMaps, Selector{APIVersion: "apps/v1", Kind: "ReplicaSet"}, Selector{APIVersion: "v1", Kind: "Pod"})
		host.Make(ctx, &corev1.Namespace{ObjectMeta: named("", "local")}, shop, policy, newDeployment("shop", "web", 2))
		Await(ctx, member, "shop", "web", hasReady(2))
		Await(ctx, host, "shop", "web", hasReady(2))
		Await(ctx, host, "shop", "web-deployment", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, member).Status).To(HaveField("Raw", ContainSubstring(`"readyReplicas":2`)))
		})
		Expect(Exists[corev1.Namespace](ctx, member, "", "local")).To(BeFalse())
		var bindings workv1alpha2.ResourceBindingList
		Expect(host.List(ctx, &bindings)).To(Succeed())
		Expect(bindings.Items).To(ConsistOf(HaveField("Name", "web-deployment")))

		By("writing neither the template's status nor the ReplicaSet, to which Kubernetes copies the claim's annotations")
		var sets appsv1.ReplicaSetList
		Expect(host.List(ctx, &sets, client.InNamespace("shop"))).To(Succeed())
		Expect(sets.Items).To(HaveLen(1))
		settled := Await(ctx, host, "shop", sets.Items[0].Name, func(g Gomega, set *appsv1.ReplicaSet) {
			g.Expect(claimant(set)).To(Equal("p"))
			g.Expect(set.Status.AvailableReplicas).To(BeEquivalentTo(2))
		})
		Consistently(ctx, func(g Gomega) string {
			return Get[appsv1.ReplicaSet](ctx, g, host, "shop", settled.Name).ResourceVersion
		}).Should(Equal(settled.ResourceVersion))
		Expect(Get[appsv1.Deployment](ctx, Default, host, "shop", "web").ManagedFields).NotTo(ContainElement(And(HaveField("Manager", "navarch"), HaveField("Subresource", "status"))))

		Expect(host.Delete(ctx, policy)).To(Succeed())
		AwaitGone[Policy](ctx, host, "shop", "p")
	})
})
