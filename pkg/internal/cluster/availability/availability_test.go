package availability_test

import (
	"fmt"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	remedyv1alpha1 "github.com/karmada-io/api/remedy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
)

var now = time.Unix(1e9, 0)

func parse[T any](format string, args ...any) (value T) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &value)).To(Succeed())
	return value
}

// member has had a Ready condition for some time.
func member(status metav1.ConditionStatus, age time.Duration) *clusterv1alpha1.Cluster {
	return &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: clusterv1alpha1.ClusterStatus{
		Conditions: []metav1.Condition{{Type: "Ready", Status: status, LastTransitionTime: metav1.NewTime(now.Add(-age))}},
	}}
}

var _ = Describe("Taint policies", func() {
	const (
		down   = `[{conditionType: Ready, operator: NotIn, statusValues: ["True"]}]`
		up     = `[{conditionType: Ready, operator: In, statusValues: ["True"]}]`
		taints = "taints: [{key: k, value: v, effect: NoExecute}], "
		adds   = taints + "addOnConditions: " + down
		drops  = taints + "removeOnConditions: " + down
	)
	apply := func(cluster *clusterv1alpha1.Cluster, at time.Time, specs ...string) string {
		var policies []policyv1alpha1.ClusterTaintPolicy
		for i, spec := range specs {
			policy := parse[policyv1alpha1.ClusterTaintPolicy]("{spec: {%s}}", spec)
			policy.CreationTimestamp = metav1.Unix(int64(i), 0)
			policies = append([]policyv1alpha1.ClusterTaintPolicy{policy}, policies...)
		}
		availability.ApplyTaints(cluster, policies, at)
		var listed []string
		for _, taint := range cluster.Spec.Taints {
			listed = append(listed, taint.ToString())
		}
		return strings.Join(listed, " ")
	}

	DescribeTable("on a member that is down", func(want string, specs ...string) {
		cluster := member("False", 0)
		Expect(apply(cluster, now, specs...)).To(Equal(want))
		first := cluster.DeepCopy()
		apply(cluster, now.Add(time.Hour), specs...)
		Expect(cluster).To(Equal(first), "a second pass")
	},
		Entry("add when all conditions hold", "k=v:NoExecute", adds),
		Entry("add nothing for no conditions", "", taints),
		Entry("add nothing for a condition that is absent", "", taints+`addOnConditions: [{conditionType: DNS, operator: NotIn, statusValues: ["True"]}]`),
		Entry("add nothing elsewhere", "", adds+", targetClusters: {clusterNames: [b]}"),
		Entry("remove after they add", "", adds+", removeOnConditions: "+down),
		Entry("let the newer remove", "", adds, drops),
		Entry("let the newer add", "k=v:NoExecute", drops, adds),
		Entry("leave the taints of health alone", "", "taints: [{key: cluster.karmada.io/unreachable, effect: NoSchedule}], addOnConditions: "+down),
	)

	It("remove their own taint, and not the same from a user", func() {
		const both = adds + ", removeOnConditions: " + up
		ours, theirs := member("False", 0), member("False", 0)
		theirs.Spec.Taints = []corev1.Taint{{Key: "k", Value: "mine", Effect: corev1.TaintEffectNoExecute}}
		Expect([]string{apply(ours, now, both), apply(theirs, now, both)}).To(Equal([]string{"k=v:NoExecute", "k=mine:NoExecute"}))
		ours.Status, theirs.Status = member("True", 0).Status, member("True", 0).Status
		Expect([]string{apply(ours, now, both), apply(theirs, now, both)}).To(Equal([]string{"", "k=mine:NoExecute"}))
		Expect(ours.Annotations).To(BeEmpty())
	})
})

