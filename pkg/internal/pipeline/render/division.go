package render

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// division is how a copy differs from its template because the fleet shares a workload, apart from its replicas.
// It is stored on the Work, and later releases must still be able to read it.
type division struct {
	// Counts are the whole numbers that count Pods (counts.go), by their paths.
	Counts map[string]dividedCount `json:"counts,omitempty"`
	// Postponed identifies the Pods that a budget had when it was found undivided. It is divided once they change.
	Postponed string `json:"postponed,omitempty"`
	// Offsets are those of a StatefulSet's ordinals in all members (ordinals.go).
	Offsets map[string]int64 `json:"offsets,omitempty"`
}

type dividedCount struct {
	Whole int32 `json:"whole"`
	Part  int32 `json:"part"`
}

func divisionOf(work *workv1alpha1.Work) division {
	return names.Record[division](work, v1alpha1.DivisionAnnotation)
}

// RecordDivision notes on a Work what the next rendering of its copy has to know about this one.
func (c Copy) RecordDivision(work *workv1alpha1.Work) {
	names.SetRecord(work, v1alpha1.DivisionAnnotation, c.division)
}

// divide gives a manifest the member's ordinals, and its part of each whole number that counts Pods.
func (s Source) divide(manifest *unstructured.Unstructured, share scheduler.Share) division {
	result, spec := division{Offsets: s.offsets}, &s.Binding.Spec
	if offset, numbered := s.offsets[share.Name]; numbered {
		interpreter.SetOrdinalOffset(manifest, offset)
	}
	counts := interpreter.PodCounts(manifest)
	if len(counts) == 0 || s.Binding.Annotations[v1alpha1.UndividedAnnotation] == s.Revision.TemplateHash {
		return result
	}
	var pods countedPods
	var digest string
	isBudget := names.RefOf(manifest).GroupKind() == interpreter.DisruptionBudget
	if isBudget {
		pods = budgetedPods(spec, interpreter.BudgetSelector(manifest), s.workloads)
		digest = pods.digest()
	} else if spec.TargetContains(share.Name) {
		pods = ownPods(spec)
	}
	// A copy from a release that did not divide stays as it is until something else changes. A lower partition would restart Pods.
	if s.stored != nil && Carries(s.stored, s.Revision.TemplateHash, share) {
		if last := divisionOf(s.stored); last.Counts == nil && (last.Postponed == "" || last.Postponed == digest) {
			result.Postponed = digest
			return result
		}
	}
	result.Counts = map[string]dividedCount{}
	for _, count := range counts {
		part := count.Value
		if len(pods.byMember) > 0 {
			parts := pods.parts(count, spec.Resource.UID)
			if last := s.lastParts(count); !isBudget && last != nil {
				parts = pods.nearest(parts, last, spec.Resource.UID)
			}
			part = max(count.Least, parts[share.Name])
		}
		interpreter.SetPodCount(manifest, count.Path, part)
		result.Counts[count.Path] = dividedCount{Whole: count.Value, Part: part}
	}
	return result
}

// lastParts are the parts of a count that the members' Works have. It is nil if there are none, or if the whole has changed.
func (s Source) lastParts(count interpreter.PodCount) (parts map[string]int32) {
	if !count.Protects {
		return nil
	}
	for member, state := range s.members {
		if !live(state.Work) {
			continue
		}
		last := divisionOf(state.Work).Counts[count.Path]
		if last.Whole != count.Value {
			return nil
		}
		if parts == nil {
			parts = map[string]int32{}
		}
		parts[member] = last.Part
	}
	return parts
}

// undivided returns a manifest with the template's counts in place of the member's parts, so that a new share is not
// mistaken for new content. A count that an override has set stays.
func (d division) undivided(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	if len(d.Counts) == 0 {
		return manifest
	}
	manifest = manifest.DeepCopy()
	for path, count := range d.Counts {
		if value, whole := interpreter.PodCountAt(manifest, path); whole && value == count.Part {
			interpreter.SetPodCount(manifest, path, count.Whole)
		}
	}
	return manifest
}
