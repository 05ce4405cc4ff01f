package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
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

// NewRevision takes a copy of a template's content.
func NewRevision(template *unstructured.Unstructured) (Revision, error) {
	content, err := claim.ContentOf(template)
	return Revision{content: content.Object, generation: template.GetGeneration(), Hash: content.Hash, TemplateHash: content.TemplateHash}, err
}

// With returns the revision with those of the policies that match its template.
func (r Revision) With(template *unstructured.Unstructured, policies []*override.Policy) Revision {
	r.overrides = nil
	if len(policies) > 0 {
		r.overrides = override.Select(names.RefOf(template), template.GetLabels(), policies)
	}
	return r
}

// OfNamespace returns a Namespace as a template, and its revision before any override.
func OfNamespace(namespace *corev1.Namespace) (*unstructured.Unstructured, Revision, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(namespace)
	if err != nil {
		return nil, Revision{}, err
	}
	template := &unstructured.Unstructured{Object: content}
	template.SetGroupVersionKind(interpreter.Namespace.WithVersion("v1"))
	revision, err := NewRevision(template)
	return template, revision, err
}

// The size limits of a stored revision. The packed form must fit in etcd after it is encoded as base64.
const (
	maxPackedBytes   = 1100 << 10
	maxUnpackedBytes = 32 << 20
)

// ErrDamaged is a stored revision that cannot be read, or is another object's.
var ErrDamaged = errors.New("its data is damaged")

// packed is the form in which a revision is stored. Later releases must still be able to read it.
type packed struct {
	Content    *unstructured.Unstructured `json:"content"`
	Overrides  []*override.Policy         `json:"overrides,omitempty"`
	Generation int64                      `json:"generation,omitempty"`
}

// Pack is a revision in the form in which it is stored.
func (r Revision) Pack() ([]byte, error) {
	raw, err := json.Marshal(packed{Content: r.content, Overrides: r.rules(), Generation: r.generation})
	if err != nil {
		return nil, err
	}
	data := compress(raw)
	if len(raw) > maxUnpackedBytes || len(data) > maxPackedBytes {
		return nil, fmt.Errorf("the object and its overrides are %d KiB, or %d KiB compressed, and a revision holds at most %d and %d: split it, or do not stage it",
			len(raw)>>10, len(data)>>10, maxUnpackedBytes>>10, maxPackedBytes>>10)
	}
	return data, nil
}

// rules are the override policies without the fields that have no effect on a copy.
func (r Revision) rules() (policies []*override.Policy) {
	for _, policy := range r.overrides {
		bare := &override.Policy{ObjectMeta: metav1.ObjectMeta{Namespace: policy.Namespace, Name: policy.Name}, Spec: policy.Spec}
		bare.Spec.ResourceSelectors = nil
		policies = append(policies, bare)
	}
	return policies
}

// Unpack reads an earlier revision of the same template, and gives it this one's scale. Its errors quote no content.
func (r Revision) Unpack(data []byte, rule interpreter.Rule) (Revision, error) {
	var stored packed
	raw, err := decompress(data)
	if err != nil || json.Unmarshal(raw, &stored) != nil || stored.Content == nil {
		return Revision{}, ErrDamaged
	}
	if names.RefOf(stored.Content) != names.RefOf(r.content) {
		return Revision{}, ErrDamaged
	}
	return r.earlier(stored, rule)
}

// FromWork is the revision that a Work of the same template has, with no overrides but those that went into it.
func (r Revision) FromWork(work *workv1alpha1.Work, rule interpreter.Rule) (Revision, error) {
	manifest, err := soleManifest(work)
	if err != nil {
		return Revision{}, err
	}
	manifest = divisionOf(work).undivided(manifest)
	if _, numbered := interpreter.OrdinalOffset(manifest); numbered {
		interpreter.SetOrdinalOffset(manifest, 0)
	}
	stored := packed{Content: manifest, Generation: generationOf(manifest)}
	Release(manifest)
	if value := r.content.GetAnnotations()[resolutionKey]; value != "" {
		names.Annotate(manifest, resolutionKey, value)
	}
	// The Work has only its member's share of a Job's completions.
	if completions, ok := interpreter.Completions(r.content); ok {
		interpreter.SetCompletions(manifest, completions)
	}
	return r.earlier(stored, rule)
}

// Overrides are the policies that went into it, in order.
func (r Revision) Overrides() []*override.Policy { return r.overrides }

// WithOverridesOf returns the revision with another's overrides.
func (r Revision) WithOverridesOf(other Revision) Revision {
	r.overrides = other.overrides
	return r
}

