package apply_test

import (
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The member's part: a field that is left to the member", func() {
	BeforeEach(startWithWorks)

	const key = "navarch.io/member-fields"
	deployment := func(configMap string) string {
		return `replicas: 2, minReadySeconds: 1, revisionHistoryLimit: 2, selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: "app:1", envFrom: [{configMapRef: {name: ` + configMap + `}}]}]}}`
	}

	It("is named by the template or by its policy, until the name is removed", func(ctx SpecContext) {
		t := author(ctx, byServerSide, "apps/v1", "Deployment", "web", deployment("settings"))
		env.Hub.Merge(ctx, t.binding, `{"metadata":{"annotations":{%q:"Deployment:/spec/replicas, StatefulSet:/spec/minReadySeconds"}}}`, key)
		harness.Await(ctx, env.Hub, names.ExecutionNamespace(member.Name), t.work(ctx).Name, func(g Gomega, w *Work) { g.Expect(w.Annotations).To(HaveKey(key)) })
		env.Hub.Merge(ctx, t.object, `{"metadata":{"annotations":{%q:"/spec/revisionHistoryLimit"}}}`, key)
		t.relabel(ctx, "1")

		t.operate(ctx, `{replicas: 5, revisionHistoryLimit: 5, minReadySeconds: 5}`)
		t.await(ctx, `{replicas: 5, revisionHistoryLimit: 5, minReadySeconds: 1}`)
		t.relabel(ctx, "2")
		t.await(ctx, `{replicas: 5, revisionHistoryLimit: 5}`)

		env.Hub.Merge(ctx, t.binding, `{"metadata":{"annotations":{%q:null}}}`, key)
		t.await(ctx, `{replicas: 2, revisionHistoryLimit: 5}`)
	})

	It("is refused with a remedy if it is no path", func(ctx SpecContext) {
		work := makeWork(ctx, "settings", annotated(configMap("settings", "hub"), key, ".data.key"))
		awaitNotApplied(ctx, work, "AppliedFailed", key, `".data.key"`, "such as /spec/replicas")
	})

	It("is refused in a policy by the same rules as in a template", func(ctx SpecContext) {
		for text, valid := range map[string]bool{
			"": true, "/spec/replicas,\n  Job:/spec/a/[name=x]/*\n": true, "/metadata/labels/a.io~1b": true, strings.Repeat("/a,", 1365): true,
			"spec.replicas": false, "/spec/a[0]": false, "/spec/": false, "job:/spec": false, "/a /status/b": false, "/*/name": false,
			"Job:/metadata/labels": false, "/metadata/labels/*": false, "/metadata/labels/karmada.io~1managed": false, strings.Repeat("/a,", 1366): false,
		} {
			policy := harness.NewPolicy(ns, "all", harness.On(member.Name), policyv1alpha1.ResourceSelector{APIVersion: "v1", Kind: "ConfigMap"})
			policy.Annotations = map[string]string{key: text}
			want := Succeed()
			if !valid {
				want = MatchError(ContainSubstring(key))
			}
			Expect(claim.Check(policy.Annotations)).To(want, text)
			Eventually(ctx, func() error { return env.Hub.Create(ctx, policy.DeepCopy(), client.DryRunAll) }).Should(want, text)
		}
	})

	It("includes what an Argo Rollout steers, and the Rollout needs what its workloadRef needs", func(ctx SpecContext) {
		defineEverywhere(ctx, "networking.istio.io", "v1", "VirtualService", "{}")
		defineEverywhere(ctx, "argoproj.io", "v1alpha1", "Rollout", "{}")
		routes := func(first, second string) string {
			return `{name: main, route: [{destination: {host: stable}, weight: ` + first + `}, {destination: {host: canary}, weight: ` + second + `}]}`
		}
		env.Hub.Make(ctx, harness.NewConfigMap(ns, "first", "v"), harness.NewConfigMap(ns, "second", "v"))
		web := author(ctx, byCreate, "apps/v1", "Deployment", "web", deployment("first"))
		traffic := author(ctx, byCreate, "networking.istio.io/v1", "VirtualService", "web", "hosts: [web], http: ["+routes("100", "0")+"]")
		rollout := &authored{tool: byCreate, head: "apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web, namespace: " + ns + "}"}
		rollout.write(ctx, `workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web, scaleDown: onsuccess},
			strategy: {canary: {trafficRouting: {managedRoutes: [{name: testers}], istio: {virtualService: {name: web}}}}}`)
		binding := harness.NewBinding(rollout.object, map[string]int32{member.Name: 0})
		binding.Spec.PropagateDeps = true
		env.Hub.Make(ctx, binding)
		needs := func() []names.Ref { return order.Needs(rollout.work(ctx)) }
		Eventually(ctx, needs).Should(ConsistOf(HaveField("Kind", "Deployment"), HaveField("Name", "first")))
		for _, t := range []*authored{web, traffic} {
			Eventually(ctx, func() map[string]string { return t.work(ctx).Annotations }).Should(HaveKey("navarch.io/steered-fields"))
			t.relabel(ctx, "1")
		}

		steered := `http: [{name: testers, route: [{destination: {host: canary}}]}, ` + routes("80", "20") + `]`
		web.operate(ctx, `{replicas: 0, minReadySeconds: 5}`)
		traffic.operate(ctx, `{hosts: [other], `+steered+`}`)
		web.await(ctx, `{replicas: 0, minReadySeconds: 1}`)
		traffic.await(ctx, `{hosts: [web], `+steered+`}`)

		By("keeping the ConfigMap of the stable Pods when the Deployment names another")
		web.write(ctx, deployment("second"))
		Eventually(ctx, needs).Should(ConsistOf(HaveField("Kind", "Deployment"), HaveField("Name", "first"), HaveField("Name", "second")))

		By("repairing the copies once the Rollout no longer steers them")
		rollout.write(ctx, `workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}`)
		web.await(ctx, `{replicas: 2}`)
		traffic.await(ctx, `{http: [`+routes("100", "0")+`]}`)
	})
})
