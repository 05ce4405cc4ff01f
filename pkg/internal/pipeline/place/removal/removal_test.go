package removal_test

import (
	"fmt"
	"maps"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func parse[T any](text string) *T {
	parsed := new(T)
	Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), parsed)).To(Succeed())
	return parsed
}

func member(text string) *clusterv1alpha1.Cluster {
	cluster := parse[clusterv1alpha1.Cluster](text)
	cluster.Name = "a"
	return cluster
}

var _ = Describe("The brake", func() {
	brake := removal.Brake{Threshold: 20, Period: 15 * time.Minute}
	edit := func(count int, at time.Time) map[names.Ref]time.Time {
		pending := map[names.Ref]time.Time{}
		for i := range count {
			pending[names.Ref{Namespace: at.String(), Name: fmt.Sprint(i)}] = at.Add(time.Duration(i) * time.Millisecond)
		}
		return pending
	}
	const engaged = "status: {conditions: [{type: RemovalsHeld, status: 'True', lastTransitionTime: '2027-01-01T12:00:00Z'}]}"
	const released = "metadata: {annotations: {navarch.io/release-brake: '2027-01-01T12:00:01Z'}}"

	DescribeTable("holds", func(first, second int, cluster string, after time.Duration, held int) {
		pending := edit(first, noon)
		maps.Copy(pending, edit(second, noon.Add(5*time.Minute)))
		Expect(brake.Holds(pending, member(cluster), noon.Add(after))).To(HaveLen(held))
	},
		Entry("nothing at its threshold", 20, 0, "", time.Second, 0),
		Entry("everything above it", 21, 0, "", time.Second, 21),
		Entry("everything until the last second of its period", 21, 0, "", 15*time.Minute-time.Second, 21),
		Entry("nothing after that", 21, 0, "", 15*time.Minute+time.Second, 0),
		Entry("nothing of two small edits", 15, 15, "", 6*time.Minute, 0),
		Entry("nothing that is left of an edit which was undone", 3, 0, engaged, time.Second, 0),
		Entry("no later small edit", 21, 2, engaged, 6*time.Minute, 21),
		Entry("nothing that was released", 21, 0, engaged+", "+released, time.Minute, 0),
		Entry("nothing in an unjoin", 21, 0, "metadata: {deletionTimestamp: '2027-01-01T12:00:00Z', annotations: {navarch.io/unjoin: Remove}}", time.Second, 0),
		Entry("a large edit after a release", 21, 22, released, 6*time.Minute, 22),
	)
})

var _ = DescribeTable("Leaving a member counts for the brake", func(want, cluster string, outcome place.Outcome, counts bool) {
	stored := parse[removal.Binding]("spec: {replicas: 2, clusters: [{name: a}]}")
	members := removal.Edited(stored, parse[removal.Binding](want), outcome, []*clusterv1alpha1.Cluster{member(cluster)})
	counted := len(members) > 0
	Expect(counted).To(Equal(counts))
},
	Entry("after an edit of its Cluster", "spec: {replicas: 2}", "", place.Outcome{}, true),
	Entry("after an edit of its policy, also beside scaling", "metadata: {annotations: {policy.karmada.io/applied-placement: new}}", "", place.Outcome{}, true),
	Entry("after the Cluster's deletion", "spec: {replicas: 2}", "metadata: {deletionTimestamp: '2027-01-01T12:00:00Z'}", place.Outcome{}, true),
	Entry("not in an unjoin", "spec: {replicas: 2}", "metadata: {deletionTimestamp: '2027-01-01T12:00:00Z', annotations: {navarch.io/unjoin: Remove}}", place.Outcome{}, false),
	Entry("not by scaling", "spec: {replicas: 1}", "", place.Outcome{}, false),
	Entry("not in a rebalance", "spec: {replicas: 2}, metadata: {annotations: {navarch.io/rescheduled: now}}", "", place.Outcome{}, false),
	Entry("not in a failover", "spec: {replicas: 2}", "", place.Outcome{Begun: []workv1alpha2.GracefulEvictionTask{{FromCluster: "a"}}}, false),
	Entry("not in a forced drain", "spec: {replicas: 2}", "", place.Outcome{Abandoned: []string{"a"}}, false),
)

var _ = It("counts a dependency only if every workload that needs it is dropped", func() {
	copyOf := func(text string) removal.Copy {
		return removal.Copy{Binding: parse[removal.Binding](text), Work: &workv1alpha1.Work{}}
	}
	key := func(name string) types.NamespacedName { return types.NamespacedName{Name: name} }
	needed := func(workload string) string { return "{name: " + workload + ", clusters: [{name: a}]}" }
	copies := removal.Copies{
		key("dropped"): copyOf(`metadata: {annotations: {navarch.io/dropped: '{"a":"2027-01-01T12:00:00Z"}'}}, spec: {propagateDeps: true}`),
		key("stays"):   copyOf("spec: {propagateDeps: true, clusters: [{name: a}]}"),
		key("alone"):   copyOf("spec: {clusters: [{name: a}]}"),
		key("own"):     copyOf("spec: {requiredBy: [" + needed("dropped") + "]}"),
		key("shared"):  copyOf("spec: {requiredBy: [" + needed("stays") + ", " + needed("dropped") + "]}"),
		key("unasked"): copyOf("spec: {requiredBy: [" + needed("alone") + "]}"),
	}
	for key, c := range copies {
		c.Binding.Spec.Resource.Name = key.Name
	}
	later := noon.Add(time.Second)
	Expect(removal.Pending(member(""), nil, copies, later)).To(Equal(map[names.Ref]time.Time{{Name: "dropped"}: noon, {Name: "own"}: noon, {Name: "unasked"}: later}))
})

