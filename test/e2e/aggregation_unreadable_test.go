package e2e

import (
	"context"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Aggregated status of a kind that cannot be read", func() {
	isUnknown := func(g Gomega, b *Binding) {
		g.Expect(entry(g, b, m3)).To(And(HaveField("Health", workv1alpha2.ResourceUnknown), HaveField("Status", BeNil())))
	}

	It("is unknown while the member forbids it, except for a Job's result", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		hub.Make(ctx, newDeployment(ns, "web", 2), newJob(ns, "sum"), newPolicy(ns, "all", on(m3), deployments, jobs))
		Await(ctx, hub, ns, "web", hasReady(2))
		hub.Kubectl(ctx, "-n", ns, "wait", "--for=condition=Complete", "job/sum", "--timeout=45s").OK()
		m3.Kubectl(ctx, "-n", ns, "delete", "job/sum").OK()

		var roles rbacv1.ClusterRoleList
		var role rbacv1.ClusterRole
		Expect(m3.List(ctx, &roles)).To(Succeed())
		Expect(roles.Items).To(ContainElement(HaveField("Name", MatchRegexp("^navarch:.*:member3$")), &role))
		rules := role.Rules
		grant := func(ctx context.Context, rules []rbacv1.PolicyRule) {
			role.Rules, role.ResourceVersion = rules, ""
			Expect(m3.Update(ctx, role.DeepCopy())).To(Succeed())
		}
		DeferCleanup(func(ctx SpecContext) { grant(ctx, rules) })
		fleet.RestartManager(ctx, func() {
			grant(ctx, []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"*"}, Verbs: []string{"*"}}})
		})

		Await(ctx, hub, ns, "web-deployment", isUnknown)
		Await(ctx, hub, ns, "web", hasReady(0))
		Await(ctx, hub, ns, "sum-job", func(g Gomega, b *Binding) {
			work := worksOf(ctx, g, b)[0]
			g.Expect(hub.Events(ctx, g, work.Namespace, work.Name, "ReflectStatusFailed")).To(ContainElement(HaveField("Message", ContainSubstring("forbidden"))))
		})
		Consistently(ctx, func(g Gomega) {
			g.Expect(entry(g, Get[Binding](ctx, g, hub, ns, "sum-job"), m3).Status).NotTo(BeNil())
		}).Should(Succeed())

		grant(ctx, rules)
		Await(ctx, hub, ns, "web", hasReady(2))
		Await(ctx, hub, ns, "sum-job", func(g Gomega, b *Binding) { g.Expect(entry(g, b, m3).Applied).To(BeTrue()) })
		Expect(Exists[batchv1.Job](ctx, m3, ns, "sum")).To(BeFalse(), "the Job ran again")
	})

	It("does not stay at the last report when the member cannot list it", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		group := ns + ".example.com"
		// The member stores another version, so that each read needs a conversion.
		crd := newCRD(group, "Gauge")
		stored := crd.Spec.Versions[0]
		stored.Name, stored.Served, crd.Spec.Versions[0].Storage = "v1beta1", false, false
		crd.Spec.Versions = append(crd.Spec.Versions, stored)
		m3.Make(ctx, crd)
		hub.Make(ctx, newCRD(group, "Gauge"), newPolicy(ns, "gauge", on(m3), Selector{APIVersion: group + "/v1", Kind: "Gauge"}))
		gauge := &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": "Gauge", "metadata": map[string]any{"namespace": ns, "name": "fuel"}}}
		Eventually(ctx, func() error { return hub.Create(ctx, gauge) }).Should(Succeed())
		Eventually(ctx, func() error {
			return m3.Status().Patch(ctx, gauge, client.RawPatch(types.MergePatchType, []byte(`{"status":{"level":7}}`)))
		}).Should(Succeed())
		showsLevel := func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, m3).Status).To(And(Not(BeNil()), HaveField("Raw", MatchJSON(`{"level":7}`))))
		}
		Await(ctx, hub, ns, "fuel-gauge", showsLevel)

		mend := func(ctx context.Context) {
			m3.Merge(ctx, crd, `{"spec":{"conversion":{"strategy":"None","webhook":null}}}`)
		}
		DeferCleanup(func(ctx SpecContext) { mend(ctx) })
		fleet.RestartManager(ctx, func() {
			// The Service does not exist, so nothing is dialled.
			m3.Merge(ctx, crd, `{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"service":{"namespace":%q,"name":"absent"}}}}}}`, ns)
			Eventually(ctx, func() error { return m3.Get(ctx, client.ObjectKeyFromObject(gauge), gauge) }).Should(MatchError(ContainSubstring("conversion webhook")))
		})
		Await(ctx, hub, ns, "fuel-gauge", isUnknown)

		mend(ctx)
		Await(ctx, hub, ns, "fuel-gauge", showsLevel)
	})
})
