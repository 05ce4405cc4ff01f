package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Defaults has the IDs of the fields of a manifest that the hub only defaulted. The value is true for a default that an
// edit of the template has brought, as when its author removes a field. A member has to be given such a default once.
type Defaults map[string]bool

const (
	// maxDefaults keeps the annotation small. Further defaults are delivered as if the author had written them.
	maxDefaults = 2000
	// noDefaults tells a Work with no defaults from one that an earlier release wrote.
	noDefaults = "none"
	editedMark = "!"
)

// DefaultsOf reads what a Work records.
func DefaultsOf(work *workv1alpha1.Work) Defaults {
	defaults := Defaults{}
	for entry := range strings.FieldsSeq(work.Annotations[v1alpha1.DefaultsAnnotation]) {
		if id, edited := strings.CutSuffix(entry, editedMark); id != noDefaults {
			defaults[id] = edited
		}
	}
	return defaults
}

func (d Defaults) String() string {
	ids := slices.Sorted(maps.Keys(d))
	ids = ids[:min(len(ids), maxDefaults)]
	for i, id := range ids {
		if d[id] {
			ids[i] += editedMark
		}
	}
	return cmp.Or(strings.Join(ids, " "), noDefaults)
}

// HubNodePorts are the node ports that the hub allocated for a Work's Service.
func HubNodePorts(work *workv1alpha1.Work) interpreter.NodePorts {
	return names.Record[interpreter.NodePorts](work, v1alpha1.NodePortsAnnotation)
}

// noteHubValues records on a Work what the hub filled in, before the Work gets the manifest of made. The manifest
// keeps its defaults, so that hashes stay the same. changes says whether it differs from the Work's present one.
func (s Source) noteHubValues(work *workv1alpha1.Work, made Copy, changes bool) error {
	// A CRD that comes with its objects may be known only after their first rendering. Their Works must not look like those of an earlier release then.
	awaitsCRD := interpreter.IsCustom(names.RefOf(made.Manifest).GroupKind()) && !s.Rule.Definition().CRD
	if len(s.Rule.Defaults()) == 0 && !awaitsCRD {
		names.Annotate(work, v1alpha1.DefaultsAnnotation, "")
		return nil
	}
	// An upgrade must not write to every Work, so one from an earlier release waits for its next change.
	recorded := work.Annotations[v1alpha1.DefaultsAnnotation] != ""
	if !changes && !recorded {
		return nil
	}
	names.SetRecord(work, v1alpha1.NodePortsAnnotation, interpreter.NodePortsOf(s.Template).OfferedTo(made.Manifest, HubNodePorts(work)))

	unscaled, err := s.withAnotherShare(made)
	if err != nil {
		return err
	}
	stored, defaults := DefaultsOf(work), Defaults{}
	// The record does not show everything: an earlier release kept none, and a move edits a manifest in place.
	var had sets.Set[string]
	if changes {
		if manifest, err := soleManifest(work); err == nil {
			had = idsOf(interpreter.Fields(manifest))
		}
	}
	for _, field := range interpreter.Fields(unscaled) {
		id := field.ID()
		// The template no longer shows what was a default in a revision that a rollout keeps the member at.
		edited, wasDefault := stored[id]
		if (s.defaulted.Has(id) || s.Revision.past && wasDefault) && !made.overrides(field.Path) {
			defaults[id] = edited || recorded && !wasDefault || had != nil && !had.Has(id)
		}
	}
	names.Annotate(work, v1alpha1.DefaultsAnnotation, defaults.String())
	return nil
}

// withAnotherShare returns the manifest, with a count that is no default if the replicas are divided. The hub decides
// a share, even one that equals the default, and only the kind's rule knows which fields hold it.
func (s Source) withAnotherShare(made Copy) (*unstructured.Unstructured, error) {
	if s.Binding == nil || !names.Divided(&s.Binding.Spec) || s.Binding.Spec.Replicas == 0 || len(s.defaulted) == 0 {
		return made.Manifest, nil
	}
	other := made.Manifest.DeepCopy()
	return other, s.Rule.SetReplicas(other, s.Binding.Spec.Replicas+1)
}

// overrides reports whether an override sets a field. Its author has then written the field, whatever the value.
func (c Copy) overrides(path interpreter.FieldPath) bool {
	for _, rule := range c.Overrides {
		if slices.ContainsFunc(rule.Overriders.Plaintext, func(o policyv1alpha1.PlaintextOverrider) bool {
			return o.Operator != policyv1alpha1.OverriderOpRemove && strings.HasPrefix(path.String()+"/", o.Path+"/")
		}) {
			return true
		}
	}
	return false
}

func idsOf(fields []interpreter.Field) sets.Set[string] {
	ids := sets.New[string]()
	for _, field := range fields {
		ids.Insert(field.ID())
	}
	return ids
}
