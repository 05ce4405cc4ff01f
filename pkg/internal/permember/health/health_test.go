package health

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

// follow probes every 10 s, with + for ready and - for not, and returns what is published after each probe.
func follow(published *metav1.Condition, probes string) (history string) {
	options := Options{FailureThreshold: 30 * time.Second, SuccessThreshold: 20 * time.Second}
	var streak Streak
	now := time.Unix(1e9, 0)
	for _, probe := range probes {
		now = now.Add(10 * time.Second)
		if streak = streak.After(probe == '+', now); options.Due(published, streak, now) {
			published = &metav1.Condition{Status: map[rune]metav1.ConditionStatus{'+': "True", '-': "False"}[probe]}
		}
		history += map[metav1.ConditionStatus]string{"True": "+", "False": "-", "Unknown": "?"}[published.Status]
	}
	return history
}

var _ = Describe("Readiness", func() {
	DescribeTable("is published", func(published *metav1.Condition, probes, want string) {
		Expect(follow(published, probes)).To(Equal(want))
	},
		Entry("at once for a new member that is ready", nil, "+", "+"),
		Entry("at once for a new member that is not", nil, "-", "-"),
		Entry("as lost once the failure has held", nil, "+-----", "++++--"),
		Entry("as regained once the success has held", nil, "-++++", "---++"),
		Entry("unchanged while the member flaps", nil, "+---+---+", "+++++++++"),
		Entry("after a restart, at once if the news is good", &metav1.Condition{Status: "False"}, "+", "+"),
		Entry("after a restart, only once bad news has held", &metav1.Condition{Status: "True"}, "----", "+++-"),
		Entry("after a restart, with the usual wait if the outage was seen", &metav1.Condition{Status: "False"}, "-+++", "---+"),
		Entry("in place of Unknown at once", &metav1.Condition{Status: "Unknown"}, "-", "-"),
	)

	DescribeTable("is lost at the same moment, however long a probe takes to fail", func(takes time.Duration) {
		options, death := Options{FailureThreshold: 30 * time.Second}, time.Unix(1e9, 0)
		now, streak := death, Streak{Ready: true, Since: death.Add(-time.Hour)}
		for ; ; now = now.Add(retryPause) {
			patience := options.Patience(streak, now)
			streak, now = streak.After(false, now), now.Add(min(takes, patience))
			if options.Due(&metav1.Condition{Status: "True"}, streak, now) {
				break
			}
		}
		Expect(now.Sub(death)).To(Equal(options.FailureThreshold))
	}, Entry("when it is refused", time.Duration(0)), Entry("when it hangs", time.Hour))

	It("changes only to what the last three probes found, and always follows four", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			probes := rapid.StringMatching(`[+-]{1,30}`).Draw(t, "probes")
			history, g := follow(nil, probes), NewWithT(t)
			for i := 1; i < len(probes); i++ {
				held := func(count int) bool { return i+1 >= count && probes[i+1-count:i] == probes[i+2-count:i+1] }
				if history[i] != history[i-1] {
					g.Expect(held(3)).To(BeTrue())
				}
				if history[i] != history[i-1] || held(4) {
					g.Expect(history[i]).To(Equal(probes[i]))
				}
			}
		})
	})

	DescribeTable("has a cause that is the same for each probe, so that an outage costs no writes", func(err error, want string) {
		Expect(cause(&url.Error{Op: "Get", URL: "https://member/readyz", Err: err})).To(Equal(want))
	},
		Entry("a reset", &net.OpError{Op: "read", Source: &net.TCPAddr{Port: 40001}, Err: syscall.ECONNRESET}, "connection reset by peer"),
		Entry("a timeout", context.DeadlineExceeded, "no answer in 10s"),
		Entry("an unknown host", &net.OpError{Op: "dial", Err: &net.DNSError{Name: "member", Err: "no such host", IsNotFound: true}}, "the name member does not resolve"),
		Entry("a silent name server", &net.OpError{Op: "dial", Err: &net.DNSError{Name: "member", Err: "read udp 127.0.0.1:40001: i/o timeout"}}, "the name member does not resolve"),
		Entry("an expired certificate", &tls.CertificateVerificationError{Err: x509.CertificateInvalidError{Reason: x509.Expired, Detail: "current time 12:00:01 is after"}},
			"its certificate has expired or is not yet valid"),
		Entry("anything else", errors.New("EOF"), "EOF"),
	)
})
