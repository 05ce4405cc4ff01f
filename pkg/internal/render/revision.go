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

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
)

// Revision is a template's content as members get it. It is never changed once made.
type Revision struct {
	content *unstructured.Unstructured
	// Hash leaves out the replica count and our marks.
	Hash string
	// TemplateHash changes with every edit that a user makes, scaling included, and with no other.
	TemplateHash string
}

// NewRevision takes a template's content.
func NewRevision(template *unstructured.Unstructured) (Revision, error) {
	content := interpret.Prune(template)
	Unmark(content)

	unscaled := content.DeepCopy()
	interpret.SetReplicas(unscaled, 0)
	hash, err := Hash(unscaled)
	if err != nil {
		return Revision{}, err
	}

	edited := content.DeepCopy()
	filterKeys(edited, func(key string) bool {
		return strings.Contains(key, ".karmada.io") && key != policyv1alpha1.NamespaceSkipAutoPropagationLabel
	})
	templateHash, err := Hash(edited)
	return Revision{content: content, Hash: hash, TemplateHash: templateHash}, err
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
	if action, ok := annotations[v1alpha1.OnDriftAnnotation]; ok && action != v1alpha1.OnDriftRevert {
		return fmt.Errorf("the annotation %s is %q, and only Revert is supported yet: remove it", v1alpha1.OnDriftAnnotation, action)
	}
	return nil
}

// filterKeys removes labels and annotations, and a map that is left empty.
func filterKeys(object *unstructured.Unstructured, remove func(key string) bool) {
	filter := func(m map[string]string) map[string]string {
		maps.DeleteFunc(m, func(key, _ string) bool { return remove(key) })
		if len(m) == 0 {
			return nil
		}
		return m
	}
	object.SetLabels(filter(object.GetLabels()))
	object.SetAnnotations(filter(object.GetAnnotations()))
}
