package agent

import (
	"context"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
)

const day = 24 * time.Hour

var _ = DescribeTable("A certificate is kept",
	func(lifetime, age, kept time.Duration) {
		now := time.Now()
		signed := now.Add(-age)
		Expect(untilRenewal(&x509.Certificate{NotBefore: signed.Add(-backdating), NotAfter: signed.Add(lifetime)}, day, now)).To(Equal(kept))
	},
	Entry("for a day", 90*day, time.Duration(0), day),
	Entry("for the rest of that day after a restart", 90*day, 20*time.Hour, 4*time.Hour),
	Entry("for a third of a life that the hub cut short", 3*time.Hour, time.Duration(0), time.Hour),
	Entry("for a minute if it is overdue", 90*day, 30*day, time.Minute),
)

var _ = Describe("A link that is down", func() {
	It("fails a write at once, and holds a watch until it is up", func(ctx SpecContext) {
		server := httptest.NewServer(http.NotFoundHandler())
		DeferCleanup(server.Close)
		l := newLink(http.DefaultTransport, nil, true)
		send := func(ctx context.Context, through http.RoundTripper) error {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
			response, err := through.RoundTrip(request)
			if err != nil {
				return err
			}
			return response.Body.Close()
		}
		Expect(l.set(false)).To(BeTrue())
		Expect(send(ctx, l)).To(MatchError(errCutOff))

		watched := make(chan error, 1)
		go func() { watched <- send(ctx, retryingTransport{l, l, clock.RealClock{}}) }()
		Consistently(watched).ShouldNot(Receive())
		l.set(true)
		Eventually(watched, time.Minute).Should(Receive(BeNil()))
	})
})
