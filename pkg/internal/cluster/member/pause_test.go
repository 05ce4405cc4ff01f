package member

import (
	"errors"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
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

var _ = DescribeTable("An agent", func(ctx SpecContext, cutOff bool, method string, outcome OmegaMatcher) {
	c := &Connection{guard: Guard{CutOff: func() bool { return cutOff }, Pause: func() *v1alpha1.Pause { return nil }}}
	_, err := guardedTransport{c, failing{errSent}}.RoundTrip(httptest.NewRequestWithContext(ctx, method, "/api/v1/nodes/a", nil))
	Expect(err).To(outcome)
},
	Entry("deletes while it has its hub", false, "DELETE", MatchError(errSent)),
	Entry("deletes nothing while it is cut off", true, "DELETE", MatchError(ErrPaused)),
	Entry("repairs while it is cut off", true, "PATCH", MatchError(errSent)),
)

var errSent = errors.New("sent")
