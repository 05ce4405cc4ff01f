// Package render decides what a member's copy of a template is, and whose a member's object is.
package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/override"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// Revision is a template's content with its overrides. It is never changed once made.
type Revision struct {
	content   *unstructured.Unstructured
	overrides []*override.Policy
	// generation is that of the template that it was taken from, and past is set if the template has moved on.
	generation int64
	past       bool
	// Hash leaves out the replica count and our marks. A Copy that overrides have changed has its own.
	Hash string
	// TemplateHash changes with every edit that a user makes, scaling included, and with no other.
	TemplateHash string
}

// NewRevision takes a template's content.
func NewRevision(template *unstructured.Unstructured) (Revision, error) {
	content := interpret.Prune(template)
	Unmark(content)

	hash, err := unscaledHash(content)
	if err != nil {
		return Revision{}, err
	}

	edited := withOwnMetadata(content)
	filterKeys(edited, func(key string) bool {
		return strings.Contains(key, ".karmada.io") && key != policyv1alpha1.NamespaceSkipAutoPropagationLabel
	})
	if salt := interpret.Annotation(template, v1alpha1.HashSaltAnnotation); salt != "" {
		Annotate(edited, v1alpha1.HashSaltAnnotation, salt)
	}
	templateHash, err := Hash(edited)
	return Revision{content: content, generation: template.GetGeneration(), Hash: hash, TemplateHash: templateHash}, err
}

// With returns the revision with those of the policies that match its template.
func (r Revision) With(template *unstructured.Unstructured, policies []*override.Policy) Revision {
	if r.overrides = nil; len(policies) > 0 {
		r.overrides = override.Select(names.RefOf(template), template.GetLabels(), policies)
	}
	return r
}

// Salt gives a Secret a salt unless it has one, and returns it. Other kinds get none.
// Without it, whoever may read bindings could test guesses of the Secret's data against TemplateHash.
func Salt(template *unstructured.Unstructured, random func() string) string {
	salt := interpret.Annotation(template, v1alpha1.HashSaltAnnotation)
	if salt == "" && template.GroupVersionKind().GroupKind() == interpret.Secret {
		salt = random()
		Annotate(template, v1alpha1.HashSaltAnnotation, salt)
	}
	return salt
}

func unscaledHash(object *unstructured.Unstructured) (string, error) {
	unscaled := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	if spec, ok := object.Object["spec"].(map[string]any); ok {
		unscaled.Object["spec"] = maps.Clone(spec)
	}
	interpret.SetReplicas(unscaled, 0)
	return Hash(unscaled)
}

// Hash identifies an object's content.
func Hash(object *unstructured.Unstructured) (string, error) {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(object.Object); err != nil {
		return "", fmt.Errorf("encoding %s: %w", object.GetKind(), err)
	}
	return hex.EncodeToString(hash.Sum(nil)[:10]), nil
}

// Check refuses a template that asks, by annotation, for something that Navarch would not do.
func Check(annotations map[string]string) error {
	if mode, ok := annotations[v1alpha1.StatusAnnotation]; ok && mode != v1alpha1.StatusSum && mode != v1alpha1.StatusPerMember {
		return fmt.Errorf("the annotation %s is %q: use Sum or PerMember", v1alpha1.StatusAnnotation, mode)
	}
	if action, ok := annotations[v1alpha1.OnDriftAnnotation]; ok && action != v1alpha1.OnDriftRevert && action != v1alpha1.OnDriftReport {
		return fmt.Errorf("the annotation %s is %q: use Revert or Report", v1alpha1.OnDriftAnnotation, action)
	}
	return volume.Check(annotations)
}

// withOwnMetadata is a copy of which only the metadata may be changed.
func withOwnMetadata(object *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(object.Object)
	if metadata, ok := content["metadata"]; ok {
		content["metadata"] = runtime.DeepCopyJSONValue(metadata)
	}
	return &unstructured.Unstructured{Object: content}
}

// filterKeys removes labels and annotations, and a map that is left empty.
func filterKeys(object *unstructured.Unstructured, remove func(key string) bool) {
	for _, field := range []string{"labels", "annotations"} {
		entries := textEntries(object, field)
		if maps.DeleteFunc(entries, func(key string, _ any) bool { return remove(key) }); len(entries) == 0 {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
	}
}
