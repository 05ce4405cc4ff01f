package bootstrap

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509/pkix"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var _ = Describe("A certificate request", func() {
	const user = "navarch:agent:member1:abc"
	var cluster *clusterv1alpha1.Cluster
	var spec *certificatesv1.CertificateSigningRequestSpec
	var request *certificatesv1.CertificateSigningRequest
	ask := func(key any, subject pkix.Name, hosts ...string) {
		var err error
		if key == nil {
			_, key, err = ed25519.GenerateKey(rand.Reader)
			Expect(err).NotTo(HaveOccurred())
		}
		spec.Request, err = cert.MakeCSR(key, &subject, hosts, nil)
		Expect(err).NotTo(HaveOccurred())
	}
	BeforeEach(func() {
		cluster = &clusterv1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: "member1", UID: "uid", Annotations: map[string]string{v1alpha1.AgentUserAnnotation: user}},
			Spec:       clusterv1alpha1.ClusterSpec{ID: "id", SyncMode: clusterv1alpha1.Pull},
		}
		var err error
		request, _, err = NewRequest(user, "id")
		Expect(err).NotTo(HaveOccurred())
		spec = &request.Spec
		spec.Username = user
	})

	DescribeTable("is approved", func(change func()) {
		change()
		Expect(Check(request, cluster)).To(Succeed())
	},
		Entry("as a renewal", func() {}),
		Entry("with the member's token", func() {
			spec.Username, spec.Groups = "system:bootstrap:abcdef", []string{"system:bootstrappers", groupPrefix + user}
		}),
		Entry("for a Cluster that has no ID yet", func() { cluster.Spec.ID = "" }),
		Entry("for a Cluster that names no user", func() {
			cluster.Annotations, spec.Username = nil, "navarch:agent:member1:uid"
			ask(nil, pkix.Name{CommonName: spec.Username})
		}),
	)

	DescribeTable("is denied", func(change func(), why string) {
		change()
		Expect(Check(request, cluster)).To(MatchError(ContainSubstring(why)))
	},
		Entry("without a Cluster", func() { cluster = nil }, "no such pull member"),
		Entry("for a push member", func() { cluster.Spec.SyncMode = clusterv1alpha1.Push }, "no such pull member"),
		Entry("for one that is leaving", func() { cluster.DeletionTimestamp = new(metav1.Now()) }, "no such pull member"),
		Entry("from an earlier identity", func() { spec.Username = "navarch:agent:member1:old" }, "earlier join"),
		Entry("if the Cluster names another member's user", func() { cluster.Name = "member10" }, "earlier join"),
		Entry("for another signer", func() { spec.SignerName = certificatesv1.KubeletServingSignerName }, "signer"),
		Entry("for serving", func() { spec.Usages = append(spec.Usages, certificatesv1.UsageServerAuth) }, "client authentication alone"),
		Entry("for the signer's default of a year", func() { spec.ExpirationSeconds = nil }, "90 days"),
		Entry("for a second too long", func() { *spec.ExpirationSeconds++ }, "90 days"),
		Entry("for another name", func() { ask(nil, pkix.Name{CommonName: "navarch:agent:member10:abc"}) }, "subject"),
		Entry("with a group", func() { ask(nil, pkix.Name{CommonName: user, Organization: []string{"navarch:admins"}}) }, "subject"),
		Entry("with a host name", func() { ask(nil, pkix.Name{CommonName: user}, "hub.example.com") }, "no other names"),
		Entry("with a weak key", func() {
			key, err := rsa.GenerateKey(rand.Reader, 1024)
			Expect(err).NotTo(HaveOccurred())
			ask(key, pkix.Name{CommonName: user})
		}, "the key must be"),
		Entry("if it is not PEM", func() { spec.Request = []byte("x") }, "PEM"),
		Entry("from another cluster", func() { cluster.Spec.ID = "other" }, "the name member1 is taken"),
	)
})
