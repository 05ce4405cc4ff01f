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
		if streak = streak.After(probe == '+', now, now); options.Due(published, streak) {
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

	DescribeTable("replaces a rejected credential with another failure only once that has held", func(sinceRejected time.Duration, want bool) {
		now := time.Unix(1e9, 0)
		streak := Streak{Since: now.Add(-time.Hour), Rejected: now.Add(-sinceRejected), Until: now}
		published := &metav1.Condition{Status: "False", Message: "authentication failed: the member rejects the hub's token"}
		Expect(Options{FailureThreshold: 30 * time.Second}.Due(published, streak)).To(Equal(want))
	}, Entry("not after one probe", 2*time.Second, false), Entry("at the threshold", 30*time.Second, true))

	// lostAfter is how long a member stays ready whose probes take these times to fail, the last of them again and again.
	lostAfter := func(threshold time.Duration, takes ...time.Duration) time.Duration {
		options, death := Options{Period: 10 * time.Second, FailureThreshold: threshold}, time.Unix(1e9, 0)
		streak := Streak{Ready: true, Since: death.Add(-time.Hour), Until: death.Add(-options.Period)}
		for i := 0; ; i++ {
			began := options.Next(streak)
			streak = streak.After(false, began, began.Add(min(takes[min(i, len(takes)-1)], options.Timeout(streak, began))))
			if options.Due(&metav1.Condition{Status: "True"}, streak) {
				return streak.Until.Sub(death)
			}
		}
	}

	DescribeTable("is lost at the threshold", func(takes time.Duration) {
		Expect(lostAfter(30*time.Second, takes)).To(Equal(30 * time.Second))
	}, Entry("when a probe is refused", time.Duration(0)), Entry("when it hangs", time.Hour))

	It("is lost within two seconds of the threshold, however long each probe takes to fail", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			threshold := time.Duration(rapid.IntRange(10, 120).Draw(t, "threshold")) * time.Second
			tenths := rapid.Map(rapid.IntRange(0, 120), func(n int) time.Duration { return time.Duration(n) * time.Second / 10 })
			took := lostAfter(threshold, rapid.SliceOfN(tenths, 1, 20).Draw(t, "probes")...)
			NewWithT(t).Expect(took).To(And(BeNumerically(">=", threshold), BeNumerically("<=", threshold+2*time.Second)))
		})
	})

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
