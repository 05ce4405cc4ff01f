package order

import (
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// Node is one manifest of a Work.
type Node struct {
	Ref     names.Ref
	Version string
	Work    *workv1alpha1.Work
	// Ordinal is its place among the Work's manifests.
	Ordinal int
	// After must be healthy before it, and Needs present.
	After, Needs []names.Ref
	// Needed must outlast the version that it replaces.
	Needed []names.Ref
	// Defines is a CRD's kind.
	Defines schema.GroupKind
	// PodSecurity is a Namespace's labels for that.
	PodSecurity map[string]string
}

// Nodes reads a Work. What cannot be read is left out: delivery reports it.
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
		case interpret.CRD:
			node.Defines = defined(manifest.Raw)
		case interpret.Namespace:
			node.PodSecurity = PodSecurity(head.Metadata.Labels)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func defined(crd []byte) schema.GroupKind {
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

// Follows finds the nodes that name an object.
func Follows(ref names.Ref) Key { return Key("follows " + ref.Key()) }

// Defining finds a kind's CRD.
func Defining(kind schema.GroupKind) Key { return Key("defines " + kind.String()) }

// NeedingIn finds the nodes of a namespace that need any object.
func NeedingIn(namespace string) Key { return Key("needing " + namespace) }

// Keys lists those that find the node.
func (n Node) Keys() []Key {
	keys := []Key{Is(n.Ref)}
	for _, ref := range slices.Concat(n.After, n.Needs, n.Needed) {
		keys = append(keys, Follows(ref))
	}
	if len(n.Needs) > 0 {
		keys = append(keys, NeedingIn(n.Ref.Namespace))
	}
	if !n.Defines.Empty() {
		keys = append(keys, Defining(n.Defines))
	}
	return keys
}

// Graph is one member's nodes, by key and in a fixed order.
type Graph func(Key) []Node

// Holders returns the nodes of an object's Namespace and CRD.
func (g Graph) Holders(ref names.Ref) []Node {
	var holders []Node
	if ref.Namespace != "" {
		holders = g(Is(names.NewRef(interpret.Namespace, "", ref.Namespace)))
	}
	// A CRD's group has a dot.
	if strings.Contains(ref.Group, ".") {
		holders = slices.Concat(holders, g(Defining(ref.GroupKind())))
	}
	return holders
}

// strictly lists what must come directly before an object.
func (g Graph) strictly(ref names.Ref) []names.Ref {
	var refs []names.Ref
	for _, node := range g(Is(ref)) {
		refs = append(refs, node.After...)
	}
	for _, holder := range g.Holders(ref) {
		refs = append(refs, holder.Ref)
	}
	return refs
}

// before adds what it needs.
func (g Graph) before(ref names.Ref) []names.Ref {
	refs := g.strictly(ref)
	for _, node := range g(Is(ref)) {
		refs = append(refs, node.Needs...)
	}
	return refs
}

// Cycle returns a shortest chain of prerequisites from an object back to itself, or nil. Needs make no cycle: they give way.
func (g Graph) Cycle(ref names.Ref) Chain { return Path(ref, ref, g.strictly) }

// Behind reports whether an object comes after another, directly or not, for any reason.
func (g Graph) Behind(ref, other names.Ref) bool { return Path(ref, other, g.before) != nil }

// Dependents returns the nodes that must leave before an object. Within a cycle none must, or none could.
func (g Graph) Dependents(ref names.Ref) []Node {
	return slices.DeleteFunc(slices.Clone(g(Follows(ref))), func(node Node) bool {
		if slices.Contains(node.After, ref) {
			return Path(ref, node.Ref, g.strictly) != nil
		}
		return g.Behind(ref, node.Ref)
	})
}

// Chain is objects of which each comes after the next.
type Chain []names.Ref

func (c Chain) String() string {
	texts := make([]string, len(c))
	for i, ref := range c {
		texts[i] = ref.String()
	}
	return strings.Join(texts, " → ")
}

// Path returns a shortest chain of at least one step, with both its ends, or nil.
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
