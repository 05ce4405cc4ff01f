package interpreter

import (
	"fmt"
	"math"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxListed bounds the components and the dependencies that one script returns.
const maxListed = 1000

// Needs is the capacity that an object needs in a member. It has either Replicas or Components.
type Needs struct {
	Replicas     int32
	Requirements *workv1alpha2.ReplicaRequirements
	Components   []workv1alpha2.Component
}

// HasReplicas reports whether the kind has replicas that can be divided.
func (r Rule) HasReplicas() bool {
	return !r.has(GetComponents) && (r.has(GetReplicas) || r.Definition().SpecReplicasPath != "" || HasReplicas(r.kind))
}

// NeedsFunction names the operation that Needs runs. The reasons of its events start with that name.
func (r Rule) NeedsFunction() string {
	if r.has(GetComponents) {
		return string(GetComponents)
	}
	return string(GetReplicas)
}

// Needs returns the replicas or components of a template, and what each needs.
func (r Rule) Needs(object *unstructured.Unstructured) (needs Needs, err error) {
	if script, ok := r.Script(GetComponents); ok {
		err = r.call(script, needs.readComponents, object)
	} else if script, ok := r.Script(GetReplicas); ok {
		err = r.call(script, needs.readReplicas, object)
	} else if path := r.Definition().SpecReplicasPath; path != "" {
		err = needs.readScale(object, path)
	} else {
		needs.Replicas = Replicas(object)
		needs.Requirements, err = Requirements(object)
	}
	if err != nil {
		return Needs{}, err
	}
	return needs, nil
}

// Wants returns how many Pods an object asks for, including those of its components.
func (r Rule) Wants(object *unstructured.Unstructured) (int32, error) {
	if r.Plain() {
		return Replicas(object), nil
	}
	needs, err := r.Needs(object)
	for _, component := range needs.Components {
		needs.Replicas += component.Replicas
	}
	return needs.Replicas, err
}

// SetReplicas sets an object's replicas to a member's share.
func (r Rule) SetReplicas(object *unstructured.Unstructured, replicas int32) error {
	if !r.HasReplicas() {
		return nil
	}
	if script, ok := r.Script(ReviseReplica); ok {
		return r.call(script, func(result, _ any) error { return replace(object, result) }, object, replicas)
	}
	if path := r.Definition().SpecReplicasPath; path != "" {
		if unstructured.SetNestedField(object.Object, int64(replicas), splitPath(path)...) != nil {
			return fmt.Errorf("its replicas cannot be set at %s, since a field on the way is not a map", path)
		}
		return nil
	}
	if HasReplicas(r.kind) {
		SetReplicas(object, replicas)
		return nil
	}
	// A member that gets all the replicas needs no edit. A member with a smaller share would silently run all of them.
	needs, err := r.Needs(object)
	if err == nil && needs.Replicas != replicas {
		err = fmt.Errorf("%s has GetReplicas but no way to set a share of %d: add replicaRevision to its ResourceInterpreterCustomization, or place it whole", r.kind, replicas)
	}
	return err
}

func (n *Needs) readScale(object *unstructured.Unstructured, path string) error {
	// As in Kubernetes' own workloads, a missing count means one replica.
	n.Replicas = 1
	if field := at[any](object.Object, splitPath(path)...); field != nil {
		var ok bool
		n.Replicas, ok = asCount(field)
		if !ok {
			return fmt.Errorf("%s, where its CRD's scale subresource has the replicas, must be a whole number from 0 to %d", path, math.MaxInt32)
		}
	}
	// Most scalable kinds have a Pod template where a Deployment has it. If the field is something else, the object needs no resources.
	if spec := at[map[string]any](object.Object, "spec", "template", "spec"); spec["containers"] != nil {
		n.Requirements, _ = PodRequirements(spec)
	}
	return nil
}

// PodRequirements is Requirements for a Pod's spec.
func PodRequirements(spec map[string]any) (*workv1alpha2.ReplicaRequirements, error) {
	return Requirements(&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": spec}})
}

func (n *Needs) readReplicas(replicas, requirements any) error {
	var ok bool
	n.Replicas, ok = asCount(replicas)
	if !ok {
		return unexpected(replicas, fmt.Sprintf("a whole number from 0 to %d first", math.MaxInt32))
	}
	if err := checkQuantities(requirements, ""); err != nil {
		return err
	}
	var read workv1alpha2.ReplicaRequirements
	if err := reshape(requirements, &read, "replica requirements or nil second"); err != nil {
		return err
	}
	read.NodeClaim = unlessEmpty(read.NodeClaim)
	if len(read.ResourceRequest) == 0 {
		read.ResourceRequest = nil
	}
	n.Requirements = unlessEmpty(&read)
	return checkRequest(read.ResourceRequest)
}

func (n *Needs) readComponents(result, _ any) error {
	if err := checkQuantities(result, ""); err != nil {
		return err
	}
	if err := reshape(result, &n.Components, "a list of components"); err != nil {
		return err
	}
	if len(n.Components) > maxListed {
		return fmt.Errorf("it returned %d components, and the limit is %d", len(n.Components), maxListed)
	}
	seen := map[string]bool{"": true}
	for i := range n.Components {
		component := &n.Components[i]
		if seen[component.Name] || component.Replicas < 0 {
			return fmt.Errorf("component %d needs a name of its own, and replicas of 0 or more", i+1)
		}
		seen[component.Name] = true
		if requirements := component.ReplicaRequirements; requirements != nil {
			requirements.NodeClaim = unlessEmpty(requirements.NodeClaim)
			component.ReplicaRequirements = unlessEmpty(requirements)
			if err := checkRequest(requirements.ResourceRequest); err != nil {
				return fmt.Errorf("component %s: %w", component.Name, err)
			}
		}
	}
	return nil
}

func checkRequest(request corev1.ResourceList) error {
	for _, amount := range request {
		if amount.Sign() < 0 {
			return fmt.Errorf("resourceRequest has the negative amount %s", &amount)
		}
	}
	return nil
}

func unlessEmpty[T any](value *T) *T {
	if value == nil || equality.Semantic.DeepEqual(value, new(T)) {
		return nil
	}
	return value
}

func asCount(field any) (count int32, ok bool) {
	whole, ok := field.(int64)
	return int32(whole), ok && whole >= 0 && whole <= math.MaxInt32
}

// splitPath takes a path of a scale subresource, which has no lists in it.
func splitPath(path string) []string {
	return strings.Split(strings.TrimPrefix(path, "."), ".")
}
