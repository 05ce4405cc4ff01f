package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

const acceptReceipt = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + runtime.ContentTypeJSON

var metadataDecoder = func() runtime.Decoder {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(metav1.SchemeGroupVersion, &metav1.PartialObjectMetadata{})
	return protobuf.NewSerializer(scheme, scheme)
}()

type receiptKey struct{}

// WantReceipt has a write of this kind, if it goes through Receipts, answered with no more than what the server sets in its metadata.
// That spares the server the encoding of an object that the caller has already, and the caller its decoding.
func WantReceipt(ctx context.Context, kind schema.GroupVersionKind) context.Context {
	return context.WithValue(ctx, receiptKey{}, kind)
}

// Receipts is the transport for WantReceipt. It is below the client, which then keeps its own record of what was written.
type Receipts struct{ Next http.RoundTripper }

// RoundTrip implements http.RoundTripper.
func (r Receipts) RoundTrip(request *http.Request) (*http.Response, error) {
	kind, wanted := request.Context().Value(receiptKey{}).(schema.GroupVersionKind)
	if !wanted || request.Method == http.MethodGet {
		return r.Next.RoundTrip(request)
	}
	asking := *request
	asking.Header = request.Header.Clone()
	asking.Header.Set("Accept", acceptReceipt)
	response, err := r.Next.RoundTrip(&asking)
	if err != nil || !strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	if _ = response.Body.Close(); err != nil {
		return nil, err
	}
	// Anything else, such as a Status, is for the client to read.
	var whole metav1.PartialObjectMetadata
	if _, _, err := metadataDecoder.Decode(body, nil, &whole); err == nil {
		receipt := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: whole.Namespace, Name: whole.Name}}
		receipt.SetGroupVersionKind(kind)
		Stamp(&receipt, &whole)
		if body, err = json.Marshal(&receipt); err != nil {
			return nil, err
		}
		response.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

// WrappedRoundTripper implements net.RoundTripperWrapper.
func (r Receipts) WrappedRoundTripper() http.RoundTripper { return r.Next }

// Stamp copies to an object what a receipt says.
func Stamp(object, receipt metav1.Object) {
	object.SetName(receipt.GetName())
	object.SetUID(receipt.GetUID())
	object.SetResourceVersion(receipt.GetResourceVersion())
	object.SetGeneration(receipt.GetGeneration())
	object.SetCreationTimestamp(receipt.GetCreationTimestamp())
}