var _ = DescribeTable("Remedies", func(specs string, want ...string) {
	Expect(availability.RemedyActions(member("False", 0), parse[[]remedyv1alpha1.Remedy]("[%s]", specs))).To(HaveExactElements(want))
},
	Entry("are united and sorted", "{spec: {actions: [B, A]}}, {spec: {actions: [B], clusterAffinity: {clusterNames: [a]}}}", "A", "B"),
	Entry("cover only the members named", "{spec: {actions: [A], clusterAffinity: {clusterNames: [b]}}}"),
	Entry("need one match", `{spec: {actions: [A], decisionMatches: [{clusterConditionMatch: {conditionType: Ready, operator: Equal, conditionStatus: "True"}},
		{clusterConditionMatch: {conditionType: Ready, operator: NotEqual, conditionStatus: "True"}}]}}`, "A"),
	Entry("match no absent condition", `{spec: {actions: [A], decisionMatches: [{clusterConditionMatch: {conditionType: DNS, operator: NotEqual, conditionStatus: "True"}}]}}`),
)

var _ = DescribeTable("The hub suspects its own network", func(want bool, fleet ...*clusterv1alpha1.Cluster) {
	Expect(availability.OutageOf(fleet, now).Suspect()).To(Equal(want))
},
	Entry("when most are down", true, member("False", time.Minute), member("Unknown", 0), member("True", time.Hour)),
	Entry("however long that lasts", true, member("False", time.Hour), member("False", time.Hour), member("True", 2*time.Hour)),
	Entry("still, when another fails later", true, member("False", time.Hour), member("False", time.Hour), member("False", time.Hour), member("False", 0), member("True", 2*time.Hour)),
	Entry("whatever time a member gives for its failure", true, member("False", 0), member("False", -time.Hour), member("True", time.Hour)),
	Entry("not for a return that is dated in the future", false, member("False", 0), member("True", -time.Hour), member("True", time.Hour)),
	Entry("not when half are", false, member("False", 0), member("False", 0), member("True", time.Hour), member("True", time.Hour)),
	Entry("not for one alone", false, member("False", 0)),
	Entry("not for one that died long before", false, member("False", time.Hour), member("False", 0), member("True", 2*time.Hour)),
	Entry("while the first has only just returned", true, member("False", time.Hour), member("True", time.Second), member("True", 2*time.Hour)),
	Entry("also in the very second that the other failed", true, member("False", 0), member("True", 0), member("True", time.Hour)),
	Entry("not a minute later", false, member("False", time.Hour), member("True", time.Minute), member("True", 2*time.Hour)),
	Entry("not for one that returned before the other failed", false, member("False", 0), member("True", time.Second), member("True", time.Hour)),
)

var _ = It("counts a member healthy from when it last lost a taint, also before that is recorded", func() {
	cluster := member("True", time.Hour)
	since := func(at time.Time) time.Time { since, _ := availability.HealthySince(cluster, at); return since }
	availability.RecordHistory(cluster, now)
	Expect(cluster.Annotations).To(BeEmpty())
	cluster.Spec.Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoExecute}}
	availability.RecordHistory(cluster, now)
	Expect(since(now)).To(BeTemporally("==", now.Add(-time.Hour)))
	cluster.Spec.Taints = nil
	Expect(since(now)).To(BeTemporally("==", now))
	availability.RecordHistory(cluster, now)
	Expect(since(now.Add(time.Minute))).To(BeTemporally("==", now))
})

var _ = DescribeTable("Reading state", func(status, path, want string) {
	value, err := availability.ReadState([]byte(status), path)
	if err != nil {
		Expect(err).To(MatchError(ContainSubstring(want)))
	} else {
		Expect(value).To(Equal(want))
	}
},
	Entry(nil, `{"job": {"id": "a1"}, "at": [17000000000]}`, "{.job.id}-{.at[0]}", "a1-17000000000"),
	Entry(nil, `{"a": [{"type": "B", "c": "d"}]}`, `{.a[?(@.type=="B")].c}`, "d"),
	Entry(nil, `{"a": 1}`, "{.b}", "nothing at {.b}"),
	Entry(nil, "", "{.b}", "no status"),
	Entry(nil, `{"a": "s3://b"}`, "{.a}", "no label can have"),
	Entry(nil, `{"a": 1}`, "{.a[}", "does not parse"),
)
