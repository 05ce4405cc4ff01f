package render

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// hideOrdinalOffset takes the offset off a manifest, because overrides neither see nor change marks. restore puts it back,
// unless they have set the first ordinal.
func hideOrdinalOffset(manifest *unstructured.Unstructured) (restore func()) {
	offset, start := interpreter.Annotation(manifest, v1alpha1.OrdinalOffsetAnnotation), interpreter.FirstOrdinal(manifest)
	if offset == "" {
		return func() {}
	}
	claim.Unmark(manifest)
	return func() {
		if interpreter.FirstOrdinal(manifest) != start {
			offset = v1alpha1.OrdinalsOverridden
		}
		names.Annotate(manifest, v1alpha1.OrdinalOffsetAnnotation, offset)
	}
}

// ordinalOffsets says how much each member adds to the ordinals of a StatefulSet. It is nil if all have them as written.
// A member with a Work keeps its offset whatever happens. Members that have left are remembered, because their claims
// are named after their ordinals.
func (in *Input) ordinalOffsets() map[string]int64 {
	if in.Ref().GroupKind() != interpreter.StatefulSet {
		return nil
	}
	offsets, own := map[string]int64{}, map[string]int64{}
	for _, member := range slices.Sorted(maps.Keys(in.Members)) {
		if work := in.Members[member].Work; work != nil {
			recorded := divisionOf(work).Offsets
			maps.Copy(offsets, recorded)
			own[member] = recorded[member]
		}
	}
	spec := &in.Binding.Spec
	var newcomers []string
	taken := map[int64]bool{}
	for _, share := range spec.Clusters {
		if offset, has := own[share.Name]; has {
			taken[offset] = true
		} else {
			newcomers = append(newcomers, share.Name)
		}
	}
	if len(offsets) == 0 && (len(newcomers) == 0 || !names.Divided(spec)) {
		return nil
	}
	maps.Copy(offsets, own)
	for _, member := range slices.Sorted(slices.Values(newcomers)) {
		offset, returns := offsets[member]
		switch {
		case returns && (!taken[offset] || !names.Divided(spec)):
		case len(spec.Clusters) == 1 || !names.Divided(spec):
			// A whole set has the names that its author expects, wherever it runs.
			offset = 0
		default:
			offset = 0
			for given := slices.Collect(maps.Values(offsets)); slices.Contains(given, offset); {
				offset += interpreter.OrdinalBlock
			}
		}
		offsets[member], taken[offset] = offset, true
	}
	return offsets
}
