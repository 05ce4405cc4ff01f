package toleration

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// maxDepth is how far into an object Pod templates are looked for.
const maxDepth = 10

// Result is what policies did to one workload.
type Result struct {
	// Applied names the policies that have a toleration in the workload. Skipped names those that could not be applied.
	Applied, Skipped []string
	// Why is the reason for Skipped.
	Why string
}

// added is the content of the annotation: the tolerations that policies added, by the path of their Pod spec.
type added map[string][]corev1.Toleration

// Delivered adds tolerations to a manifest that is about to be applied. live is the member's object, or nil.
// Tolerations that were added to live stay in the same order while a policy offers them, because any change restarts the Pods.
func Delivered(desired, live *unstructured.Unstructured, policies []Policy, taints []v1alpha1.SeenTaint) Result {
	return apply(desired, live, v1alpha1.TolerationsAnnotation, false, policies, taints)
}

// Unmanaged edits a member's own workload in place.
func Unmanaged(object *unstructured.Unstructured, policies []Policy, taints []v1alpha1.SeenTaint) Result {
	return apply(object, object, v1alpha1.UnmanagedTolerationsAnnotation, true, policies, taints)
}

func apply(object, live *unstructured.Unstructured, annotation string, inPlace bool, policies []Policy, taints []v1alpha1.SeenTaint) Result {
	var before added
	if live != nil {
		// An annotation that does not parse is treated as empty, so no toleration is removed.
		before = names.Record[added](live, annotation)
	}
	var result Result
	if len(policies)+len(before) == 0 && interpreter.Annotation(object, annotation) == "" {
		return result
	}
	specs, after := podSpecs(object), added{}
	if len(specs) == 0 {
		for _, policy := range policies {
			result.Skipped, result.Why = append(result.Skipped, policy.Policy), "it has no Pod template"
		}
	}
	isPod := object.GroupVersionKind().GroupKind() == interpreter.Pod
	for _, path := range slices.Sorted(maps.Keys(specs)) {
		list := tolerationsOf(specs[path])
		// The list is atomic. Adding to a list that the member wrote would take ownership of it, and a later apply would erase it.
		theirs := &tolerations{}
		if live != nil && !inPlace && !isPod && len(list.raw)+len(before[path]) == 0 {
			theirs = tolerationsOf(podSpecs(live)[path])
		}
		for _, old := range before[path] {
			offered := slices.ContainsFunc(policies, func(p Policy) bool { return contains(Offered(p.Spec), old) })
			// Kubernetes does not allow removing a toleration from a Pod or from a Job that has started.
			list.keepOrRemove(old, offered || isPod || isImmutable(live), inPlace)
		}
		for _, policy := range policies {
			for _, toleration := range Due(policy, taints) {
				switch {
				case list.covers(toleration) || theirs.covers(toleration):
				case isImmutable(live):
					result.Skipped, result.Why = append(result.Skipped, policy.Policy), "the Job has started, so its template cannot change: create it again"
				case len(theirs.raw) > 0:
					result.Skipped, result.Why = append(result.Skipped, policy.Policy), "its tolerations were set in the member: put them in the template"
				default:
					list.add(toleration)
				}
			}
			if slices.ContainsFunc(Offered(policy.Spec), func(t corev1.Toleration) bool { return contains(list.ours, t) }) {
				result.Applied = append(result.Applied, policy.Policy)
			}
		}
		if list.write(); len(list.ours) > 0 {
			after[path] = list.ours
		}
	}
	after.store(object, annotation)
	result.Applied, result.Skipped = distinct(result.Applied), distinct(result.Skipped)
	return result
}

func (a added) store(object *unstructured.Unstructured, annotation string) {
	var record []byte
	if len(a) > 0 {
		record, _ = json.Marshal(a)
	}
	if object.GetAnnotations()[annotation] != string(record) {
		names.Annotate(object, annotation, string(record))
	}
}

