package dynamiccache

import (
	"context"
	"net/http"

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