var _ = It("counts the objects of a hand-written Work only when the Cluster is deleted", func() {
	works := []*workv1alpha1.Work{parse[workv1alpha1.Work]("spec: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: extras}}]}}")}
	Expect(removal.Pending(member(""), works, nil, noon)).To(BeEmpty())
	Expect(removal.Pending(member("metadata: {deletionTimestamp: '2027-01-01T12:00:00Z'}"), works, nil, noon)).To(HaveLen(1))
})

var _ = It("has nothing wait for a deleted Work that itself waits for a dependent", func() {
	db := removal.Copy{
		Binding: parse[removal.Binding]("spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: db}}"),
		Work:    parse[workv1alpha1.Work]("metadata: {deletionTimestamp: '2027-01-01T12:00:00Z'}"),
	}
	dependent := parse[workv1alpha1.Work](`spec: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap,
		metadata: {name: extras, annotations: {config.kubernetes.io/depends-on: apps/namespaces/shop/Deployment/db}}}]}}`)
	ready, copies := member("status: {conditions: [{type: Ready, status: 'True'}]}"), removal.Copies{{Name: "db"}: db}
	Expect(removal.Leaving([]*workv1alpha1.Work{db.Work}, copies, ready, noon)).To(HaveLen(1))
	Expect(removal.Leaving([]*workv1alpha1.Work{db.Work, dependent}, copies, ready, noon)).To(BeEmpty())
})

var _ = Describe("In a member", func() {
	of := func(namespace, apiVersion, kind, name, placement string) *removal.Binding {
		return parse[removal.Binding](fmt.Sprintf("metadata: {namespace: '%s'}, spec: {resource: {apiVersion: %s, kind: %s, name: %s}, placement: {%s}}",
			namespace, apiVersion, kind, name, placement))
	}
	objects := func() map[string]*removal.Binding {
		return map[string]*removal.Binding{
			"web":     of("shop", "apps/v1", "Deployment", "web", "replicaScheduling: {replicaSchedulingType: Divided}"),
			"ingress": of("edge", "apps/v1", "Deployment", "ingress", ""),
			"agent":   of("edge", "apps/v1", "DaemonSet", "agent", ""),
			"service": of("shop", "v1", "Service", "web", ""),
			"quota":   of("other", "v1", "ResourceQuota", "limits", ""),
			"role":    of("", "rbac.authorization.k8s.io/v1", "ClusterRole", "reader", ""),
			"crd":     of("", "apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", ""),
			"widget":  of("shop", "example.com/v1", "Widget", "one", ""),
		}
	}
	const drained = "spec: {taints: [{key: navarch.io/drain, effect: NoExecute}]}"

	DescribeTable("an object outlasts another", func(object, other, cluster string, outlasts bool) {
		Expect(removal.Outlasts(objects()[object], objects()[other], member(cluster))).To(Equal(outlasts))
	},
		Entry("if it is the Service beside a workload", "service", "web", "", true),
		Entry("not if it is another namespace's quota", "quota", "web", drained, false),
		Entry("if it is cluster-scoped, in a drain", "role", "web", drained, true),
		Entry("not if it is cluster-scoped and another policy was edited", "role", "web", "", false),
		Entry("if it runs in every member, in a drain", "ingress", "web", drained, true),
		Entry("if it is a DaemonSet", "agent", "ingress", drained, true),
		Entry("if it is its CRD", "crd", "widget", drained, true),
		Entry("not if it is an unrelated CRD and the other runs no Pods", "crd", "service", drained, false),
	)

	It("no two objects wait for each other", func() {
		for name, object := range objects() {
			for otherName, other := range objects() {
				Expect(removal.Outlasts(object, other, member(drained)) && removal.Outlasts(other, object, member(drained))).To(BeFalse(), "%s and %s", name, otherName)
			}
		}
	})
})

var _ = DescribeTable("A healthy workload waits for its replacement", func(cluster, replacement string, waits bool) {
	c := removal.Copy{
		Work: parse[workv1alpha1.Work]("status: {manifestStatuses: [{health: Healthy}]}"),
		Binding: parse[removal.Binding]("spec: {replicas: 1, clusters: [{name: b, replicas: 1}]}, status: {conditions: [{type: FullyApplied}], " +
			"aggregatedStatus: [{clusterName: b, applied: true, health: " + replacement + "}]}"),
	}
	Expect(removal.Unreplaced(c, member(cluster))).To(Equal(waits))
},
	Entry("in a deleted Cluster", "metadata: {deletionTimestamp: '2027-01-01T12:00:00Z'}", "Unhealthy", true),
	Entry("until that is healthy", "metadata: {deletionTimestamp: '2027-01-01T12:00:00Z'}", "Healthy", false),
	Entry("not in an unjoin, which has waited", "metadata: {deletionTimestamp: '2027-01-01T12:00:00Z', annotations: {navarch.io/unjoin: Remove}}", "Unhealthy", false),
)