// Disown updates the annotation of a member's own workload to leave out tolerations that have been removed.
// Otherwise, if the author later added the same toleration, Navarch would take it for its own.
func Disown(object *unstructured.Unstructured) {
	before, after, specs := added{}, added{}, podSpecs(object)
	_ = json.Unmarshal([]byte(object.GetAnnotations()[v1alpha1.UnmanagedTolerationsAnnotation]), &before)
	for path, recorded := range before {
		list := tolerationsOf(specs[path])
		if recorded = slices.DeleteFunc(recorded, func(t corev1.Toleration) bool { return !contains(list.parsed, t) }); len(recorded) > 0 {
			after[path] = recorded
		}
	}
	after.store(object, v1alpha1.UnmanagedTolerationsAnnotation)
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// isImmutable reports whether a member would refuse any change to an object's Pod template.
func isImmutable(live *unstructured.Unstructured) bool {
	if live == nil || live.GroupVersionKind().GroupKind() != interpreter.Job {
		return false
	}
	suspended, _, _ := unstructured.NestedBool(live.Object, "spec", "suspend")
	started, _, _ := unstructured.NestedString(live.Object, "status", "startTime")
	return !suspended || started != ""
}

// tolerations is one Pod spec's list. Entries that we did not add are never re-encoded.
type tolerations struct {
	spec    map[string]any
	raw     []any
	parsed  []corev1.Toleration
	ours    []corev1.Toleration
	changed bool
}

func tolerationsOf(spec map[string]any) *tolerations {
	raw, _ := spec["tolerations"].([]any)
	l := &tolerations{spec: spec, raw: slices.Clone(raw), parsed: make([]corev1.Toleration, len(raw))}
	for i, entry := range raw {
		if fields, ok := entry.(map[string]any); ok {
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &l.parsed[i])
		}
	}
	return l
}

// keepOrRemove handles a toleration that was added earlier. A manifest does not have it yet, but an object that is edited in place may.
func (l *tolerations) keepOrRemove(old corev1.Toleration, keep, inPlace bool) {
	i := slices.IndexFunc(l.parsed, func(t corev1.Toleration) bool { return reflect.DeepEqual(t, old) })
	switch {
	case inPlace && i >= 0 && keep:
		l.ours = append(l.ours, old)
	case inPlace && i >= 0:
		l.raw, l.parsed, l.changed = slices.Delete(l.raw, i, i+1), slices.Delete(l.parsed, i, i+1), true
	case keep && !l.covers(old):
		l.add(old)
	}
}

func (l *tolerations) covers(want corev1.Toleration) bool {
	return slices.ContainsFunc(l.parsed, func(have corev1.Toleration) bool { return covers(have, want) })
}

func (l *tolerations) add(toleration corev1.Toleration) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&toleration)
	l.raw, l.parsed, l.ours, l.changed = append(l.raw, fields), append(l.parsed, toleration), append(l.ours, toleration), true
}

func (l *tolerations) write() {
	switch {
	case !l.changed:
	case len(l.raw) == 0:
		delete(l.spec, "tolerations")
	default:
		l.spec["tolerations"] = l.raw
	}
}

func contains(list []corev1.Toleration, toleration corev1.Toleration) bool {
	return slices.ContainsFunc(list, func(t corev1.Toleration) bool { return reflect.DeepEqual(t, toleration) })
}

// HasPodTemplate reports whether an object is a workload.
func HasPodTemplate(object *unstructured.Unstructured) bool { return len(podSpecs(object)) > 0 }

// podSpecs finds an object's Pod specs by their shape, so that custom kinds work too. The maps are not copies.
func podSpecs(object *unstructured.Unstructured) map[string]map[string]any {
	found := map[string]map[string]any{}
	var search func(node any, path string, depth int)
	search = func(node any, path string, depth int) {
		if depth > maxDepth {
			return
		}
		switch node := node.(type) {
		case []any:
			for i, item := range node {
				search(item, path+"/"+strconv.Itoa(i), depth+1)
			}
		case map[string]any:
			spec, _ := node["spec"].(map[string]any)
			// A custom kind that has containers directly in its spec may not accept tolerations there.
			if containers, _ := spec["containers"].([]any); len(containers) > 0 && (depth > 0 || object.GroupVersionKind().GroupKind() == interpreter.Pod) {
				found[path+"/spec"] = spec
				return
			}
			for key, field := range node {
				if key != "metadata" && key != "status" {
					search(field, path+"/"+key, depth+1)
				}
			}
		}
	}
	search(object.Object, "", 0)
	return found
}
