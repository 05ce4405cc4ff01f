package e2e

import (
	"context"
	"fmt"
	"os"
	"time"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

type Customization = configv1alpha1.ResourceInterpreterCustomization

var _ = Describe("Interpreting by a customization", func() {
	It("runs the example's operations, on objects that were there before it, and follows its changes", func(ctx SpecContext) {
		const rulePath, cachePath = "../../examples/kinds/rule.yaml", "../../examples/kinds/cache.yaml"
		Expect(fleet.Navarch(ctx, "interpret", "-f", rulePath, "-f", cachePath).OK()).To(ContainSubstring("replicas: 3"))

		ns := fleet.Namespace(ctx)
		caches := serveKind(ctx, newCRD("kinds.example.com", "Cache"), m1, m2)
		policy, cache, rule := newPolicy(ns, "caches", divided(2, 1), caches), newCustom(caches, ns, "sessions", "{}"), &Customization{}
		policy.Spec.PropagateDeps = true
		hub.Make(ctx, policy, newConfigMap(ns, "cache-settings", "1"))
		hub.Kubectl(ctx, "-n", ns, "apply", "-f", cachePath).OK()
		awaitCustom(ctx, m1, cache, "spec.shards", "3")
		awaitCustom(ctx, m2, cache, "spec.shards", "3")

		By("dividing it once the rule is there")
		text, err := os.ReadFile(rulePath)
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.UnmarshalStrict(text, rule)).To(Succeed())
		hub.Make(ctx, rule)
		awaitCustom(ctx, m1, cache, "spec.shards", "2")
		awaitCustom(ctx, m2, cache, "spec.shards", "1")
		Expect(Get[Binding](ctx, Default, hub, ns, "sessions-cache").Spec.ReplicaRequirements.ResourceRequest.Cpu().String()).To(Equal("100m"))
		Await[corev1.ConfigMap](ctx, m2, ns, "cache-settings")

		By("reflecting, judging and adding up")
		reportCustom(ctx, m1, cache, "{serving: 2, noise: 1}")
		awaitCustom(ctx, hub, cache, "status", "serving: 2")
		binding := Await(ctx, hub, ns, "sessions-cache", hasHealthIn(m1, workv1alpha2.ResourceHealthy), hasHealthIn(m2, workv1alpha2.ResourceUnhealthy))
		Expect(entry(Default, binding, m1).Status.Raw).To(MatchJSON(`{"serving":2}`))

		By("retaining")
		m1.Merge(ctx, cache.DeepCopy(), `{"spec":{"paused":true}}`)
		hub.Merge(ctx, cache.DeepCopy(), `{"spec":{"tier":"gold"}}`)
		awaitCustom(ctx, m1, cache, "spec.tier", "gold")
		awaitCustom(ctx, m1, cache, "spec.paused", "true")

		By("following changed scripts, one of which never gives the same status twice")
		setScript(ctx, rule, "healthInterpretation", `function InterpretHealth() return true end`)
		setScript(ctx, rule, "retention", `function Retain(d) d.spec.tier = "lead" return d end`)
		setScript(ctx, rule, "statusAggregation", `function AggregateStatus(c) c.status.runs = (c.status.runs or 0) + 1 return c end`)
		awaitCustom(ctx, m2, cache, "spec.tier", "lead")
		awaitCustom(ctx, m1, cache, "spec.paused", "false")
		Await(ctx, hub, ns, "sessions-cache", hasHealthIn(m2, workv1alpha2.ResourceHealthy))
		Eventually(ctx, func(g Gomega) {
			before := readCustom(ctx, g, hub, cache)
			g.Expect(before.Object["status"]).To(HaveKey("runs"))
			g.Consistently(ctx, func(g Gomega) *unstructured.Unstructured { return readCustom(ctx, g, hub, cache) }).WithTimeout(time.Second).Should(Equal(before))
		}).Should(Succeed())

		By("going back to full copies when the rule is deleted and the policy asks for them")
		Expect(hub.Delete(ctx, rule)).To(Succeed())
		hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":["member1","member2"]},"replicaScheduling":null}}}`)
		awaitCustom(ctx, m2, cache, "spec.shards", "3")
		awaitCustom(ctx, m2, cache, "spec.tier", "gold")
	})

	It("leaves a delivered object's count alone when a new rule cannot read it", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		gadgets := serveKind(ctx, newCRD(ns+".example.com", "Gadget"), m1)
		gadget, rule := newCustom(gadgets, ns, "g", "size: 3"), newCustomization(ns, gadgets)
		hub.Make(ctx, newPolicy(ns, "all", divided(1), gadgets), gadget)
		awaitCustom(ctx, m1, gadget, "spec", "size: 3")
		rule.Spec.Customizations.ReplicaResource = &configv1alpha1.ReplicaResourceRequirement{LuaScript: "function GetReplicas(o) return o.spec.sise end"}
		rule.Spec.Customizations.ReplicaRevision = &configv1alpha1.ReplicaRevision{LuaScript: "function ReviseReplica(o, n) o.spec.size = n return o end"}
		hub.Make(ctx, rule)
		awaitEventSaying(ctx, ns, "g", "GetReplicasFailed", "it returned nil")
		Consistently(ctx, func(g Gomega) int64 { return readCustom(ctx, g, m1, gadget).GetGeneration() }).Should(BeEquivalentTo(1))
	})

	It("fails only the objects on which a script loops, grows or throws, and names the line", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		gadgets := serveKind(ctx, newCRD(ns+".example.com", "Gadget"), m1)
		const body = `
			if o.spec.%[1]s == "loop" then while true do end end
			if o.spec.%[1]s == "grow" then local s = "x" while true do s = s .. s end end
			if o.spec.%[1]s == "throw" then error("no such gadget") end`
		rule := newCustomization(ns, gadgets)
		rule.Spec.Customizations.ReplicaResource = &configv1alpha1.ReplicaResourceRequirement{LuaScript: "function GetReplicas(o)" + fmt.Sprintf(body, "hub") + " return 1 end"}
		rule.Spec.Customizations.HealthInterpretation = &configv1alpha1.HealthInterpretation{LuaScript: "function InterpretHealth(o)" + fmt.Sprintf(body, "member") + " return true end"}
		hub.Make(ctx, rule, newPolicy(ns, "all", on(m1), gadgets, deployments))
		hub.Make(ctx, newCustom(gadgets, ns, "loops", "hub: loop"), newCustom(gadgets, ns, "grows", "hub: grow"), newCustom(gadgets, ns, "sick", "member: throw"), newCustom(gadgets, ns, "good", "{}"))

		awaitEventSaying(ctx, ns, "loops", "GetReplicasFailed", "GetReplicas of ResourceInterpreterCustomization "+ns+": line 2: it ran for more than 1s")
		awaitEventSaying(ctx, ns, "grows", "GetReplicasFailed", ": line 3: it ")
		awaitEventSaying(ctx, ns, "sick", "InterpretHealthFailed", "line 4: no such gadget")
		Await(ctx, hub, ns, "good-gadget", hasHealthIn(m1, workv1alpha2.ResourceHealthy))
		sick := newCustom(gadgets, ns, "sick", "{}")
		reportCustom(ctx, m1, sick, "ready: 1")
		awaitCustom(ctx, hub, sick, "status", "ready: 1")
		Await(ctx, hub, ns, "sick-gadget", hasHealthIn(m1, workv1alpha2.ResourceUnknown))

		By("delivering another kind behind more looping objects than a wait has seconds")
		crowd := client.MatchingLabels{"crowd": "yes"}
		for i := range 60 {
			gadget := newCustom(gadgets, ns, fmt.Sprint("loops-", i), "hub: loop")
			gadget.SetLabels(crowd)
			hub.Make(ctx, gadget)
		}
		hub.Make(ctx, newDeployment(ns, "web", 1))
		Await(ctx, hub, ns, "web", hasReady(1))
		Expect(hub.DeleteAllOf(ctx, newCustom(gadgets, ns, "", "{}"), client.InNamespace(ns), crowd)).To(Succeed())

		By("delivering the first ones once the script is mended")
		setScript(ctx, rule, "replicaResource", "function GetReplicas() return 1 end")
		awaitCustom(ctx, m1, newCustom(gadgets, ns, "grows", "{}"), "spec", "hub: grow")
	})

	It("says at once on the rule what will not work, and has no kind for webhooks", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		first, second := newCustomization(ns+"-a", Selector{APIVersion: "autoscaling/v1", Kind: "HorizontalPodAutoscaler"}), &Customization{}
		first.Spec.Customizations.Retention = &configv1alpha1.LocalValueRetention{LuaScript: "function Retain(d)\nreturn d d\nend"}
		first.Spec.Customizations.StatusReflection = &configv1alpha1.StatusReflection{LuaScript: "function Reflect() end"}
		second.Name, second.Spec = ns+"-b", first.Spec
		hub.Make(ctx, first, second)
		awaitEventSaying(ctx, "default", first.Name, "InvalidScript", "line 2: it does not compile")
		awaitEventSaying(ctx, "default", first.Name, "InvalidScript", "does not define the global function ReflectStatus")
		awaitEventSaying(ctx, "default", second.Name, "ScriptNotUsed", first.Name+" has one for the same kind")
		awaitEventSaying(ctx, "default", first.Name, "TargetNotUsed", "read as autoscaling/v2")

		Expect(hub.Create(ctx, newCustomization(ns, Selector{APIVersion: "a/b/c", Kind: "Widget"}))).To(MatchError(ContainSubstring("spec.target.apiVersion")))
		Expect(hub.Kubectl(ctx, "get", "resourceinterpreterwebhookconfigurations").Fails()).To(ContainSubstring("doesn't have a resource type"))
	})

	It("places a workload of several components whole, where all of them fit", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		crd := newCRD("batch.volcano.sh", "Job")
		crd.Spec.Versions[0].Name = "v1alpha1"
		volcanoJobs := serveKind(ctx, crd, m1, m2)
		placement := divided(1, 1)
		placement.SpreadConstraints = []policyv1alpha1.SpreadConstraint{{SpreadByField: policyv1alpha1.SpreadByFieldCluster, MinGroups: 1, MaxGroups: 1}}
		const tasks = `tasks: [{name: ps, replicas: 1, template: {spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}},
  {name: worker, replicas: %d, template: {spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}}]`
		small, huge := newCustom(volcanoJobs, ns, "small", fmt.Sprintf(tasks, 3)), newCustom(volcanoJobs, ns, "huge", fmt.Sprintf(tasks, 5000))
		hub.Make(ctx, newPolicy(ns, "jobs", placement, volcanoJobs), small, huge)

		binding := Await(ctx, hub, ns, "small-job", func(g Gomega, b *Binding) { g.Expect(b.Spec.Clusters).To(HaveLen(1)) })
		Expect(binding.Spec.Components).To(HaveExactElements(HaveField("Replicas", int32(1)), HaveField("Replicas", int32(3))))
		chosen := map[string]*Cluster{m1.Name: m1, m2.Name: m2}[binding.Spec.Clusters[0].Name]
		awaitCustom(ctx, chosen, small, "spec", tasks, 3)
		reportCustom(ctx, chosen, small, "{state: {phase: Running}, running: 4}")
		awaitCustom(ctx, hub, small, "status", "{state: {phase: Running}, running: 4}")
		Await(ctx, hub, ns, "huge-job", func(g Gomega, b *Binding) {
			g.Expect(b.Status.Conditions).To(haveCondition("Scheduled", metav1.ConditionFalse))
			g.Expect(b.Spec.Clusters).To(BeEmpty())
		})
	})
})

func newCustomization(name string, target Selector) *Customization {
	rule := &Customization{ObjectMeta: named("", name)}
	rule.Spec.Target = configv1alpha1.CustomizationTarget{APIVersion: target.APIVersion, Kind: target.Kind}
	return rule
}

func setScript(ctx context.Context, rule *Customization, field, script string) {
	GinkgoHelper()
	hub.Merge(ctx, rule, `{"spec":{"customizations":{%q:{"luaScript":%q}}}}`, field, script)
}
