package mirror

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/fields"
)

// head is what is read of an object as it is packed: its metadata, and where its bulky parts are.
type head struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		metav1.ObjectMeta `json:",inline"`
		Annotations       annotations `json:"annotations"`
		ManagedFields     owners      `json:"managedFields"`
	} `json:"metadata"`
	Spec spec `json:"spec"`
}

// span is where in a document a field's value is, from the end of its name. It is empty if there is no such field.
type span struct{ from, to int32 }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (s *span) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return s.around(decoder, func() error { _, err := decoder.ReadValue(); return err })
}

func (s *span) around(decoder *jsontext.Decoder, read func() error) error {
	s.from = int32(decoder.InputOffset())
	err := read()
	s.to = int32(decoder.InputOffset())
	return err
}

// blank shortens a document in place, with 0 for the value of each span.
func blank(document []byte, first, second span) []byte {
	if first.from > second.from {
		first, second = second, first
	}
	for _, s := range []span{second, first} {
		if s.to > s.from {
			document = append(append(document[:s.from], ":0"...), document[s.to:]...)
		}
	}
	return document
}

// annotations lacks the marks on a delivered object that are read only from the whole of it, if at all. They are half of its metadata.
type annotations map[string]string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (a *annotations) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '{' {
		return json.UnmarshalDecode(decoder, (*map[string]string)(a))
	}
	*a = annotations{}
	var key, value string
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' {
		if err = json.UnmarshalDecode(decoder, &key); err != nil {
			break
		}
		switch key {
		case workv1alpha2.ManagedLabels, workv1alpha2.ManagedAnnotation,
			workv1alpha2.ResourceTemplateUIDAnnotation, workv1alpha2.ResourceTemplateGenerationAnnotationKey,
			workv1alpha2.ResourceBindingNamespaceAnnotationKey, workv1alpha2.ResourceBindingNameAnnotationKey:
			err = decoder.SkipValue()
		default:
			err = json.UnmarshalDecode(decoder, &value)
			(*a)[key] = value
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// owners is managedFields.
type owners struct {
	all, ours span
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (o *owners) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var entries []struct {
		Manager     string                            `json:"manager"`
		Operation   metav1.ManagedFieldsOperationType `json:"operation"`
		Subresource string                            `json:"subresource"`
		Fields      span                              `json:"fieldsV1"`
	}
	err := o.all.around(decoder, func() error { return json.UnmarshalDecode(decoder, &entries) })
	for _, entry := range entries {
		if o.ours == (span{}) && fields.IsOurs(metav1.ManagedFieldsEntry{Manager: entry.Manager, Operation: entry.Operation, Subresource: entry.Subresource}) {
			o.ours = entry.Fields
		}
	}
	return err
}

// spec may be anything, as a kind's schema pleases.
type spec struct{ template span }

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (s *spec) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '{' {
		return decoder.SkipValue()
	}
	return json.UnmarshalDecode(decoder, &struct {
		Template *span `json:"template"`
	}{&s.template})
}
