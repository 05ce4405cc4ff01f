package ui

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

const (
	probeEvery = 3 * time.Second
	// maxAge is how often a snapshot is taken when no watch has fired, because some reads have no watch, such as the manager's Lease.
	maxAge = 15 * time.Second
	// minPause is the least time between two snapshots.
	minPause = 250 * time.Millisecond
	// When the hub has not answered for staleAfter, a request waits up to refreshWait for a newer snapshot, and then marks the old one as out of
	// date.
	staleAfter, refreshWait = 8 * time.Second, 2 * time.Second
)

// refresher keeps a snapshot of the hub fresh while pages ask for it. When no page is open, only its watches run.
type refresher struct {
	live *server.Server
	name string
	// namespace comes from the kubeconfig. It is the only one shown if the user chose it with -n, or may not read the others.
	namespace string
	chosen    bool

	latest atomic.Pointer[snapshot]
	wanted chan struct{}
}

// current returns the latest snapshot, and uses its age to decide whether it is out of date. Errors alone would not show that: a request to
// a hub that hangs takes long to fail, and no request is made while no page is open.
func (rf *refresher) current() *snapshot {
	s := rf.latest.Load()
	select {
	case rf.wanted <- struct{}{}:
	default:
	}
	for deadline := time.After(refreshWait); s.Trouble == "" && time.Since(s.confirmed) > staleAfter; {
		select {
		case <-s.replaced:
			s = rf.latest.Load()
		case <-deadline:
			old := *s
			old.Trouble = "the hub has not answered since " + s.confirmed.Format(time.TimeOnly)
			return &old
		}
	}
	return s
}

func (rf *refresher) publish(s snapshot) {
	s.Hub, s.replaced = rf.name, make(chan struct{})
	if old := rf.latest.Swap(&s); old != nil {
		close(old.replaced)
	}
}

// start returns when the first snapshot is ready. It keeps refreshing in the background until ctx ends.
func (rf *refresher) start(ctx context.Context) error {
	hub, err := watch(ctx, rf.live, rf.namespace, rf.chosen)
	if err != nil {
		return err
	}
	first, err := takeSnapshot(ctx, hub)
	if err != nil {
		hub.stop()
		return err
	}
	first.confirmed = time.Now()
	rf.publish(*first)
	go func() {
		for {
			// A failed watch may back off silently for a minute, so after an error all watches are replaced.
			if err == nil {
				err = rf.follow(ctx, hub)
				hub.stop()
			}
			if ctx.Err() != nil {
				return
			}
			stale := *rf.latest.Load()
			stale.Trouble = rf.live.Explain(err).Error()
			rf.publish(stale)
			if rf.await(ctx, time.Second) {
				hub, err = watch(ctx, rf.live, rf.namespace, rf.chosen)
			}
		}
	}()
	return nil
}

// follow returns when the hub fails, or ctx ends.
func (rf *refresher) follow(ctx context.Context, hub *cachedHub) error {
	var probed, taken time.Time
	for pause := time.Duration(0); rf.await(ctx, pause); {
		if time.Since(probed) > probeEvery {
			if err := hub.probe(ctx); err != nil {
				return err
			}
			probed = time.Now()
			// The confirmation is published first, because the next snapshot of a large fleet may take longer than a page waits.
			confirmed := *rf.latest.Load()
			confirmed.confirmed = probed
			rf.publish(confirmed)
		}
		start, next := time.Now(), *rf.latest.Load()
		if hub.changed.Swap(false) || time.Since(taken) > maxAge {
			fresh, err := takeSnapshot(ctx, hub)
			if err != nil {
				return err
			}
			next, taken = *fresh, start
		}
		next.confirmed = probed
		rf.publish(next)
		// Snapshots of a large fleet are taken less often, so that they use at most a fifth of the time.
		pause = max(minPause, min(4*time.Since(start), 5*time.Second))
	}
	return ctx.Err()
}

// await waits for the pause to pass, and then for a page to ask. It returns false if ctx has ended.
func (rf *refresher) await(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	select {
	case <-ctx.Done():
	case <-rf.wanted:
	}
	return ctx.Err() == nil
}
