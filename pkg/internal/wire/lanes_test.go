package wire_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

var _ = It("opens lanes only for writes, and only while they come in a rush", func(ctx SpecContext) {
	var together sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		together.Done()
		together.Wait()
		w.Header().Set("Protocol", strconv.Itoa(r.ProtoMajor))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	DeferCleanup(server.Close)
	client := &http.Client{Transport: wire.Lanes(server.Client().Transport)}
	protocols := func(method string, count int) []string {
		used := make([]string, count)
		var sent sync.WaitGroup
		together.Add(count)
		for i := range used {
			sent.Go(func() {
				defer GinkgoRecover()
				request, err := http.NewRequestWithContext(ctx, method, server.URL, nil)
				Expect(err).NotTo(HaveOccurred())
				response, err := client.Do(request)
				Expect(err).NotTo(HaveOccurred())
				Expect(response.Body.Close()).To(Succeed())
				used[i] = response.Header.Get("Protocol")
			})
		}
		sent.Wait()
		return used
	}

	Expect(protocols(http.MethodPut, 3)).To(HaveEach("2"))
	Expect(protocols(http.MethodPut, 10)).To(ContainElement("1"))
	Expect(protocols(http.MethodGet, 10)).To(HaveEach("2"))
	Eventually(protocols).WithArguments(http.MethodPut, 1).WithTimeout(time.Minute).WithPolling(100 * time.Millisecond).Should(HaveEach("2"))
})
