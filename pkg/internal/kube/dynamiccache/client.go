package dynamiccache

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Client returns a client for the kind's objects in the server. It bypasses the cache.
func (k *Kind) Client(namespace string) dynamic.ResourceInterface {
	return k.cache.client.Resource(k.GroupVersionResource).Namespace(namespace)
}

// Apply is a forced server-side apply. Like MergePatch and UpdateStatus, it stores the server's answer in the cache.
func (k *Kind) Apply(ctx context.Context, object *unstructured.Unstructured) (*Object, error) {
	return k.storeAnswer(k.apply(ctx, object))
}

// TryApply is Apply as a dry run.
func (k *Kind) TryApply(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return k.apply(ctx, object, metav1.DryRunAll)
}

func (k *Kind) apply(ctx context.Context, object *unstructured.Unstructured, dryRun ...string) (*unstructured.Unstructured, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	// The escapes could take a ConfigMap of XML over the server's limit for a request.
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object.Object); err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: names.FieldManager, FieldValidation: metav1.FieldValidationIgnore, Force: new(true), DryRun: dryRun}
	return k.Client(object.GetNamespace()).Patch(ctx, object.GetName(), types.ApplyPatchType, forYAML(body.Bytes()), options)
}

// MergePatch sends a JSON merge patch.
func (k *Kind) MergePatch(ctx context.Context, ref names.Ref, patch []byte) (*Object, error) {
	options := metav1.PatchOptions{FieldManager: names.FieldManager, FieldValidation: metav1.FieldValidationIgnore}
	return k.storeAnswer(k.Client(ref.Namespace).Patch(ctx, ref.Name, types.MergePatchType, patch, options))
}

// EditMetadata patches this version of an object with what edit does to its labels and annotations. If that is nothing, it returns the object.
func (k *Kind) EditMetadata(ctx context.Context, object *Object, edit func(metav1.Object)) (*Object, error) {
	edited := &metav1.ObjectMeta{Labels: maps.Clone(object.Labels), Annotations: maps.Clone(object.Annotations)}
	edit(edited)
	if maps.Equal(object.Labels, edited.Labels) && maps.Equal(object.Annotations, edited.Annotations) {
		return object, nil
	}
	patch, err := object.PatchTo(edited)
	if err != nil {
		return nil, err
	}
	return k.MergePatch(ctx, object.Ref, patch)
}

// UpdateStatus replaces the object's status.
func (k *Kind) UpdateStatus(ctx context.Context, object *unstructured.Unstructured) (*Object, error) {
	options := metav1.UpdateOptions{FieldManager: names.FieldManager, FieldValidation: metav1.FieldValidationIgnore}
	return k.storeAnswer(k.Client(object.GetNamespace()).UpdateStatus(ctx, object, options))
}

func (k *Kind) storeAnswer(answer *unstructured.Unstructured, err error) (*Object, error) {
	if err != nil {
		return nil, err
	}
	return k.Wrote(answer)
}

// forYAML escapes the characters that JSON allows but YAML refuses or reads as a line break. A server parses an apply as YAML.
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
