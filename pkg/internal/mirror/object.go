package mirror

import (
	"fmt"
	"hash/maphash"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/fields"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/quickjson"
)

var seed = maphash.MakeSeed()

// Object is an object held as JSON, which takes a fraction of the memory of its maps. It must not be changed.
type Object struct {
	// ObjectMeta has no managedFields.
	metav1.ObjectMeta
	Ref names.Ref
	// Owned changes whenever the set of fields that Navarch owns does.
	Owned uint64
	raw   []byte
}

// Pack stores an object compactly.
func Pack(object *unstructured.Unstructured) (*Object, error) {
	raw, err := quickjson.Marshal(object.Object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", names.RefOf(object), err)
	}
	var head struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	if err := quickjson.Unmarshal(raw, &head); err != nil {
		return nil, fmt.Errorf("reading the metadata of %s: %w", names.RefOf(object), err)
	}
	owned := maphash.Bytes(seed, fields.OursEncoded(head.Metadata.ManagedFields))
	head.Metadata.ManagedFields = nil
	return &Object{ObjectMeta: head.Metadata, Ref: names.RefOf(object), Owned: owned, raw: raw}, nil
}

// GetObjectKind implements runtime.Object.
func (*Object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. An Object is never changed, so it is its own copy.
func (o *Object) DeepCopyObject() runtime.Object { return o }

// Unpack returns a copy that the caller may change.
func (o *Object) Unpack() *unstructured.Unstructured {
	content, err := quickjson.Object(o.raw)
	if err != nil {
		panic("JSON that Pack wrote does not parse: " + err.Error())
	}
	return &unstructured.Unstructured{Object: content}
}
