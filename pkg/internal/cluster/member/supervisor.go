package member

import (
	"context"
	"errors"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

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
		loop.Watch(ctx, hubCache, &v1alpha1.Member{}, func(e ProjectionEvent) {
			if m := s.Running(e.Object.Name); m != nil {
				m.onProjection.Notify(e)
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
			m.stop()
			s.members.Delete(name)
		}
	}
}
