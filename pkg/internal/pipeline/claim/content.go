package claim

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// ownKeys are the label and annotation keys that Navarch puts on a template or its copies.
var ownKeys = sets.New(
	names.ManagedLabel, workv1alpha2.WorkPermanentIDLabel,
	workv1alpha2.ResourceBindingPermanentIDLabel, workv1alpha2.ClusterResourceBindingPermanentIDLabel,
	workv1alpha2.WorkNamespaceAnnotation, workv1alpha2.WorkNameAnnotation,
	workv1alpha2.ResourceBindingNamespaceAnnotationKey, workv1alpha2.ResourceBindingNameAnnotationKey,
	workv1alpha2.ClusterResourceBindingAnnotationKey,
	workv1alpha2.ResourceTemplateUIDAnnotation, workv1alpha2.ResourceTemplateGenerationAnnotationKey,
	workv1alpha2.ManagedLabels, workv1alpha2.ManagedAnnotation,
	v1alpha1.HubAnnotation, v1alpha1.TakeOverAnnotation, v1alpha1.ReleasedByAnnotation, v1alpha1.ManifestHashAnnotation,
	v1alpha1.RevisionAnnotation, v1alpha1.LazyHoldAnnotation, v1alpha1.PullSecretsAnnotation, v1alpha1.TolerationsAnnotation,
	v1alpha1.BlockedAnnotation, v1alpha1.HashSaltAnnotation, v1alpha1.AutoscaledByAnnotation, v1alpha1.SetReplicasAnnotation,
	v1alpha1.OrdinalOffsetAnnotation,
	v1alpha1.RestoredDefaultsAnnotation, v1alpha1.MembersPartAnnotation,
).Insert(Labels...).Insert(Annotations...)

// IsMark reports whether a label or annotation is one of Navarch's.
func IsMark(key string) bool { return ownKeys.Has(key) }

// Unmark takes Navarch's labels and annotations off an object.
func Unmark(object *unstructured.Unstructured) { names.RemoveKeys(object, IsMark) }

// Content is the part of a template that members get, with the hashes that identify it.
type Content struct {
	// Object has no status, and none of Navarch's labels and annotations.
	Object *unstructured.Unstructured
	// Hash leaves out the replica count.
	Hash string
	// TemplateHash changes with every edit that a user makes, scaling included, and with no other.
	TemplateHash string
}

// ContentOf returns a copy of a template's content.
func ContentOf(template *unstructured.Unstructured) (Content, error) {
	object := interpreter.Prune(template)
	Unmark(object)
	hash, err := UnscaledHash(object)
	if err != nil {
		return Content{}, err
	}

	edited := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	edited.Object["metadata"] = runtime.DeepCopyJSONValue(object.Object["metadata"])
	names.RemoveKeys(edited, func(key string) bool {
		return strings.Contains(key, ".karmada.io") && key != policyv1alpha1.NamespaceSkipAutoPropagationLabel
	})
	if salt := template.GetAnnotations()[v1alpha1.HashSaltAnnotation]; salt != "" {
		names.Annotate(edited, v1alpha1.HashSaltAnnotation, salt)
	}
	templateHash, err := Hash(edited)
	return Content{Object: object, Hash: hash, TemplateHash: templateHash}, err
}

// UnscaledHash is the Hash of an object without its replica count.
func UnscaledHash(object *unstructured.Unstructured) (string, error) {
	unscaled := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	if spec, ok := object.Object["spec"].(map[string]any); ok {
		unscaled.Object["spec"] = maps.Clone(spec)
	}
	interpreter.SetReplicas(unscaled, 0)
	return Hash(unscaled)
}

// Hash identifies an object's content. Hashes are stored, so the encoding must never change, not even its final newline.
func Hash(object *unstructured.Unstructured) (string, error) {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(object.Object); err != nil {
		return "", fmt.Errorf("encoding %s: %w", object.GetKind(), err)
	}
	return hex.EncodeToString(hash.Sum(nil)[:10]), nil
}

// Salt gives a Secret a salt unless it has one, and returns it. Other kinds get none.
// Without it, whoever may read bindings could test guesses of the Secret's data against TemplateHash.
func Salt(template *unstructured.Unstructured, random func() string) string {
	salt := template.GetAnnotations()[v1alpha1.HashSaltAnnotation]
	if salt == "" && template.GroupVersionKind().GroupKind() == interpreter.Secret {
		salt = random()
		names.Annotate(template, v1alpha1.HashSaltAnnotation, salt)
	}
	return salt
}

// Check refuses a template that asks, by annotation, for something that Navarch would not do.
func Check(annotations map[string]string) error {
	oneOf := func(key string, values ...string) error {
		if value, set := annotations[key]; set && !slices.Contains(values, value) {
			last := len(values) - 1
			return fmt.Errorf("the annotation %s is %q: use %s or %s", key, value, strings.Join(values[:last], ", "), values[last])
		}
		return nil
	}
	_, pathErr := interpreter.ParseFieldPaths(annotations[v1alpha1.MemberFieldsAnnotation], "")
	return cmp.Or(pathErr,
		oneOf(v1alpha1.StatusAnnotation, v1alpha1.StatusSum, v1alpha1.StatusPerMember),
		oneOf(v1alpha1.OnDriftAnnotation, v1alpha1.OnDriftRevert, v1alpha1.OnDriftReport),
		oneOf(v1alpha1.VolumesAnnotation, v1alpha1.VolumesPinned, v1alpha1.VolumesKeep, v1alpha1.VolumesDisposable))
}
