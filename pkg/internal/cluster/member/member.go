// Package member holds all that belongs to one member cluster: its connection, its caches and its controllers. No other package dials a member.
package member

import (
	"context"
	"errors"
	"fmt"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// Controller runs for one member until ctx ends.
type Controller func(ctx context.Context, m *Member) error

// Member is what the controllers of one member work with. It is safe for concurrent use.
type Member struct {
	*Connection
	*Caches
	*HubObjects
	DeliveryStore
	TolerationStore
	// Held passes the writes that a pause prevents to the controller that reports them. Those of Works are in Outcome.Held.
	// Its keys are HeldNodes, and the key of each of the member's own workloads.
	Held syncmap.Map[string, []v1alpha1.HeldChange]

	Hub   Hub
	Clock clock.WithTicker
	// Debounce says how long status writes wait.
	Debounce loop.DebounceOptions
	// Events records in the member. Most members never need it, so it is made on first use.
	Events func() *events.Recorder
	Rules  *registry.Registry

	lifetime context.Context
	cancel   context.CancelFunc
	done     chan struct{}
}

// newMember returns a Member that lives until ctx ends or it is stopped. It does not dial.
func newMember(ctx context.Context, name string, settings Settings, hub Hub) (*Member, error) {
	hub.TakeOver = settings.TakeOver
	ctx, cancel := context.WithCancel(log.IntoContext(ctx, log.FromContext(ctx).WithValues("member", name)))
	objects := &HubObjects{name: name, hub: hub, lifetime: ctx}
	connection, err := NewConnection(name, settings, Guard{Pause: objects.readPause, CutOff: hub.CutOff})
	if err != nil {
		cancel()
		return nil, fmt.Errorf("making clients for %s: %w", name, err)
	}
	m := &Member{
		Connection: connection, Caches: newCaches(ctx, connection, hub.Clock), HubObjects: objects,
		Hub: hub, Clock: hub.Clock, Debounce: hub.Debounce, Rules: registry.OfMember(hub.Cache, objects.key(name)),
		Events:   sync.OnceValue(func() *events.Recorder { return events.New(ctx, connection.Client.CoreV1(), runtime.NewScheme()) }),
		lifetime: ctx, cancel: cancel, done: make(chan struct{}),
	}
	m.OnMemberObject(func(e ObjectEvent) {
		if e.Edited() {
			m.Rules.Reload(ctx)
			m.Pause()
		}
	})
	m.Objects.Listen(func(change dynamiccache.Change) { m.rememberDeleted(ctx, change) })
	return m, nil
}

// start runs the controllers, and returns at once.
func (m *Member) start(controllers []Controller) {
	group, ctx := errgroup.WithContext(m.lifetime)
	for _, controller := range controllers {
		group.Go(func() error { return controller(ctx, m) })
	}
	go func() {
		defer close(m.done)
		if err := group.Wait(); err != nil {
			log.FromContext(ctx).Error(err, "A controller stopped, so the member will be started again")
		}
		m.cancel()
		m.Disconnect()
	}()
}

// Follow enqueues the name of a Work when it changes in a way that matters, and rechecks every Work when the member comes online.
func (m *Member) Follow(ctx context.Context, queue *loop.Loop[string], matters func(WorkEvent) bool) {
	m.OnWork(func(event WorkEvent) {
		if matters(event) {
			queue.EnqueueEvent(event.Initial, event.Object.Name)
		}
	})
	m.OnOnline(func() { m.RecheckWorks(ctx, queue) })
}

// Supervisor keeps the controllers of members running: those of every push member in the manager, and those of one member in an agent.
// It is safe for concurrent use, but calls that name the same member must not overlap.
type Supervisor struct {
	Controllers []Controller
	members     syncmap.Map[string, *Member]
}

// Watch passes the changes of Works and Members in the hub's cache to the member that they are for.
// One handler serves all members, so that a change does not cost more as the fleet grows.
func (s *Supervisor) Watch(ctx context.Context, hubCache cache.Cache) error {
	return errors.Join(
		indexWorks(ctx, hubCache),
		loop.Watch(ctx, hubCache, &v1alpha1.Member{}, func(e ObjectEvent) {
			if m := s.Running(e.Object.Name); m != nil {
				m.onMemberObject.Notify(e)
			}
		}),
		loop.Watch(ctx, hubCache, &workv1alpha1.Work{}, func(e WorkEvent) {
			name, ok := names.ClusterOf(e.Object.Namespace)
			if m := s.Running(name); ok && m != nil {
				m.onWork.Notify(e)
			}
		}))
}

// Ensure starts a member's controllers, unless they already run with these settings. They run until lifetime ends or Stop is called.
func (s *Supervisor) Ensure(lifetime context.Context, name string, settings Settings, hub Hub) (started bool, err error) {
	if m := s.Running(name); m != nil && m.lifetime.Err() == nil && m.Hub.ID == hub.ID && m.accepts(settings) {
		m.Pause() // This notifies the controllers if the pause has changed.
		return false, nil
	}
	s.Stop(name)
	m, err := newMember(lifetime, name, settings, hub)
	if err != nil {
		return false, err
	}
	// The member is stored first, so that it misses no change that follows its controllers' first list.
	s.members.Set(name, m)
	m.start(s.Controllers)
	return true, nil
}

// Running returns a member that has been started, or nil.
func (s *Supervisor) Running(name string) *Member {
	m, _ := s.members.Get(name)
	return m
}

// Names lists the members that have been started.
func (s *Supervisor) Names() []string { return s.members.Keys(func(*Member) bool { return true }) }

// Stop returns once the controllers of the named members have returned.
func (s *Supervisor) Stop(names ...string) {
	for _, name := range names {
		if m := s.Running(name); m != nil {
			m.cancel()
			<-m.done
			s.members.Delete(name)
		}
	}
}
