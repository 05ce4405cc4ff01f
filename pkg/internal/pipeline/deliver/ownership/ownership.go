// Package ownership marks an object as this hub's before it is applied in a member, and decides who owns an object that a member has.
package ownership

import (
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// Hub identifies the hub that delivers to a member.
type Hub struct {
	ID string
	// TakeOver is when this hub was told to take the member's objects from others, in RFC 3339 and UTC, or empty.
	TakeOver string
}

// ForMember turns a Work's manifest, hand-written or not, into the object to apply.
func ForMember(manifest *unstructured.Unstructured, work *workv1alpha1.Work, hub Hub) (*unstructured.Unstructured, error) {
	desired := interpreter.Prune(manifest)
	render.MarkForWork(desired, work)
	names.Annotate(desired, v1alpha1.HubAnnotation, hub.ID)
	names.Annotate(desired, v1alpha1.TakeOverAnnotation, hub.TakeOver)
	hash, err := claim.Hash(desired)
	names.Annotate(desired, v1alpha1.ManifestHashAnnotation, hash)
	return desired, err
}

// Ownership says who owns a member's object, from the point of view of one Work.
type Ownership int

// The values are ordered by how much we may do with the object. The zero value permits nothing.
const (
	// Stranger is an object that no hub delivered.
	Stranger Ownership = iota
	// OtherHub is an object that another hub delivered and still manages.
	OtherHub
	// OtherWork is an object that this hub delivered for a different Work.
	OtherWork
	// Inherited is an object that we may adopt in place: Karmada's, another hub's after `join --take-over`, or one that we released.
	Inherited
	// Ours is an object that this Work delivered.
	Ours
)

// Owner decides who owns a member's object.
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
		// A controller created it, and copied the label from an object of ours.
		return Stranger
	case id == "":
		return Inherited
	case id != hub.ID && hub.TakeOver > annotations[v1alpha1.TakeOverAnnotation] && hub.TakeOver > createdAt(live):
		return Inherited
	case id != hub.ID:
		return OtherHub
	case annotations[workv1alpha2.WorkNamespaceAnnotation] != work.Namespace, annotations[workv1alpha2.WorkNameAnnotation] == "":
		// The member was joined under another name, or someone has removed our annotation.
		return Inherited
	case annotations[workv1alpha2.WorkNameAnnotation] != work.Name:
		return OtherWork
	}
	return Ours
}

// createdAt returns the creation time in the format of Hub.TakeOver, because a take-over does not cover objects that another hub
// creates later. It allows for a member's clock being a minute ahead.
func createdAt(live metav1.Object) string {
	return live.GetCreationTimestamp().Add(-time.Minute).UTC().Format(time.RFC3339)
}
