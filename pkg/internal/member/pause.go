package member

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
)

// ErrPaused is in the error of every write to a paused member, and of every deletion by an agent that is cut off. None of them has been sent.
var ErrPaused = errors.New("the member is paused")

// HeldNodes is the key in Member.Held of all that concerns Nodes.
const HeldNodes = "nodes"

// storesNothing matches the posts that only ask: without them a long pause would outlast the hub's token.
var storesNothing = regexp.MustCompile(`(/api/v1/namespaces/[^/]+/serviceaccounts/[^/]+/token|/apis/auth[a-z]+\.k8s\.io/v1/selfsubject[a-z]*reviews)$`)

type pauseState struct {
	mu      sync.Mutex
	paused  bool
	changed ledger.Listeners[struct{}]
	// writing counts the writes that may be on their way.
	writing atomic.Int32
}

// Pause returns what stops writes to the member, or nil. It is read afresh each time, so that no start-up order can open a gap.
func (m *Member) Pause() *v1alpha1.Pause {
	m.pause.mu.Lock()
	pause := m.readPause()
	changed := m.pause.paused != (pause != nil)
	m.pause.paused = pause != nil
	m.pause.mu.Unlock()
	if changed {
		m.pause.changed.Notify(struct{}{})
	}
	return pause
}

func (m *Member) readPause() *v1alpha1.Pause {
	projection, unread := m.cachedProjection(m.lifetime)
	if projection != nil && projection.Spec.Pause != nil {
		return projection.Spec.Pause
	}
	pause, err := m.Hub.Unprojected(m.lifetime)
	if err = cmp.Or(unread, err); err != nil {
		return &v1alpha1.Pause{Reason: "whether it is paused cannot be read: " + err.Error()}
	}
	return pause
}

// Paused reports whether there is a Pause.
func (m *Member) Paused() bool { return m.Pause() != nil }

// OnPause calls listener, which must not block, each time the member is paused or resumed.
func (m *Member) OnPause(listener func()) { m.pause.changed.Add(func(struct{}) { listener() }) }

// Writing reports whether a write has been sent and not yet answered.
func (m *Member) Writing() bool { return m.pause.writing.Load() > 0 }

// gate is under every client of the member, so a pause holds whether or not a controller thinks of it.
type gate struct {
	member *Member
	next   http.RoundTripper
}

func (g gate) RoundTrip(request *http.Request) (*http.Response, error) {
	if !writes(request) {
		return g.next.RoundTrip(request)
	}
	// Counted first: whoever sees the pause and then no write knows that none will follow.
	g.member.pause.writing.Add(1)
	defer g.member.pause.writing.Add(-1)
	if !g.member.Paused() && (request.Method != http.MethodDelete || !g.member.CutOff()) {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, ErrPaused
}

// WrappedRoundTripper implements net.RoundTripperWrapper.
func (g gate) WrappedRoundTripper() http.RoundTripper { return g.next }

func writes(request *http.Request) bool {
	switch {
	case request.Method == http.MethodGet, request.Method == http.MethodHead:
		return false
	case request.Method == http.MethodPost && storesNothing.MatchString(request.URL.Path):
		return false
	}
	// A deletion takes its options from its body.
	return request.Method == http.MethodDelete || request.URL.Query().Get("dryRun") != metav1.DryRunAll
}
