package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	// ObjectMeta has no managedFields, nor the marks that the type annotations leaves out.
	metav1.ObjectMeta
	Ref names.Ref
	// Applied is set if Navarch owns any of its fields, and Owned changes whenever the set of those does.
	Applied bool
	Owned   uint64
	packed  []byte
	// sample is what it was compressed against, or nil.
	sample *s2.Dict
	// These are parts of the JSON that some readers can do without.
	managedFields, template span
}

// Pack stores an object compactly.
func Pack(object *unstructured.Unstructured) (*Object, error) {
	raw, err := quickjson.Marshal(object.Object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", names.RefOf(object), err)
	}
	packed, err := packJSON(raw)
	if err != nil {
		return nil, fmt.Errorf("reading the metadata of %s: %w", names.RefOf(object), err)
	}
	return packed, nil
}

func packJSON(raw []byte) (*Object, error) {
	var head head
	if !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")) {
		return nil, errors.New("it is not a JSON object")
	}
	if err := quickjson.Unmarshal(raw, &head); err != nil {
		return nil, err
	}
	ref := names.NewRef(head.GroupVersionKind().GroupKind(), head.Metadata.Namespace, head.Metadata.Name)
	ours := head.Metadata.ManagedFields.ours
	head.Metadata.ObjectMeta.Annotations = head.Metadata.Annotations
	buffer := scratch.Get().(*page)
	defer scratch.Put(buffer)
	object, encode := &Object{
		ObjectMeta: head.Metadata.ObjectMeta, Ref: ref, Applied: ours != span{}, Owned: maphash.Bytes(seed, raw[ours.from:ours.to]),
		managedFields: head.Metadata.ManagedFields.all, template: head.Spec.template,
	}, s2.Encode
	if object.sample = sampleOf(family{ref.GroupKind(), object.Applied}, raw); object.sample != nil {
		encode = object.sample.Encode
	}
	object.packed = bytes.Clone(encode(buffer[:], raw))
	return object, nil
}

// GetObjectKind implements runtime.Object.
func (*Object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. An Object is never changed, so it is its own copy.
func (o *Object) DeepCopyObject() runtime.Object { return o }

// Unpack returns a copy that the caller may change.
func (o *Object) Unpack() *unstructured.Unstructured { return o.unpack(span{}, span{}) }

// Reader is what an object is unpacked for.
type Reader interface {
	// Plain is true of a reader that never looks at managedFields, and judges an object without its Pod template.
	Plain() bool
}

// UnpackFor is Unpack, but leaves out managedFields if the reader has no use for them.
func (o *Object) UnpackFor(reader Reader) *unstructured.Unstructured {
	if !reader.Plain() {
		return o.Unpack()
	}
	return o.unpack(o.managedFields, span{})
}

// UnpackToJudge is UnpackFor, to read only the object's status, health and number of replicas.
func (o *Object) UnpackToJudge(reader Reader) *unstructured.Unstructured {
	if !reader.Plain() {
		return o.Unpack()
	}
	return o.unpack(o.managedFields, o.template)
}

// unpack leaves out the parts that it is given.
func (o *Object) unpack(managedFields, template span) *unstructured.Unstructured {
	buffer := scratch.Get().(*page)
	defer scratch.Put(buffer)
	decode := s2.Decode
	if o.sample != nil {
		decode = o.sample.Decode
	}
	raw, err := decode(buffer[:], o.packed)
	if err != nil {
		panic("what Pack compressed does not expand: " + err.Error())
	}
	content, err := quickjson.Checked(blank(raw, managedFields, template))
	if err != nil {
		panic("JSON that Pack has checked does not parse: " + err.Error())
	}
	if managedFields != (span{}) {
		unstructured.RemoveNestedField(content, "metadata", "managedFields")
	}
	if template != (span{}) {
		unstructured.RemoveNestedField(content, "spec", "template")
	}
	return &unstructured.Unstructured{Object: content}
}
