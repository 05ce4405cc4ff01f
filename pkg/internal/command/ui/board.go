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
	// A snapshot that the hub has not confirmed for trustFor, nor does within awaitFor, is shown as out of date.
	trustFor, awaitFor = 8 * time.Second, 2 * time.Second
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

// current goes by the snapshot's age, since a request to a hub that hangs takes long to fail, and none is made while no page asks.
func (b *board) current() *snapshot {
	s := b.latest.Load()
	select {
	case b.wanted <- struct{}{}:
	default:
	}
	for deadline := time.After(awaitFor); s.Trouble == "" && time.Since(s.confirmed) > trustFor; {
		select {
		case <-s.replaced:
			s = b.latest.Load()
		case <-deadline:
			old := *s
			old.Trouble = "the hub has not answered since " + s.confirmed.Format(time.TimeOnly)
			return &old
		}
	}
	return s
}

func (b *board) publish(s snapshot) {
	s.Hub, s.replaced = b.name, make(chan struct{})
	if old := b.latest.Swap(&s); old != nil {
		close(old.replaced)
	}
}

// start returns once there is a first snapshot, and goes on in the background until ctx ends.
func (b *board) start(ctx context.Context) error {
	hub, err := watch(ctx, b.live, b.namespace, b.chosen)
	if err != nil {
		return err
	}
	first, err := take(ctx, hub)
	if err != nil {
		hub.stop()
		return err
	}
	first.confirmed = time.Now()
	b.publish(*first)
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
			b.publish(stale)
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
			// A large fleet's next snapshot may take longer than a page waits.
			confirmed := *b.latest.Load()
			confirmed.confirmed = probed
			b.publish(confirmed)
		}
		start, next := time.Now(), *b.latest.Load()
		if hub.changed.Swap(false) || time.Since(taken) > maxAge {
			fresh, err := take(ctx, hub)
			if err != nil {
				return err
			}
			next, taken = *fresh, start
		}
		next.confirmed = probed
		b.publish(next)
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
