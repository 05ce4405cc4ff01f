package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	raw rest.Interface
}

// NewClient is dynamic.NewForConfigAndClient.
func NewClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	raw, err := wire.Client(config, httpClient, func(data []byte) (runtime.Object, error) { return packAnswer(data) })
	return &Client{Interface: dynamic.New(raw), raw: raw}, err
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
	return k.send(ctx, k.mirror.client.raw.Patch(types.ApplyPatchType).Param("force", "true"), object)
}

// MergePatch sends a JSON merge patch.
func (k *Kind) MergePatch(ctx context.Context, ref names.Ref, patch []byte) (*Object, error) {
	return k.write(ctx, k.mirror.client.raw.Patch(types.MergePatchType).Body(patch), ref)
}

// UpdateStatus replaces the object's status.
func (k *Kind) UpdateStatus(ctx context.Context, object *unstructured.Unstructured) (*Object, error) {
	return k.send(ctx, k.mirror.client.raw.Put().SubResource("status").SetHeader("Content-Type", runtime.ContentTypeJSON), object)
}

func (k *Kind) send(ctx context.Context, request *rest.Request, object *unstructured.Unstructured) (*Object, error) {
	body, err := quickjson.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return k.write(ctx, request.Body(forYAML(body)), names.RefOf(object))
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

func (k *Kind) write(ctx context.Context, request *rest.Request, ref names.Ref) (*Object, error) {
	root := "/apis"
	if k.Group == "" {
		root = "/api"
	}
	// The check would have the server parse the body twice, for warnings that nobody reads. An apply refuses unknown fields all the same.
	request.Param("fieldValidation", metav1.FieldValidationIgnore)
	result := request.AbsPath(root, k.Group, k.Version).NamespaceIfScoped(ref.Namespace, ref.Namespace != metav1.NamespaceNone).
		Resource(k.Resource.Resource).Name(ref.Name).Param("fieldManager", names.FieldManager).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	answer, err := result.Raw()
	if err != nil {
		// Only Error reads the server's own reason.
		return nil, cmp.Or(result.Error(), err)
	}
	object, err := packAnswer(answer)
	if err == nil {
		k.keep(object)
	}
	return object, err
}
