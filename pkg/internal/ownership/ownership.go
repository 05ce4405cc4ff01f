// Package ownership marks an object as this hub's before it is applied in a member, and tells whose an object in a member is.
package ownership

import (
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// Hub is who delivers to a member.
type Hub struct {
	ID string
	// TakeOver is when this hub was told to take the member's objects from others, in RFC 3339 and UTC, or empty.
	TakeOver string
}

// ForMember turns a Work's manifest, hand-written or not, into the object to apply.
func ForMember(manifest *unstructured.Unstructured, work *workv1alpha1.Work, hub Hub) (*unstructured.Unstructured, error) {
	desired := interpret.Prune(manifest)
	render.MarkForWork(desired, work)
	names.Annotate(desired, v1alpha1.HubAnnotation, hub.ID)
	names.Annotate(desired, v1alpha1.TakeOverAnnotation, hub.TakeOver)
	hash, err := claim.Hash(desired)
	names.Annotate(desired, v1alpha1.ManifestHashAnnotation, hash)
	return desired, err
}

// Ownership is whose a member's object is, from the point of view of one Work.
type Ownership int

// From the least ours to the most. The zero value permits nothing.
const (
	// Stranger is an object that no hub delivered.
	Stranger Ownership = iota
	// OtherHub is one that another hub delivered, and still has.
	OtherHub
	// OtherWork is one that this hub delivered for a different Work.
	OtherWork
	// Inherited is one to take over in place: Karmada's, another hub's after `join --take-over`, or one that we left behind.
	Inherited
	// Ours is this Work's.
	Ours
)

// Owner says whose live is.
func Owner(live metav1.Object, work *workv1alpha1.Work, hub Hub) Ownership {
	annotations := live.GetAnnotations()
	if live.GetLabels()[names.ManagedLabel] != "true" {
		if annotations[v1alpha1.ReleasedByAnnotation] == hub.ID {
			return Inherited
		}
		return Stranger
	}
	switch id := annotations[v1alpha1.HubAnnotation]; {
	case id == "" && annotations[workv1alpha2.WorkNameAnnotation] == "" && len(live.GetOwnerReferences()) > 0:
		// Its owner has copied the label to it.
		return Stranger
	case id == "":
		return Inherited
	case id != hub.ID && hub.TakeOver > annotations[v1alpha1.TakeOverAnnotation] && hub.TakeOver > madeAt(live):
		return Inherited
	case id != hub.ID:
		return OtherHub
	case annotations[workv1alpha2.WorkNamespaceAnnotation] != work.Namespace, annotations[workv1alpha2.WorkNameAnnotation] == "":
		// The member was joined under another name, or someone has removed a mark.
		return Inherited
	case annotations[workv1alpha2.WorkNameAnnotation] != work.Name:
		return OtherWork
	}
	return Ours
}

// madeAt is in the form of Hub.TakeOver, which does not cover what another hub makes later. It allows a minute for the member's clock.
func madeAt(live metav1.Object) string {
	return live.GetCreationTimestamp().Add(-time.Minute).UTC().Format(time.RFC3339)
}
