package binding

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

var _ = Describe("The binding of a deleted template", func() {
	first, last := names.Ref{Kind: "ConfigMap", Name: "first"}, names.Ref{Kind: "ConfigMap", Name: "last"}

	DescribeTable("is left to the garbage collector for as long as that is deleting others of its kind",
		func(ctx SpecContext, collected names.Ref, left time.Duration) {
			clock := clocktesting.NewFakeClock(time.Now())
			c, binding := &collector{Hub: &hub.View{Clock: clock}}, &hub.Binding{}
			binding.OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}}
			for _, ref := range []names.Ref{first, last, {Kind: "Secret", Name: "first"}} {
				Expect(c.collect(ctx, &template{ref: ref}, binding)).To(HaveField("RequeueAfter", gcGracePeriod))
			}
			clock.Step(time.Second)
			c.observeDeletion(collected)
			Expect(c.collect(ctx, &template{ref: last}, binding)).To(HaveField("RequeueAfter", left))
		},
		Entry("one of the same kind", first, gcGracePeriod),
		Entry("one of another kind", names.Ref{Kind: "Secret", Name: "first"}, gcGracePeriod-time.Second),
		Entry("one that was not waiting for it", names.Ref{Kind: "ConfigMap", Name: "other"}, gcGracePeriod-time.Second))
})
