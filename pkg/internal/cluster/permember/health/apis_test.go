package health

import (
	"errors"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
)

var _ = Describe("The API list", func() {
	resource := func(group, version, name, kind string) discovery.Resource {
		return discovery.Resource{GroupVersionResource: schema.GroupVersionResource{Group: group, Version: version, Resource: name}, Kind: kind}
	}
	pods, nodes := resource("", "v1", "pods", "Pod"), resource("", "v1", "nodes", "Node")
	toys, oldToys := resource("play", "v2", "toys", "Toy"), resource("play", "v1", "toys", "Toy")
	found := func(resources ...discovery.Resource) *discovery.Snapshot {
		snapshot := &discovery.Snapshot{Kinds: map[schema.GroupKind][]discovery.Resource{}}
		for _, r := range resources {
			kind := r.GroupVersionKind().GroupKind()
			snapshot.Kinds[kind] = append(snapshot.Kinds[kind], r)
		}
		return snapshot
	}
	var status *clusterv1alpha1.ClusterStatus
	expect := func(reason string, want ...string) {
		GinkgoHelper()
		var listed []string
		for _, api := range status.APIEnablements {
			for _, r := range api.Resources {
				listed = append(listed, api.GroupVersion+" "+r.Name+" "+r.Kind)
			}
		}
		Expect(listed).To(Equal(want))
		Expect(status.Conditions).To(ConsistOf(HaveField("Reason", reason)))
		Expect(status.Conditions[0].Status).To(BeEquivalentTo(map[bool]string{true: "True", false: "False"}[reason == "Complete"]))
	}
	all := []string{"play/v1 toys Toy", "play/v2 toys Toy", "v1 nodes Node", "v1 pods Pod"}
	BeforeEach(func() {
		status = &clusterv1alpha1.ClusterStatus{}
		setAPIs(status, found(pods, toys, oldToys, nodes), nil)
	})

	It("is sorted, and the same each time", func() {
		expect("Complete", all...)
		before := status.DeepCopy()
		setAPIs(status, found(nodes, oldToys, toys, pods), nil)
		Expect(status).To(Equal(before))
	})

	It("loses what the member no longer serves", func() {
		setAPIs(status, found(pods, toys), nil)
		expect("Complete", "play/v2 toys Toy", "v1 pods Pod")
	})

	It("keeps a group version that does not answer, and follows the others", func() {
		snapshot := found(pods)
		snapshot.Failed = []schema.GroupVersion{toys.GroupVersion()}
		setAPIs(status, snapshot, nil)
		expect("Partial", "play/v2 toys Toy", "v1 pods Pod")
		Expect(status.Conditions[0].Message).To(ContainSubstring("no answer from play/v2"))
	})

	It("is kept whole when discovery fails, and says why", func() {
		setAPIs(status, found(pods), errors.New("forbidden"))
		expect("Partial", all...)
		Expect(status.Conditions[0].Message).To(ContainSubstring("forbidden"))
	})

	It("is kept whole when discovery finds nothing", func() {
		setAPIs(status, found(), nil)
		expect("Partial", all...)
	})

	It("is called empty when nothing was ever known", func() {
		status = &clusterv1alpha1.ClusterStatus{}
		setAPIs(status, found(), errors.New("forbidden"))
		expect("Empty")
	})
})
