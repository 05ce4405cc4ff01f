package e2e

import (
	"context"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

// Short names for the API's kinds.
type (
	Policy   = policyv1alpha1.PropagationPolicy
	Selector = policyv1alpha1.ResourceSelector
	Binding  = workv1alpha2.ResourceBinding
	Work     = workv1alpha1.Work
)

// outcome is the Pod annotation that tells the sandbox's Nodes what the Pod does: unready, run or fail.
const outcome = "sandbox.navarch.io/outcome"

// on places a full copy in each of the members, or in every member if none is given.
func on(members ...*Cluster) policyv1alpha1.Placement {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	return harness.On(names...)
}

// divided shares replicas by weight, given for member1 onwards. A weight of 0 leaves that member out.
func divided(weights ...int64) policyv1alpha1.Placement {
	byName := map[string]int64{}
	for i, weight := range weights {
		if weight > 0 {
			byName[fleet.Members[i].Name] = weight
		}
	}
	return harness.Divided(byName)
}

// hasReady checks a Deployment's ready replicas.
func hasReady(count int32) func(Gomega, *appsv1.Deployment) {
	return func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Status.ReadyReplicas).To(Equal(count)) }
}

// entry is a member's item in a binding's status.
func entry(g Gomega, binding *Binding, member *Cluster) (item workv1alpha2.AggregatedStatusItem) {
	g.Expect(binding.Status.AggregatedStatus).To(ContainElement(HaveField("ClusterName", member.Name), &item))
	return item
}

// worksOf lists a binding's Works in every member. It finds them by the binding's ID, as other clients do.
func worksOf(ctx context.Context, g Gomega, binding *Binding) []Work {
	var list workv1alpha1.WorkList
	const label = workv1alpha2.ResourceBindingPermanentIDLabel
	g.Expect(hub.List(ctx, &list, client.MatchingLabels{label: binding.Labels[label]})).To(Succeed())
	return list.Items
}
