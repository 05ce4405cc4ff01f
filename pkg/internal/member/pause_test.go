package member

import (
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("A pause stops", func(ctx SpecContext, method, path string, stopped bool) {
	Expect(writes(httptest.NewRequestWithContext(ctx, method, path, nil))).To(Equal(stopped))
},
	Entry("no read", "GET", "/api/v1/nodes?watch=true", false),
	Entry("no renewal of a token", "POST", "/api/v1/namespaces/a/serviceaccounts/b/token", false),
	Entry("none behind a proxy's prefix", "POST", "/k8s/c1/api/v1/namespaces/a/serviceaccounts/b/token", false),
	Entry("no question about rights", "POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", false),
	Entry("no dry run", "PATCH", "/api/v1/nodes/a?dryRun=All", false),
	Entry("an apply", "PATCH", "/api/v1/namespaces/a/secrets/token", true),
	Entry("an event", "POST", "/api/v1/namespaces/default/events", true),
	Entry("an update", "PUT", "/apis/apps/v1/namespaces/a/deployments/b", true),
	Entry("a deletion, whatever its query says", "DELETE", "/api/v1/nodes/a?dryRun=All", true),
)
