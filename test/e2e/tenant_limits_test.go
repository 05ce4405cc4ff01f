package e2e

import (
	"context"
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

func newQuota(namespace, name, hard string) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{ObjectMeta: named(namespace, name), Spec: corev1.ResourceQuotaSpec{Hard: amountsOf(hard)}}
}

// tenantWho returns a tenant who may do anything to policies, bindings and the given resources of a group, and nothing else.
func tenantWho(ctx context.Context, namespace, group string, resources ...string) *Cluster {
	GinkgoHelper()
	role := &rbacv1.ClusterRole{ObjectMeta: named("", namespace), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"policy.karmada.io", "work.karmada.io"}, Resources: []string{"*"}, Verbs: []string{"*"}},
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"*"}},
		{APIGroups: []string{group}, Resources: resources, Verbs: []string{"*"}},
	}}
	hub.Make(ctx, role)
	return tenantOf(ctx, namespace, role.Name)
}

var _ = Describe("An administrator's limits", Label("skew"), func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	takes := func(resource string) OmegaMatcher {
		return MatchError(And(ContainSubstring("a kind that you may not write"), ContainSubstring(resource)))
	}
	merge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
	inNamespace := func(selector Selector) Selector {
		selector.Namespace = ns
		return selector
	}

	It("cannot be selected by a tenant's policy of any sort", func(ctx SpecContext) {
		tenant := tenantOf(ctx, ns, tenantRole)
		for resource, selector := range map[string]Selector{
			"resourcequotas":                  {APIVersion: "v1", Kind: "ResourceQuota", Name: "team"},
			"limitranges":                     {APIVersion: "v1", Kind: "LimitRange", Name: "team"},
			"guardpolicies.later.example.com": {APIVersion: "later.example.com/v1", Kind: "GuardPolicy", Name: "team"},
		} {
			preempting := newPolicy(ns, "take", on(m1), configMapNamed(ns, "a"), selector)
			preempting.Spec.Preemption = policyv1alpha1.PreemptAlways
			selectors := fmt.Sprintf("resourceSelectors: [{apiVersion: %s, kind: %s}]", selector.APIVersion, selector.Kind)
			Expect(tenant.Create(ctx, preempting)).To(takes(resource))
			Expect(tenant.Create(ctx, newOverride(ns, "raise", "%s", selectors))).To(takes(resource))
			Expect(tenant.Create(ctx, tenantObject("navarch.io/v1alpha1", "RolloutPolicy", ns, "hold", "spec: {%s, stages: [{name: all, approval: Manual}]}", selectors))).To(takes(resource))
		}

		By("nor by a later edit")
		own := newPolicy(ns, "own", on(m1), configMaps, deployments, Selector{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"}, coreSelector("Service"))
		tenant.Make(ctx, own)
		Expect(tenant.Patch(ctx, own, merge(`{"spec":{"resourceSelectors":[{"apiVersion":"v1","kind":"ResourceQuota"}]}}`))).To(takes("resourcequotas"))
		Expect(tenant.Delete(ctx, own)).To(Succeed())
	})

	It("are not changed by a tenant's override that has no selector", func(ctx SpecContext) {
		tenant, guards := tenantOf(ctx, ns, tenantRole), serveKind(ctx, newCRD(ns+".example.com", "Guard"), m1)
		tenant.Make(ctx, newOverride(ns, "all", "overriders: {labelsOverrider: [{operator: add, value: {touched: 'yes'}}]}"), newConfigMap(ns, "mine", "v"))
		guard := newCustom(guards, ns, "team", "{}")
		hub.Make(ctx, newClusterPolicy(ns, on(m1), inNamespace(configMaps), inNamespace(coreSelector("ResourceQuota")), inNamespace(guards)),
			newPolicy(ns, "ranges", on(m1), coreSelector("LimitRange")))
		Await(ctx, m1, ns, "mine", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Labels).To(HaveKey("touched")) })

		limits := []client.Object{newQuota(ns, "team", "cpu=2"), &corev1.LimitRange{ObjectMeta: named(ns, "team")}, guard}
		hub.Make(ctx, limits...)
		for _, limit := range limits {
			delivered := limit.DeepCopyObject().(client.Object)
			Eventually(ctx, func() error { return m1.Get(ctx, client.ObjectKeyFromObject(limit), delivered) }).Should(Succeed())
			Expect(delivered.GetLabels()).NotTo(HaveKey("touched"), "%T", limit)
		}
	})

	It("go out by an administrator's policies in the namespace, which a tenant cannot edit, delete or hold up", func(ctx SpecContext) {
		const quotas = "resourceSelectors: [{apiVersion: v1, kind: ResourceQuota}]"
		tenant, policy := tenantOf(ctx, ns, tenantRole), newPolicy(ns, "limits", on(m1), coreSelector("ResourceQuota"))
		lower := newOverride(ns, "lower", quotas+", overriders: {plaintext: [{operator: replace, path: /spec/hard/cpu, value: '1'}]}")
		staged := tenantObject("navarch.io/v1alpha1", "RolloutPolicy", ns, "staged", "spec: {"+quotas+", stages: [{name: all}]}")
		hub.Make(ctx, lower, staged, policy, newQuota(ns, "team", "cpu=2"))
		Await(ctx, m1, ns, "team", func(g Gomega, q *corev1.ResourceQuota) { g.Expect(q.Spec.Hard.Cpu().String()).To(Equal("1")) })

		Expect(tenant.Patch(ctx, policy, merge(`{"spec":{"suspension":{"dispatching":true}}}`))).To(takes("resourcequotas"))
		for _, theirs := range []client.Object{policy, lower, staged} {
			Expect(tenant.Patch(ctx, theirs, merge(`{"spec":{"resourceSelectors":[{"apiVersion":"v1","kind":"ConfigMap"}]}}`))).To(takes("resourcequotas"))
			Expect(tenant.Delete(ctx, theirs)).To(takes("resourcequotas"))
		}
		Expect(tenant.DeleteAllOf(ctx, &Policy{}, client.InNamespace(ns))).To(takes("resourcequotas"))
		rollout := Await[v1alpha1.StagedRollout](ctx, hub, ns, "team-resourcequota")
		Expect(tenant.Patch(ctx, rollout, merge(`{"spec":{"paused":true}}`))).To(takes("resourcequotas"))
	})

	It("follow the tenant's own role, for bindings too", func(ctx SpecContext) {
		var widgets []string
		policy := newPolicy(ns, "many", on(m1))
		for i := range 25 {
			widgets = append(widgets, fmt.Sprintf("widget%ds", i))
			kind := Selector{APIVersion: "example.com/v1", Kind: fmt.Sprint("Widget", i)}
			policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, kind, kind)
		}
		tenant := tenantWho(ctx, ns, "example.com", widgets...)
		Expect(tenant.Create(ctx, policy)).To(MatchError(ContainSubstring("at most 24 kinds")))
		policy.Spec.ResourceSelectors = policy.Spec.ResourceSelectors[2:]
		tenant.Make(ctx, policy)
		tenant.Merge(ctx, policy, `{"spec":{"priority":1}}`)
		Expect(tenant.Create(ctx, newPolicy(ns, "open", on(m1), Selector{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"}))).To(takes("networkpolicies.networking.k8s.io"))
		Expect(tenant.Create(ctx, newOverride(ns, "all", ""))).To(takes(""))

		hub.Make(ctx, newClusterPolicy(ns, on(m1), inNamespace(coreSelector("ResourceQuota"))), newQuota(ns, "team", "cpu=2"))
		binding := Await[Binding](ctx, hub, ns, "team-resourcequota")
		Expect(tenant.Patch(ctx, binding, merge(`{"spec":{"suspension":{"dispatching":true}}}`))).To(takes("resourcequotas"))
		Expect(tenant.Delete(ctx, binding)).To(takes("resourcequotas"))
		byHand := func(kind string) *unstructured.Unstructured {
			return tenantBinding(ns, "by-hand", "spec: {resource: {apiVersion: v1, kind: %s, namespace: %s, name: team}}", kind, ns)
		}
		Expect(tenant.Create(ctx, byHand("ResourceQuota"))).To(takes("resourcequotas"))
		tenant.Make(ctx, byHand("ConfigMap"))
	})
})

var _ = Describe("A quota on the hub", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	exceeded := MatchError(ContainSubstring("exceeded quota"))
	counts := func(g Gomega, q *corev1.ResourceQuota) { g.Expect(q.Status.Used).NotTo(BeEmpty()) }

	It("holds for counts of objects, and gives back what is deleted", func(ctx SpecContext) {
		tenant, first := tenantOf(ctx, ns, tenantRole), newConfigMap(ns, "first", "v")
		quota := newQuota(ns, "objects", "count/configmaps=2 count/propagationpolicies.policy.karmada.io=1 services.nodeports=1 count/absents.example.com=1")
		service := func(name string) *corev1.Service {
			return &corev1.Service{ObjectMeta: named(ns, name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}}}
		}
		tenant.Make(ctx, first, service("first"), newPolicy(ns, "first", on(m1), deployments))
		hub.Make(ctx, quota)
		Await(ctx, hub, ns, quota.Name, counts)
		tenant.Make(ctx, newConfigMap(ns, "second", "v"))
		Eventually(ctx, func() error { return tenant.Create(ctx, newConfigMap(ns, "third", "v"), client.DryRunAll) }).Should(exceeded)
		Expect(tenant.Create(ctx, newPolicy(ns, "second", on(m1), deployments))).To(exceeded)
		Expect(tenant.Create(ctx, service("second"))).To(exceeded)

		Expect(tenant.Delete(ctx, first)).To(Succeed())
		Eventually(ctx, func() error { return tenant.Create(ctx, newConfigMap(ns, "third", "v")) }).Should(Succeed())
		hub.Merge(ctx, quota, `{"spec":{"hard":{"count/configmaps":"3"}}}`)
		Eventually(ctx, func() error { return tenant.Create(ctx, newConfigMap(ns, "fourth", "v")) }).Should(Succeed())
	})

	It("does not count there once it is a template for members", func(ctx SpecContext) {
		hub.Make(ctx, newQuota(ns, "early", "count/secrets=0"))
		Await(ctx, hub, ns, "early", counts)
		hub.Make(ctx, newPolicy(ns, "limits", on(m1), coreSelector("ResourceQuota")), newQuota(ns, "late", "count/secrets=0"))
		secret := func() *corev1.Secret { return &corev1.Secret{ObjectMeta: named(ns, "login")} }
		Await(ctx, m1, ns, "late", counts)
		Eventually(ctx, func() error { return m1.Create(ctx, secret(), client.DryRunAll) }).Should(exceeded)
		Eventually(ctx, func() error { return hub.Create(ctx, secret(), client.DryRunAll) }).Should(Succeed())
		Consistently(ctx, func() error { return hub.Create(ctx, secret(), client.DryRunAll) }).Should(Succeed())
	})
})