func (r Revision) earlier(stored packed, rule interpreter.Rule) (Revision, error) {
	if scalable(rule) {
		now, nowErr := rule.Needs(r.content)
		then, err := rule.Needs(stored.Content)
		if err = errors.Join(nowErr, err); err == nil && then.Replicas != now.Replicas {
			err = rule.SetReplicas(stored.Content, now.Replicas)
		}
		if err != nil {
			return Revision{}, err
		}
	}
	if retain := r.content.GetLabels()[names.RetainReplicasLabel]; retain != stored.Content.GetLabels()[names.RetainReplicasLabel] {
		names.Label(stored.Content, names.RetainReplicasLabel, retain)
		claim.Unmark(stored.Content) // This removes the labels if none is left.
	}
	hash, err := claim.UnscaledHash(stored.Content)
	return Revision{content: stored.Content, overrides: stored.Overrides, generation: stored.Generation, past: true, Hash: hash, TemplateHash: r.TemplateHash}, err
}

// scalable reports whether a kind's replica count can be told from the rest of its content.
func scalable(rule interpreter.Rule) bool {
	_, reads := rule.Script(interpreter.GetReplicas)
	_, writes := rule.Script(interpreter.ReviseReplica)
	return rule.HasReplicas() && (!reads || writes || rule.Definition().SpecReplicasPath != "")
}

// Changes says in which parts a revision differs from an earlier one, its scale aside.
func (r Revision) Changes(earlier Revision, rule interpreter.Rule) (template, overrides bool, err error) {
	alike, err := Alike(r.content, earlier.content, rule)
	// This cannot fail, because the rules came from an API server as JSON.
	now, _ := json.Marshal(r.rules())
	then, _ := json.Marshal(earlier.rules())
	return !alike, !SameJSON(now, then), err
}

// ChangesBeyondLabels reports whether a revision's template differs from an earlier one's in more than its labels and its scale.
func (r Revision) ChangesBeyondLabels(earlier Revision, rule interpreter.Rule) (bool, error) {
	now, then := r.content.DeepCopy(), earlier.content.DeepCopy()
	now.SetLabels(nil)
	then.SetLabels(nil)
	alike, err := Alike(now, then, rule)
	return !alike, err
}

// Alike reports whether two versions of an object differ only in their scale and in Navarch's marks.
// Revision.Hash cannot tell that, because it includes the replica count of a kind that is not built in.
func Alike(a, b *unstructured.Unstructured, rule interpreter.Rule) (bool, error) {
	var hashes [2]string
	for i, object := range []*unstructured.Unstructured{a.DeepCopy(), b.DeepCopy()} {
		names.Label(object, names.RetainReplicasLabel, "")
		claim.Unmark(object)
		var err error
		if scalable(rule) {
			err = rule.SetReplicas(object, 1)
		}
		if err == nil {
			hashes[i], err = claim.UnscaledHash(object)
		}
		if err != nil {
			return false, err
		}
	}
	return hashes[0] == hashes[1], nil
}

// Has reports whether a Work has a copy's content, whatever its scale.
func Has(work *workv1alpha1.Work, made Copy, rule interpreter.Rule) (bool, error) {
	manifest, err := soleManifest(work)
	if err != nil {
		return false, err
	}
	wanted := made.Manifest.DeepCopy()
	Release(manifest)
	Release(wanted)
	return Alike(divisionOf(work).undivided(manifest), made.division.undivided(wanted), rule)
}

// setShare gives a Work another share of the content that it has, unless an override has set its count.
func setShare(work *workv1alpha1.Work, rule interpreter.Rule, share scheduler.Share) error {
	count := strconv.Itoa(int(share.Replicas))
	if !scalable(rule) || work.Annotations[v1alpha1.ReplicasAnnotation] == count || work.Annotations[v1alpha1.OverriddenReplicasAnnotation] != "" {
		return nil
	}
	manifest, err := soleManifest(work)
	if err == nil {
		err = rule.SetReplicas(manifest, share.Replicas)
	}
	if err != nil {
		return err
	}
	names.Annotate(work, v1alpha1.ReplicasAnnotation, count)
	work.Spec.Workload.Manifests[0].Raw, err = encodeManifest(manifest)
	return err
}

// generationFor is the template's generation that a Work is to name. A Work that stays on a past revision keeps the
// generation that it has. Otherwise the change that it is held back from would still cause a write to its member.
func (s Source) generationFor(work *workv1alpha1.Work, made Copy) int64 {
	if !s.Revision.past {
		return s.Template.GetGeneration()
	}
	if manifest, err := soleManifest(work); err == nil && work.Annotations[v1alpha1.RevisionAnnotation] == made.Hash {
		return generationOf(manifest)
	}
	return s.Revision.generation
}

func generationOf(manifest *unstructured.Unstructured) int64 {
	generation, _ := strconv.ParseInt(manifest.GetAnnotations()[workv1alpha2.ResourceTemplateGenerationAnnotationKey], 10, 64)
	return generation
}
