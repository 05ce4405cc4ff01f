package estimator

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxCounted bounds Capacity.Counted to some 140 KB.
const maxCounted = 20000

// Key identifies a binding in a summary. Members and the hub may run different releases, so its encoding must not change.
type Key [5]byte

// KeyOf takes a binding's namespace, name and permanent ID.
func KeyOf(namespace, name, id string) Key {
	sum := sha256.Sum256([]byte(namespace + "/" + name + "/" + id))
	return Key(sum[:])
}

// IDOf is the binding's permanent ID, as a binding or one of its Works has it.
func IDOf(object metav1.Object) string {
	labels := object.GetLabels()
	return cmp.Or(labels[workv1alpha2.ResourceBindingPermanentIDLabel], labels[workv1alpha2.ClusterResourceBindingPermanentIDLabel])
}

// Count is how many of a binding's replicas need no reservation, because they exist or will never be created.
type Count struct {
	// Scheduled replicas are included in the Nodes' figures, and Created ones in the quotas' figures.
	Scheduled, Created int32
}

// Pack encodes Capacity.Counted.
func Pack(counts map[Key]Count) (packed []byte, omitted int32) {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b Key) int { return slices.Compare(a[:], b[:]) })
	keys = slices.DeleteFunc(keys, func(key Key) bool { return counts[key] == Count{} })
	for _, key := range keys[:min(len(keys), maxCounted)] {
		packed = append(packed, key[:]...)
		packed = binary.AppendUvarint(packed, uint64(counts[key].Scheduled))
		packed = binary.AppendUvarint(packed, uint64(counts[key].Created))
	}
	return packed, int32(max(0, len(keys)-maxCounted))
}

// unpack stops at damaged data. The remaining bindings then stay reserved, which is the safe side.
func unpack(packed []byte) map[Key]Count {
	counts := map[Key]Count{}
	for len(packed) > len(Key{}) {
		key := Key(packed)
		packed = packed[len(key):]
		var figures [2]int32
		for i := range figures {
			figure, size := binary.Uvarint(packed)
			if size <= 0 || figure > math.MaxInt32 {
				return counts
			}
			figures[i], packed = int32(figure), packed[size:]
		}
		counts[key] = Count{Scheduled: figures[0], Created: figures[1]}
	}
	return counts
}
