package render_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

var _ = DescribeTable("Embedded documents are the same", func(a, b []byte, same bool) {
	Expect(render.Same([]runtime.RawExtension{{Raw: a}}, []runtime.RawExtension{{Raw: b}})).To(Equal(same))
},
	Entry("if their bytes are", []byte(`{"a":1}`), []byte(`{"a":1}`), true),
	Entry("or both are empty", nil, []byte{}, true),
	Entry("and not otherwise", []byte(`{"a":1}`), []byte(`{"a":2}`), false),
)
