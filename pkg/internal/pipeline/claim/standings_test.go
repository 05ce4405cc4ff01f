package claim_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = Describe("Standings", func() {
	explain := func(template claim.Template, holder string, policies ...*claim.Policy) (lines []string) {
		for i, standing := range claim.Standings(template, key(holder), policies) {
			Expect(standing.Won).To(Equal(i == 0 && standing.Matches))
			lines = append(lines, standing.Policy.Name+" "+standing.Why)
		}
		return lines
	}

	It("gives the first rule by which each lost", func() {
		Expect(explain(web, "", policy("/wide", 9, byName), policy("shop/low", 0, byName), policy("shop/loose", 1, byKind), policy("shop/z", 1, byLabel),
			policy("shop/best", 1, byLabel), deleted(policy("shop/going", 5, byName)), policy("shop/near", 7, missing))).To(HaveExactElements(
			"best selects it by labels",
			"going is being deleted",
			"loose selects it by kind, and best more closely, by labels",
			"z ties with best, whose name sorts first",
			"low has the lower priority, 0 against 1",
			"wide is cluster-wide, and any PropagationPolicy comes first",
			"near selects the name other, not web"))
	})

	It("tells a better policy how to take a claim", func() {
		Expect(explain(web, "shop/held", policy("shop/held", 1, byKind), policy("shop/higher", 2, byName), policy("shop/closer", 1, byName))).To(HaveExactElements(
			"held selects it by kind",
			"higher came after the claim: to take it, name it and set preemption: Always",
			"closer came after the claim: to take it, name it, and set preemption: Always and a higher priority"))
	})

	DescribeTable("names the one respect in which a selector misses", func(name string, s selector, want ...string) {
		Expect(explain(web, "", policy(name, 0, s))).To(HaveExactElements(want))
	},
		Entry("labels", "shop/p", deployments("", "", "b"), "p selects the labels team=b"),
		Entry("its own namespace", "other/p", byKind, "p selects in the namespace other, not shop"),
		Entry("a namespace", "/p", deployments("other", "web", ""), "p selects in the namespace other, not shop"),
		Entry("a version", "shop/p", selector{APIVersion: "apps/v2", Kind: "Deployment"}, "p selects the version v2, and the hub serves v1, v1beta1"),
		Entry("a group", "shop/p", selector{APIVersion: "v1", Kind: "Deployment"}, "p selects the apiVersion v1, not apps/v1"),
		Entry("a kind's spelling", "shop/p", selector{APIVersion: "apps/v1", Kind: "deployments"}, "p selects the kind deployments, not Deployment"),
		Entry("the kind of its name", "shop/p", selector{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "web"}, "p selects the kind StatefulSet, not Deployment"),
		Entry("but not two", "other/p", missing),
		Entry("nor another kind", "shop/p", selector{APIVersion: "v1", Kind: "Service"}),
	)

	It("says that no wildcard reaches into kube-system", func() {
		addon := web
		addon.Namespace = "kube-system"
		Expect(explain(addon, "", policy("/p", 0, byKind))).To(ConsistOf("p does not name the namespace kube-system, which no wildcard covers"))
	})
})
