package dynamiccache

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
)

var seed = maphash.MakeSeed()

// Object is a cached object of any kind. It must not be changed.
// Its content is held as JSON, because the maps of an unstructured object take about ten times the memory.
type Object struct {
	// ObjectMeta has no managedFields.
	metav1.ObjectMeta
	Ref names.Ref
	// Applied is set if Navarch owns any of its fields. Owned is a hash of the set of those fields.
	Applied bool
	Owned   uint64
	// Authored is a hash of the fields that its managers own, apart from the status.
	Authored uint64
	// FilesAppliedAt is managedfields.FilesAppliedAt of its managedFields.
	FilesAppliedAt int64

	// content lacks the labels and annotations, which ObjectMeta has, and the fieldSets.
	content []byte
	// fieldSets has the fieldsV1 of each entry of managedFields. Similar objects have equal sets, and share one copy.
	fieldSets []unique.Handle[string]
}

// Pack converts an object to the form that the cache holds. It does not change its argument.
func Pack(object *unstructured.Unstructured) (*Object, error) {
	packed := &Object{Ref: names.RefOf(object)}
	if err := packed.fill(object.Object); err != nil {
		return nil, fmt.Errorf("caching %s: %w", packed.Ref, err)
	}
	return packed, nil
}

func (o *Object) fill(content map[string]any) (err error) {
	metadata, _ := content["metadata"].(map[string]any)
	if metadata == nil {
		return errors.New("it has no metadata")
	}
	content, metadata = maps.Clone(content), maps.Clone(metadata)
	content["metadata"] = metadata

	entries, _ := metadata["managedFields"].([]any)
	delete(metadata, "managedFields")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(metadata, &o.ObjectMeta); err != nil {
		return err
	}
	internKeys(&o.ObjectMeta)
	delete(metadata, "labels")
	delete(metadata, "annotations")
	if len(entries) > 0 {
		metadata["managedFields"], err = o.takeFieldSets(entries)
	}
	if err == nil {
		o.content, err = json.Marshal(content)
	}
	return err
}

// takeFieldSets stores the field set of each entry of managedFields, and returns the entries without them.
func (o *Object) takeFieldSets(entries []any) ([]any, error) {
	var rest []any
	for _, item := range entries {
		entry, ok := item.(map[string]any)
		if !ok {
			return nil, errors.New("an entry of its managedFields is not an object")
		}
		set, err := json.Marshal(entry["fieldsV1"])
		if err != nil {
			return nil, err
		}
		entry = maps.Clone(entry)
		delete(entry, "fieldsV1")
		rest = append(rest, entry)
		o.fieldSets = append(o.fieldSets, unique.Make(string(set)))

		var owner metav1.ManagedFieldsEntry
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(entry, &owner); err != nil {
			return nil, err
		}
		o.FilesAppliedAt = max(o.FilesAppliedAt, managedfields.FilesAppliedAt(owner))
		if owner.Subresource != "status" {
			o.Authored += maphash.Bytes(seed, set)
		}
		if !o.Applied && managedfields.IsOurs(owner) {
			o.Applied, o.Owned = true, maphash.Bytes(seed, set)
		}
	}
	return rest, nil
}

// GetObjectKind implements runtime.Object.
func (*Object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. An Object is never changed, so it needs no copy.
func (o *Object) DeepCopyObject() runtime.Object { return o }

// Unpack returns the whole object, as a copy that the caller may change.
func (o *Object) Unpack() *unstructured.Unstructured {
	object, metadata := o.unpackContent()
	entries, _ := metadata["managedFields"].([]any)
	for i, entry := range entries {
		if set := decode([]byte(o.fieldSets[i].Value())); set != nil {
			entry.(map[string]any)["fieldsV1"] = set
		}
	}
	return object
}

// Reader is the code that an object is unpacked for, such as an interpreter.Rule.
type Reader interface {
	// Plain is true if the reader never looks at managedFields.
	Plain() bool
}

// UnpackFor is like Unpack, but leaves out managedFields if the reader does not need them.
func (o *Object) UnpackFor(reader Reader) *unstructured.Unstructured {
	if !reader.Plain() {
		return o.Unpack()
	}
	object, metadata := o.unpackContent()
	delete(metadata, "managedFields")
	return object
}

// PatchTo returns the merge patch that gives the object the labels and annotations of another. It applies only to this version of the object.
func (o *Object) PatchTo(marked metav1.Object) ([]byte, error) {
	before := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: o.ResourceVersion, Labels: o.Labels, Annotations: o.Annotations}}
	after := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: marked.GetLabels(), Annotations: marked.GetAnnotations()}}
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
}

func (o *Object) unpackContent() (object *unstructured.Unstructured, metadata map[string]any) {
	object = &unstructured.Unstructured{Object: decode(o.content)}
	object.SetLabels(o.Labels)
	object.SetAnnotations(o.Annotations)
	return object, object.Object["metadata"].(map[string]any)
}

// decode cannot fail, because Pack has encoded the data.
func decode(data []byte) (content map[string]any) {
	utilruntime.Must(utiljson.Unmarshal(data, &content))
	return content
}

// Compact is a transform for an informer of typed objects. It drops managedFields, and shares the keys of labels and annotations.
func Compact(item any) (any, error) {
	// An informer may pass an object that is already in its cache, and that must not be written to.
	if object, ok := item.(metav1.Object); ok && object.GetManagedFields() != nil {
		object.SetManagedFields(nil)
		internKeys(object)
	}
	return item, nil
}

// internKeys makes objects share one copy of each key. The same long keys are on every Work and delivered object.
func internKeys(object metav1.Object) {
	for _, entries := range []map[string]string{object.GetLabels(), object.GetAnnotations()} {
		for key, value := range entries {
			// Assigning to an existing entry also replaces its key.
			entries[unique.Make(key).Value()] = value
		}
	}
}
