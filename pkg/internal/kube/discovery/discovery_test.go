package discovery_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
)

// A kind that is not served counts as having no objects, so a withdrawal would leave its copies behind.
var _ = DescribeTable("A discovery that lists nothing is a failure, and loses no kind", func(ctx SpecContext, empty ...string) {
	answers := map[string]string{
		"/api":          `{"versions": ["v1"]}`,
		"/api/v1":       `{"groupVersion": "v1", "resources": [{"name": "secrets", "kind": "Secret"}]}`,
		"/apis":         `{"groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]}`,
		"/apis/apps/v1": `{"groupVersion": "apps/v1", "resources": [{"name": "deployments/status", "kind": "Deployment"}, {"name": "deployments", "kind": "Deployment"}]}`,
	}
	var broken atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer := answers[r.URL.Path]
		if broken.Load() && slices.Contains(empty, r.URL.Path) {
			answer = "{}"
		}
		_, _ = io.WriteString(w, answer)
	}))
	DeferCleanup(server.Close)
	kinds := discovery.New(clientdiscovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}))
	Expect(kinds.Refresh(ctx, 0)).To(HaveField("Kinds", HaveLen(2)))

	broken.Store(true)
	_, err := kinds.Refresh(ctx, 0)
	Expect(err).To(MatchError(ContainSubstring("the list is empty")))
	Expect(kinds.Latest().Kinds).To(HaveLen(2))
	Expect(kinds.Latest().HasStatus(schema.FromAPIVersionAndKind("apps/v1", "Deployment"))).To(BeTrue())
	Expect(kinds.Latest().HasStatus(schema.FromAPIVersionAndKind("v1", "Secret"))).To(BeFalse())
},
	Entry("at all", "/api", "/apis"),
	Entry("of the core API", "/api"),
	Entry("of the other groups", "/apis"),
)
