package claim_test

import (
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var _ = Describe("Plan", func() {
	var in claim.Input
	BeforeEach(func() {
		in = claim.Input{
			Template: &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": "shop", "name": "login", "uid": "first"},
			}},
			NewName: "login-secret", NewSalt: "salt", Rule: interpreter.BuiltIn(interpreter.Secret),
			Policy: &claim.Policy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "p", UID: "p"}},
		}
	})
	// carryOut plans, and stores the result in the input as the controller would on the hub.
	carryOut := func() claim.Result {
		GinkgoHelper()
		result, err := claim.Plan(in)
		Expect(err).NotTo(HaveOccurred())
		result.Marks.ApplyTo(in.Template)
		in.Stored = result.Binding
		return result
	}

	It("salts a Secret once, and changes nothing when it is run again", func() {
		Expect(claim.WhyBlocked(in.Template, nil, false)).To(HaveField("Reason", claim.ReasonNoPolicy))
		first, marked := carryOut(), in.Template.DeepCopy()
		in.NewSalt = "other"
		Expect(claim.Changed(first.Binding, carryOut().Binding)).To(BeFalse())
		Expect(in.Template).To(Equal(marked))
		Expect(claim.WhyBlocked(in.Template, in.Stored, false)).To(BeNil())

		in.Template.SetLabels(map[string]string{"edited": "yes"})
		Expect(claim.WhyBlocked(in.Template, in.Stored, false)).To(HaveField("Reason", claim.ReasonNotSeen))
		in.Policy = nil
		Expect(carryOut().Blocked).To(HaveField("Reason", claim.ReasonReleased))
		Expect(claim.WhyBlocked(in.Template, in.Stored, false)).To(HaveField("Reason", claim.ReasonReleased))
	})

	It("stores a reason that a reader finds, and that is no part of what members get", func() {
		carryOut()
		before, err := claim.ContentOf(in.Template)
		Expect(err).NotTo(HaveOccurred())
		in.Stored, in.NewName = nil, ""
		blocked := carryOut().Blocked
		Expect(blocked).To(HaveField("Reason", claim.ReasonNoBindingName))
		Expect(claim.WhyBlocked(in.Template, nil, false)).To(Equal(blocked))
		Expect(claim.ContentOf(in.Template)).To(Equal(before))
	})

	It("keeps the first message of a failing rule until the template is edited", func() {
		in.RuleErr = errors.New("table: 0x1")
		carryOut()
		in.RuleErr = errors.New("table: 0x2")
		carryOut()
		Expect(claim.OwnBlock(in.Template).Message).To(Equal("table: 0x1"))
		in.Template.Object["type"] = "edited"
		carryOut()
		Expect(claim.OwnBlock(in.Template).Message).To(Equal("table: 0x2"))
	})

	It("neither believes nor removes a reason that was copied from another object", func() {
		in.MissingOverrides = "it waits"
		carryOut()
		in.Template.SetUID("copy")
		in.Policy = nil
		carryOut()
		Expect(in.Template.GetAnnotations()).To(HaveKey(v1alpha1.BlockedAnnotation))
		Expect(claim.WhyBlocked(in.Template, nil, false)).To(HaveField("Reason", claim.ReasonNoPolicy))
	})

	It("leaves alone the binding of an earlier template of the same name", func() {
		earlier := carryOut().Binding
		in.Template.SetUID("second")
		Expect(carryOut()).To(And(HaveField("Binding", earlier), HaveField("Revision", "")))
	})
})
