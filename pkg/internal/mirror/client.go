package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/quickjson"
	"github.com/navarch-io/navarch/pkg/internal/wire"
)

// Client is a dynamic client whose watches give an *Object, packed straight from what the server sent.
type Client struct {
	dynamic.Interface
	writer *wire.Writer
}

// NewClient is dynamic.NewForConfigAndClient.
func NewClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	raw, err := wire.Client(config, httpClient, func(data []byte) (runtime.Object, error) { return packAnswer(data) })
	if err != nil {
		return nil, err
	}
	writer, err := wire.NewWriter(config, httpClient)
	return &Client{Interface: dynamic.New(raw), writer: writer}, err
}

// packAnswer refuses what a server may send in place of an object.
func packAnswer(data []byte) (*Object, error) {
	object, err := packOnce(data)
	if err == nil && (object.Ref.Kind == "" || object.Ref.Kind == "Status" && object.Ref.Group == "") {
		return nil, errors.New("the server's answer is not an object")
	}
	return object, err
}

// Client reads and writes the kind's objects in the server itself.
func (k *Kind) Client(namespace string) dynamic.ResourceInterface {
	return k.mirror.client.Resource(k.GroupVersionResource).Namespace(namespace)
}

// Apply is a forced server-side apply. It, MergePatch and UpdateStatus record the answer as Wrote does.
func (k *Kind) Apply(ctx context.Context, object *unstructured.Unstructured) (*Object, error) {
	body, err := quickjson.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return k.write(ctx, names.RefOf(object), wire.Write{Method: http.MethodPatch, ContentType: string(types.ApplyPatchType), Query: wire.Unchecked + "&force=true", Body: forYAML(body)})
}

// MergePatch sends a JSON merge patch.
func (k *Kind) MergePatch(ctx context.Context, ref names.Ref, patch []byte) (*Object, error) {
	return k.write(ctx, ref, wire.Write{Method: http.MethodPatch, ContentType: string(types.MergePatchType), Query: wire.Unchecked, Body: patch})
}

// UpdateStatus replaces the object's status.
func (k *Kind) UpdateStatus(ctx context.Context, object *unstructured.Unstructured) (*Object, error) {
	body, err := quickjson.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return k.write(ctx, names.RefOf(object), wire.Write{Method: http.MethodPut, Subresource: "status", ContentType: runtime.ContentTypeJSON, Query: wire.Unchecked, Body: body})
}

// forYAML escapes what JSON may hold as it is, but YAML, as which a server reads an apply, refuses or takes for a line's end.
func forYAML(body []byte) []byte {
	var escaped []byte
	for {
		at := bytes.IndexFunc(body, func(r rune) bool {
			return r >= 0x7f && (r <= 0x9f || strings.ContainsRune("\u2028\u2029\ufeff\ufffe\uffff", r))
		})
		if at < 0 && escaped == nil {
			return body
		} else if at < 0 {
			return append(escaped, body...)
		}
		r, size := utf8.DecodeRune(body[at:])
		escaped, body = fmt.Appendf(escaped, `%s\u%04x`, body[:at], r), body[at+size:]
	}
}

func (k *Kind) write(ctx context.Context, ref names.Ref, write wire.Write) (object *Object, err error) {
	write.Resource, write.Namespace, write.Name, write.Accept = k.GroupVersionResource, ref.Namespace, ref.Name, runtime.ContentTypeJSON
	err = k.mirror.client.writer.Send(ctx, write, func(answer []byte) (err error) {
		object, err = packAnswer(answer)
		return err
	})
	if err != nil {
		return nil, err
	}
	k.keep(object)
	return object, nil
}
