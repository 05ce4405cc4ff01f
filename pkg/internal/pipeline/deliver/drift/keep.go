package drift

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// KeepMembersPart gives object the values that live has in the fields that the member decides. So an apply does not
// change those fields, and they never drift. object must be as ownership.ForMember made it. live is nil if there is none.
func KeepMembersPart(object, live *unstructured.Unstructured, work *workv1alpha1.Work) error {
	paths := keptDefaults(object, live, render.DefaultsOf(work))
	fromPolicy, steered := work.Annotations[v1alpha1.MemberFieldsAnnotation], work.Annotations[v1alpha1.SteeredFieldsAnnotation]
	if part := work.Annotations[v1alpha1.DefaultsAnnotation] + fromPolicy + steered; part != "" {
		names.Annotate(object, v1alpha1.MembersPartAnnotation, fmt.Sprintf("%.6x", sha256.Sum256([]byte(part))))
	}
	for _, text := range []string{interpreter.Annotation(object, v1alpha1.MemberFieldsAnnotation), fromPolicy, steered} {
		named, err := interpreter.ParseFieldPaths(text, object.GetKind())
		if err != nil {
			return err
		}
		paths = append(paths, named...)
	}
	if live == nil {
		return nil
	}
	interpreter.Keep(object, live, paths)
	if offered := render.HubNodePorts(work); len(offered) > 0 {
		// We own a node port that we have asked for, so later applies have to repeat it.
		allocated := interpreter.NodePortsOf(live)
		maps.DeleteFunc(allocated, func(key string, _ int64) bool { return offered[key] == 0 })
		allocated.GiveTo(object)
	}
	return nil
}

// sameMembersPart is false if live was last applied with other fields left to the member. We own the member's values
// that we applied then, so a field that the hub has taken back would not show as drift.
func sameMembersPart(object, live *unstructured.Unstructured) bool {
	last := interpreter.Annotation(live, v1alpha1.MembersPartAnnotation)
	return last == "" || last == interpreter.Annotation(object, v1alpha1.MembersPartAnnotation)
}

// isMembersPart finds the annotation that is not worth a write of its own.
func isMembersPart(edit managedfields.Edit) bool {
	return edit.Path == ".metadata.annotations."+v1alpha1.MembersPartAnnotation
}

// keptDefaults returns the paths of the defaults that live keeps its own values for. A default that an edit of the template
// has brought is applied once first. An annotation, which the same apply sets, records that.
func keptDefaults(object, live *unstructured.Unstructured, defaults render.Defaults) (paths []interpreter.FieldPath) {
	if len(defaults) == 0 {
		return nil
	}
	// In an object that is being adopted, it may be an earlier author who chose another value.
	delivered := live != nil && interpreter.Annotation(live, v1alpha1.HubAnnotation) == interpreter.Annotation(object, v1alpha1.HubAnnotation)
	var had, restored []string
	if delivered {
		had = strings.Fields(interpreter.Annotation(live, v1alpha1.RestoredDefaultsAnnotation))
	}
	for _, field := range interpreter.Fields(object) {
		id := field.ID()
		edited, isDefault := defaults[id]
		if edited {
			restored = append(restored, id)
		}
		if isDefault && delivered && (!edited || slices.Contains(had, id)) {
			paths = append(paths, field.Path)
		}
	}
	slices.Sort(restored)
	names.Annotate(object, v1alpha1.RestoredDefaultsAnnotation, strings.Join(slices.Compact(restored), " "))
	return paths
}

// unmatchedPath returns a path in an object's own annotation that leads to nothing, and so may be misspelt. It is empty if there is none.
func unmatchedPath(object *unstructured.Unstructured) string {
	paths, _ := interpreter.ParseFieldPaths(interpreter.Annotation(object, v1alpha1.MemberFieldsAnnotation), object.GetKind())
	for _, path := range paths {
		if !path.In(object.Object) {
			return path.String()
		}
	}
	return ""
}
