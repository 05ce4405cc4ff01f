package ui

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/server"
)

const (
	probeEvery = 3 * time.Second
	// maxAge is for what no watch covers, such as the manager's Lease.
	maxAge = 15 * time.Second
	// minPause is the least time between two snapshots.
	minPause = 250 * time.Millisecond
)

// board keeps a snapshot of the hub fresh for as long as a page asks for it. Otherwise it only lets its watches run.
type board struct {
	live *server.Server
	name string
	// namespace is the kubeconfig's. It is all that is shown if it was chosen with -n, or the user may see no more.
	namespace string
	chosen    bool

	latest atomic.Pointer[snapshot]
	wanted chan struct{}
}

// current never waits for the hub.
func (b *board) current() *snapshot {
	select {
	case b.wanted <- struct{}{}:
	default:
	}
	return b.latest.Load()
}

// start returns once there is a first snapshot, and goes on in the background until ctx ends.
func (b *board) start(ctx context.Context) error {
	hub, err := watch(ctx, b.live, b.namespace, b.chosen)
	if err != nil {
		return err
	}
	if err := b.refresh(ctx, hub); err != nil {
		hub.stop()
		return err
	}
	go func() {
		for {
			// Watches that have failed may back off for a minute and say nothing, so they are replaced.
			if err == nil {
				err = b.follow(ctx, hub)
				hub.stop()
			}
			if ctx.Err() != nil {
				return
			}
			stale := *b.latest.Load()
			stale.Trouble = b.live.Explain(err).Error()
			b.latest.Store(&stale)
			if b.await(ctx, time.Second) {
				hub, err = watch(ctx, b.live, b.namespace, b.chosen)
			}
		}
	}()
	return nil
}

// follow returns when the hub fails, or ctx ends.
func (b *board) follow(ctx context.Context, hub *watched) error {
	var probed, taken time.Time
	for pause := time.Duration(0); b.await(ctx, pause); {
		if time.Since(probed) > probeEvery {
			if err := hub.probe(ctx); err != nil {
				return err
			}
			probed = time.Now()
		}
		start := time.Now()
		if hub.changed.Swap(false) || time.Since(taken) > maxAge {
			if err := b.refresh(ctx, hub); err != nil {
				return err
			}
			taken = start
		}
		// A large fleet is gone through less often, so that this takes at most a fifth of the time.
		pause = max(minPause, min(4*time.Since(start), 5*time.Second))
	}
	return ctx.Err()
}

// await waits out a pause, and then until a page asks. It is false if ctx has ended.
func (b *board) await(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	select {
	case <-ctx.Done():
	case <-b.wanted:
	}
	return ctx.Err() == nil
}

func (b *board) refresh(ctx context.Context, hub *watched) error {
	s, err := take(ctx, hub)
	if err == nil {
		s.Hub = b.name
		b.latest.Store(s)
	}
	return err
}
