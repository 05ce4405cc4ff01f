package claim

import (
	"fmt"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Input is everything that Plan depends on. Plan changes none of it.
type Input struct {
	Template *unstructured.Unstructured
	// Stored is the template's binding on the hub. If there is none, NewName is the name for one, or "" if all are taken.
	Stored  *Binding
	NewName string
	// NewSalt is a random string, for a Secret that has no salt yet.
	NewSalt string
	// Rule is the rule of the template's kind, unless RuleErr says why it could not be loaded.
	Rule             interpreter.Rule
	RuleErr          error
	HubRunsWorkloads bool

	// Policy is the one that Decide has chosen, or nil.
	Policy *Policy
	// Priority is the value of the PriorityClass that Policy names, unless PriorityClassMissing is set.
	Priority             int32
	PriorityClassMissing bool
	// MissingOverrides says which of Policy's dependentOverrides do not exist. It is empty if all do.
	MissingOverrides string
	// PreviousPolicy is the one that Stored names, if that exists. It is needed only for a Helm record with no Policy.
	PreviousPolicy *Policy
}

// Result is what the claim stage wants for one template.
type Result struct {
	// Marks are to be written on the template, before the binding is written.
	Marks Marks
	// Binding is what the binding should be before it is placed, or nil if there should be none yet. The caller may change it.
	Binding *Binding
	// Revision is the hash of the template's content if Binding was made from it and the policy, and otherwise empty.
	Revision string
	// Active is set if the policy's present spec applies to the template. It is not while a Lazy policy waits for an edit.
	Active bool
	// Blocked says why the template or its policy does not take effect as it is now.
	Blocked *names.Blocked
	// RuleErr is the error behind ReasonRuleFailed.
	RuleErr error
}

// Marks are the labels and annotations that the claim stage keeps on a template.
type Marks struct {
	// Claim is nil if the template's claim is to be left as it is.
	Claim *Mark
	// Annotations are set on the template. One with an empty value is removed.
	Annotations map[string]string
}

// ApplyTo puts the marks on a template's metadata.
func (m Marks) ApplyTo(template metav1.Object) {
	if m.Claim != nil {
		m.Claim.Stamp(template)
	}
	for key, value := range m.Annotations {
		names.Annotate(template, key, value)
	}
}

// Superseded reports whether a binding has to go before the template can get a new one:
// it is being deleted, or it belongs to an earlier template of the same name.
func Superseded(binding *Binding, template metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(binding)
	return !binding.DeletionTimestamp.IsZero() || owner != nil && owner.UID != template.GetUID()
}

// Holder returns the claim that a template has now. stored may be nil.
func Holder(template metav1.Object, stored *Binding) Mark {
	holder := MarkOn(template)
	if !holder.Held() && stored != nil && !Superseded(stored, template) {
		// `kubectl replace` drops the marks, and that must not give the template to another policy.
		return MarkOn(stored)
	}
	return holder
}

// Plan decides a template's marks and binding. The binding controller writes them, and the simulation prints them.
// It fails only for a template that cannot be encoded.
func Plan(in Input) (Result, error) {
	p := planner{Input: in, bound: in.Stored != nil && !Superseded(in.Stored, in.Template)}
	p.Result = Result{Binding: in.Stored.DeepCopy(), Marks: Marks{Annotations: map[string]string{}}}
	if OwnBlock(in.Template) != nil {
		p.Marks.Annotations[v1alpha1.BlockedAnnotation] = ""
	}
	var err error
	if in.Policy == nil {
		err = p.release()
	} else {
		err = p.claim()
	}
	return p.Result, err
}

type planner struct {
	Input
	Result
	// bound is set if Stored exists and is this template's.
	bound bool
}

func (p *planner) claim() error {
	template := p.Template
	if template.GroupVersionKind().GroupKind() == interpreter.Secret && template.GetAnnotations()[v1alpha1.HashSaltAnnotation] == "" {
		template = template.DeepCopy()
		names.Annotate(template, v1alpha1.HashSaltAnnotation, p.NewSalt)
		p.Marks.Annotations[v1alpha1.HashSaltAnnotation] = p.NewSalt
	}
	content, err := ContentOf(template)
	if err != nil {
		return err
	}
	var boundHash, hold string
	if p.bound {
		boundHash = p.Stored.Annotations[v1alpha1.TemplateHashAnnotation]
	}
	// The hold is written even if the claim is not, or else the write of a reason would count as a user's edit.
	p.Active = Active(p.Policy, template, Holder(template, p.Stored), content.TemplateHash, boundHash)
	if !p.Active && content.TemplateHash != boundHash {
		hold = content.TemplateHash
	}
	p.Marks.Annotations[v1alpha1.LazyHoldAnnotation] = hold

	if p.MissingOverrides != "" {
		if !p.bound {
			p.block(ReasonMissingOverrides, p.MissingOverrides, "")
			return nil
		}
		// Once there is a binding, its Works wait, and its status gives the reason.
		p.Blocked = &names.Blocked{Reason: ReasonMissingOverrides, Message: p.MissingOverrides}
	}
	mark := MarkFor(p.Policy)
	p.Marks.Claim = &mark
	switch {
	case !p.Active:
		if hold != "" || MarkOn(p.Stored) != mark || !equality.Semantic.DeepEqual(p.Stored.Spec.Placement, &p.Policy.Spec.Placement) {
			p.Blocked = waitsForEdit(mark)
		}
	case (p.bound || p.Stored == nil) && template.GetDeletionTimestamp().IsZero():
		p.bind(template, content)
	}
	return nil
}

// bind makes the binding from the template and its active policy, or says why that is not possible.
func (p *planner) bind(template *unstructured.Unstructured, content Content) {
	if err := Check(template.GetAnnotations()); err != nil {
		p.blockButProtect(ReasonInvalidAnnotation, err.Error())
		return
	}
	if p.PriorityClassMissing {
		p.blockButProtect(ReasonMissingPriorityClass, fmt.Sprintf(
			"its policy's schedulePriority names the PriorityClass %q, which the hub does not have: create it there", p.Policy.Spec.SchedulePriority.PriorityClassName))
		return
	}
	if p.Stored == nil && p.NewName == "" {
		p.block(ReasonNoBindingName, NamesTaken(names.RefOf(template)), "")
		return
	}
	var made *Binding
	err := p.Input.RuleErr
	if err == nil {
		made, err = MakeBinding(p.Stored, Source{
			Name: p.NewName, Template: template, TemplateHash: content.TemplateHash, Rule: p.Rule, Policy: p.Policy, Priority: p.Priority,
		})
	}
	if err != nil {
		p.Result.RuleErr = err
		p.block(ReasonRuleFailed, err.Error(), content.TemplateHash+p.Rule.Hash())
		return
	}
	p.Binding, p.Revision = made, content.Hash
}

// blockButProtect is block, except that the policy's settings that protect the members' copies still reach the binding.
func (p *planner) blockButProtect(reason names.BlockedReason, message string) {
	p.block(reason, message, "")
	if p.bound {
		copyProtections(&p.Binding.Spec, p.Policy.Spec.DeepCopy())
	}
}

// block sets the reason, and has it stored on the template. See Block.Input for input.
func (p *planner) block(reason names.BlockedReason, message, input string) {
	p.Blocked = &names.Blocked{Reason: reason, Message: message}
	block := Block{Blocked: *p.Blocked, Template: p.Template.GetUID(), Policy: p.Policy.UID, Input: input}
	if old := OwnBlock(p.Template); old != nil && input != "" && old.Input == input {
		block.Message = old.Message
	}
	p.Marks.Annotations[v1alpha1.BlockedAnnotation] = block.encode()
}

// release takes the marks off a template that no policy claims, and off its binding.
func (p *planner) release() error {
	template, ref := p.Template, names.RefOf(p.Template)
	if !p.bound {
		p.Blocked = whyUnclaimed(template, nil, p.HubRunsWorkloads)
		if !Copied(template) {
			p.Marks.Claim = &Mark{}
		}
		if p.Marks.Claim != nil || OwnBlock(template) != nil {
			p.Marks.Annotations[v1alpha1.LazyHoldAnnotation] = ""
		}
		return nil
	}
	p.Marks.Claim = &Mark{}
	p.Marks.Annotations[v1alpha1.LazyHoldAnnotation] = ""
	Withdraw(p.Binding, p.PreviousPolicy)
	Mark{}.Stamp(p.Binding)
	p.Blocked = whyUnclaimed(template, p.Binding, p.HubRunsWorkloads)

	// A Namespace's Works stay with the binding, and the edits that go to every member must still get through them.
	if ref.GroupKind() == interpreter.Namespace && AutoPropagated(template, p.HubRunsWorkloads) && p.Binding.Annotations[v1alpha1.TemplateHashAnnotation] != "" {
		content, err := ContentOf(template)
		if err != nil {
			return err
		}
		names.Annotate(p.Binding, v1alpha1.TemplateHashAnnotation, content.TemplateHash)
	}
	return nil
}

// Lazy reports whether a policy's changes wait for a user's edit of the template.
func Lazy(policy *Policy) bool {
	return policy.Spec.ActivationPreference == policyv1alpha1.LazyActivation
}

// Active reports whether a policy's current spec applies to a template now. A Lazy policy applies only after a user
// has edited the template. An edit shows as a hash that differs from the recorded one, which is the template's hold annotation
// or else bound, the hash on its binding. holder is the claim that the template had until now.
// Nothing is kept in memory, so a restart activates nothing.
func Active(policy *Policy, template metav1.Object, holder Mark, hash, bound string) bool {
	held := template.GetAnnotations()[v1alpha1.LazyHoldAnnotation]
	switch {
	case !Lazy(policy):
		return true
	case held != "":
		return hash != held
	case hash == bound:
		return false
	case bound != "" && holder == MarkFor(policy):
		return true
	}
	// The template is new to this policy, so an edit counts only if it was made after the policy was written.
	return writtenAfter(template, policy)
}

// writtenAfter orders by resourceVersion, since timestamps cannot order the objects of one `kubectl apply`.
// Kinds that share an etcd share its counter.
func writtenAfter(template metav1.Object, policy *Policy) bool {
	version := policy.ResourceVersion
	if policy.Generation == 1 {
		if policy.CreationTimestamp.Time.Before(template.GetCreationTimestamp().Time) {
			return true
		}
		if created := policy.Annotations[v1alpha1.CreatedVersionAnnotation]; created != "" {
			version = created
		}
	}
	order, err := resourceversion.CompareResourceVersion(template.GetResourceVersion(), version)
	return err == nil && order > 0
}
