package mirror

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
)

// What we write comes back twice, as the answer and through the watch, and the same bytes need be packed only once.
// twins has the latest objects of all mirrors by their fingerprint, each until its twin or another takes the place.
var (
	twins      [256]atomic.Pointer[twin]
	secondSeed = maphash.MakeSeed()
)

type twin struct {
	fingerprint [2]uint64
	object      *Object
}

func packOnce(raw []byte) (*Object, error) {
	raw = bytes.TrimSpace(raw)
	fingerprint := [2]uint64{maphash.Bytes(seed, raw), maphash.Bytes(secondSeed, raw)}
	place := &twins[fingerprint[0]%uint64(len(twins))]
	if first := place.Load(); first != nil && first.fingerprint == fingerprint {
		place.CompareAndSwap(first, nil)
		return first.object, nil
	}
	object, err := packJSON(raw)
	if err == nil && len(raw) <= len(page{}) {
		place.Store(&twin{fingerprint, object})
	}
	return object, err
}
