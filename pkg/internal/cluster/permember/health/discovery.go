package health

import (
	"context"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
)

// discovered is a member's version and APIs.
type discovered struct {
	version string
	apis    *discovery.Snapshot
	apisErr error
}

// discoverer runs discovery in the background, so that it never delays a probe. A member that fails during discovery must be reported with the others,
// or their objects would be evicted before it is known that most members are down.
type discoverer struct {
	// answer is nil unless a discovery is in progress.
	answer chan *discovered
	cancel context.CancelFunc
}

// await starts a discovery unless one is in progress. At the deadline it returns nil, and the discovery continues.
func (s *discoverer) await(ctx context.Context, m *member.Member, deadline time.Time) *discovered {
	if s.answer == nil {
		discoveryCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		answer := make(chan *discovered, 1)
		s.answer, s.cancel = answer, cancel
		go func() { answer <- discover(discoveryCtx, m) }()
	}
	select {
	case found := <-s.answer:
		s.stop()
		return found
	case <-m.Clock.After(deadline.Sub(m.Clock.Now())):
	case <-ctx.Done():
	}
	return nil
}

// stop ends any discovery that is in progress.
func (s *discoverer) stop() {
	if s.answer != nil {
		s.cancel()
		s.answer = nil
	}
}

func discover(ctx context.Context, m *member.Member) *discovered {
	var found discovered
	if info, err := m.Client.ServerVersionWithContext(ctx); err == nil {
		found.version = info.GitVersion
	}
	found.apis, found.apisErr = m.Catalog.Refresh(ctx, 0)
	return &found
}
