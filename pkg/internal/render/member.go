package render

import (
	"errors"
	"fmt"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// Hub is who delivers to a member.
type Hub struct {
	ID string
	// TakeOver is when this hub was told to take the member's objects from others, in RFC 3339 and UTC, or empty.
	TakeOver string
}

// Parse decodes one manifest of a Work. Its errors quote no content, which may be a Secret's.
func Parse(manifest workv1alpha1.Manifest) (*unstructured.Unstructured, error) {
	var content map[string]any
	err := utiljson.Unmarshal(manifest.Raw, &content)
	return parse(content, err)
}

// ParseHead is Parse, for only the manifest's type and metadata.
func ParseHead(manifest workv1alpha1.Manifest) (*unstructured.Unstructured, error) {
	var head struct {
		APIVersion any `json:"apiVersion"`
		Kind       any `json:"kind"`
		Metadata   any `json:"metadata"`
	}
	err := utiljson.Unmarshal(manifest.Raw, &head)
	return parse(map[string]any{"apiVersion": head.APIVersion, "kind": head.Kind, "metadata": head.Metadata}, err)
}

func parse(content map[string]any, err error) (*unstructured.Unstructured, error) {
	if err != nil || content == nil {
		return nil, errors.New("it is not a JSON object")
	}
	object := &unstructured.Unstructured{Object: content}
	if gvk := object.GroupVersionKind(); gvk.Version == "" || gvk.Kind == "" || object.GetName() == "" {
		return nil, errors.New("it needs apiVersion, kind and metadata.name")
	}
	for _, key := range []string{"labels", "annotations"} {
		if plainEntries(object, key) != nil {
			continue
		}
		if _, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", key); err != nil {
			return nil, fmt.Errorf("metadata.%s must map strings to strings: quote numbers and booleans", key)
		}
	}
	return object, nil
}

// ForMember turns a Work's manifest, hand-written or not, into the object to apply.
func ForMember(manifest *unstructured.Unstructured, work *workv1alpha1.Work, hub Hub) (*unstructured.Unstructured, error) {
	desired := interpret.Prune(manifest)
	markAsWorks(desired, work)
	Annotate(desired, v1alpha1.HubAnnotation, hub.ID)
	Annotate(desired, v1alpha1.TakeOverAnnotation, hub.TakeOver)
	hash, err := Hash(desired)
	Annotate(desired, v1alpha1.ManifestHashAnnotation, hash)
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
