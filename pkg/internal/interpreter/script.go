package interpreter

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Operation is a question that a script can answer. Its value is the function that the script defines.
type Operation string

// The operations.
const (
	GetReplicas     Operation = "GetReplicas"
	GetComponents   Operation = "GetComponents"
	ReviseReplica   Operation = "ReviseReplica"
	RetainFields    Operation = "Retain"
	ReflectStatus   Operation = "ReflectStatus"
	InterpretHealth Operation = "InterpretHealth"
	InterpretPhase  Operation = "InterpretPhase"
	AggregateStatus Operation = "AggregateStatus"
	GetDependencies Operation = "GetDependencies"
)

// Script is the Lua for one operation.
type Script struct {
	Operation Operation
	// Origin names the ResourceInterpreterCustomization that has it.
	Origin string
	// Bundled is set for one that comes with Navarch.
	Bundled bool
	Source  string
	// Unusable says why Source is missing. The operation then fails.
	Unusable string
}

// String is the form used in messages.
func (s Script) String() string {
	if s.Bundled {
		return fmt.Sprintf("%s of the bundled rule %s", s.Operation, s.Origin)
	}
	return fmt.Sprintf("%s of ResourceInterpreterCustomization %s", s.Operation, s.Origin)
}

// Scripts lists the scripts of a customization.
func Scripts(customization *configv1alpha1.ResourceInterpreterCustomization) (scripts []Script) {
	// The API has a type for each operation, but all have this shape.
	type lua struct{ LuaScript string }
	add := func(operation Operation, rule *lua) {
		if rule != nil {
			scripts = append(scripts, Script{Operation: operation, Origin: customization.Name, Source: rule.LuaScript})
		}
	}
	rules := customization.Spec.Customizations
	add(GetReplicas, (*lua)(rules.ReplicaResource))
	add(GetComponents, (*lua)(rules.ComponentResource))
	add(ReviseReplica, (*lua)(rules.ReplicaRevision))
	add(RetainFields, (*lua)(rules.Retention))
	add(ReflectStatus, (*lua)(rules.StatusReflection))
	add(InterpretHealth, (*lua)(rules.HealthInterpretation))
	add(AggregateStatus, (*lua)(rules.StatusAggregation))
	add(GetDependencies, (*lua)(rules.DependencyInterpretation))
	// Karmada's type has no field for it.
	if source, ok := customization.Annotations[v1alpha1.PhaseScriptAnnotation]; ok {
		add(InterpretPhase, &lua{source})
	}
	return scripts
}

// Runner calls a function that a script defines, and returns its first two results. Values are as in unstructured objects.
type Runner func(source, function string, args ...any) ([]any, error)

// ScriptError is a script's own failure.
type ScriptError struct {
	// Line is the line in the script, starting at 1. It is 0 if no single line is at fault.
	Line    int
	Message string
	// AtLimit is set when the script was stopped for its time or memory.
	AtLimit bool
}

func (e *ScriptError) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

// call runs a script and passes its results to read. Every error names the script.
func (r Rule) call(script Script, read func(first, second any) error, args ...any) error {
	if script.Unusable != "" {
		return fmt.Errorf("%s: %s", script, script.Unusable)
	}
	for i, arg := range args {
		if object, ok := arg.(*unstructured.Unstructured); ok {
			args[i] = input(object, script)
		}
	}
	results, err := r.run(script.Source, string(script.Operation), args...)
	failure, thrown := errors.AsType[*ScriptError](err)
	if err == nil {
		if err = read(results[0], results[1]); err == nil {
			return nil
		}
		failure, thrown = &ScriptError{}, true
	}
	if r.kind == Secret && thrown && !failure.AtLimit {
		err = &ScriptError{Line: failure.Line, Message: "it failed, and its message is withheld as it may quote the Secret"}
	}
	return fmt.Errorf("%s: %w", script, err)
}

// input leaves out managedFields, often most of an object, unless the script mentions them.
func input(object *unstructured.Unstructured, script Script) map[string]any {
	const key = "managedFields"
	metadata := at[map[string]any](object.Object, "metadata")
	if metadata[key] == nil || strings.Contains(script.Source, key) {
		return object.Object
	}
	content := maps.Clone(object.Object)
	metadata = maps.Clone(metadata)
	delete(metadata, key)
	content["metadata"] = metadata
	return content
}

// unexpected is the error for a result of the wrong type.
func unexpected(result any, wanted string) error {
	got := "a number"
	switch result.(type) {
	case nil:
		got = "nil"
	case bool:
		got = "a boolean"
	case string:
		got = "a string"
	case []any:
		got = "a list"
	case map[string]any:
		got = "a table"
	}
	return fmt.Errorf("it returned %s, and must return %s", got, wanted)
}

// reshape reads a result into an API type. nil and an empty table leave it as it is.
func reshape(result, into any, wanted string) error {
	if fields, ok := result.(map[string]any); ok && len(fields) == 0 {
		return nil
	}
	raw, err := json.Marshal(result)
	if err == nil {
		err = json.Unmarshal(raw, into)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return unexpected(result, wanted)
		}
		return fmt.Errorf("it must return %s, but %s cannot be a %s", wanted, mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("it must return %s: %w", wanted, err)
	}
	return nil
}

// replace gives object the content that a script returned. A script cannot change its identity, its status, or our labels and annotations.
func replace(object *unstructured.Unstructured, result any) error {
	content, ok := result.(map[string]any)
	if !ok {
		return unexpected(result, "the object")
	}
	edited := &unstructured.Unstructured{Object: content}
	if edited.GroupVersionKind() != object.GroupVersionKind() || edited.GetNamespace() != object.GetNamespace() || edited.GetName() != object.GetName() {
		return errors.New("it must return the object with the same apiVersion, kind, namespace and name")
	}
	metadata := maps.Clone(at[map[string]any](object.Object, "metadata"))
	for _, field := range []string{"labels", "annotations"} {
		keys, _, err := unstructured.NestedStringMap(content, "metadata", field)
		if err != nil {
			return fmt.Errorf("it must leave metadata.%s a map of strings", field)
		}
		merged := map[string]any{}
		for key, value := range keys {
			if !isMark(key) {
				merged[key] = value
			}
		}
		for key, value := range at[map[string]any](metadata, field) {
			if isMark(key) {
				merged[key] = value
			}
		}
		delete(metadata, field)
		if len(merged) > 0 {
			metadata[field] = merged
		}
	}
	content["metadata"] = metadata
	delete(content, "status")
	if object.Object["status"] != nil {
		content["status"] = object.Object["status"]
	}
	object.Object = content
	return nil
}

func isMark(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix("."+domain, ".karmada.io") || domain == "navarch.io"
}
