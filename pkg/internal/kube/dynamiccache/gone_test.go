package dynamiccache

import (
	"context"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var _ = DescribeTable("Gone", func(err error, gone bool) { Expect(Gone(err, "web")).To(Equal(gone)) },
	Entry("the server names the object", apierrors.NewNotFound(schema.GroupResource{Resource: "pods"}, "web"), true),
	Entry("it names something else", apierrors.NewNotFound(schema.GroupResource{Resource: "pods"}, ""), false),
	Entry("a proxy's page", apierrors.NewGenericServerResponse(http.StatusNotFound, "GET", schema.GroupResource{Resource: "pods"}, "web", "<html>", 0, true), false),
	Entry("another error", context.DeadlineExceeded, false),
)

var _ = Describe("A filled copy", func() {
	It("outlasts a short failure of its kind, is distrusted after a long one, and is trusted again after a list", func(ctx SpecContext) {
		k := &Kind{cache: &Cache{}, answered: make(chan struct{}), answer: func() {}, version: "5"}
		close(k.answered)
		broken := apierrors.NewServiceUnavailable("the webhook is down")
		k.observeError(broken)
		Expect(k.trusted(ctx)).To(Succeed())

		k.failingSince = time.Now().Add(-2 * staleAfter)
		k.observeError(broken)
		Expect(k.trusted(ctx)).To(MatchError(ContainSubstring("the webhook is down")))

		Expect((*store)(k).Replace(nil, "6")).To(Succeed())
		k.observeError(broken)
		Expect(k.trusted(ctx)).To(Succeed())
	})
})
