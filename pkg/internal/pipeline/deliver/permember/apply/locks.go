package apply

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// exclusive stands in objectLocks.holders for an object that is being deleted.
const exclusive = -1

// objectLocks keeps the deletion of an object apart from the apply of anything that depends on it. Each of the two checks
// the other before it writes, so if they ran together both checks would pass. A caller takes all its locks in one step,
// which rules out deadlock. The zero value is ready.
type objectLocks struct {
	mu sync.Mutex
	// holders counts the applies that depend on each object, or is exclusive.
	holders map[names.Ref]int
	// unlocked is closed, and replaced, at every unlock.
	unlocked chan struct{}
}

// lockPrerequisites waits until none of the objects is being deleted, and keeps them from being deleted until unlock is called.
func (l *objectLocks) lockPrerequisites(ctx context.Context, refs []names.Ref) (unlock func(), err error) {
	return l.lock(ctx, refs, 1, func(ref names.Ref) bool { return l.holders[ref] == exclusive })
}

// lockForDeletion waits until nothing that depends on the object is being applied, and keeps it so until unlock is called.
func (l *objectLocks) lockForDeletion(ctx context.Context, ref names.Ref) (unlock func(), err error) {
	return l.lock(ctx, []names.Ref{ref}, exclusive, func(ref names.Ref) bool { return l.holders[ref] != 0 })
}

func (l *objectLocks) lock(ctx context.Context, refs []names.Ref, weight int, taken func(names.Ref) bool) (unlock func(), err error) {
	l.mu.Lock()
	if l.holders == nil {
		l.holders, l.unlocked = map[names.Ref]int{}, make(chan struct{})
	}
	for slices.ContainsFunc(refs, taken) {
		unlocked := l.unlocked
		l.mu.Unlock()
		select {
		case <-unlocked:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for the write of a related object: %w", ctx.Err())
		}
		l.mu.Lock()
	}
	defer l.mu.Unlock()
	l.adjust(refs, weight)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.adjust(refs, -weight)
		close(l.unlocked)
		l.unlocked = make(chan struct{})
	}, nil
}

func (l *objectLocks) adjust(refs []names.Ref, by int) {
	for _, ref := range refs {
		l.holders[ref] += by
		if l.holders[ref] == 0 {
			delete(l.holders, ref)
		}
	}
}
