package interpreter

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Rule is how the objects of one kind are read and edited.
type Rule struct {
	kind schema.GroupKind
	// definition is nil for a built-in rule.
	definition *Definition
	hash       string
	run        Runner
	// defaults are those of a custom kind's schema.
	defaults []Default
}

// Definition is what the hub knows of a kind beyond the built-in rules.
type Definition struct {
	// CRD is set for a kind that a CRD defines, and StatusSubresource if that gives it one.
	CRD, StatusSubresource bool
	// SpecReplicasPath and StatusReplicasPath are those of its scale subresource, such as ".spec.replicas".
	SpecReplicasPath, StatusReplicasPath string
	// Scripts are the scripts in use: one for each operation, but any number for GetDependencies.
	Scripts []Script
}

// BuiltIn is a kind's rule when nothing customises it.
func BuiltIn(kind schema.GroupKind) Rule { return Rule{kind: kind} }

// NewRule is a kind's rule by a definition, which must not be changed afterwards.
func NewRule(kind schema.GroupKind, definition Definition, run Runner) Rule {
	return Rule{kind: kind, definition: &definition, hash: digest(fmt.Sprintf("%#v", definition)), run: run}
}

// WithRunner returns the rule with another Runner for its scripts.
func (r Rule) WithRunner(run Runner) Rule {
	r.run = run
	return r
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

// Hash changes with the rule. It is empty for a built-in one.
func (r Rule) Hash() string { return r.hash }

// Definition is what the rule was made from. It must not be changed.
func (r Rule) Definition() Definition { return ptr.Deref(r.definition, Definition{}) }

// Script returns the script for an operation, if there is one.
func (r Rule) Script(operation Operation) (script Script, ok bool) {
	for _, script := range r.Definition().Scripts {
		if script.Operation == operation {
			return script, true
		}
	}
	return script, false
}

func (r Rule) has(operation Operation) bool {
	_, ok := r.Script(operation)
	return ok
}

// Retain changes desired so that applying it keeps the values that the member has decided. live is nil before the first apply.
// Server-side apply already keeps the fields that the manifest lacks, so only the others need a rule.
func (r Rule) Retain(desired, live *unstructured.Unstructured) error {
	retainReplicas(desired, live, splitPath(cmp.Or(r.Definition().SpecReplicasPath, ".spec.replicas"))...)
	retainOrdinals(desired, live)
	script, ok := r.Script(RetainFields)
	if !ok {
		retainByKind(desired, live)
		return nil
	}
	put(desired.Object, digest(script.Source), "metadata", "annotations", v1alpha1.RetentionAnnotation)
	if live == nil {
		return nil
	}
	return r.call(script, func(result, _ any) error { return replace(desired, result) }, desired, live)
}

// Reflect returns the status that is reported to the hub, or nil.
func (r Rule) Reflect(live *unstructured.Unstructured) (status map[string]any, err error) {
	script, ok := r.Script(ReflectStatus)
	if !ok {
		status = Reflect(live)
	} else if err = r.call(script, func(result, _ any) error {
		if status, ok = result.(map[string]any); !ok {
			return unexpected(result, "a table with the status")
		}
		return nil
	}, live); err != nil {
		return nil, err
	}
	if reflected[r.kind] == nil && r.kind.Group != "" {
		status = markLag(status, live.GetGeneration())
	}
	return status, nil
}

// Healthy reports whether a member's object is healthy.
func (r Rule) Healthy(live *unstructured.Unstructured) (healthy bool, err error) {
	script, ok := r.Script(InterpretHealth)
	if !ok {
		return Healthy(live), nil
	}
	err = r.call(script, func(result, _ any) error {
		if healthy, ok = result.(bool); !ok {
			return unexpected(result, "true or false")
		}
		return nil
	}, live)
	return healthy, err
}

// JudgesHealth reports whether the kind has a health rule of its own.
func (r Rule) JudgesHealth() bool {
	return r.has(InterpretHealth) ||
		slices.Contains([]schema.GroupKind{Deployment, StatefulSet, ReplicaSet, DaemonSet, Service, Ingress, Pod, PersistentVolumeClaim, DisruptionBudget}, r.kind)
}

// Aggregate runs the kind's AggregateStatus script, which must exist, and returns the status for the template.
func (r Rule) Aggregate(template *unstructured.Unstructured, items []workv1alpha2.AggregatedStatusItem) (status map[string]any, err error) {
	script, _ := r.Script(AggregateStatus)
	var list any
	if len(items) > 0 {
		list = items
	}
	err = r.call(script, func(result, _ any) error {
		object, ok := result.(map[string]any)
		if !ok {
			return unexpected(result, "the object")
		}
		if status, ok = object["status"].(map[string]any); !ok && object["status"] != nil {
			return errors.New("it must return the object with a table as its status")
		}
		return nil
	}, template, list)
	return status, err
}

// Dependencies lists the objects that an object needs in the same member.
func (r Rule) Dependencies(object *unstructured.Unstructured) ([]configv1alpha1.DependentObjectReference, error) {
	if !r.has(GetDependencies) {
		return Dependencies(object), nil
	}
	var all []configv1alpha1.DependentObjectReference
	for _, script := range r.definition.Scripts {
		if script.Operation != GetDependencies {
			continue
		}
		if err := r.call(script, func(result, _ any) error {
			found, err := readDependencies(result)
			for _, dependency := range found {
				if !slices.ContainsFunc(all, func(other configv1alpha1.DependentObjectReference) bool { return sameDependency(dependency, other) }) {
					all = append(all, dependency)
				}
			}
			return err
		}, object); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func readDependencies(result any) (found []configv1alpha1.DependentObjectReference, err error) {
	if err := reshape(result, &found, "a list of dependencies"); err != nil {
		return nil, err
	}
	if len(found) > maxListed {
		return nil, fmt.Errorf("it returned %d dependencies, and the limit is %d", len(found), maxListed)
	}
	for i, dependency := range found {
		if dependency.APIVersion == "" || dependency.Kind == "" || dependency.Name == "" && dependency.LabelSelector == nil {
			return nil, fmt.Errorf("dependency %d needs apiVersion, kind, and name or labelSelector", i+1)
		}
		if _, err := metav1.LabelSelectorAsSelector(dependency.LabelSelector); err != nil {
			return nil, fmt.Errorf("the labelSelector of dependency %d: %w", i+1, err)
		}
	}
	return found, nil
}

func sameDependency(a, b configv1alpha1.DependentObjectReference) bool {
	return a.APIVersion == b.APIVersion && a.Kind == b.Kind && a.Namespace == b.Namespace && a.Name == b.Name && a.LabelSelector.String() == b.LabelSelector.String()
}
