package override

import (
	"errors"
	"fmt"
	"strings"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

const (
	add     = policyv1alpha1.OverriderOpAdd
	remove  = policyv1alpha1.OverriderOpRemove
	replace = policyv1alpha1.OverriderOpReplace
)

// Error is a rule that cannot be applied. It quotes no value of the object or of the rule, as either may be secret.
type Error struct {
	Rule Rule
	// Part says where in the rule, such as "plaintext[0] (replace /spec/paused)".
	Part  string
	Cause error
}

func (e *Error) Error() string {
	part := e.Part
	if e.Rule.Index >= 0 {
		part = fmt.Sprintf("overrideRules[%d] %s", e.Rule.Index, part)
	}
	return fmt.Sprintf("%s, %s: %v", e.Rule, part, e.Cause)
}

// Apply changes manifest by each rule in turn. After an error, which is an *Error, manifest is of no use.
// template is the object as the hub has it, from which manifest was pruned.
func Apply(manifest, template *unstructured.Unstructured, rules []Rule) error {
	for _, rule := range rules {
		if part, err := applyRule(manifest, template, rule.Overriders); err != nil {
			return &Error{Rule: rule, Part: part, Cause: err}
		}
	}
	return nil
}

func applyRule(manifest, template *unstructured.Unstructured, all policyv1alpha1.Overriders) (part string, err error) {
	// An overrider that takes a path can change any field, so the result has to be checked.
	guarded := func(err error) error {
		if err != nil {
			return err
		}
		return checkMetadata(manifest, template)
	}
	for i, o := range all.ImageOverrider {
		if err := guarded(images(manifest, o)); err != nil {
			part = fmt.Sprintf("imageOverrider[%d]", i)
			if o.Predicate != nil {
				part += " (" + o.Predicate.Path + ")"
			}
			return part, err
		}
	}
	for i, o := range all.CommandOverrider {
		if err := words(manifest, "command", o); err != nil {
			return fmt.Sprintf("commandOverrider[%d]", i), err
		}
	}
	for i, o := range all.ArgsOverrider {
		if err := words(manifest, "args", o); err != nil {
			return fmt.Sprintf("argsOverrider[%d]", i), err
		}
	}
	for _, o := range all.LabelsOverrider {
		manifest.SetLabels(keys(manifest.GetLabels(), o))
	}
	for _, o := range all.AnnotationsOverrider {
		manifest.SetAnnotations(keys(manifest.GetAnnotations(), o))
	}
	for i, o := range all.FieldOverrider {
		if err := guarded(field(manifest, o)); err != nil {
			return fmt.Sprintf("fieldOverrider[%d] (%s)", i, o.FieldPath), err
		}
	}
	for i, o := range all.Plaintext {
		if err := guarded(plaintext(manifest, template, o)); err != nil {
			return fmt.Sprintf("plaintext[%d] (%s %s)", i, o.Operator, o.Path), err
		}
	}
	return "", nil
}

func checkMetadata(manifest, template *unstructured.Unstructured) error {
	const remedy = "an override may not change an object's %s: make a template of its own for that member"
	switch gvk := manifest.GroupVersionKind(); {
	case gvk.GroupKind() != template.GroupVersionKind().GroupKind() || gvk.Version == "":
		return fmt.Errorf(remedy, "kind")
	case manifest.GetName() != template.GetName():
		return fmt.Errorf(remedy, "name")
	case manifest.GetNamespace() != template.GetNamespace():
		return fmt.Errorf(remedy, "namespace")
	}
	for _, key := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(manifest.Object, "metadata", key); err != nil {
			return fmt.Errorf("metadata.%s must map strings to strings: quote numbers and booleans", key)
		}
	}
	return nil
}

func keys(m map[string]string, o policyv1alpha1.LabelAnnotationOverrider) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	for key, value := range o.Value {
		if _, has := m[key]; o.Operator == remove {
			delete(m, key)
		} else if has || o.Operator == add {
			m[key] = value
		}
	}
	return m
}

func plaintext(manifest, template *unstructured.Unstructured, o policyv1alpha1.PlaintextOverrider) error {
	path, err := parsePointer(o.Path)
	if err != nil {
		return err
	}
	// Authors write paths for the object that they see on the hub, which always has labels and annotations once a policy has claimed it.
	if len(path) > 1 && path[0] == "metadata" && (path[1] == "labels" || path[1] == "annotations") {
		if existing, _ := path[:2].in(manifest.Object); existing == nil {
			path[:2].set(manifest.Object, map[string]any{})
		}
	}
	operator := o.Operator
	if _, has := path.in(manifest.Object); !has && operator != add && pruned(template, path) {
		if operator == remove {
			return nil
		}
		operator = add
	}
	manifest.Object, err = patchObject(manifest.Object, operation{operator, o.Path, o.Value.Raw})
	if err != nil {
		return err
	}
	// Values that the hub allocated are pruned from a template. An override's values are kept, because a person wrote them.
	if operator != remove && !strings.HasPrefix(o.Path, "/stringData") && pruned(manifest, path) {
		return errors.New("that field is each cluster's own, and is never delivered: drop the operation")
	}
	return nil
}

// pruned reports whether an object has a value at path that delivery leaves out.
func pruned(object *unstructured.Unstructured, path pointer) bool {
	value, _ := path.in(object.Object)
	// An empty list is kept, because the next operation may fill it.
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		return false
	}
	_, kept := path.in(interpreter.Prune(object).Object)
	return !kept
}
