package pki

import (
	"crypto/x509"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
)

var _ = Describe("An authority", func() {
	var (
		authority *Authority
		request   Request
		pair      Pair
		now       time.Time
	)
	BeforeEach(func() {
		var err error
		authority, err = NewAuthority("test")
		Expect(err).NotTo(HaveOccurred())
		now, request = time.Now(), Request{User: "ada", Hosts: []string{"hub", "10.0.0.1", "fd00:0::1"}, Lifetime: 4 * time.Hour}
		pair, err = authority.IssueAt(request, now)
		Expect(err).NotTo(HaveOccurred())
	})

	DescribeTable("is satisfied with a certificate",
		func(change func(), satisfied bool) {
			change()
			Expect(authority.Satisfies(pair, request, now)).To(Equal(satisfied))
		},
		Entry("until a quarter of its life has gone", func() { now = now.Add(59 * time.Minute) }, true),
		Entry("whatever the order of its hosts", func() { slices.Reverse(request.Hosts) }, true),
		Entry("by a clock that is a little behind", func() { now = now.Add(-4 * time.Minute) }, true),
		Entry("not after that quarter", func() { now = now.Add(61 * time.Minute) }, false),
		Entry("not once it has run out", func() { now = now.AddDate(1, 0, 0) }, false),
		Entry("not before it is valid", func() { now = now.Add(-time.Hour) }, false),
		Entry("not with a host missing", func() { request.Hosts = append(request.Hosts, "lb") }, false),
		Entry("not with a host too many", func() { request.Hosts = request.Hosts[1:] }, false),
		Entry("not for another user", func() { request.User = "bob" }, false),
		Entry("not for other groups", func() { request.Groups = []string{"admins"} }, false),
		Entry("not when a shorter life is wanted", func() { request.Lifetime = time.Hour }, false),
		Entry("not with the wrong key", func() { pair.Key = authority.Key }, false),
		Entry("not from a namesake", func() { authority, _ = NewAuthority("test") }, false),
	)

	It("renews itself so that its old and new certificates vouch for the same signatures", func() {
		Expect(authority.Renewed(now.AddDate(2, 0, 0))).To(BeIdenticalTo(authority))
		later := now.AddDate(3, 0, 0)
		renewed, err := authority.Renewed(later)
		Expect(err).NotTo(HaveOccurred())
		Expect(Expiry(renewed.Cert)).To(BeTemporally(">", now.AddDate(12, 0, 0)))
		for _, signer := range []*Authority{authority, renewed} {
			pair, err := signer.IssueAt(request, later)
			Expect(err).NotTo(HaveOccurred())
			chain, err := cert.ParseCertsPEM(pair.Cert)
			Expect(err).NotTo(HaveOccurred())
			for _, trusted := range []*Authority{authority, renewed} {
				roots, err := cert.NewPoolFromBytes(trusted.Cert)
				Expect(err).NotTo(HaveOccurred())
				Expect(chain[0].Verify(x509.VerifyOptions{Roots: roots, CurrentTime: later, DNSName: "hub"})).NotTo(BeEmpty())
			}
		}
	})

	It("is read from the first certificate of a chain, and not from a leaf", func() {
		root, err := NewAuthority("root")
		Expect(err).NotTo(HaveOccurred())
		Expect(ParseAuthority(Pair{Cert: slices.Concat(authority.Cert, root.Cert), Key: authority.Key})).To(HaveField("Cert", authority.Cert))
		Expect(ParseAuthority(pair)).Error().To(MatchError(ContainSubstring("CA:TRUE")))
	})
})
