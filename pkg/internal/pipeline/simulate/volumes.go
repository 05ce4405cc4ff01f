package simulate

import (
	"context"
	"encoding/json"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

// Data is what becomes of stored data when an object leaves a member.
type Data struct {
	// Kept is set for a claim or volume that stays in the member.
	Kept bool
	// Note says it in words. It is empty if the object has no data there.
	Note string
}

// DataIn says what becomes of the data of a claim, a volume or a workload that leaves a member.
func (s *Simulation) DataIn(ctx context.Context, f *Result, member string) Data {
	if f.Binding == nil {
		return Data{}
	}
	if !volume.Stores(f.Ref.GroupKind()) {
		return s.ownClaimsIn(ctx, f, member)
	}
	var annotations map[string]string
	if f.Template != nil {
		annotations = f.Template.GetAnnotations()
	}
	// A tenant may not read it.
	work, err := hub.FindWork(ctx, s.Hub, f.Ref, member, names.Work(f.Ref))
	if err != nil {
		work = &workv1alpha1.Work{}
	}
	switch {
	case s.unboundIn(ctx, f, member):
		return Data{Note: "it is not bound, so it holds no data"}
	case volume.Disposable(f.Binding, annotations, work, s.World.Bindings):
		return Data{Note: "its data in " + member + " is deleted, as it is Disposable"}
	}
	return Data{Kept: true, Note: "it is kept in " + member + " with its data, which is not copied"}
}

func (s *Simulation) ownClaimsIn(ctx context.Context, f *Result, member string) Data {
	if !volume.BoundIn(f.Binding, member) {
		return Data{}
	}
	claims := "the claims that " + member + " has made for it"
	// A tenant may not read Works, and then learns no names.
	if work, err := hub.FindWork(ctx, s.Hub, f.Ref, member, names.Work(f.Ref)); err == nil && volume.OwnClaims(work) == "" {
		return Data{Note: "the data in the claims that it mounts is not copied"}
	} else if err == nil {
		claims += " (" + volume.OwnClaims(work) + ")"
	}
	if volume.Mode(f.Binding) == v1alpha1.VolumesDisposable {
		return Data{Note: claims + " are deleted with their data, as it is Disposable"}
	}
	return Data{Note: claims + " are kept with their data, which is not copied"}
}

// unboundIn reports whether a member has said that a claim or volume is not bound.
func (s *Simulation) unboundIn(ctx context.Context, f *Result, member string) bool {
	var status map[string]any
	return json.Unmarshal(hub.LastStatus(ctx, s.Hub, f.Ref, member), &status) == nil && !volume.Bound(&unstructured.Unstructured{Object: map[string]any{"status": status}})
}

// noteData adds to a change that takes an object from a member what becomes of its data, and whether it is the last copy.
// has is what each member will have.
func (s *Simulation) noteData(ctx context.Context, f *Result, change *Change, has map[string]*Sent) {
	if change.After != nil {
		if before := change.Before; before != nil && ptr.Deref(change.After.Replicas, 0) < ptr.Deref(before.Replicas, 0) &&
			f.Binding != nil && volume.BoundIn(f.Binding, change.Member) && f.Template != nil && volume.DeletesScaled(f.Template) {
			change.Note = strings.Trim(change.Note+"; the claims of the Pods that go are deleted, as its whenScaled is Delete", "; ")
		}
		return
	}
	data := s.DataIn(ctx, f, change.Member)
	if change.Action == Lose && data.Note != "" {
		data = Data{Note: "its data stays in " + change.Member + ", and is not copied"}
	}
	if data.Kept {
		change.Action, change.After, change.Note = Keep, change.Before, data.Note
		return
	}
	change.LastCopy = true
	for member, held := range has {
		change.LastCopy = change.LastCopy && (held == nil || s.Cluster(member) == nil)
	}
	change.Note = strings.Trim(change.Note+"; "+data.Note, "; ")
}
