package wire

import (
	"bytes"
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/quickjson"
)

// AcceptReceipt has a write answered with only its object's metadata.
// That spares the server the encoding of an object that the caller has already, and the caller its decoding.
const AcceptReceipt = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + runtime.ContentTypeJSON

// Receipt is what a server sets in the metadata of an object that it stores. It is empty if the object has been removed.
type Receipt struct {
	Name            string      `json:"name"`
	UID             types.UID   `json:"uid"`
	ResourceVersion string      `json:"resourceVersion"`
	Generation      int64       `json:"generation"`
	Created         metav1.Time `json:"creationTimestamp"`
}

// Stamp copies it to the object that was written.
func (r Receipt) Stamp(object metav1.Object) {
	object.SetName(r.Name)
	object.SetUID(r.UID)
	object.SetResourceVersion(r.ResourceVersion)
	object.SetGeneration(r.Generation)
	object.SetCreationTimestamp(r.Created)
}

var errNoReceipt = errors.New("the server's answer is not an object")

// ReadReceipt reads the answer to AcceptReceipt. It passes over labels, annotations and managedFields, which are most of it.
func ReadReceipt(answer []byte) (receipt Receipt, err error) {
	envelope, binary := bytes.CutPrefix(answer, []byte("k8s\x00"))
	if !binary {
		head := struct {
			Kind     string   `json:"kind"`
			Metadata *Receipt `json:"metadata"`
		}{Metadata: &receipt}
		if err = quickjson.Unmarshal(answer, &head); err == nil && head.Kind == "" {
			err = errNoReceipt
		}
		if status := new(metav1.Status); head.Kind == "Status" && json.Unmarshal(answer, status) == nil && status.Status == metav1.StatusFailure {
			// A proxy may send that with the code of a success.
			err = apierrors.FromObject(status)
		}
		return receipt, err
	}
	// The numbers are those of runtime.Unknown, PartialObjectMetadata and ObjectMeta.
	if string(field(field(envelope, 1), 2)) == "Status" {
		return receipt, nil
	}
	metadata := field(field(envelope, 2), 1)
	generation, _ := protowire.ConsumeVarint(field(metadata, 7))
	receipt = Receipt{Name: string(field(metadata, 1)), UID: types.UID(field(metadata, 5)), ResourceVersion: string(field(metadata, 6)), Generation: int64(generation)}
	if receipt.Name == "" {
		return receipt, errNoReceipt
	}
	return receipt, receipt.Created.Unmarshal(field(metadata, 8))
}

// field returns the content of a message's field, or nil.
func field(message []byte, wanted protowire.Number) []byte {
	for {
		number, kind, tag := protowire.ConsumeTag(message)
		if tag < 0 {
			return nil
		}
		size := protowire.ConsumeFieldValue(number, kind, message[tag:])
		if size < 0 {
			return nil
		}
		if value := message[tag : tag+size]; number == wanted {
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			return value
		}
		message = message[tag+size:]
	}
}
