package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// newOverride is an OverridePolicy or, with no namespace, a ClusterOverridePolicy, whose spec is given as YAML.
func newOverride(namespace, name, spec string, args ...any) *unstructured.Unstructured {
	GinkgoHelper()
	kind := "OverridePolicy"
	if namespace == "" {
		kind = "Cluster" + kind
	}
	policy := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: policy.karmada.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, fmt.Sprintf(spec, args...))
	Expect(yaml.Unmarshal([]byte(text), policy)).To(Succeed())
	policy.SetNamespace(namespace)
	return policy
}

// workFor is a binding's Work for one member.
func workFor(ctx context.Context, g Gomega, namespace, binding string, member *Cluster) (work Work) {
	g.Expect(worksOf(ctx, g, Get[Binding](ctx, g, hub, namespace, binding))).To(ContainElement(HaveField("Namespace", "karmada-es-"+member.Name), &work))
	return work
}

func isFullyApplied(g Gomega, b *Binding) {
	g.Expect(b.Status.Conditions).To(haveCondition("FullyApplied", metav1.ConditionTrue, HaveField("ObservedGeneration", b.Generation)))
}

var _ = Describe("Overrides", func() {
	const applied, appliedCluster = "policy.karmada.io/applied-overrides", "policy.karmada.io/applied-cluster-overrides"
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	runs := func(image string) func(Gomega, *appsv1.Deployment) {
		return func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Spec.Template.Spec.Containers[0].Image).To(Equal(image))
		}
	}
	setsKey := func(value string) string {
		return "overriders: {plaintext: [{operator: replace, path: /data/key, value: " + value + "}]}"
	}

	It("move images to a mirror with their digests, in init containers and CronJobs too", func(ctx SpecContext) {
		digest := "@sha256:" + strings.Repeat("ab", 32)
		web := newDeployment(ns, "web", 1)
		pod := &web.Spec.Template.Spec
		pod.Containers[0].Image, pod.InitContainers = "reg.example:5000/team/app:v1"+digest, []corev1.Container{{Name: "init", Image: "team/app"}}
		nightly := &batchv1.CronJob{ObjectMeta: named(ns, "nightly"), Spec: batchv1.CronJobSpec{Schedule: "@yearly", Suspend: new(true)}}
		nightly.Spec.JobTemplate.Spec.Template.Spec = *pod.DeepCopy()
		nightly.Spec.JobTemplate.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		hub.Make(ctx, newOverride(ns, "mirror", `overrideRules: [{targetCluster: {clusterNames: [member1]}, overriders: {
			imageOverrider: [{component: Registry, operator: replace, value: mirror.example}],
			commandOverrider: [{containerName: init, operator: add, value: [prepare]}], argsOverrider: [{containerName: main, operator: add, value: [--near]}]}}]`),
			newPolicy(ns, "two", on(m1, m2), deployments, Selector{APIVersion: "batch/v1", Kind: "CronJob"}), web, nightly)

		mirrored := func(g Gomega, pod corev1.PodSpec) {
			g.Expect(pod.Containers).To(ConsistOf(And(HaveField("Image", "mirror.example/team/app:v1"+digest), HaveField("Args", ConsistOf("--near")))))
			g.Expect(pod.InitContainers).To(ConsistOf(And(HaveField("Image", "mirror.example/team/app"), HaveField("Command", ConsistOf("prepare")))))
		}
		Await(ctx, m1, ns, "web", func(g Gomega, d *appsv1.Deployment) { mirrored(g, d.Spec.Template.Spec) })
		Await(ctx, m1, ns, "nightly", func(g Gomega, c *batchv1.CronJob) { mirrored(g, c.Spec.JobTemplate.Spec.Template.Spec) })
		Await(ctx, m2, ns, "web", runs("reg.example:5000/team/app:v1"+digest))
		Expect(workFor(ctx, Default, ns, "web-deployment", m1).Annotations).To(HaveKeyWithValue(applied, HavePrefix(`[{"policyName":"mirror","overriders":{"imageOverrider":`)))
		Expect(workFor(ctx, Default, ns, "web-deployment", m2).Annotations).NotTo(HaveKey(applied))

		By("taking no more writes once settled, nor any in a member for a rule that changes nothing")
		Await(ctx, hub, ns, "web", hasReady(2))
		Await(ctx, hub, ns, "nightly-cronjob", isFullyApplied)
		before := Get[appsv1.Deployment](ctx, Default, m2, ns, "web").Generation
		hub.Make(ctx, newOverride(ns, "idle", `overrideRules: [{overriders: {argsOverrider: [{containerName: absent, operator: add, value: [a]}]}}]`))
		Eventually(ctx, func(g Gomega) {
			for _, binding := range []string{"web-deployment", "nightly-cronjob"} {
				for _, member := range []*Cluster{m1, m2} {
					g.Expect(workFor(ctx, g, ns, binding, member).Annotations).To(HaveKeyWithValue(applied, ContainSubstring("idle")))
				}
			}
		}).Should(Succeed())
		version := workFor(ctx, Default, ns, "web-deployment", m1).ResourceVersion
		Consistently(ctx, func(g Gomega) {
			g.Expect(workFor(ctx, g, ns, "web-deployment", m1).ResourceVersion).To(Equal(version))
			g.Expect(Get[appsv1.Deployment](ctx, g, m2, ns, "web").Generation).To(Equal(before))
		}).Should(Succeed())
	})

	It("hold back only the member where one fails, and say which and where, also after a restart", func(ctx SpecContext) {
		web, policy := newDeployment(ns, "web", 1), newPolicy(ns, "all", on(), deployments)
		hub.Make(ctx, policy, web)
		Await(ctx, hub, ns, "web", hasReady(3))
		broken := newOverride(ns, "owner", `overrideRules: [
			{overriders: {labelsOverrider: [{operator: add, value: {example.com/owner: a}}], annotationsOverrider: [{operator: add, value: {example.com/owner: a}}]}},
			{targetCluster: {clusterNames: [member2]}, overriders: {plaintext: [{operator: replace, path: /spec/absent, value: 1}]}}]`)
		hub.Make(ctx, broken)
		owned := func(g Gomega, d *appsv1.Deployment) {
			g.Expect([]map[string]string{d.Labels, d.Annotations}).To(HaveEach(HaveKeyWithValue("example.com/owner", "a")))
		}
		namesIt := And(ContainSubstring("OverridePolicy "+ns+"/owner"), ContainSubstring("/spec/absent"))
		heldBack := func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, m2)).To(And(HaveField("Applied", false), HaveField("AppliedMessage", namesIt), HaveField("Status", Not(BeNil()))))
			g.Expect(b.Status.Conditions).To(haveCondition("FullyApplied", metav1.ConditionFalse, HaveField("Message", namesIt)))
		}
		Await(ctx, m1, ns, "web", owned)
		Await(ctx, m3, ns, "web", owned)
		Await(ctx, hub, ns, "web-deployment", heldBack)
		Await(ctx, hub, ns, "web", hasReady(3), func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Status.ObservedGeneration).To(BeNumerically("<", d.Generation))
		})
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Events(ctx, g, ns, "web", "ApplyOverridePolicyFailed")).To(ContainElement(HaveField("Message", And(namesIt, ContainSubstring("member2")))))
		}).Should(Succeed())

		By("never calling that member current while the manager starts again")
		fleet.RestartManager(ctx, nil)
		Consistently(ctx, func(g Gomega) { heldBack(g, Get[Binding](ctx, g, hub, ns, "web-deployment")) }).Should(Succeed())

		By("letting the others change and leave meanwhile")
		setImage(ctx, hub, web, "app:2")
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member1","member2"]}}}}`)
		Await(ctx, m1, ns, "web", runs("app:2"))
		AwaitGone[appsv1.Deployment](ctx, m3, ns, "web")
		kept := Await(ctx, m2, ns, "web", runs("app:1"))
		Expect(kept.Labels).NotTo(HaveKey("example.com/owner"))

		By("catching up once the rule is mended")
		Expect(hub.Delete(ctx, broken)).To(Succeed())
		Await(ctx, m2, ns, "web", runs("app:2"))
		Await(ctx, hub, ns, "web-deployment", isFullyApplied)
		Await(ctx, hub, ns, "web", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Status.ObservedGeneration).To(Equal(d.Generation)) })
	})

	It("follow their policies and the Clusters' labels, and leave no trace", func(ctx SpecContext) {
		policy := newPolicy(ns, "two", on(m1, m2), configMaps)
		wide := newOverride("", ns, `resourceSelectors: [{apiVersion: v1, kind: ConfigMap, namespace: %s}], overrideRules: [{%s}]`, ns, setsKey("fleet"))
		hub.Make(ctx, policy, newConfigMap(ns, "settings", "hub"), wide)
		Await(ctx, m1, ns, "settings", holdsValue("fleet"))
		Expect(workFor(ctx, Default, ns, "settings-configmap", m1).Annotations).To(HaveKeyWithValue(appliedCluster, ContainSubstring(ns)))

		By("letting a namespace's own policy win, where a Cluster is labelled for it")
		local := newOverride(ns, "edge", `overrideRules: [{targetCluster: {labelSelector: {matchLabels: {%s: edge}}}, %s}]`, ns, setsKey("one"))
		hub.Make(ctx, local)
		label := func(ctx context.Context, value string) {
			hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", m1.Name)}, `{"metadata":{"labels":{%q:%s}}}`, ns, value)
		}
		DeferCleanup(func(ctx SpecContext) { label(ctx, "null") })
		label(ctx, `"edge"`)
		Await(ctx, m1, ns, "settings", holdsValue("one"))
		Await(ctx, m2, ns, "settings", holdsValue("fleet"))
		label(ctx, "null")
		Await(ctx, m1, ns, "settings", holdsValue("fleet"))

		By("following an edit, also of an object that has lost its propagation policy")
		Expect(hub.Delete(ctx, policy)).To(Succeed())
		AwaitGone[Policy](ctx, hub, ns, "two")
		hub.Merge(ctx, local, `{"spec":{"overrideRules":[{"overriders":{"plaintext":[{"operator":"replace","path":"/data/key","value":"two"}]}}]}}`)
		Await(ctx, m2, ns, "settings", holdsValue("two"))

		Expect(hub.Delete(ctx, local)).To(Succeed())
		Expect(hub.Delete(ctx, wide)).To(Succeed())
		for _, member := range []*Cluster{m1, m2} {
			Await(ctx, member, ns, "settings", holdsValue("hub"))
			Expect(workFor(ctx, Default, ns, "settings-configmap", member).Annotations).NotTo(Or(HaveKey(applied), HaveKey(appliedCluster)))
		}
	})

	It("reach a Namespace that has no policy", func(ctx SpecContext) {
		policy := newOverride("", ns, `resourceSelectors: [{apiVersion: v1, kind: Namespace, name: %s}],
			overrideRules: [{targetCluster: {clusterNames: [member1]}, overriders: {labelsOverrider: [{operator: add, value: {mesh: "on"}}]}}]`, ns)
		hub.Make(ctx, policy)
		Await(ctx, m1, "", ns, func(g Gomega, n *corev1.Namespace) { g.Expect(n.Labels).To(HaveKeyWithValue("mesh", "on")) })
		Expect(Get[corev1.Namespace](ctx, Default, m2, "", ns).Labels).NotTo(HaveKey("mesh"))
		Expect(hub.Delete(ctx, policy)).To(Succeed())
		Await(ctx, m1, "", ns, func(g Gomega, n *corev1.Namespace) { g.Expect(n.Labels).NotTo(HaveKey("mesh")) })
	})

	It("that a policy depends on are waited for", func(ctx SpecContext) {
		policy, template := newPolicy(ns, "first", on(m1), configMaps), newConfigMap(ns, "settings", "hub")
		policy.Spec.DependentOverrides, policy.Spec.Priority = []string{"local"}, new(int32(1))
		hub.Make(ctx, policy, newPolicy(ns, "second", on(m1), configMaps), template)
		waits := ContainSubstring("waits for OverridePolicy " + ns + "/local")
		Eventually(ctx, func(g Gomega) {
			g.Expect(hub.Events(ctx, g, ns, "settings", "ApplyPolicyFailed")).To(ContainElement(HaveField("Message", waits)))
		}).Should(Succeed())
		Expect(Exists[Binding](ctx, hub, ns, "settings-configmap")).To(BeFalse())

		local := newOverride(ns, "local", `overrideRules: [{%s}]`, setsKey("one"))
		hub.Make(ctx, local)
		Expect(Await[corev1.ConfigMap](ctx, m1, ns, "settings").Data).To(HaveKeyWithValue("key", "one"))

		By("keeping the copy as it is when the override goes, until the policy no longer asks for it")
		Expect(hub.Delete(ctx, local)).To(Succeed())
		Await(ctx, hub, ns, "settings-configmap", func(g Gomega, b *Binding) { g.Expect(entry(g, b, m1).AppliedMessage).To(waits) })
		Expect(Get[corev1.ConfigMap](ctx, Default, m1, ns, "settings").Data).To(HaveKeyWithValue("key", "one"))
		hub.Merge(ctx, policy, `{"spec":{"dependentOverrides":null}}`)
		Await(ctx, m1, ns, "settings", holdsValue("hub"))
	})

	It("may set the replicas, and the rollout is done at that count", func(ctx SpecContext) {
		hub.Make(ctx, newOverride(ns, "sizes", `overrideRules: [
			{targetCluster: {clusterNames: [member1]}, overriders: {plaintext: [{operator: replace, path: /spec/replicas, value: 1}]}},
			{targetCluster: {clusterNames: [member2]}, overriders: {plaintext: [{operator: replace, path: /spec/replicas, value: 3}]}}]`),
			newPolicy(ns, "two", on(m1, m2), deployments), newDeployment(ns, "web", 2))
		Await(ctx, m1, ns, "web", hasReady(1))
		Await(ctx, m2, ns, "web", hasReady(3))
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web", "--timeout=40s").OK()

		By("asking for more than the members run together")
		hub.Kubectl(ctx, "-n", ns, "scale", "deployment/web", "--replicas=5").OK()
		hub.Kubectl(ctx, "-n", ns, "rollout", "status", "deployment/web", "--timeout=40s").OK()
	})

	It("patch a document in a Secret, and give its data away nowhere", func(ctx SpecContext) {
		login := &corev1.Secret{ObjectMeta: named(ns, "login"), StringData: map[string]string{"db.yaml": "# the database\nhost: hub\npassword: swordfish\n"}}
		hub.Make(ctx, newOverride(ns, "db", `overrideRules: [
			{targetCluster: {clusterNames: [member1]}, overriders: {fieldOverrider: [{fieldPath: /data/db.yaml, yaml: [{operator: replace, subPath: /host, value: near}]}]}},
			{targetCluster: {clusterNames: [member2]}, overriders: {fieldOverrider: [{fieldPath: /data/db.yaml, json: [{operator: add, subPath: /a, value: marlin}]}]}},
			{targetCluster: {clusterNames: [member3]}, overriders: {plaintext: [{operator: replace, path: /metadata, value: {name: marlin}}]}}]`),
			newPolicy(ns, "all", on(), Selector{APIVersion: "v1", Kind: "Secret"}), login)
		copied := Await(ctx, m1, ns, "login", func(g Gomega, s *corev1.Secret) {
			g.Expect(string(s.Data["db.yaml"])).To(Equal("# the database\nhost: near\npassword: swordfish\n"))
		})
		binding := Await(ctx, hub, ns, "login-secret", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, m2).AppliedMessage).To(ContainSubstring("fieldOverrider[0] (/data/db.yaml): the string is not JSON"))
			g.Expect(entry(g, b, m3).AppliedMessage).To(ContainSubstring("may not change an object's name"))
		})
		var events corev1.EventList
		Expect(hub.List(ctx, &events, client.InNamespace(ns))).To(Succeed())
		told, err := json.Marshal([]any{binding, events, fleet.ManagerLog()})
		Expect(err).NotTo(HaveOccurred())
		Expect(string(told)).NotTo(Or(ContainSubstring("swordfish"), ContainSubstring("marlin")))

		By("salting the binding's hash with what only a reader of the Secret sees")
		salt := Get[corev1.Secret](ctx, Default, hub, ns, "login").Annotations["navarch.io/hash-salt"]
		Expect(len(salt)).To(BeNumerically(">", 20))
		Expect(string(told)).NotTo(ContainSubstring(salt))
		Expect(copied.Annotations).NotTo(HaveKey("navarch.io/hash-salt"))
	})
})

