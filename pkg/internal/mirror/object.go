package mirror

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/fields"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/quickjson"
)

var (
	seed    = maphash.MakeSeed()
	scratch = sync.Pool{New: func() any { return new(page) }}
)

// page has room for most objects. A larger one gets a buffer of its own.
type page [16 << 10]byte

// Object is an object held as compressed JSON, which takes a fraction of the memory of its maps. It must not be changed.
type Object struct {
	// ObjectMeta has no managedFields.
	metav1.ObjectMeta
	Ref names.Ref
	// Applied is set if Navarch owns any of its fields, and Owned changes whenever the set of those does.
	Applied bool
	Owned   uint64
	packed  []byte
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
	ours := fields.OursEncoded(head.Metadata.ManagedFields)
	head.Metadata.ManagedFields = nil
	buffer := scratch.Get().(*page)
	defer scratch.Put(buffer)
	return &Object{
		ObjectMeta: head.Metadata, Ref: names.RefOf(object), Applied: ours != nil, Owned: maphash.Bytes(seed, ours),
		packed: bytes.Clone(s2.Encode(buffer[:], raw)),
	}, nil
}

// GetObjectKind implements runtime.Object.
func (*Object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. An Object is never changed, so it is its own copy.
func (o *Object) DeepCopyObject() runtime.Object { return o }

// Unpack returns a copy that the caller may change.
func (o *Object) Unpack() *unstructured.Unstructured {
	buffer := scratch.Get().(*page)
	defer scratch.Put(buffer)
	raw, err := s2.Decode(buffer[:], o.packed)
	if err != nil {
		panic("what Pack compressed does not expand: " + err.Error())
	}
	content, err := quickjson.Object(raw)
	if err != nil {
		panic("JSON that Pack wrote does not parse: " + err.Error())
	}
	return &unstructured.Unstructured{Object: content}
}
