package interpreter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// FieldPath is the steps of a JSON pointer. The step * stands for each key or item, and [key=value] for the items that have that field.
type FieldPath []string

// maxFieldPathsBytes bounds the work that one annotation can cause at each comparison of a copy.
const maxFieldPathsBytes = 4096

// The admission policy for propagation policies has the same expressions.
var (
	pathEntry  = regexp.MustCompile(`[^,\s]+`)
	pathSyntax = regexp.MustCompile(`^([A-Z][A-Za-z0-9]*:)?(/([^/\[\]]+|\[[^/\[\]=]+=[^/\[\]]+\]))+$`)
	// Of the paths that pathOutside matches, only one label or annotation can be named, and not one that delivery relies on.
	pathOutside  = regexp.MustCompile(`^[^/]*/(apiVersion|kind|metadata|status|\*)(/|$)`)
	pathMetadata = regexp.MustCompile(`^[^/]*/metadata/(labels|annotations)/[^/*]+$`)
	pathOwn      = regexp.MustCompile(`(karmada|navarch)\.io~1`)

	escapeStep   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")
)

// ParseFieldPaths reads the value of v1alpha1.MemberFieldsAnnotation. It checks every entry, and returns those that apply to a kind.
func ParseFieldPaths(text, kind string) (paths []FieldPath, err error) {
	const key = v1alpha1.MemberFieldsAnnotation
	if len(text) > maxFieldPathsBytes {
		return nil, fmt.Errorf("the annotation %s has more than %d bytes: shorten it with *", key, maxFieldPathsBytes)
	}
	for _, entry := range pathEntry.FindAllString(text, -1) {
		if !pathSyntax.MatchString(entry) {
			return nil, fmt.Errorf("the annotation %s has %.100q: write paths such as /spec/replicas or Deployment:/spec/template/spec/containers/[name=app]/image", key, entry)
		}
		if pathOutside.MatchString(entry) && (!pathMetadata.MatchString(entry) || pathOwn.MatchString(entry)) {
			return nil, fmt.Errorf("the annotation %s has %.100q, which cannot be left to a member: name a field of the content, "+
				"or one label or annotation that is not Navarch's, with ~1 for a / in its key", key, entry)
		}
		steps := strings.Split(entry, "/")
		if steps[0] == "" || steps[0] == kind+":" {
			for i := range steps {
				steps[i] = unescapeStep.Replace(steps[i])
			}
			paths = append(paths, steps[1:])
		}
	}
	return paths, nil
}

// String is the path as a JSON pointer.
func (p FieldPath) String() string {
	var text strings.Builder
	for _, step := range p {
		text.WriteString("/" + escapeStep.Replace(step))
	}
	return text.String()
}

// In reports whether the path leads to any value.
func (p FieldPath) In(node any) bool {
	if len(p) == 0 {
		return node != nil
	}
	switch node := node.(type) {
	case map[string]any:
		for key, field := range node {
			if selectsKey(p[0], key) && p[1:].In(field) {
				return true
			}
		}
	case []any:
		for i, item := range node {
			if selectsItem(p[0], i, item) && p[1:].In(item) {
				return true
			}
		}
	}
	return false
}

func selectsKey(step, key string) bool { return step == "*" || step == key }

func selectsItem(step string, index int, item any) bool {
	if key, value, chosen := strings.Cut(strings.Trim(step, "[]"), "="); chosen {
		fields, _ := item.(map[string]any)
		return fields[key] != nil && fmt.Sprint(fields[key]) == value
	}
	return selectsKey(step, strconv.Itoa(index))
}

// below returns the rest of those paths whose first step is selected.
func below(paths []FieldPath, selected func(step string) bool) (rest []FieldPath) {
	for _, path := range paths {
		if selected(path[0]) {
			rest = append(rest, path[1:])
		}
	}
	return rest
}

// ends reports whether one of the paths has no step left.
func ends(paths []FieldPath) bool {
	return slices.ContainsFunc(paths, func(path FieldPath) bool { return len(path) == 0 })
}