var _ = Describe("Overrides at admission", Label("skew"), func() {
	rule := func(overriders string) string { return "overrideRules: [{overriders: {" + overriders + "}}]" }
	field := func(text string) string { return rule("fieldOverrider: [{fieldPath: /data/a, " + text + "}]") }

	DescribeTable("with", func(ctx SpecContext, spec, refusal string) {
		for _, namespace := range []string{"default", ""} {
			err := hub.Create(ctx, newOverride(namespace, "p", "%s", spec), client.DryRunAll, client.FieldValidation("Strict"))
			if refusal == "" {
				Expect(err).NotTo(HaveOccurred())
				continue
			}
			Expect(err).To(MatchError(ContainSubstring(refusal)))
			Expect(err).To(MatchError(apierrors.IsForbidden, "a refusal"))
		}
	},
		Entry("nothing", "", ""),
		Entry("the old form", "targetCluster: {clusterNames: [a]}, overriders: {plaintext: [{operator: remove, path: /a}]}", ""),
		Entry("what a Go client sends", "overriders: {}, "+field("json: [{operator: remove, subPath: /a, value: null}]"), ""),
		Entry("every overrider", "resourceSelectors: [{apiVersion: v1, kind: Pod, namespace: default, labelSelector: {matchLabels: {a: b}}}], "+rule(`
			imageOverrider: [{predicate: {path: /a~1b/0}, component: Tag, operator: remove}], commandOverrider: [{containerName: a, operator: add, value: [b]}],
			argsOverrider: [{containerName: a, operator: remove, value: [b]}], labelsOverrider: [{operator: add, value: {example.com/a: b}}],
			annotationsOverrider: [{operator: add, value: {Example.com/a: "b c"}}], plaintext: [{operator: add, path: /a, value: {b: [1]}}],
			fieldOverrider: [{fieldPath: /a, yaml: [{operator: add, subPath: /b, value: false}]}]`), ""),
		Entry("both forms of target", "targetCluster: {}, "+rule(""), "move those into a rule"),
		Entry("both forms of overriders", "overriders: {plaintext: [{operator: remove, path: /a}]}, "+rule(""), "move those into a rule"),
		Entry("an empty kind", `resourceSelectors: [{apiVersion: v1, kind: ""}]`, "a kind such as Deployment"),
		Entry("an unknown field key", "overrideRules: [{overriders: {}, targetCluster: {fieldSelector: {matchExpressions: [{key: rack, operator: In, values: [a]}]}}}]", "provider, region and zone"),
		Entry("In and no label values", "targetCluster: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}", "In or NotIn with values"),
		Entry("a bad label in a selector", `resourceSelectors: [{apiVersion: v1, kind: A, labelSelector: {matchLabels: {a: "b c"}}}]`, "a labelSelector has a key or value"),
		Entry("a bad label", rule(`labelsOverrider: [{operator: add, value: {a: "b c"}}]`), "a labelsOverrider has a key or value"),
		Entry("a bad annotation", rule(`annotationsOverrider: [{operator: add, value: {"a b": c}}]`), "no annotation can have"),
		Entry("a dotted image path", rule("imageOverrider: [{predicate: {path: spec.image}, component: Tag, operator: remove}]"), "JSON pointer"),
		Entry("a dotted plaintext path", rule("plaintext: [{path: spec.image, operator: remove}]"), "JSON pointer"),
		Entry("a dotted fieldPath", rule("fieldOverrider: [{fieldPath: data.a}]"), "JSON pointer"),
		Entry("a bad escape in a subPath", field("yaml: [{operator: remove, subPath: /a~b}]"), "JSON pointer"),
		Entry("json and yaml", field("json: [{operator: remove, subPath: /a}], yaml: [{operator: remove, subPath: /a}]"), "both json and yaml"),
		Entry("add and no value", field("json: [{operator: add, subPath: /a}]"), "need a value"),
		Entry("remove and a value", field("yaml: [{operator: remove, subPath: /a, value: 1}]"), "remove takes none"),
		Entry("a new name", rule("plaintext: [{operator: replace, path: /metadata/name, value: b}]"), "may not change an object's name"),
	)

	It("keeps an OverridePolicy to its namespace", func(ctx SpecContext) {
		const spec = "resourceSelectors: [{apiVersion: v1, kind: Secret, namespace: other}]"
		Expect(hub.Create(ctx, newOverride("default", "p", spec), client.DryRunAll)).To(MatchError(ContainSubstring("use a ClusterOverridePolicy")))
		Expect(hub.Create(ctx, newOverride("", "p", spec), client.DryRunAll)).To(Succeed())
	})
})

