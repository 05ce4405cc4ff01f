package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

var _ = Describe("Connect", func() {
	answering := func(status int, body string) *rest.Config {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}))
		DeferCleanup(site.Close)
		return &rest.Config{Host: site.URL}
	}

	It("takes Kubernetes 1.29 for a member, and not for the hub", func(ctx SpecContext) {
		config := answering(http.StatusOK, `{"gitVersion": "v1.29.0-eks-1a2b"}`)
		Expect(server.Connect(ctx, config, server.Member)).NotTo(BeNil())
		Expect(server.Connect(ctx, config, server.Hub)).Error().To(MatchError("the hub runs Kubernetes v1.29.0-eks-1a2b: upgrade it to 1.30 or later"))
	})

	DescribeTable("says that a server is not Kubernetes", func(ctx SpecContext, status int, body string) {
		Expect(server.Connect(ctx, answering(status, body), server.Member)).Error().To(
			MatchError(And(ContainSubstring("does not answer as a Kubernetes API server"), HaveSuffix("check --cluster-kubeconfig and --cluster-context"))))
	},
		Entry("if it has no such path", http.StatusNotFound, "no"),
		Entry("if it answers all with a page", http.StatusOK, "<html>"),
		Entry("if it answers all with other JSON", http.StatusOK, `{"ok": true}`),
	)
})
