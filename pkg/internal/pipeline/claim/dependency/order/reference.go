// Package order decides in which order the objects of one member are applied and removed.
package order

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// MaxPrerequisites bounds what one object may depend on, as each can cost a request while it waits.
const MaxPrerequisites = 100

var kindName = regexp.MustCompile(`^[A-Z][-A-Za-z0-9]*$`)

// DependsOn reads an object's depends-on annotation: the objects that must be healthy before it is applied.
func DependsOn(annotations map[string]string) ([]names.Ref, error) {
	refs, err := parseList(annotations[v1alpha1.DependsOnAnnotation])
	if err == nil && len(refs) > MaxPrerequisites {
		err = fmt.Errorf("it names %d objects, and may name at most %d", len(refs), MaxPrerequisites)
	}
	if err != nil {
		return nil, fmt.Errorf("the annotation %s: %w", v1alpha1.DependsOnAnnotation, err)
	}
	return refs, nil
}

// After is DependsOn for a manifest.
func After(manifest *unstructured.Unstructured) ([]names.Ref, error) {
	return DependsOn(map[string]string{v1alpha1.DependsOnAnnotation: interpreter.Annotation(manifest, v1alpha1.DependsOnAnnotation)})
}

// Free reports whether a Work waits for no object. It does not parse the manifests, so it is reliable only for Works that Navarch has encoded.
func Free(work *workv1alpha1.Work) bool {
	return len(Needs(work)) == 0 && !slices.ContainsFunc(work.Spec.Workload.Manifests, func(manifest workv1alpha1.Manifest) bool {
		return bytes.Contains(manifest.Raw, []byte(v1alpha1.DependsOnAnnotation))
	})
}

// Needs reads the objects that must exist in the member before a Work's object is applied. They do not have to be healthy.
func Needs(work metav1.Object) []names.Ref { return readRefs(work, v1alpha1.NeedsAnnotation) }

// SetNeeds is the inverse of Needs.
func SetNeeds(work metav1.Object, refs []names.Ref) { writeRefs(work, v1alpha1.NeedsAnnotation, refs) }

// Needed reads the objects that must stay in the member while the previous version of a Work's object may still run. Nothing waits for them to arrive.
func Needed(work metav1.Object) []names.Ref { return readRefs(work, v1alpha1.NeededAnnotation) }

// SetNeeded is the inverse of Needed.
func SetNeeded(work metav1.Object, refs []names.Ref) {
	writeRefs(work, v1alpha1.NeededAnnotation, refs)
}

func readRefs(work metav1.Object, key string) []names.Ref {
	var refs []names.Ref
	for text := range strings.SplitSeq(work.GetAnnotations()[key], ",") {
		if ref, ok := Parse(text); ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

func writeRefs(work metav1.Object, key string, refs []names.Ref) {
	texts := make([]string, len(refs))
	for i, ref := range refs {
		texts[i] = Format(ref)
	}
	slices.Sort(texts)
	names.Annotate(work, key, strings.Join(slices.Compact(texts), ","))
}

// Format returns an object's name as the annotations write it.
func Format(ref names.Ref) string {
	if ref.Namespace == "" {
		return ref.Group + "/" + ref.Kind + "/" + ref.Name
	}
	return ref.Group + "/namespaces/" + ref.Namespace + "/" + ref.Kind + "/" + ref.Name
}

// parseList allows white space and empty items, which templating leaves behind.
func parseList(list string) ([]names.Ref, error) {
	var refs []names.Ref
	seen := map[names.Ref]bool{}
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		ref, ok := Parse(text)
		switch {
		case !ok || strings.ContainsAny(text, " \t\r\n"):
			return nil, fmt.Errorf("%.300q is not a reference: write GROUP/namespaces/NAMESPACE/Kind/NAME or GROUP/Kind/NAME, with an empty GROUP for the core API and commas between", text)
		case ref.Group == "v1" || ref.Group == "core" || ref.Group != "" && len(validation.IsDNS1123Subdomain(ref.Group)) > 0:
			return nil, fmt.Errorf("%.300q does not start with an API group: give it no version, and leave it empty for the core API", text)
		case ref.Namespace != "" && len(validation.IsDNS1123Label(ref.Namespace)) > 0:
			return nil, fmt.Errorf("%.300q does not have a valid namespace", text)
		case !kindName.MatchString(ref.Kind):
			return nil, fmt.Errorf("%.300q does not have a kind: write it as a manifest does, such as Deployment", text)
		case !seen[ref]:
			seen[ref] = true
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

// Parse is the inverse of Format.
func Parse(text string) (ref names.Ref, ok bool) {
	switch parts := strings.Split(text, "/"); {
	case len(parts) == 3:
		ref = names.Ref{Group: parts[0], Kind: parts[1], Name: parts[2]}
	case len(parts) == 5 && parts[1] == "namespaces" && parts[2] != "":
		ref = names.Ref{Group: parts[0], Namespace: parts[2], Kind: parts[3], Name: parts[4]}
	}
	return ref, ref.Kind != "" && ref.Name != "" && ref.Name != "." && ref.Name != ".."
}
