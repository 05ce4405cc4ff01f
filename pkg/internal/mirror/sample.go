package mirror

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/s2"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// sampleAfter is how often a family is packed before a dictionary, which takes some 40 KiB, is worth having.
	sampleAfter = 64
	// mostFamilies bounds what servers that invent kinds can cost.
	mostFamilies = 256
)

// family is objects that are much alike: delivered copies have marks and managedFields that templates lack.
type family struct {
	kind    schema.GroupKind
	applied bool
}

var families = struct {
	sync.Mutex
	packed  map[family]int
	samples map[family]*s2.Dict
}{packed: map[family]int{}, samples: map[family]*s2.Dict{}}

// sampleOf returns one of a family's objects to compress the others against, or nil. Most of an object is what the rest say too.
func sampleOf(f family, raw []byte) *s2.Dict {
	// A sample outlives its object, as a Secret's data must not.
	if f.kind == (schema.GroupKind{Kind: "Secret"}) {
		return nil
	}
	families.Lock()
	defer families.Unlock()
	if count, known := families.packed[f]; count < sampleAfter && (known || len(families.packed) < mostFamilies) {
		families.packed[f]++
	} else if known && families.samples[f] == nil && len(raw) <= len(page{}) {
		families.samples[f] = s2.MakeDict(bytes.Clone(raw), nil)
	}
	return families.samples[f]
}
