package aggregate_test

import (
	"fmt"
	"strconv"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// overridden is a member's share, the count that it runs after its overrides, and its status.
type overridden struct {
	share, count int32
	status       any
}

// reportedBy adds up the applied Works of members that are named m1 onwards.
func reportedBy(members ...overridden) (*workv1alpha2.ResourceBinding, []aggregate.Report) {
	binding := &workv1alpha2.ResourceBinding{}
	fleet := aggregate.Fleet{Works: map[string]*workv1alpha1.Work{}, Clusters: map[string]*clusterv1alpha1.Cluster{}}
	for i, m := range members {
		name := fmt.Sprint("m", i+1)
		binding.Spec.Clusters = append(binding.Spec.Clusters, workv1alpha2.TargetCluster{Name: name, Replicas: m.share})
		fleet.Clusters[name] = &clusterv1alpha1.Cluster{Status: clusterv1alpha1.ClusterStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}}}}
		fleet.Works[name] = &workv1alpha1.Work{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
				v1alpha1.ReplicasAnnotation: strconv.Itoa(int(m.share)), v1alpha1.OverriddenReplicasAnnotation: strconv.Itoa(int(m.count)),
			}},
			Status: workv1alpha1.WorkStatus{
				Conditions:       []metav1.Condition{{Type: "Applied", Status: "True"}},
				ManifestStatuses: []workv1alpha1.ManifestStatus{{Status: &runtime.RawExtension{Raw: runs(0, m.status).Status}}},
			},
		}
	}
	var reports []aggregate.Report
	binding.Status.AggregatedStatus, reports = aggregate.Binding(binding, fleet)
	return binding, reports
}

func isCurrent(g Gomega, kind string, object runtime.Object) bool {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	g.Expect(err).NotTo(HaveOccurred())
	content["apiVersion"], content["kind"] = "apps/v1", kind
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	g.Expect(err).NotTo(HaveOccurred())
	return result.Status == kstatus.CurrentStatus
}

var _ = Describe("When overrides change the replicas,", func() {
	// check gives the hub any reports, and then those of a finished rollout. verdicts returns what kubectl and kstatus make of the totals.
	check := func(statusOf func(all, updated, ready int32) any, verdicts func(g Gomega, replicas int32, totals aggregate.Totals) (kubectl, helm bool)) {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, mode := NewWithT(t), rapid.SampledFrom([]string{"divided", "duplicated", "perMember"}).Draw(t, "mode")
			gather := map[string]func(...aggregate.Report) aggregate.Totals{"divided": divided, "duplicated": duplicated, "perMember": perMember}[mode]
			var replicas int32
			var rolling, finished []overridden
			everywhere, shares := true, rapid.SliceOfN(rapid.Int32Range(1, 4), 1, 3).Draw(t, "shares")
			for _, share := range shares {
				if replicas += share; mode != "divided" {
					replicas, share = shares[0], shares[0]
				}
				count := rapid.Int32Range(0, 5).Draw(t, "count")
				all, updated, ready := count, count, count
				if rapid.Bool().Draw(t, "rolling") {
					all, updated, ready = drawPods(t)
				}
				everywhere = everywhere && ready >= count && updated >= count
				rolling = append(rolling, overridden{share, count, statusOf(all, updated, ready)})
				finished = append(finished, overridden{share, count, statusOf(count, count, count)})
			}
			_, reports := reportedBy(rolling...)
			if kubectl, helm := verdicts(g, replicas, gather(reports...)); kubectl || helm {
				g.Expect(everywhere).To(BeTrue(), "a tool finishes early")
			}
			_, reports = reportedBy(finished...)
			kubectl, helm := verdicts(g, replicas, gather(reports...))
			g.Expect(kubectl).To(BeTrue(), "kubectl waits")
			g.Expect(helm || mode == "duplicated" && len(shares) > 1).To(BeTrue(), "kstatus waits")
		})
	}

	It("kubectl and kstatus finish on a Deployment when every member has, and not before", func() {
		check(func(all, updated, ready int32) any { return pods(all, updated, ready) }, func(g Gomega, replicas int32, totals aggregate.Totals) (bool, bool) {
			hub := add(g, newDeployment(replicas), totals)
			s := hub.Status
			return s.ObservedGeneration == generation && s.UpdatedReplicas >= replicas && s.Replicas <= s.UpdatedReplicas && s.AvailableReplicas >= s.UpdatedReplicas,
				isCurrent(g, "Deployment", hub)
		})
	})

	It("they do so on a StatefulSet", func() {
		check(func(all, updated, ready int32) any { return setPods(all, updated, ready) }, func(g Gomega, replicas int32, totals aggregate.Totals) (bool, bool) {
			set := newStatefulSet(replicas)
			set.Spec.UpdateStrategy.RollingUpdate, set.Status.ObservedGeneration = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(0))}, generation-1
			set = add(g, set, totals)
			return set.Status.ObservedGeneration == generation && set.Status.ReadyReplicas >= replicas && set.Status.UpdatedReplicas >= replicas, isCurrent(g, "StatefulSet", set)
		})
	})

	It("kstatus finishes on a ReplicaSet", func() {
		_, reports := reportedBy(overridden{3, 1, `{"replicas":1,"fullyLabeledReplicas":1,"readyReplicas":1,"availableReplicas":1}`})
		set := &appsv1.ReplicaSet{ObjectMeta: template, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(3))}}
		Expect(isCurrent(Default, "ReplicaSet", add(Default, set, divided(reports...)))).To(BeTrue())
	})

	It("a sum that no tool would wait on stays the true one", func() {
		_, reports := reportedBy(overridden{3, 1, pods(1, 1, 1)}, overridden{3, 3, pods(3, 3, 3)})
		Expect(add(Default, newDeployment(3), duplicated(reports...)).Status.ReadyReplicas).To(BeEquivalentTo(4))
	})

	It("the binding says what each member should run", func() {
		binding, _ := reportedBy(overridden{3, 0, pods(0, 0, 0)}, overridden{3, 3, pods(1, 1, 1)}, overridden{3, 5, pods(5, 5, 5)})
		var wanted []int32
		for _, item := range binding.Status.AggregatedStatus {
			wanted = append(wanted, aggregate.Wanted(binding, item))
		}
		Expect(wanted).To(Equal([]int32{0, 3, 5}))
	})
})

var _ = It("A member's cause reaches the binding, even if its status does not fit there, and never the template", func() {
	members := make([]overridden, 20)
	for i := range members {
		members[i].status = fmt.Sprintf(`{"navarch.io/cause":{"reason":"Broken","message":"no disk"},"filler":"%060000d"}`, 0)
	}
	binding, reports := reportedBy(members...)
	Expect(binding.Status.AggregatedStatus).To(ContainElement(HaveField("AppliedMessage", ContainSubstring("does not fit"))))
	Expect(binding.Status.AggregatedStatus).To(HaveEach(WithTransform(aggregate.CauseOf, Equal(interpreter.Cause{Reason: "Broken", Message: "no disk"}))))
	Expect(reports).To(HaveEach(HaveField("Status", Not(ContainSubstring("Broken")))))
})
