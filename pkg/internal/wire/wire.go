// Package wire makes API clients that decode with quickjson. client-go's own scan each event of a watch ten times.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/quickjson"
)

// Decoder makes an object of what a watch sends. What it refuses is left to the standard decoder.
type Decoder func(data []byte) (runtime.Object, error)

// Watcher watches a resource in all namespaces. empty returns a new object of its type.
func Watcher(config *rest.Config, httpClient *http.Client, resource schema.GroupVersionResource, empty func() runtime.Object) (cache.WatchFuncWithContext, error) {
	client, err := Client(config, httpClient, func(data []byte) (runtime.Object, error) {
		object := empty()
		return object, cmp.Or(quickjson.Unmarshal(data, object), checkKind(object))
	})
	return func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		return dynamic.New(client).Resource(resource).Watch(ctx, options)
	}, err
}

// Client is for dynamic.New.
func Client(config *rest.Config, httpClient *http.Client, decode Decoder) (*rest.RESTClient, error) {
	config = dynamic.ConfigFor(config)
	media := slices.Clone(config.NegotiatedSerializer.SupportedMediaTypes())
	for i, standard := range media {
		if standard.MediaType == runtime.ContentTypeJSON {
			media[i].Serializer = objects{standard.Serializer, decode}
			media[i].StreamSerializer = &runtime.StreamSerializerInfo{EncodesAsText: true, Serializer: events{standard.Serializer}, Framer: framer{standard.StreamSerializer.Framer}}
		}
	}
	config.NegotiatedSerializer = negotiator{config.NegotiatedSerializer, media}
	return rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
}

type negotiator struct {
	runtime.NegotiatedSerializer
	media []runtime.SerializerInfo
}

func (n negotiator) SupportedMediaTypes() []runtime.SerializerInfo { return n.media }

type objects struct {
	runtime.Serializer
	decode Decoder
}

// Decode leaves to the standard decoder all that is not one object: a Status, a list, and whatever is malformed.
func (o objects) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, err := into, errNoObject
	if content, ok := into.(*unstructured.Unstructured); ok {
		content.Object, err = quickjson.Object(data)
		err = cmp.Or(err, checkKind(content))
	} else if into == nil {
		object, err = o.decode(data)
	}
	if err != nil {
		return o.Serializer.Decode(data, defaults, into)
	}
	return object, new(object.GetObjectKind().GroupVersionKind()), nil
}

var errNoObject = errors.New("it is not one object")

func checkKind(object runtime.Object) error {
	if kind := object.GetObjectKind().GroupVersionKind().Kind; kind == "" || kind == "Status" {
		return errNoObject
	}
	return nil
}

type events struct{ runtime.Serializer }

func (events) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if event, ok := into.(*metav1.WatchEvent); ok && split(data, event) {
		return into, nil, nil
	}
	return into, nil, quickjson.Unmarshal(data, into)
}

// split takes apart an event that is laid out as API servers write them, without reading its object.
// That stays in the watch's buffer, and is decoded before the next is read.
func split(data []byte, event *metav1.WatchEvent) bool {
	rest, typed := bytes.CutPrefix(data, []byte(`{"type":"`))
	kind, rest, _ := bytes.Cut(rest, []byte(`"`))
	object, next := bytes.CutPrefix(rest, []byte(`,"object":`))
	if !typed || !next || !bytes.HasSuffix(object, []byte("}}")) || bytes.ContainsRune(kind, '\\') {
		return false
	}
	event.Type, event.Object.Raw = string(kind), object[:len(object)-1]
	return true
}
