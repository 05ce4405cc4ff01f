package claim_test

import (
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = Describe("Credentials that others keep on the hub", func() {
	const record = "sh.helm.release.v1.web.v3"
	secrets := func(name string) selector { return selector{APIVersion: "v1", Kind: "Secret", Name: name} }

	DescribeTable("are matched only by name", func(kind, namespace, name string) {
		template := claim.Template{Ref: names.Ref{Kind: kind, Namespace: namespace, Name: name}, Versions: []string{"v1"}}
		wide := policy(namespace+"/p", 0, selector{APIVersion: "v1", Kind: kind})
		Expect(claim.Match(wide, template)).To(Equal(claim.NoMatch))
		Expect(claim.Standings(template, key(""), []*claim.Policy{wide})).To(ConsistOf(HaveField("Why", HavePrefix("does not name it"))))
		Expect(claim.Match(policy(namespace+"/p", 0, selector{APIVersion: "v1", Kind: kind, Name: name}), template)).To(Equal(claim.ByName))
	},
		Entry("Helm's record", "Secret", "shop", record),
		Entry("Helm's record in a ConfigMap", "ConfigMap", "shop", record),
		Entry("a bootstrap token", "Secret", "kube-system", "bootstrap-token-abcdef"),
	)

	DescribeTable("when they lose their policy", func(name string, holder *claim.Policy, preserve, withdrawn bool) {
		binding := &workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{
			Resource: workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: name},
			Clusters: []workv1alpha2.TargetCluster{{Name: "m1"}}, PreserveResourcesOnDeletion: &preserve,
		}}
		claim.Withdraw(binding, holder)
		emptied := len(binding.Spec.Clusters) == 0
		Expect(emptied).To(Equal(withdrawn))
		Expect(claim.Withdrawn(binding)).To(Equal(withdrawn))
	},
		Entry("leave the members if a wide selector sent them", record, policy("/p", 0, secrets("")), false, true),
		Entry("stay if the policy preserves its copies", record, policy("/p", 0, secrets("")), true, false),
		Entry("stay if a deleted policy named them", record, deleted(policy("/p", 0, secrets(""), secrets(record))), false, false),
		Entry("stay if the policy is gone", record, nil, false, false),
		Entry("stay if they are any other Secret", "login", policy("/p", 0, secrets("")), false, false),
	)
})
