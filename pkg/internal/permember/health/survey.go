package health

import (
	"context"
	"time"

	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/member"
)

// survey is what a member has said of its version and its APIs.
type survey struct {
	version string
	apis    *catalog.Snapshot
	apisErr error
}

// surveyor asks beside the probes. A member that fails in the middle of a survey must be found out together with the others,
// or their objects are evicted before it is known that most members are down.
type surveyor struct {
	// answer is nil unless a survey is under way.
	answer chan *survey
	cancel context.CancelFunc
}

// await starts a survey unless one is under way. Past the deadline it returns nil, and the survey goes on.
func (s *surveyor) await(ctx context.Context, m *member.Member, deadline time.Time) *survey {
	if s.answer == nil {
		askCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		answer := make(chan *survey, 1)
		s.answer, s.cancel = answer, cancel
		go func() { answer <- ask(askCtx, m) }()
	}
	select {
	case found := <-s.answer:
		s.drop()
		return found
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
	return nil
}

// drop ends any survey that is under way.
func (s *surveyor) drop() {
	if s.answer != nil {
		s.cancel()
		s.answer = nil
	}
}

func ask(ctx context.Context, m *member.Member) *survey {
	var found survey
	if info, err := m.Client.ServerVersionWithContext(ctx); err == nil {
		found.version = info.GitVersion
	}
	found.apis, found.apisErr = m.Catalog.Refresh(ctx, 0)
	return &found
}
