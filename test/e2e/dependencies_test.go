package e2e

import (
	"context"
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// mountConfigMap makes a ConfigMap the workload's only volume.
func mountConfigMap(workload *appsv1.Deployment, name string) *appsv1.Deployment {
	workload.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "settings", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
	}}}
	return workload
}

var _ = Describe("Dependencies", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	// following is a policy with propagateDeps for the Deployment of its name.
	following := func(name string, members ...*Cluster) *Policy {
		policy := newPolicy(ns, name, on(members...), Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: name})
		policy.Spec.PropagateDeps = true
		return policy
	}
	mounting := func(name, configMap string) *appsv1.Deployment {
		return mountConfigMap(newDeployment(ns, name, 1), configMap)
	}
	remount := func(ctx context.Context, workload *appsv1.Deployment, configMap string) {
		hub.Merge(ctx, workload, `{"spec":{"template":{"spec":{"volumes":[{"name":"settings","configMap":{"name":%q}}]}}}}`, configMap)
	}
	staysIn := func(ctx context.Context, member *Cluster, configMap *corev1.ConfigMap) {
		GinkgoHelper()
		Consistently(ctx, func(g Gomega) {
			g.Expect(Get[corev1.ConfigMap](ctx, g, member, ns, configMap.Name).UID).To(Equal(configMap.UID))
		}).Should(Succeed())
	}

	It("are shared by workloads whose policies disagree, and leave only where none is left", func(ctx SpecContext) {
		a, b, overwriting := newDeployment(ns, "a", 1), newDeployment(ns, "b", 1), following("a", m1, m2)
		overwriting.Spec.ConflictResolution = policyv1alpha1.ConflictOverwrite
		for _, workload := range []*appsv1.Deployment{a, b} {
			workload.Spec.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "login"}}
		}
		login := &corev1.Secret{ObjectMeta: named(ns, "login"), StringData: map[string]string{"user": "ann"}}
		hub.Make(ctx, login, overwriting, following("b", m2, m3), a, b)
		Await[corev1.Secret](ctx, m1, ns, "login")
		in2, in3 := Await[corev1.Secret](ctx, m2, ns, "login"), Await[corev1.Secret](ctx, m3, ns, "login")
		attached := Await(ctx, hub, ns, "login-secret", isFullyApplied, func(g Gomega, binding *Binding) { g.Expect(binding.Spec.RequiredBy).To(HaveLen(2)) })
		Expect(attached.Spec).To(And(HaveField("ConflictResolution", policyv1alpha1.ConflictOverwrite), HaveField("Placement", BeNil()), HaveField("Clusters", BeEmpty())))
		Expect(attached.Status.Conditions).NotTo(ContainElement(HaveField("Type", "Scheduled")))
		parent := Get[Binding](ctx, Default, hub, ns, "a-deployment")
		Expect(parent.Annotations["resourcebinding.karmada.io/dependencies"]).To(MatchJSON(`[{"apiVersion":"v1","kind":"Secret","namespace":"` + ns + `","name":"login"}]`))
		Expect(attached.Labels).To(HaveKeyWithValue(HavePrefix("resourcebinding.karmada.io/depended-by-"), Not(BeEmpty())))
		Expect(attached.Labels).To(ContainElement(parent.Labels[workv1alpha2.ResourceBindingPermanentIDLabel]))
		Expect(Get[corev1.Secret](ctx, Default, hub, ns, "login").ResourceVersion).To(Equal(login.ResourceVersion))
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Events(ctx, g, ns, "login-secret", "DependencyPolicyConflict")).To(
				ContainElement(HaveField("Message", ContainSubstring("ConflictResolution conflicted (Overwrite vs Abort)"))))
		}).Should(Succeed())

		By("taking no writes once settled")
		Await(ctx, hub, ns, "a", hasReady(2))
		Await(ctx, hub, ns, "b", hasReady(2))
		// Compare versions, because the hub's count of writes includes the clean-up after other specs.
		versions := func(g Gomega) (all []string) {
			for _, name := range []string{"a-deployment", "b-deployment", "login-secret"} {
				binding := Get[Binding](ctx, g, hub, ns, name)
				all = append(all, binding.ResourceVersion)
				for _, work := range worksOf(ctx, g, binding) {
					all = append(all, work.ResourceVersion)
				}
			}
			return all
		}
		Eventually(ctx, func(g Gomega) {
			before := versions(g)
			g.Consistently(ctx, versions).Should(Equal(before))
		}).Should(Succeed())

		By("seeing a deletion that was made while the manager was down")
		fleet.RestartManager(ctx, func() { Expect(hub.Delete(ctx, a)).To(Succeed()) })
		AwaitGone[corev1.Secret](ctx, m1, ns, "login")
		AwaitGone[Binding](ctx, hub, ns, "a-deployment")
		Await(ctx, hub, ns, "login-secret", isFullyApplied, func(g Gomega, binding *Binding) {
			g.Expect(binding.Spec).To(And(HaveField("ConflictResolution", policyv1alpha1.ConflictAbort), HaveField("RequiredBy", HaveLen(1))))
		})
		Expect(Get[corev1.Secret](ctx, Default, m2, ns, "login").UID).To(Equal(in2.UID))
		Expect(Get[corev1.Secret](ctx, Default, m3, ns, "login").UID).To(Equal(in3.UID))
	})

	It("leave no binding behind a workload that never fitted", func(ctx SpecContext) {
		web := mounting("web", "settings")
		hub.Make(ctx, newConfigMap(ns, "settings", "v"), following("web", &Cluster{Name: "nowhere"}), web)
		Await[Binding](ctx, hub, ns, "settings-configmap")
		Expect(hub.Delete(ctx, web)).To(Succeed())
		AwaitGone[Binding](ctx, hub, ns, "web-deployment")
		AwaitGone[Binding](ctx, hub, ns, "settings-configmap")
		Get[corev1.ConfigMap](ctx, Default, hub, ns, "settings")
	})

	It("of every kind follow, whether early or late, with their edits and overrides, until propagateDeps is off", func(ctx SpecContext) {
		web, policy, late := mounting("web", "late"), following("web", m1), newConfigMap(ns, "late", "one")
		pod := &web.Spec.Template.Spec
		pod.ServiceAccountName = "runner"
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}})
		data := &corev1.PersistentVolumeClaim{ObjectMeta: named(ns, "data"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}}
		hub.Make(ctx, &corev1.ServiceAccount{ObjectMeta: named(ns, "runner")}, data, policy, web)
		Await[appsv1.Deployment](ctx, m1, ns, "web")
		Get[corev1.ServiceAccount](ctx, Default, m1, ns, "runner")
		Get[corev1.PersistentVolumeClaim](ctx, Default, m1, ns, "data")

		hub.Make(ctx, late)
		Await(ctx, m1, ns, "late", holdsValue("one"))
		hub.Merge(ctx, late, `{"data":{"key":"two"}}`)
		Await(ctx, m1, ns, "late", holdsValue("two"))
		hub.Make(ctx, newOverride(ns, "value", `resourceSelectors: [{apiVersion: v1, kind: ConfigMap}], overrideRules: [{overriders: {plaintext: [{operator: add, path: /data/key, value: three}]}}]`))
		Await(ctx, m1, ns, "late", holdsValue("three"))

		By("refusing an annotation that would be ignored, as a claim does")
		hub.Merge(ctx, late, `{"metadata":{"annotations":{"navarch.io/status":"sum"}}}`)
		Await(ctx, hub, ns, "late-configmap", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, m1).AppliedMessage).To(ContainSubstring("use Sum or PerMember"))
		})

		By("coming again after a deletion")
		Expect(hub.Delete(ctx, late)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "late")
		hub.Make(ctx, newConfigMap(ns, "late", "four"))
		Await[corev1.ConfigMap](ctx, m1, ns, "late")

		hub.Merge(ctx, policy, `{"spec":{"propagateDeps":false}}`)
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "late")
		AwaitGone[corev1.ServiceAccount](ctx, m1, ns, "runner")
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) { g.Expect(b.Finalizers).To(HaveLen(1)) })
	})

	It("with a policy of their own go to its members too, and follow their edits once it has gone", func(ctx SpecContext) {
		web, settings, policy, own := mounting("web", "settings"), newConfigMap(ns, "settings", "one"), following("web", m1), newPolicy(ns, "own", on(m2), configMaps)
		policy.Spec.ConflictResolution = policyv1alpha1.ConflictOverwrite
		hub.Make(ctx, settings, policy, web)
		first := Await[corev1.ConfigMap](ctx, m1, ns, "settings")
		hub.Make(ctx, own)
		second := Await[corev1.ConfigMap](ctx, m2, ns, "settings")
		Expect(Get[Binding](ctx, Default, hub, ns, "settings-configmap").Spec.ConflictResolution).To(Equal(policyv1alpha1.ConflictAbort))

		Expect(hub.Delete(ctx, own)).To(Succeed())
		AwaitGone[Policy](ctx, hub, ns, "own")
		hub.Merge(ctx, settings, `{"data":{"key":"two"}}`)
		Expect(Await(ctx, m1, ns, "settings", holdsValue("two")).UID).To(Equal(first.UID))

		Expect(hub.Delete(ctx, web)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "settings")
		Expect(Get[corev1.ConfigMap](ctx, Default, m2, ns, "settings").UID).To(Equal(second.UID))
	})

	It("stay with an old copy until its replacement is healthy, and with old Pods until their rollout is", func(ctx SpecContext) {
		web, policy := mounting("web", "old"), following("web", m1)
		stall := newOverride(ns, "stall", `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], overrideRules: [{targetCluster: {clusterNames: [member2]},
			overriders: {plaintext: [{operator: add, path: /spec/template/metadata/annotations, value: {%s: unready}}]}}]`, outcome)
		hub.Make(ctx, newConfigMap(ns, "old", "v"), newConfigMap(ns, "new", "v"), stall, policy, web)
		Await(ctx, hub, ns, "web", hasReady(1))
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member2"]}}}}`)
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) {
			g.Expect(b.Spec.GracefulEvictionTasks).To(HaveLen(1))
			g.Expect(entry(g, b, m2).Status).To(HaveField("Raw", ContainSubstring(`"replicas":1`)))
		})
		in1, in2 := Get[corev1.ConfigMap](ctx, Default, m1, ns, "old"), Get[corev1.ConfigMap](ctx, Default, m2, ns, "old")

		remount(ctx, web, "new")
		Await(ctx, m2, ns, "web", func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Spec.Template.Spec.Volumes[0].ConfigMap.Name).To(Equal("new"))
		})
		staysIn(ctx, m1, in1)
		staysIn(ctx, m2, in2)

		Expect(hub.Delete(ctx, stall)).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
		AwaitGone[Binding](ctx, hub, ns, "old-configmap")
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "old")
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "new")
		AwaitGone[corev1.ConfigMap](ctx, m2, ns, "old")
		Get[corev1.ConfigMap](ctx, Default, m2, ns, "new")
	})

	It("stay for a workload that is on its way in as the last one lets go", func(ctx SpecContext) {
		first := mounting("first", "settings")
		hub.Make(ctx, newConfigMap(ns, "settings", "v"), following("first", m1), following("second", m1), first)
		Await[appsv1.Deployment](ctx, m1, ns, "first")
		settings := Get[corev1.ConfigMap](ctx, Default, m1, ns, "settings")

		arriving, letIn := detain(ctx, m1, ns, "deployments", func(ctx context.Context) error {
			return m1.Create(ctx, newDeployment(ns, "probe", 1), client.DryRunAll)
		})
		hub.Make(ctx, mounting("second", "settings"))
		Eventually(ctx, arriving).Should(Receive())
		Expect(hub.Delete(ctx, first)).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "first")
		// The hub would do this if it let go of the ConfigMap just before it learnt of the second workload.
		Expect(hub.Delete(ctx, &Binding{ObjectMeta: named(ns, "settings-configmap")})).To(Succeed())
		staysIn(ctx, m1, settings)

		letIn()
		Await(ctx, hub, ns, "second", hasReady(1))
		Await(ctx, hub, ns, "settings-configmap", func(g Gomega, b *Binding) {
			g.Expect(b.DeletionTimestamp).To(BeNil())
			g.Expect(b.Status.AggregatedStatus).To(ConsistOf(HaveField("Applied", true)))
		})
		staysIn(ctx, m1, settings)
	})

	It("stay where a preserved workload does, and nowhere else", func(ctx SpecContext) {
		kept, other, policy := mounting("kept", "first"), mounting("other", "shared"), following("kept", m1)
		policy.Spec.PreserveResourcesOnDeletion = new(true)
		hub.Make(ctx, newConfigMap(ns, "first", "v"), newConfigMap(ns, "shared", "v"), policy, following("other", m2), kept, other)
		Await[corev1.ConfigMap](ctx, m1, ns, "first")
		Await[corev1.ConfigMap](ctx, m2, ns, "shared")
		remount(ctx, kept, "shared")
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "first")
		shared := Await[corev1.ConfigMap](ctx, m1, ns, "shared")

		Expect(hub.Delete(ctx, kept)).To(Succeed())
		Await(ctx, m1, ns, "shared", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Labels).NotTo(HaveKey("karmada.io/managed")) })
		Expect(hub.Delete(ctx, other)).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m2, ns, "shared")
		AwaitGone[Binding](ctx, hub, ns, "shared-configmap")
		Expect(Get[corev1.ConfigMap](ctx, Default, m1, ns, "shared").UID).To(Equal(shared.UID))
	})

	It("that only an override names go to its member alone", func(ctx SpecContext) {
		hub.Make(ctx, newConfigMap(ns, "usual", "v"), newOverride(ns, "swap", `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], overrideRules: [{
			targetCluster: {clusterNames: [member2]}, overriders: {plaintext: [{operator: replace, path: /spec/template/spec/volumes/0/configMap/name, value: special}]}}]`),
			following("web", m1, m2), mounting("web", "usual"))
		Await(ctx, hub, ns, "web-deployment", isFullyApplied)
		hub.Make(ctx, newConfigMap(ns, "special", "v"))
		Await[corev1.ConfigMap](ctx, m2, ns, "special")
		Expect(Get[Binding](ctx, Default, hub, ns, "special-configmap").Spec.RequiredBy).To(ConsistOf(HaveField("Clusters", ConsistOf(HaveField("Name", m2.Name)))))
	})

	It("that a rule selects by label come and go with the label, and never from another namespace", func(ctx SpecContext) {
		elsewhere := fleet.Namespace(ctx)
		rule := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal(fmt.Appendf(nil, `
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: %s}
spec:
  target: {apiVersion: v1, kind: PodTemplate}
  customizations:
    dependencyInterpretation:
      luaScript: |
        function GetDependencies(obj)
          return {
            {apiVersion = "v1", kind = "ConfigMap", namespace = obj.metadata.namespace, labelSelector = {matchLabels = {part = "web"}}},
            {apiVersion = "v1", kind = "ConfigMap", namespace = %q, name = "theirs"},
          }
        end
`, ns, elsewhere), rule)).To(Succeed())
		policy, mine := newPolicy(ns, "one", on(m1), Selector{APIVersion: "v1", Kind: "PodTemplate"}), newConfigMap(ns, "mine", "v")
		policy.Spec.PropagateDeps = true
		hub.Make(ctx, rule, mine, newConfigMap(elsewhere, "theirs", "v"), policy, &corev1.PodTemplate{ObjectMeta: named(ns, "web"), Template: podTemplate("web")})
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Events(ctx, g, ns, "web", "GetDependenciesFailed")).To(ContainElement(HaveField("Message", ContainSubstring("outside the workload's namespace"))))
		}).Should(Succeed())
		Await[corev1.PodTemplate](ctx, m1, ns, "web")

		hub.Merge(ctx, mine, `{"metadata":{"labels":{"part":"web"}}}`)
		copied := Await[corev1.ConfigMap](ctx, m1, ns, "mine")

		By("keeping them when the rule goes")
		Expect(hub.Delete(ctx, rule)).To(Succeed())
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Events(ctx, g, ns, "web", "GetDependenciesFailed")).To(ContainElement(HaveField("Message", ContainSubstring("keeps those that it had"))))
		}).Should(Succeed())
		staysIn(ctx, m1, copied)

		hub.Merge(ctx, mine, `{"metadata":{"labels":{"part":"other"}}}`)
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "mine")
		var theirs workv1alpha2.ResourceBindingList
		Expect(hub.List(ctx, &theirs, client.InNamespace(elsewhere))).To(Succeed())
		Expect(theirs.Items).To(BeEmpty())
	})
})
