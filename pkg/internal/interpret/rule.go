package interpret

import (
	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rule is how the objects of one kind are read and edited.
type Rule struct {
	kind schema.GroupKind
}

// BuiltIn is a kind's rule when nothing customises it.
func BuiltIn(kind schema.GroupKind) Rule { return Rule{kind: kind} }

// Needs is what an object asks of a member. It has either Replicas or Components.
type Needs struct {
	Replicas     int32
	Requirements *workv1alpha2.ReplicaRequirements
	Components   []workv1alpha2.Component
}

// Hash changes with the rule. It is empty for a built-in one.
func (r Rule) Hash() string { return "" }

// HasReplicas reports whether the kind has replicas that can be divided.
func (r Rule) HasReplicas() bool { return HasReplicas(r.kind) }

// Needs reads a template.
func (r Rule) Needs(object *unstructured.Unstructured) (Needs, error) {
	requirements, err := Requirements(object)
	return Needs{Replicas: Replicas(object), Requirements: requirements}, err
}

// SetReplicas gives an object its share.
func (r Rule) SetReplicas(object *unstructured.Unstructured, replicas int32) error {
	SetReplicas(object, replicas)
	return nil
}

// Retain copies to desired what the member's object must keep. live is nil if there is none.
func (r Rule) Retain(desired, live *unstructured.Unstructured) error {
	Retain(desired, live)
	return nil
}

// Reflect is the status that goes back to the hub, or nil.
func (r Rule) Reflect(live *unstructured.Unstructured) (map[string]any, error) {
	return Reflect(live), nil
}

// Healthy judges a member's object.
func (r Rule) Healthy(live *unstructured.Unstructured) (bool, error) { return Healthy(live), nil }

// Dependencies lists what an object needs beside it.
func (r Rule) Dependencies(object *unstructured.Unstructured) ([]configv1alpha1.DependentObjectReference, error) {
	return Dependencies(object)
}
