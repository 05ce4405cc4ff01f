package member

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// MaxOwners is how many owner references are followed from a Pod to find its workload.
const MaxOwners = 4

// Owners finds the controllers of the objects between Pods and their workloads, which no cache holds.
// It caches the answers of this round and the previous one. The zero value is ready, and is not safe for concurrent use.
type Owners struct {
	now, last map[types.UID]*metav1.OwnerReference
}

// NextRound starts a new round, and drops the answers that the last round did not use.
func (o *Owners) NextRound() { o.now, o.last = nil, o.now }

// Of returns an object's controller, or nil if it has none.
func (o *Owners) Of(ctx context.Context, m *Member, namespace string, object *metav1.OwnerReference) (*metav1.OwnerReference, error) {
	owner, known := o.now[object.UID]
	if !known {
		owner, known = o.last[object.UID]
	}
	versions := m.Catalog.Latest().Kinds[schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()]
	if !known {
		if len(versions) == 0 || !versions[0].Namespaced {
			return nil, nil
		}
		live, err := m.Metadata.Resource(versions[0].GroupVersionResource).Namespace(namespace).Get(ctx, object.Name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			owner = metav1.GetControllerOf(live)
		}
	}
	if o.now == nil {
		o.now = map[types.UID]*metav1.OwnerReference{}
	}
	o.now[object.UID] = owner
	return owner, nil
}
