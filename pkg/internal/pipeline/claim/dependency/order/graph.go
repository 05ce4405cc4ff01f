package order

import (
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Node is one manifest of a Work.
type Node struct {
	Ref     names.Ref
	Version string
	Work    *workv1alpha1.Work
	// Ordinal is its index among the Work's manifests.
	Ordinal int
	// Before it is applied, the objects in After must be healthy, and those in Needs must exist.
	After, Needs []names.Ref
	// Needed has the objects that must stay while the previous version may still run.
	Needed []names.Ref
	// Defines is the kind that it defines, if it is a CRD.
	Defines schema.GroupKind
	// PodSecurity has its Pod Security labels, if it is a Namespace.
	PodSecurity map[string]string
}

// GroupVersionKind is the kind in the version that the manifest has.
func (n Node) GroupVersionKind() schema.GroupVersionKind {
	return n.Ref.GroupKind().WithVersion(n.Version)
}

// Nodes returns a node for each manifest of a Work. It skips those that cannot be read, which delivery reports.
func Nodes(work *workv1alpha1.Work) []Node {
	var nodes []Node
	needs, needed := Needs(work), Needed(work)
	for i, manifest := range work.Spec.Workload.Manifests {
		// This runs at every change of every Work, so it decodes no more than it must.
		var head struct {
			metav1.TypeMeta `json:",inline"`
			Metadata        struct {
				Namespace   string            `json:"namespace"`
				Name        string            `json:"name"`
				Labels      map[string]string `json:"labels"`
				Annotations map[string]string `json:"annotations"`
			} `json:"metadata"`
		}
		if utiljson.Unmarshal(manifest.Raw, &head) != nil || head.Kind == "" || head.Metadata.Name == "" {
			continue
		}
		kind := head.GroupVersionKind()
		node := Node{Ref: names.NewRef(kind.GroupKind(), head.Metadata.Namespace, head.Metadata.Name), Version: kind.Version, Work: work, Ordinal: i, Needs: needs, Needed: needed}
		node.After, _ = DependsOn(head.Metadata.Annotations)
		switch kind.GroupKind() {
		case interpreter.CRD:
			node.Defines = definedKind(manifest.Raw)
		case interpreter.Namespace:
			node.PodSecurity = PodSecurity(head.Metadata.Labels)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func definedKind(crd []byte) schema.GroupKind {
	var head struct {
		Spec struct {
			Group string `json:"group"`
			Names struct {
				Kind string `json:"kind"`
			} `json:"names"`
		} `json:"spec"`
	}
	_ = utiljson.Unmarshal(crd, &head)
	return schema.GroupKind{Group: head.Spec.Group, Kind: head.Spec.Names.Kind}
}

// Key is what nodes are looked up by.
type Key string

// Is finds an object's node.
func Is(ref names.Ref) Key { return Key("is " + ref.Key()) }

// Follows finds the nodes that depend on an object.
func Follows(ref names.Ref) Key { return Key("follows " + ref.Key()) }

// Defining finds a kind's CRD.
func Defining(kind schema.GroupKind) Key { return Key("defines " + kind.String()) }

// NeedingIn finds the nodes of a namespace that need any object.
func NeedingIn(namespace string) Key { return Key("needing " + namespace) }

// Keys lists the keys that find the node.
func (n Node) Keys() []Key {
	keys := []Key{Is(n.Ref)}
	for _, ref := range slices.Concat(n.After, n.Needs, n.Needed) {
		keys = append(keys, Follows(ref))
	}
	if len(n.Needs) > 0 {
		keys = append(keys, NeedingIn(n.Ref.Namespace))
	}
	if !n.Defines.Empty() {
		keys = append(keys, Defining(n.Defines), AnyCRD)
	}
	return keys
}

// Graph looks up one member's nodes by key, and returns them in a fixed order.
type Graph func(Key) []Node

// Containers returns the nodes of an object's Namespace and CRD.
func (g Graph) Containers(ref names.Ref) []Node {
	var containers []Node
	if ref.Namespace != "" {
		containers = g(Is(names.NewRef(interpreter.Namespace, "", ref.Namespace)))
	}
	// Only a group with a dot in its name can come from a CRD.
	if strings.Contains(ref.Group, ".") {
		containers = slices.Concat(containers, g(Defining(ref.GroupKind())))
	}
	return containers
}

// prerequisites lists an object's direct prerequisites: its depends-on, its Namespace and its CRD.
func (g Graph) prerequisites(ref names.Ref) []names.Ref {
	var refs []names.Ref
	for _, node := range g(Is(ref)) {
		refs = append(refs, node.After...)
	}
	for _, container := range g.Containers(ref) {
		refs = append(refs, container.Ref)
	}
	return refs
}

// prerequisitesAndNeeds also lists the objects that it needs.
func (g Graph) prerequisitesAndNeeds(ref names.Ref) []names.Ref {
	refs := g.prerequisites(ref)
	for _, node := range g(Is(ref)) {
		refs = append(refs, node.Needs...)
	}
	return refs
}

// Cycle returns a shortest chain of prerequisites from an object back to itself, or nil. Needs never count towards a cycle, because they yield to any other order.
func (g Graph) Cycle(ref names.Ref) Chain { return Path(ref, ref, g.prerequisites) }

// ComesAfter reports whether an object comes after another, directly or not, for any reason.
func (g Graph) ComesAfter(ref, other names.Ref) bool {
	return Path(ref, other, g.prerequisitesAndNeeds) != nil
}

// Dependents returns the nodes that must be removed before an object. It leaves out those in a cycle with it, as they would wait for ever.
func (g Graph) Dependents(ref names.Ref) []Node {
	return slices.DeleteFunc(slices.Clone(g(Follows(ref))), func(node Node) bool {
		if slices.Contains(node.After, ref) {
			return Path(ref, node.Ref, g.prerequisites) != nil
		}
		return g.ComesAfter(ref, node.Ref)
	})
}

// Chain is a list of objects, each of which depends on the next.
type Chain []names.Ref

func (c Chain) String() string {
	texts := make([]string, len(c))
	for i, ref := range c {
		texts[i] = ref.String()
	}
	return strings.Join(texts, " → ")
}

// Path returns a shortest chain from one object to another, including both, or nil. The chain has at least one step.
func Path(from, to names.Ref, before func(names.Ref) []names.Ref) Chain {
	reachedFrom := map[names.Ref]names.Ref{from: from}
	for queue := []names.Ref{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range before(queue[0]) {
			if next == to {
				chain := Chain{to}
				for at := queue[0]; at != from; at = reachedFrom[at] {
					chain = append(chain, at)
				}
				chain = append(chain, from)
				slices.Reverse(chain)
				return chain
			}
			if _, seen := reachedFrom[next]; !seen {
				reachedFrom[next], queue = queue[0], append(queue, next)
			}
		}
	}
	return nil
}
