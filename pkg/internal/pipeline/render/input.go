package render

import (
	"errors"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// Input is everything that Plan needs to know about one binding.
type Input struct {
	Binding *workv1alpha2.ResourceBinding
	// Template, Rule and Revision are set by SetTemplate. Template is nil if it does not exist or cannot be read.
	Template *unstructured.Unstructured
	Rule     interpreter.Rule
	Revision Revision
	// Blocked says why no member can be given new content. The existing Works still get the binding's settings.
	Blocked *names.Blocked
	// Members has an entry for each target of the binding, and for each member in which the binding has a Work.
	Members map[string]Member
	// Rollout is nil unless changes of the template are staged.
	Rollout *Rollout
	// FailingOver is set while a failover or a drain is moving the object.
	FailingOver bool
	// AfterPurges plans as if the copies with the purge mode Directly had already gone. It is for simulations.
	AfterPurges bool
	// Workloads are those of the namespace, if the template is a PodDisruptionBudget.
	Workloads []Workload
	Lookups   Lookups

	// offsets caches ordinalOffsets.
	offsets map[string]int64
	// defaulted is for Source.
	defaulted sets.Set[string]
}

// Member is the state of one member, as far as it concerns one binding.
type Member struct {
	// Cluster is nil if the member is not joined.
	Cluster *clusterv1alpha1.Cluster
	Paused  bool
	// Work is the binding's Work in the member, or nil. It may be being deleted.
	Work *workv1alpha1.Work
}

// Lookups answers the questions that few plans need to ask, or that depend on a rendered manifest. It changes nothing on the hub.
type Lookups interface {
	// NewWork returns the Work to fill in for a member in which the binding has none. It has its name, and may not be stored yet.
	NewWork(member string) (*workv1alpha1.Work, error)
	// Autoscaled reports whether a propagated autoscaler scales the template.
	Autoscaled() (bool, error)
	// Prerequisites lists on want what its member needs first, and says if want has to wait for another object's Work.
	Prerequisites(member string, stored, want *workv1alpha1.Work, made Copy) (*names.Blocked, error)
	// Neighbours returns the bindings in the template's namespace.
	Neighbours() ([]*workv1alpha2.ResourceBinding, error)
}

// Rollout is the stored state of a staged change.
type Rollout struct {
	Status *rollout.Status
	// Revision returns a revision of the history, at the template's present scale. It wraps ErrLost if that is gone for good.
	Revision func(number int64) (Revision, error)
}

// ErrLost means that a stored revision has been deleted or damaged. The template's next revision replaces it.
var ErrLost = errors.New("is lost")

// Ref identifies the template.
func (in *Input) Ref() names.Ref { return names.TemplateOf(in.Binding.Spec.Resource) }

// SetTemplate records the template with those of the override policies that select it.
// It sets Blocked unless this is the version of the template that the binding was made from.
func (in *Input) SetTemplate(template *unstructured.Unstructured, rule interpreter.Rule, policies []*override.Policy) error {
	in.Template, in.Rule = template, rule
	revision, err := NewRevision(template)
	if err != nil {
		return err
	}
	in.Revision, in.defaulted = revision.With(template, policies), idsOf(rule.Defaulted(template, revision.content))

	// A binding that a person wrote has no hash, and takes every version. So does the binding of a mere dependency,
	// whose annotations no claim has checked.
	boundHash, claimed := in.Binding.Annotations[v1alpha1.TemplateHashAnnotation]
	behind := claimed && boundHash != in.Revision.TemplateHash
	invalid := claim.Check(template.GetAnnotations())
	switch {
	case invalid != nil && (behind || !claimed && dependency.Attached(in.Binding)):
		in.Blocked = blocked(ReasonInvalidAnnotation, "%v", invalid)
	case behind && in.released():
		in.Blocked = blocked(ReasonReleased, "its template has changed since a policy last claimed it: give it a policy")
	case behind:
		in.Blocked = CatchingUp()
	}
	return nil
}

// released reports whether the binding's policy no longer claims the template. The members then keep the content that they have.
func (in *Input) released() bool {
	_, claimed := in.Binding.Annotations[v1alpha1.TemplateHashAnnotation]
	mark := claim.MarkOn(in.Binding)
	return claimed && (!mark.Held() || mark != claim.MarkOn(in.Template))
}

// source is what a member's Work is made from at a revision.
func (in *Input) source(revision Revision, member string) Source {
	if in.offsets == nil {
		in.offsets = in.ordinalOffsets()
	}
	state := in.Members[member]
	source := Source{
		Template: in.Template, Revision: revision, Rule: in.Rule, Binding: in.Binding, Cluster: state.Cluster,
		defaulted: in.defaulted, workloads: in.Workloads, members: in.Members, offsets: in.offsets,
	}
	if number, _ := in.stagedRevision(member); live(state.Work) && rollout.NumberOf(state.Work) == number {
		source.stored = state.Work
	}
	return source
}

// stagedRevision is the number of the revision that a member is to have, or 0 if the object is not staged.
// heldBack is set if the template has a later one.
func (in *Input) stagedRevision(member string) (number int64, heldBack bool) {
	if in.Rollout == nil {
		return 0, false
	}
	number = rollout.Member(in.Rollout.Status, member).Revision
	return number, number != in.Rollout.Status.Revision
}

// stagedSource has the revision that the member's stage has reached.
func (in *Input) stagedSource(member string) (Source, error) {
	if number, heldBack := in.stagedRevision(member); heldBack {
		revision, err := in.Rollout.Revision(number)
		return in.source(revision, member), err
	}
	return in.source(in.Revision, member), nil
}

// Copy is what a revision gives one of the binding's targets.
func (in *Input) Copy(revision Revision, member string) (Copy, error) {
	targets := names.Targets(&in.Binding.Spec)
	share := targets[slices.IndexFunc(targets, func(share scheduler.Share) bool { return share.Name == member })]
	return in.source(revision, member).Copy(share)
}

// SameCopy reports whether the template gives a target the same content as an earlier revision does, apart from its scale.
func (in *Input) SameCopy(earlier Revision, member string) (bool, error) {
	then, thenErr := in.Copy(earlier, member)
	now, err := in.Copy(in.Revision, member)
	if err = errors.Join(thenErr, err); err != nil {
		return false, err
	}
	return Alike(then.division.undivided(then.Manifest), now.division.undivided(now.Manifest), in.Rule)
}

// Change is how an object differs from an earlier revision.
type Change int

// Only TemplateChanged and OverridesChanged start a rollout.
const (
	Unchanged Change = iota
	// OverridesAmended means that the overrides differ, but only for other members or in a replica count.
	OverridesAmended
	OverridesChanged
	TemplateChanged
)

// ChangeSince says how the object differs from an earlier revision. Scaling is no change.
// A copy that cannot be rendered counts as changed, and the result is then OverridesChanged together with the error.
func (in *Input) ChangeSince(earlier Revision) (Change, error) {
	switch template, overrides, err := in.Revision.Changes(earlier, in.Rule); {
	case err != nil || !template && !overrides:
		return Unchanged, err
	case template:
		return TemplateChanged, nil
	}
	for _, share := range names.Targets(&in.Binding.Spec) {
		if same, err := in.SameCopy(earlier, share.Name); !same {
			return OverridesChanged, err
		}
	}
	return OverridesAmended, nil
}