var _ = Describe("A quota in a member", func() {
	It("keeps a namespace from reserving the room that another needs", func(ctx SpecContext) {
		p := newPlot(ctx)
		p.add(ctx, m1, 1, "cpu=8")
		limited := fleet.Namespace(ctx)
		Await[corev1.Namespace](ctx, m1, "", limited)
		m1.Make(ctx, newQuota(limited, "team", "pods=2"))
		p.awaitReported(ctx)
		awaitSummary(ctx, m1, func(g Gomega, c *v1alpha1.Capacity) {
			g.Expect(c.Quotas).To(ContainElement(HaveField("Namespace", limited)))
		})
		greedy := p.deployment("greedy", 1000, "cpu=1")
		greedy.Namespace = limited
		hub.Make(ctx, newPolicy(limited, "all", on(m1), deployments), greedy)
		DeferCleanup(func(ctx SpecContext) {
			Expect(hub.Delete(ctx, greedy)).To(Succeed())
			Eventually(ctx, func(g Gomega) { g.Expect((&plot{ns: limited}).pods(ctx, g, m1)).To(BeEmpty()) }).Should(Succeed())
		})
		awaitScheduled(ctx, limited, "greedy", HaveKey(m1.Name))
		Await(ctx, m1, limited, "greedy", hasReady(2))

		hub.Make(ctx, p.policy(policyv1alpha1.ReplicaDivisionPreferenceAggregated), p.deployment("web", 6, "cpu=1"))
		p.awaitRunning(ctx, "web", map[string]int32{m1.Name: 6})
	})
})