var _ = Describe("Overrides and shares in a suspended member", func() {
	It("neither change nor remove its copy until the suspension is lifted", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		policy, web := newPolicy(ns, "split", divided(1, 2), deployments), newDeployment(ns, "web", 3)
		policy.Spec.PropagateDeps = true
		mountConfigMap(web, "settings")
		hub.Make(ctx, newConfigMap(ns, "settings", "v"), policy, web)
		Await(ctx, hub, ns, "web", hasReady(3))
		hub.Merge(ctx, policy, `{"spec":{"suspension":{"dispatchingOnClusters":{"clusterNames":["member1"]}}}}`)
		Eventually(ctx, func(g Gomega) {
			g.Expect(workFor(ctx, g, ns, "web-deployment", m1).Spec.SuspendDispatching).To(HaveValue(BeTrue()))
		}).Should(Succeed())
		before := Get[appsv1.Deployment](ctx, Default, m1, ns, "web")

		hub.Make(ctx, newOverride(ns, "tag", `overrideRules: [{overriders: {imageOverrider: [{component: Tag, operator: replace, value: "2"}]}}]`))
		hub.Merge(ctx, web, `{"spec":{"replicas":1}}`)
		Await(ctx, hub, ns, "web-deployment", func(g Gomega, b *Binding) { g.Expect(shares(b)).To(Equal(map[string]int32{m2.Name: 1})) })
		Await(ctx, m2, ns, "web", hasReady(1), func(g Gomega, d *appsv1.Deployment) {
			g.Expect(d.Spec.Template.Spec.Containers[0].Image).To(Equal("app:2"))
		})
		Consistently(ctx, func(g Gomega) {
			g.Expect(Get[appsv1.Deployment](ctx, g, m1, ns, "web")).To(And(HaveField("UID", before.UID), HaveField("Spec", before.Spec)))
			Get[corev1.ConfigMap](ctx, g, m1, ns, "settings")
		}).Should(Succeed())

		hub.Merge(ctx, policy, `{"spec":{"suspension":null}}`)
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "web")
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "settings")
	})
})
