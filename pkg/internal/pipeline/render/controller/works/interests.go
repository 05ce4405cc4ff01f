package works

import (
	"sync"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// interests records which objects each binding has looked at, so that a change of one can queue the binding.
// It fills again after a restart, because every binding is then reconciled. The zero value is ready.
type interests struct {
	mu       sync.Mutex
	places   map[client.ObjectKey][]names.Ref
	bindings map[names.Ref]sets.Set[client.ObjectKey]
}

// add records an interest in an object or, if the name is empty, in all objects of a kind in a namespace.
func (i *interests) add(binding client.ObjectKey, where names.Ref) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.places == nil {
		i.places, i.bindings = map[client.ObjectKey][]names.Ref{}, map[names.Ref]sets.Set[client.ObjectKey]{}
	}
	if i.bindings[where] == nil {
		i.bindings[where] = sets.New[client.ObjectKey]()
	}
	if !i.bindings[where].Has(binding) {
		i.bindings[where].Insert(binding)
		i.places[binding] = append(i.places[binding], where)
	}
}

func (i *interests) forget(binding client.ObjectKey) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, where := range i.places[binding] {
		if i.bindings[where].Delete(binding).Len() == 0 {
			delete(i.bindings, where)
		}
	}
	delete(i.places, binding)
}

// of returns the bindings that have an interest in an object.
func (i *interests) of(ref names.Ref) []client.ObjectKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return append(i.bindings[ref].UnsortedList(), i.bindings[names.NewRef(ref.GroupKind(), ref.Namespace, "")].UnsortedList()...)
}

// progressOf stands for the Works of a binding, its rollout, and the reasons why its Works were not written.
func progressOf(binding client.ObjectKey) names.Ref {
	return names.Ref{Group: workv1alpha2.GroupName, Kind: workv1alpha2.ResourceKindResourceBinding, Namespace: binding.Namespace, Name: binding.Name}
}

func workRef(namespace, name string) names.Ref {
	return names.Ref{Group: workv1alpha1.GroupName, Kind: workv1alpha1.ResourceKindWork, Namespace: namespace, Name: name}
}

func clusterRef(member string) names.Ref {
	return names.Ref{Group: clusterv1alpha1.GroupName, Kind: clusterv1alpha1.ResourceKindCluster, Name: member}
}
