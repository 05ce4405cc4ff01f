package claim_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = DescribeTable("While an apply is running, a binding gains protections and loses none", func(stored, policy, want string) {
	var before, after claim.Binding
	var from claim.Policy
	Expect(yaml.Unmarshal([]byte(stored), &before.Spec)).To(Succeed())
	Expect(yaml.Unmarshal([]byte(policy), &from.Spec)).To(Succeed())
	Expect(yaml.Unmarshal([]byte(want), &after.Spec)).To(Succeed())
	Expect(claim.Protected(&before, &from).Spec).To(Equal(after.Spec))
},
	Entry("all are gained", `{conflictResolution: Overwrite}`, protecting, protecting),
	Entry("none is lost", protecting, `{conflictResolution: Overwrite, preserveResourcesOnDeletion: false}`, protecting),
	Entry("nothing changes", `{conflictResolution: Overwrite}`, `{conflictResolution: Overwrite}`, `{conflictResolution: Overwrite}`),
	Entry("suspended members add up", `{suspension: {scheduling: true, dispatchingOnClusters: {clusterNames: [b, c]}}}`, `{suspension: {dispatchingOnClusters: {clusterNames: [a, b]}}}`,
		`{suspension: {scheduling: true, dispatchingOnClusters: {clusterNames: [b, c, a]}}}`),
	Entry("all members cover some", `{suspension: {dispatchingOnClusters: {clusterNames: [a]}}}`, `{suspension: {dispatching: true}}`, `{suspension: {dispatching: true}}`),
	Entry("some members do not replace all", `{suspension: {dispatching: true}}`, `{suspension: {dispatchingOnClusters: {clusterNames: [a]}}}`, `{suspension: {dispatching: true}}`),
)

const protecting = `{conflictResolution: Abort, preserveResourcesOnDeletion: true, suspension: {dispatching: true}}`
