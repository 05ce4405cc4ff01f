package interpreter

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// OrdinalBlock is how many ordinals each member of a Divided StatefulSet has to itself.
// A member's Pods are numbered without gaps, so it needs room to grow before the next member's begin.
const OrdinalBlock = 10000

// FirstOrdinal is the ordinal of a StatefulSet's first Pod.
func FirstOrdinal(set *unstructured.Unstructured) int64 {
	return at[int64](set.Object, "spec", "ordinals", "start")
}

// OrdinalOffset is how much has been added to the first ordinal of a copy. numbered is false if it has the ordinal that its author wrote.
func OrdinalOffset(set *unstructured.Unstructured) (offset int64, numbered bool) {
	offset, err := strconv.ParseInt(Annotation(set, v1alpha1.OrdinalOffsetAnnotation), 10, 32)
	if err != nil || offset < 0 || kindOf(set) != StatefulSet {
		return 0, false
	}
	return offset, true
}

// WrittenOrdinal is the first ordinal of a copy without its offset.
func WrittenOrdinal(set *unstructured.Unstructured) int64 {
	offset, _ := OrdinalOffset(set)
	return FirstOrdinal(set) - offset
}

// SetOrdinalOffset numbers a copy's Pods from the ordinal that its author wrote plus an offset, in place of any earlier offset.
func SetOrdinalOffset(set *unstructured.Unstructured, offset int64) {
	switch start := WrittenOrdinal(set) + offset; {
	case start == FirstOrdinal(set):
	case start == 0:
		drop(set.Object, []string{"spec", "ordinals"}, "start")
	default:
		put(set.Object, start, "spec", "ordinals", "start")
	}
	names.Annotate(set, v1alpha1.OrdinalOffsetAnnotation, strconv.FormatInt(offset, 10))
}

// ResumeOrdinals gives a new copy the offset that an earlier one had, as far as the names of the member's Pods and claims show that.
// Pods count before claims. If they show several offsets, the copy's own wins if it is among them, and otherwise the lowest.
func ResumeOrdinals(set *unstructured.Unstructured, pods, claims []string) {
	own, _ := OrdinalOffset(set)
	offsetsOf := func(objects []string, prefix string) (offsets []int64) {
		for _, name := range objects {
			suffix, found := strings.CutPrefix(name, prefix+set.GetName()+"-")
			if ordinal, err := strconv.ParseInt(suffix, 10, 32); found && err == nil && ordinal >= WrittenOrdinal(set) {
				offsets = append(offsets, (ordinal-WrittenOrdinal(set))/OrdinalBlock*OrdinalBlock)
			}
		}
		return offsets
	}
	offsets := offsetsOf(pods, "")
	if len(offsets) == 0 {
		for _, template := range items(set.Object, "spec", "volumeClaimTemplates") {
			offsets = append(offsets, offsetsOf(claims, at[string](template, "metadata", "name")+"-")...)
		}
	}
	if len(offsets) > 0 && !slices.Contains(offsets, own) {
		SetOrdinalOffset(set, slices.Min(offsets))
	}
}

// retainOrdinals keeps the offset that a running copy has, also if it was adopted or the hub has lost its record.
// Another offset would replace every Pod, and give the new Pods empty volumes.
func retainOrdinals(desired, live *unstructured.Unstructured) {
	wanted := Annotation(desired, v1alpha1.OrdinalOffsetAnnotation)
	if live == nil || kindOf(desired) != StatefulSet || wanted == v1alpha1.OrdinalsOverridden {
		return
	}
	offset, numbered := OrdinalOffset(live)
	if !numbered && wanted == "" {
		return
	}
	if !numbered {
		offset = max(0, FirstOrdinal(live)-WrittenOrdinal(desired))
	}
	SetOrdinalOffset(desired, offset)
	if start := at[any](live.Object, "spec", "ordinals", "start"); start == FirstOrdinal(desired) {
		put(desired.Object, start, "spec", "ordinals", "start")
	}
}
