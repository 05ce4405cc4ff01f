package claim

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// These reasons are stored on the template, because nothing else on it or its binding shows them.
const (
	ReasonMissingOverrides     names.BlockedReason = "MissingOverrides"
	ReasonMissingPriorityClass names.BlockedReason = "MissingPriorityClass"
	ReasonInvalidAnnotation    names.BlockedReason = "InvalidAnnotation"
	ReasonRuleFailed           names.BlockedReason = "RuleFailed"
	ReasonNoBindingName        names.BlockedReason = "NoBindingName"
)

// These reasons follow from the template and its binding, so they are not stored.
const (
	ReasonIneligible names.BlockedReason = "Ineligible"
	ReasonHelmRecord names.BlockedReason = "HelmRecord"
	ReasonNoPolicy   names.BlockedReason = "NoPolicy"
	ReasonReleased   names.BlockedReason = "Released"
	ReasonLazy       names.BlockedReason = "Lazy"
	ReasonNotSeen    names.BlockedReason = "NotSeen"
)

// maxStoredMessage keeps a script's long error from filling the template's annotations.
const maxStoredMessage = 1024

// Block is the value of a template's BlockedAnnotation.
type Block struct {
	names.Blocked `json:",inline"`
	// Template is the template's UID. People and Kubernetes' controllers copy annotations to other objects,
	// where the annotation means nothing and is not ours to remove.
	Template types.UID `json:"template"`
	// Policy is the UID of the policy that cannot be applied. Its deletion waits until the annotation is gone.
	Policy types.UID `json:"policy"`
	// Input identifies the content and the rule that have failed. The first message for them is kept,
	// because a script's error can differ on every run, and each write of the template starts another run.
	Input string `json:"input,omitempty"`
}

func (b Block) encode() string {
	if len(b.Message) > maxStoredMessage {
		b.Message = strings.ToValidUTF8(b.Message[:maxStoredMessage-len("…")], "") + "…"
	}
	text, _ := json.Marshal(b) // Strings always encode.
	return string(text)
}

// OwnBlock returns the reason that the manager has stored on a template, or nil.
func OwnBlock(template metav1.Object) *Block {
	if block := names.Record[*Block](template, v1alpha1.BlockedAnnotation); block != nil && block.Template == template.GetUID() {
		return block
	}
	return nil
}

// WhyBlocked says why a template, as it is now, has not reached its binding, which may be nil.
// It needs only those two objects, so it works for a reader who may not see the policies.
func WhyBlocked(template *unstructured.Unstructured, binding *Binding, hubRunsWorkloads bool) *names.Blocked {
	if block := OwnBlock(template); block != nil {
		return &block.Blocked
	}
	mark := MarkOn(template)
	if !mark.Held() || Ineligible(names.RefOf(template), template, hubRunsWorkloads) != "" {
		return whyUnclaimed(template, binding, hubRunsWorkloads)
	}
	if template.GetAnnotations()[v1alpha1.LazyHoldAnnotation] != "" || binding != nil && MarkOn(binding).Policy != mark.Policy {
		return waitsForEdit(mark)
	}
	if content, err := ContentOf(template); err == nil && binding != nil && binding.Annotations[v1alpha1.TemplateHashAnnotation] == content.TemplateHash {
		return nil
	}
	return &names.Blocked{Reason: ReasonNotSeen, Message: "the manager has not seen this version yet"}
}

// whyUnclaimed is for a template with no policy. It returns nil if edits reach the members without one.
func whyUnclaimed(template *unstructured.Unstructured, binding *Binding, hubRunsWorkloads bool) *names.Blocked {
	ref := names.RefOf(template)
	switch why := Ineligible(ref, template, hubRunsWorkloads); {
	case why != "":
		return &names.Blocked{Reason: ReasonIneligible, Message: "no policy can claim it, as " + why}
	case ref.GroupKind() == interpreter.Namespace && AutoPropagated(template, hubRunsWorkloads):
		return nil
	case binding != nil && len(binding.Spec.RequiredBy) > 0:
		return nil
	case HelmRecord(ref) && (binding == nil || Withdrawn(binding)):
		return &names.Blocked{Reason: ReasonHelmRecord, Message: "it is Helm's record of a release, which only a policy that names it sends to members"}
	case binding == nil:
		return &names.Blocked{Reason: ReasonNoPolicy, Message: "no policy claims it: write a PropagationPolicy or ClusterPropagationPolicy that selects it"}
	case binding.Annotations[v1alpha1.TemplateHashAnnotation] == "":
		// The binding was written by hand, and sends whatever the template holds.
		return nil
	}
	return &names.Blocked{Reason: ReasonReleased, Message: "no policy claims it any more: its copies stay as they are, and edits do not reach them"}
}

func waitsForEdit(policy Mark) *names.Blocked {
	return &names.Blocked{Reason: ReasonLazy, Message: fmt.Sprintf("%s is Lazy, and takes effect when the object is next edited", policy)}
}

// NamesTaken is the message for a template that cannot get a binding.
func NamesTaken(template names.Ref) string {
	return fmt.Sprintf("other bindings have taken each of the names %v", names.Binding(template))
}
