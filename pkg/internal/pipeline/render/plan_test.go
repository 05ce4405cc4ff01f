package render_test

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// noWaits implements render.Lookups for an object that depends on nothing.
type noWaits struct{}

func (noWaits) NewWork(string) (*workv1alpha1.Work, error) { return newWork(), nil }

func (noWaits) Autoscaled() (bool, error) { return false, nil }

func (noWaits) Neighbours() ([]*workv1alpha2.ResourceBinding, error) { return nil, nil }

func (noWaits) Prerequisites(string, *workv1alpha1.Work, *workv1alpha1.Work, render.Copy) (*names.Blocked, error) {
	return nil, nil
}

var _ = Describe("The plan for a move from m1 to m2", func() {
	var in *render.Input
	BeforeEach(func() {
		template := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "settings"}}}
		in = &render.Input{Binding: &workv1alpha2.ResourceBinding{}, Lookups: noWaits{}, Members: map[string]render.Member{
			"m1": {Cluster: &clusterv1alpha1.Cluster{}, Work: newWork()}, "m2": {Cluster: &clusterv1alpha1.Cluster{}},
		}}
		in.Members["m1"].Cluster.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}
		in.Binding.Spec.Clusters = []workv1alpha2.TargetCluster{{Name: "m2"}}
		Expect(in.SetTemplate(template, interpreter.BuiltIn(template.GroupVersionKind().GroupKind()), nil)).To(Succeed())
	})
	evict := func(mode policyv1alpha1.PurgeMode) {
		in.Binding.Spec.GracefulEvictionTasks = []workv1alpha2.GracefulEvictionTask{{FromCluster: "m1", PurgeMode: mode}}
	}
	pause := func() { in.Members["m2"] = render.Member{Cluster: &clusterv1alpha1.Cluster{}, Paused: true} }

	It("writes the new Work, and removes the old one only if that succeeds", func() {
		steps := render.Plan(in)
		Expect(steps.Targets).To(ConsistOf(And(HaveField("Action", render.Write), HaveField("Copy", Not(BeNil())))))
		Expect(steps.Leftovers).To(ConsistOf(And(HaveField("Action", render.Remove), HaveField("NeedsTargets", true), HaveField("NeedsReview", true))))
		Expect(in.Members["m1"].Work).To(Equal(newWork()), "the input must not change")
	})

	DescribeTable("keeps the old copy", func(change func(), reason names.BlockedReason) {
		change()
		Expect(render.Plan(in).Leftovers).To(ConsistOf(And(HaveField("Action", render.Write), HaveField("Blocked.Reason", reason))))
	},
		Entry("while the new one cannot be rendered", func() { in.Blocked = render.CatchingUp() }, render.ReasonNotReplaced),
		Entry("during a graceful eviction", func() { evict(policyv1alpha1.PurgeModeGracefully) }, render.ReasonEvicting),
		Entry("while the new member is paused", pause, render.ReasonReplacementPaused),
		Entry("while its own member is suspended", func() {
			in.Binding.Spec.Suspension = &workv1alpha2.Suspension{}
			in.Binding.Spec.Suspension.DispatchingOnClusters = &policyv1alpha1.SuspendClusters{ClusterNames: []string{"m1"}}
		}, render.ReasonSuspended),
	)

	It("purges first, but waits for that only if the old member is ready", func() {
		evict(policyv1alpha1.PurgeModeDirectly)
		steps := render.Plan(in)
		Expect(steps.Purges).To(ConsistOf(HaveField("Action", render.Remove)))
		Expect(steps.Targets).To(ConsistOf(And(HaveField("Action", render.Leave), HaveField("Blocked.Reason", render.ReasonPurging))))

		in.Members["m1"].Cluster.Status.Conditions[0].Status = metav1.ConditionFalse
		Expect(render.Plan(in).Targets).To(ConsistOf(HaveField("Action", render.Write)))
	})

	It("does not purge while the replacement could not start", func() {
		evict(policyv1alpha1.PurgeModeDirectly)
		pause()
		Expect(render.Plan(in).Purges).To(ConsistOf(HaveField("Action", render.Leave)))
	})
})