var _ = Describe("Helm's record of a release", func() {
	It("is in members only while a policy names it", func(ctx SpecContext) {
		const name = "sh.helm.release.v1.web.v1"
		ns := fleet.Namespace(ctx)
		policy := newPolicy(ns, "secrets", on(m1), coreSelector("Secret"))
		hub.Make(ctx, policy, &corev1.Secret{ObjectMeta: named(ns, name), Type: "helm.sh/release.v1"}, &corev1.Secret{ObjectMeta: named(ns, "login")})
		Await[corev1.Secret](ctx, m1, ns, "login")
		Consistently(ctx, func() (bool, error) { return Exists[corev1.Secret](ctx, m1, ns, name) }).Should(BeFalse())

		const selectors = `{"spec":{"resourceSelectors":[{"apiVersion":"v1","kind":"Secret"},{"apiVersion":"v1","kind":"Secret","name":%q}]}}`
		hub.Merge(ctx, policy, selectors, name)
		Await[corev1.Secret](ctx, m1, ns, name)

		By("being left with a wide selector alone, as an earlier release left it")
		hub.Merge(ctx, policy, selectors, "other")
		AwaitGone[corev1.Secret](ctx, m1, ns, name)
		Get[corev1.Secret](ctx, Default, hub, ns, name)
		Get[corev1.Secret](ctx, Default, m1, ns, "login")
		Eventually(ctx, func() string { return fleet.Navarch(ctx, "status", "-n", ns).OK() }).ShouldNot(ContainSubstring(name))

		hub.Merge(ctx, policy, selectors, name)
		Await[corev1.Secret](ctx, m1, ns, name)
	})
})
