package e2e

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = Describe("A slip on the hub", func() {
	It("is refused if it would delete one of Navarch's CRDs or an execution namespace", func(ctx SpecContext) {
		for _, crd := range []string{"works.work.karmada.io", "resourcebindings.work.karmada.io", "clusters.cluster.karmada.io", "members.navarch.io"} {
			Expect(hub.Kubectl(ctx, "delete", "crd", crd, "--dry-run=server").Fails()).To(ContainSubstring("needs this CRD while it has members"))
		}
		Expect(hub.Kubectl(ctx, "delete", "namespace", "karmada-es-member1", "--dry-run=server").Fails()).To(ContainSubstring("run `navarch unjoin`"))
	})

	It("takes no copy along with a deleted Work or binding, and moves no replica", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		web := newDeployment(ns, "web", 4)
		hub.Make(ctx, newPolicy(ns, "all", divided(1, 1), deployments), web)
		first, second := unharmedIn(ctx, m1, web), unharmedIn(ctx, m2, web)
		Await(ctx, hub, ns, "web", hasReady(4))

		work := workFor(ctx, Default, ns, "web-deployment", m1)
		Expect(hub.Delete(ctx, &work)).To(Succeed())
		Await(ctx, hub, work.Namespace, work.Name, func(g Gomega, w *Work) {
			g.Expect(w.UID).NotTo(Equal(work.UID))
			g.Expect(w.Status.Conditions).To(haveCondition("Applied", metav1.ConditionTrue))
		})
		first(Default)

		binding := Get[Binding](ctx, Default, hub, ns, "web-deployment")
		Expect(hub.Delete(ctx, binding)).To(Succeed())
		Await(ctx, hub, ns, binding.Name, isFullyApplied, func(g Gomega, b *Binding) { g.Expect(b.UID).NotTo(Equal(binding.UID)) })
		first(Default)
		second(Default)

		By("deleting the template, which does")
		Expect(hub.Delete(ctx, web)).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
	})

	Describe("that admission does not stop", Label("long"), Ordered, func() {
		const ns = "shop"
		var f *Fleet
		var members []*Cluster
		var checks []func(Gomega)
		settled := func(ctx context.Context, member *Cluster) {
			GinkgoHelper()
			// An edit that arrives shows that the member's controllers have had their chance to delete.
			value := Get[corev1.ConfigMap](ctx, Default, f.Hub, ns, "settings-0").ResourceVersion
			f.Hub.Merge(ctx, newConfigMap(ns, "settings-0", ""), `{"data":{"key":%q}}`, value)
			Await(ctx, member, ns, "settings-0", holdsValue(value))
			for _, check := range checks {
				check(Default)
			}
		}

		BeforeAll(func(ctx SpecContext) {
			f = StartFleet(ctx, sandbox.Options{Members: 2, Bare: true, Pull: []string{"member2"}})
			members = f.Members
			data := newClaim(ns, "data")
			data.Spec.VolumeName = "disk"
			f.Hub.Make(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}, data, newPolicy(ns, "all", on(), configMaps, coreSelector("PersistentVolumeClaim")))
			makeSettings(ctx, f.Hub, ns, 20)
			for _, member := range members {
				f.Hub.Make(ctx, newHandWrittenWork(member, "extras", coreManifest("ConfigMap", ns, "extras", "")))
				stays := unharmedIn(context.WithoutCancel(ctx), member, data, newConfigMap(ns, "settings-1", ""), newConfigMap(ns, "settings-2", ""), newConfigMap(ns, "extras", ""))
				checks = append(checks, stays, func(g Gomega) {
					g.Expect(Get[corev1.PersistentVolumeClaim](context.Background(), g, member, ns, "data").DeletionTimestamp).To(BeNil())
				})
			}
		})

		It("leaves the members whole when their execution namespaces are deleted", func(ctx SpecContext) {
			for _, member := range members {
				space := &corev1.Namespace{ObjectMeta: named("", "karmada-es-"+member.Name)}
				f.Hub.Merge(ctx, space, `{"metadata":{"annotations":{"navarch.io/withdraw":"true"}}}`)
				Expect(f.Hub.Delete(ctx, space)).To(Succeed())
				Await(ctx, f.Hub, "", space.Name, func(g Gomega, n *corev1.Namespace) { g.Expect(n.UID).NotTo(Equal(space.UID)) })
				Await[Work](ctx, f.Hub, space.Name, "extras")
				settled(ctx, member)
			}
		})

		It("leaves them whole when the CRDs of Works and bindings are deleted", func(ctx SpecContext) {
			for _, name := range []string{"resourcebindings.work.karmada.io", "works.work.karmada.io"} {
				crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", name)}
				f.Hub.Merge(ctx, crd, `{"metadata":{"finalizers":["example.com/slow"],"labels":{"karmada.io/system":null}}}`)
				Expect(f.Hub.Delete(ctx, crd)).To(Succeed())
				Expect(f.Navarch(ctx, "init").Fails()).To(ContainSubstring(name + ": the CRD is being deleted"))
				Await(ctx, f.Hub, "", name, func(g Gomega, c *apiextensionsv1.CustomResourceDefinition) { g.Expect(c.Finalizers).To(HaveLen(1)) })
				f.Hub.Merge(ctx, crd, `{"metadata":{"finalizers":null}}`)
				AwaitGone[apiextensionsv1.CustomResourceDefinition](ctx, f.Hub, "", name)
				f.Navarch(ctx, "init").OK()
				settled(ctx, members[0])
			}
			settled(ctx, members[1])
			for _, member := range members {
				Await[Work](ctx, f.Hub, "karmada-es-"+member.Name, "extras")
			}
		})

		It("brakes the deletion of a Cluster, which joining again undoes", func(ctx SpecContext) {
			// The last of the deleted Works and bindings may still be waiting to be made again.
			Eventually(ctx, func(g Gomega) {
				var bindings workv1alpha2.ResourceBindingList
				g.Expect(f.Hub.List(ctx, &bindings)).To(Succeed())
				g.Expect(bindings.Items).To(And(HaveLen(21), HaveEach(HaveField("Status.Conditions", haveCondition("FullyApplied", metav1.ConditionTrue)))))
				var works workv1alpha1.WorkList
				g.Expect(f.Hub.List(ctx, &works, client.InNamespace("karmada-es-"+members[0].Name))).To(Succeed())
				g.Expect(works.Items).To(HaveLen(23), "with the Namespace's and the one written by hand")
			}).Should(Succeed())
			f.AwaitReady(ctx, members[0], true)
			f.Hub.Kubectl(ctx, "delete", "cluster", members[0].Name, "--wait=false").OK()
			Await(ctx, f.Hub, "", members[0].Name, brakeHolds(22))
			f.Join(ctx, members[0])
			Await(ctx, f.Hub, "", members[0].Name, brakeIsOff)
			settled(ctx, members[0])
		})

		It("keeps the claim through an unjoin, marks the last copy, and takes the claim up again", func(ctx SpecContext) {
			only := newPolicy(ns, "only", on(members[0]), coreSelector("Secret"))
			f.Hub.Make(ctx, only, &corev1.Secret{ObjectMeta: named(ns, "login")})
			Await[corev1.Secret](ctx, members[0], ns, "login")
			claim := Get[corev1.PersistentVolumeClaim](ctx, Default, members[0], ns, "data")
			Expect(f.Navarch(ctx, "unjoin", members[0].Name, "--yes").OK()).To(And(
				ContainSubstring("Secret shop/login (last copy)\n"), ContainSubstring("ConfigMap shop/settings-1\n"), ContainSubstring("ConfigMap shop/extras\n"),
				MatchRegexp(`Volumes to be kept in member1.*\n  PersistentVolumeClaim shop/data\n`)))
			Expect(settingsIn(ctx, members[0], ns)(Default)).To(BeEmpty())

			f.Join(ctx, members[0])
			Await(ctx, members[0], ns, "data", func(g Gomega, c *corev1.PersistentVolumeClaim) {
				g.Expect(c.UID).To(Equal(claim.UID))
				g.Expect(c.DeletionTimestamp).To(BeNil())
				g.Expect(c.Labels).To(HaveKey("karmada.io/managed"))
			})
		})

		It("removes nothing when the CRD of Clusters is deleted, however little a member has", func(ctx SpecContext) {
			Expect(f.Hub.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(ns))).To(Succeed())
			Eventually(ctx, settingsIn(ctx, members[0], ns)).Should(BeEmpty())
			makeSettings(ctx, f.Hub, ns, 1)
			Eventually(ctx, settingsIn(ctx, members[0], ns)).Should(HaveLen(1))
			before := settingsIn(ctx, members[0], ns)(Default)

			crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", "clusters."+clusterv1alpha1.GroupName)}
			f.Hub.Merge(ctx, crd, `{"metadata":{"labels":{"karmada.io/system":null}}}`)
			Expect(f.Hub.Delete(ctx, crd)).To(Succeed())
			AwaitGone[apiextensionsv1.CustomResourceDefinition](ctx, f.Hub, "", crd.Name)
			Consistently(ctx, settingsIn(ctx, members[0], ns)).Should(Equal(before))
		})
	})
})
