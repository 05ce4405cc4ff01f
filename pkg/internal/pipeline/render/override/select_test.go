package override_test

import (
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

var _ = Describe("Policies", func() {
	const removes = "overriders: {plaintext: [{operator: remove, path: /a}]}"
	web := names.Ref{Group: "apps", Kind: "Deployment", Namespace: "kube-system", Name: "web"}
	policy := func(namespace, name, spec string) *override.Policy {
		return parse[*override.Policy](`{metadata: {namespace: %q, name: %s}, spec: {%s}}`, namespace, name, spec)
	}
	selecting := func(namespace, name, more string) *override.Policy {
		return policy(namespace, name, "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, "+more+"}]")
	}
	rulesFor := func(policies ...*override.Policy) []override.Rule {
		rules, err := override.For(policies, parse[*clusterv1alpha1.Cluster](`{metadata: {name: m1, labels: {tier: edge}}, spec: {region: north}}`))
		Expect(err).NotTo(HaveOccurred())
		return rules
	}

	It("apply cluster-wide ones first, then the less specific, then by name, in whatever order they are given", func() {
		want := []*override.Policy{
			policy("", "a", ""), selecting("", "b", "namespace: kube-system"), selecting("", "a1", "labelSelector: {matchLabels: {app: web}}"),
			selecting("", "a0", "name: web, labelSelector: {matchLabels: {app: other}}"), selecting("kube-system", "a", ""), policy("kube-system", "b", ""),
		}
		others := []*override.Policy{
			policy("shop", "a", ""), selecting("", "c", "namespace: shop"), selecting("", "d", "name: other"), selecting("", "e", "labelSelector: {matchLabels: {app: other}}"),
			policy("", "f", "resourceSelectors: [{apiVersion: example.com/v1, kind: Deployment}]"),
		}
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			given := rapid.Permutation(append(others, want...)).Draw(t, "policies")
			NewWithT(t).Expect(override.Select(web, map[string]string{"app": "web"}, given)).To(Equal(want))
		})
	})

	It("reach RBAC kinds only if they are cluster-wide", func() {
		role, clusterWide := names.Ref{Group: "rbac.authorization.k8s.io", Kind: "Role", Namespace: "shop", Name: "r"}, policy("", "a", "")
		byName := policy("shop", "b", "resourceSelectors: [{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, name: r}]")
		Expect(override.Select(role, nil, []*override.Policy{clusterWide, policy("shop", "a", ""), byName})).To(ConsistOf(clusterWide))
	})

	DescribeTable("that are namespaced and have no selector", func(group, kind string, underOwnPolicy, underClusterPolicy bool) {
		ref, all := names.Ref{Group: group, Kind: kind, Namespace: "shop", Name: "a"}, policy("shop", "all", "")
		sentByAdministrator := map[string]string{"clusterpropagationpolicy.karmada.io/permanent-id": "id"}
		reaches := func(labels map[string]string) bool {
			return len(override.Select(ref, labels, []*override.Policy{all})) == 1
		}
		Expect(reaches(nil)).To(Equal(underOwnPolicy))
		Expect(reaches(sentByAdministrator)).To(Equal(underClusterPolicy))

		naming := policy("shop", "naming", "resourceSelectors: [{apiVersion: "+strings.TrimPrefix(group+"/v1", "/")+", kind: "+kind+"}]")
		Expect(override.Select(ref, sentByAdministrator, []*override.Policy{naming, policy("", "all", "")})).To(HaveLen(2))
	},
		Entry("reach what a tenant may write", "apps", "Deployment", true, true),
		Entry("never reach a quota", "", "ResourceQuota", false, false),
		Entry("never reach a LimitRange", "", "LimitRange", false, false),
		Entry("spare any other kind that a cluster-wide policy sends", "kueue.x-k8s.io", "LocalQueue", true, false),
	)

	It("give a member the rules that target it, the old form included", func() {
		rules := rulesFor(
			policy("", "new", `overrideRules: [{targetCluster: {exclude: [m1]}, `+removes+`}, {`+removes+`}, {overriders: {}},
				{targetCluster: {labelSelector: {matchLabels: {tier: edge}}, fieldSelector: {matchExpressions: [{key: region, operator: In, values: [north]}]}}, `+removes+`}]`),
			policy("", "old", removes), policy("", "elsewhere", "targetCluster: {clusterNames: [m2]}, "+removes))
		Expect(rules).To(HaveExactElements(HaveField("Index", 1), HaveField("Index", 3), HaveField("Policy.Name", "old")))
	})

	It("are recorded by kind and name, and by name alone when they are large", func() {
		const overriders = `"overriders":{"plaintext":[{"path":"/a","operator":"remove","value":null}]}`
		namespaced, clusterWide := override.Records(rulesFor(policy("shop", "b", removes), policy("shop", "a", removes)))
		Expect(namespaced).To(MatchJSON(`[{"policyName":"a",` + overriders + `},{"policyName":"b",` + overriders + `}]`))
		Expect(clusterWide).To(BeEmpty())

		_, clusterWide = override.Records(rulesFor(policy("", "big", "overriders: {plaintext: [{operator: add, path: /a, value: "+strings.Repeat("x", 300<<10)+"}]}")))
		Expect(clusterWide).To(MatchJSON(`[{"policyName":"big","overriders":{}}]`))
	})
})
