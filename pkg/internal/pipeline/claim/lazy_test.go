package claim_test

import (
	"cmp"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = Describe("Active", func() {
	// The policy was made at version 20 and last written at 30. The template's hash is "now".
	type state struct {
		version, hold, bound              string
		eager, holds, edited, secondLater bool
	}
	DescribeTable("for a template", func(s state, want bool) {
		p := policy("shop/p", 0, byKind)
		p.Generation, p.ResourceVersion, p.Annotations = 1, "30", map[string]string{v1alpha1.CreatedVersionAnnotation: "20"}
		template := &metav1.ObjectMeta{ResourceVersion: cmp.Or(s.version, "10"), Annotations: map[string]string{v1alpha1.LazyHoldAnnotation: s.hold}}
		var holder claim.Mark
		if !s.eager {
			p.Spec.ActivationPreference = policyv1alpha1.LazyActivation
		}
		if s.holds {
			holder = claim.MarkFor(p)
		}
		if s.edited {
			p.Generation++
		}
		if s.secondLater {
			template.CreationTimestamp = metav1.NewTime(p.CreationTimestamp.Add(time.Second))
		}
		Expect(claim.Active(p, template, holder, "now", s.bound)).To(Equal(want))
	},
		Entry("whose policy is not Lazy", state{eager: true, hold: "now"}, true),
		Entry("older than the policy", state{version: "9"}, false),
		Entry("made between the policy and its finalizer", state{version: "25"}, true),
		Entry("made a second after the policy", state{secondLater: true}, true),
		Entry("made before an edit of the policy", state{version: "25", edited: true, secondLater: true}, false),
		Entry("made after an edit of the policy", state{version: "100", edited: true}, true),
		Entry("on hold, and since marked", state{version: "40", hold: "now", holds: true}, false),
		Entry("on hold, and since edited", state{hold: "then", holds: true}, true),
		Entry("as its binding has it", state{version: "40", bound: "now", holds: true}, false),
		Entry("edited since its binding was written", state{bound: "then", holds: true, edited: true}, true),
		Entry("edited while unclaimed, before the policy came", state{bound: "then"}, false),
		Entry("edited while unclaimed, and now on hold", state{version: "40", bound: "then", hold: "now", holds: true}, false),
		Entry("edited just after the policy came", state{version: "25", bound: "then"}, true),
	)
})
