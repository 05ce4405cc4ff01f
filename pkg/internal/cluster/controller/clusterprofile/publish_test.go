package clusterprofile

import (
	"encoding/pem"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inventory "sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
)

var _ = Describe("A member's profile", func() {
	var cluster *clusterv1alpha1.Cluster
	BeforeEach(func() {
		cluster = &clusterv1alpha1.Cluster{Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Push, APIEndpoint: "https://north.example"}}
	})

	It("has the certificates of a bundle, and never its key", func() {
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("public")})
		key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("private")})
		p := publish(&inventory.ClusterProfile{}, cluster, slices.Concat(key, certificate))
		Expect(p.Status.AccessProviders).To(ConsistOf(HaveField("Cluster.CertificateAuthorityData", certificate)))
	})

	It("has no address for a pull member, and no property that the schema would refuse", func() {
		cluster.Spec.SyncMode, cluster.Spec.Zones = clusterv1alpha1.Pull, []string{strings.Repeat("z", maxValue+1)}
		p := publish(&inventory.ClusterProfile{}, cluster, nil)
		Expect(p.Status.AccessProviders).To(BeEmpty())
		Expect(p.Status.Properties).To(ConsistOf(inventory.Property{Name: "navarch.io/sync-mode", Value: "Pull"}))
	})

	It("is unknown until probed, keeps others' conditions, and stays as it is while capacity moves", func() {
		theirs := metav1.Condition{Type: "Audited", Status: metav1.ConditionTrue}
		p := publish(&inventory.ClusterProfile{Status: inventory.ClusterProfileStatus{Conditions: []metav1.Condition{theirs}}}, cluster, nil)
		Expect(p.Status.Conditions).To(ConsistOf(theirs, HaveField("Status", metav1.ConditionUnknown)))
		cluster.Status.NodeSummary = &clusterv1alpha1.NodeSummary{TotalNum: 7}
		Expect(publish(p, cluster, nil)).To(Equal(p))
	})
})
