package view

import (
	"encoding/json"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The view of a fleet", func() {
	type item = workv1alpha2.AggregatedStatusItem
	withCause := &runtime.RawExtension{Raw: []byte(`{"navarch.io/cause": {"reason": "CrashLoopBackOff", "message": "main exits with 1"}}`)}

	// fleetWith has one ConfigMap, placed in the member east, whose binding holds this entry.
	fleetWith := func(entry item, memberDown, drifted bool) *Fleet {
		entry.ClusterName = "east"
		binding := &hub.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-configmap"}}
		binding.Spec.Resource = workv1alpha2.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "web"}
		binding.Spec.Clusters = []workv1alpha2.TargetCluster{{Name: "east"}}
		binding.Status.Conditions = []metav1.Condition{{Type: workv1alpha2.Scheduled, Status: metav1.ConditionTrue}}
		binding.Status.AggregatedStatus = []item{entry}
		fleet := &Fleet{}
		if memberDown {
			fleet.down = map[string]string{"east": "down"}
		}
		fleet.addBinding(binding, nil)

		work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Namespace: names.ExecutionNamespace("east"), Annotations: map[string]string{
			workv1alpha2.ResourceBindingNamespaceAnnotationKey: binding.Namespace, workv1alpha2.ResourceBindingNameAnnotationKey: binding.Name,
		}}}
		if drifted {
			work.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionDrifted, Status: metav1.ConditionTrue, Message: "data.mode"}}
		}
		fleet.AddDrift([]*workv1alpha1.Work{work})
		return fleet
	}

	DescribeTable("gives each copy a state, and lists it as a problem unless it is healthy", func(entry item, memberDown, drifted bool, want State) {
		fleet := fleetWith(entry, memberDown, drifted)
		Expect(fleet.Bound[0].Copies()[0].State()).To(Equal(want))
		if want == StateHealthy || want == StateDrifted {
			Expect(fleet.Problems).To(BeEmpty())
		} else {
			Expect(fleet.Problems).To(ConsistOf(And(HaveField("Member", "east"), HaveField("Template.Name", "web"))))
		}
		Expect(fleet.Bound[0].NeedsAttention()).To(Equal(len(fleet.Problems) > 0))
	},
		Entry("applied and healthy", item{Applied: true, Health: "Healthy"}, false, false, StateHealthy),
		Entry("healthy, and changed in the member", item{Applied: true, Health: "Healthy"}, false, true, StateDrifted),
		Entry("unhealthy, and changed in the member", item{Applied: true, Health: "Unhealthy"}, false, true, StateUnhealthy),
		Entry("healthy, but with a cause", item{Applied: true, Health: "Healthy", Status: withCause}, false, false, StateUnhealthy),
		Entry("applied, with no health reported", item{Applied: true, Health: "Unknown"}, false, false, StateUnknown),
		Entry("waiting for its Work", item{AppliedMessage: names.WaitingForWork}, false, false, StatePending),
		Entry("waiting for the member", item{Health: "Healthy", AppliedMessage: names.WaitingForMember}, false, false, StatePending),
		Entry("refused by the member", item{Health: "Healthy", AppliedMessage: "denied"}, false, false, StateFailed),
		Entry("in a member that is not ready", item{Health: "Unknown", AppliedMessage: "the member is not ready"}, true, false, StateUnknown),
	)

	It("gives the member's cause for an unhealthy copy, with the step that fits it", func() {
		Expect(causesOf(fleetWith(item{Applied: true, Health: "Unhealthy", Status: withCause}, false, false).Problems)).To(ConsistOf(And(
			HaveField("Message", "Unhealthy: CrashLoopBackOff: main exits with 1"), HaveField("Next", "run `navarch logs configmap/web -n shop -C east`"))))
	})

	It("counts ready replicas against the number that an override has set", func() {
		binding := &hub.Binding{Spec: workv1alpha2.ResourceBindingSpec{
			Resource: workv1alpha2.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment"}, Replicas: 3,
			Placement: new(harness.Divided(nil)), Clusters: []workv1alpha2.TargetCluster{{Name: "east", Replicas: 3}},
		}}
		binding.Status.AggregatedStatus = []item{{
			ClusterName: "east", Applied: true, Health: "Healthy", Status: &runtime.RawExtension{Raw: []byte(`{"readyReplicas": 5, "navarch.io/replicas": 5}`)},
		}}
		Expect(ofBinding(binding)).To(And(HaveField("Summary", HavePrefix("5/5 ready, divided")), HaveField("Binding.Members", ConsistOf(HaveField("Summary", "5/5 ready")))))
	})

	DescribeTable("reports an autoscaler that lacks its target only if every member does", func(inWest string, problems int) {
		binding := &hub.Binding{Spec: workv1alpha2.ResourceBindingSpec{
			Resource: workv1alpha2.ObjectReference{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler"}, Clusters: []workv1alpha2.TargetCluster{{Name: "east"}, {Name: "west"}},
		}}
		binding.Status.Conditions = []metav1.Condition{{Type: workv1alpha2.Scheduled, Status: metav1.ConditionTrue}}
		for member, reason := range map[string]string{"east": "FailedGetScale", "west": inWest} {
			binding.Status.AggregatedStatus = append(binding.Status.AggregatedStatus, item{
				ClusterName: member, Applied: true, Health: "Healthy", Status: &runtime.RawExtension{Raw: []byte(`{"navarch.io/cause": {"reason": "` + reason + `"}}`)},
			})
		}
		fleet := &Fleet{}
		fleet.addBinding(binding, nil)
		Expect(fleet.Problems).To(HaveLen(problems))
	}, Entry(nil, "", 0), Entry(nil, "FailedGetResourceMetric", 1), Entry(nil, "FailedGetScale", 2))

	It("reports the copies of a template that was deleted with orphaning", func() {
		binding := harness.NewBinding(harness.NewConfigMap("shop", "web", "v"), nil)
		binding.Annotations = map[string]string{v1alpha1.TemplateHashAnnotation: "1"}
		binding.Status.Conditions = []metav1.Condition{{Type: workv1alpha2.Scheduled, Status: metav1.ConditionTrue}}
		fleet := &Fleet{}
		fleet.addBinding(binding, nil)
		Expect(fleet.Problems).To(BeEmpty())
		binding.OwnerReferences = nil
		fleet.addBinding(binding, nil)
		Expect(causesOf(fleet.Problems)).To(ConsistOf(HaveField("Next", ContainSubstring("kubectl delete resourcebinding/web-configmap -n shop"))))
	})

	It("keeps the typed fields out of the JSON that scripts read", func() {
		fleet := fleetWith(item{Health: "Unknown", AppliedMessage: "denied"}, false, true)
		Expect(json.Marshal(fleet.Problems)).To(MatchJSON(`[{"object": "ConfigMap shop/web", "member": "east", "message": "denied"}]`))
		Expect(json.Marshal(fleet.Bound[0])).To(MatchJSON(`{
			"object": "ConfigMap shop/web", "summary": "healthy in 0 of 1 members",
			"binding": {
				"name": "ResourceBinding shop/web-configmap", "conditions": ["Scheduled"],
				"members": [{"name": "east", "applied": false, "health": "Unknown", "errors": ["denied"]}]
			}
		}`))
	})
})
