package render

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Source is what a member's Work is made from.
type Source struct {
	Template *unstructured.Unstructured
	Revision Revision
	Rule     interpreter.Rule
	// Binding is nil for a Namespace that is propagated with no policy. With no namespace it is a ClusterResourceBinding.
	Binding *workv1alpha2.ResourceBinding
	// Cluster is nil for a member that is not joined, which overrides can then match only by its name.
	Cluster *clusterv1alpha1.Cluster

	// These are what dividing needs. stored is the member's Work, unless it has none or a rollout gives it another revision.
	workloads []Workload
	members   map[string]Member
	offsets   map[string]int64
	stored    *workv1alpha1.Work

	// defaulted has the IDs of the template's fields that the hub filled in.
	defaulted sets.Set[string]
}

// Copy is what one member gets of a template.
type Copy struct {
	// Manifest has the member's share and overrides, and none of Navarch's marks.
	Manifest *unstructured.Unstructured
	// Overrides are the rules for this member, in the order applied.
	Overrides []override.Rule
	// Changed is set if they made a difference.
	Changed bool
	// Hash identifies Manifest without its replica count.
	Hash string

	share scheduler.Share
	// replicas differs from the share's if an override sets it.
	replicas int32
	division division
}

// Manifest is Source.Copy for a caller that renders one member. policies may include any that do not match.
func Manifest(template *unstructured.Unstructured, rule interpreter.Rule, binding *workv1alpha2.ResourceBinding, share scheduler.Share,
	cluster *clusterv1alpha1.Cluster, policies []*override.Policy,
) (Copy, error) {
	revision, err := NewRevision(template)
	if err != nil {
		return Copy{}, err
	}
	return Source{Template: template, Revision: revision.With(template, policies), Rule: rule, Binding: binding, Cluster: cluster}.Copy(share)
}

// OverridesIn returns the rules of the selected policies for a member, whose Cluster may be nil.
func OverridesIn(selected []*override.Policy, member string, cluster *clusterv1alpha1.Cluster) ([]override.Rule, error) {
	if cluster == nil && len(selected) > 0 {
		cluster = &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: member}}
	}
	return override.For(selected, cluster)
}

// Copy renders the object for one share. An override's failure is an *override.Error, and leaves only Overrides set.
func (s Source) Copy(share scheduler.Share) (Copy, error) {
	rules, err := OverridesIn(s.Revision.overrides, share.Name, s.Cluster)
	made := Copy{Manifest: s.Revision.content.DeepCopy(), Overrides: rules, Hash: s.Revision.Hash, share: share, replicas: share.Replicas}
	if s.Binding != nil {
		if spec := &s.Binding.Spec; names.Divided(spec) && !s.Rule.HasReplicas() && share.Replicas > 0 && share.Replicas < spec.Replicas {
			return Copy{}, errors.New("its kind no longer has a rule for its replicas, so the member keeps its share")
		}
		if err := giveShare(made.Manifest, s.Rule, s.Binding, share); err != nil {
			return Copy{}, err
		}
		made.division = s.divide(made.Manifest, share)
	}
	if err == nil && len(rules) > 0 {
		err = s.override(&made)
	}
	if err != nil {
		return Copy{Overrides: made.Overrides}, err
	}
	if s.Binding != nil {
		// These come after the hashes, because the state that a move hands over must not count as a new revision.
		handOverState(made.Manifest, &s.Binding.Spec, share.Name)
		if err := handOverReplicas(made.Manifest, s.Rule, s.Binding, share.Name); err != nil {
			return Copy{}, err
		}
		if err := suspendForMove(made.Manifest, s.Binding, share.Name); err != nil {
			return Copy{}, err
		}
	}
	return made, nil
}

func (s Source) override(made *Copy) error {
	defer hideOrdinalOffset(made.Manifest)()
	plain := made.Manifest.DeepCopy()
	if err := override.Apply(made.Manifest, s.Template, made.Overrides); err != nil {
		return err
	}
	claim.Unmark(made.Manifest)
	// Rules that change nothing must not cost the member a write.
	made.Changed = !reflect.DeepEqual(plain.Object, made.Manifest.Object)
	if !made.Changed {
		return nil
	}
	broken := func(err error) error {
		return fmt.Errorf("after its overrides, the last by %s: %w", made.Overrides[len(made.Overrides)-1], err)
	}
	if err := claim.Check(made.Manifest.GetAnnotations()); err != nil {
		return broken(err)
	}
	if s.Rule.HasReplicas() {
		before, plainErr := s.Rule.Needs(plain)
		after, err := s.Rule.Needs(made.Manifest)
		if err = cmp.Or(err, plainErr); err != nil {
			return broken(err)
		}
		if after.Replicas != before.Replicas {
			made.replicas = after.Replicas
		}
	}
	var err error
	made.Hash, err = claim.UnscaledHash(made.division.undivided(made.Manifest))
	return err
}
