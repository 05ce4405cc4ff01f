package ui

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// heading is what every page shows.
type heading struct {
	Hub string `json:"hub"`
	// Namespace is empty if all are shown.
	Namespace string `json:"namespace,omitempty"`
	// Trouble says why the data is out of date. It is empty if the data is current.
	Trouble string `json:"trouble,omitempty"`
	Warning string `json:"warning,omitempty"`
	Paused  string `json:"paused,omitempty"`
}

// snapshot is the fleet at one time. It is never changed.
type snapshot struct {
	heading
	hub     *cachedHub
	members []view.Member
	rows    []row
	causes  []view.Cause
	// nodes is nil if the user may not read them.
	nodes *view.Nodes

	// confirmed is when the hub last answered. replaced is closed once there is a later snapshot.
	confirmed time.Time
	replaced  chan struct{}
}

func takeSnapshot(ctx context.Context, from *cachedHub) (*snapshot, error) {
	fleet, err := from.fleet.Read(ctx, from.api)
	if err != nil {
		return nil, err
	}
	s := &snapshot{heading: heading{Namespace: from.namespace, Paused: fleet.Paused}, hub: from, members: fleet.Members, causes: fleet.Causes}
	s.Warning = from.heartbeat.Warning(ctx, from.api)
	if from.covers(reflect.TypeFor[v1alpha1.Member](), "") {
		clusters, err := command.Members(ctx, from.api, nil)
		if err != nil {
			return nil, err
		}
		found, err := view.ReadNodes(ctx, from.api, clusters)
		if err != nil {
			return nil, err
		}
		s.nodes = &found
	}
	if from.covers(reflect.TypeFor[workv1alpha1.Work](), "") {
		var works workv1alpha1.WorkList
		if err := from.List(ctx, &works); err != nil {
			return nil, err
		}
		fleet.AddDrift(hub.Pointers(works.Items))
	}
	for _, object := range slices.Concat(fleet.Bound, fleet.Unbound) {
		s.rows = append(s.rows, rowOf(object))
	}
	slices.SortFunc(s.rows, func(a, b row) int { return names.Compare(names.Ref(a.ref), names.Ref(b.ref)) })
	return s, nil
}

func nodesView(_ context.Context, s *snapshot, _ url.Values) (any, error) {
	if s.nodes == nil {
		return nil, errors.New("your credentials may not read the Member objects, which hold the Nodes' verdicts")
	}
	return s.nodes, nil
}

const (
	probeEvery = 3 * time.Second
	// maxAge is how often a snapshot is taken when no watch has fired, because some reads have no watch, such as those of templates.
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
			confirmed.confirmed, confirmed.Warning = probed, hub.heartbeat.Warning(ctx, hub.api)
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
	loop.Sleep(ctx, clock.RealClock{}, pause)
	select {
	case <-ctx.Done():
	case <-rf.wanted:
	}
	return ctx.Err() == nil
}
