package member

import (
	"errors"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// ErrPaused is in the error of every write to a paused member, and of every deletion by an agent that is cut off. None of them has been sent.
var ErrPaused = errors.New("the member is paused")

// readOnlyPosts matches the POST requests that store nothing. They are allowed in a pause, so that the hub's token can still be renewed.
var readOnlyPosts = regexp.MustCompile(`(/api/v1/namespaces/[^/]+/serviceaccounts/[^/]+/token|/apis/auth[a-z]+\.k8s\.io/v1/selfsubject[a-z]*reviews)$`)

// Guard tells a Connection when it must not write.
type Guard struct {
	// Pause returns what stops all writes, or nil.
	Pause func() *v1alpha1.Pause
	// CutOff reports whether an agent has lost the hub, which stops deletions. It is nil in the manager.
	CutOff func() bool
}

type pauseState struct {
	mu      sync.Mutex
	paused  bool
	changed syncmap.Listeners[struct{}]
	// writing counts the writes that may be in flight.
	writing atomic.Int32
}

// Pause returns what stops writes to the member, or nil. It is read on each call, so that no write can slip through during start-up.
func (c *Connection) Pause() *v1alpha1.Pause {
	c.pause.mu.Lock()
	pause := c.guard.Pause()
	changed := c.pause.paused != (pause != nil)
	c.pause.paused = pause != nil
	c.pause.mu.Unlock()
	if changed {
		c.pause.changed.Notify(struct{}{})
	}
	return pause
}

// Paused reports whether there is a Pause.
func (c *Connection) Paused() bool { return c.Pause() != nil }

// OnPause calls listener, which must not block, each time the member is paused or resumed.
func (c *Connection) OnPause(listener func()) { c.pause.changed.Add(func(struct{}) { listener() }) }

// Writing reports whether a write has been sent and not yet answered.
func (c *Connection) Writing() bool { return c.pause.writing.Load() > 0 }

// guardedTransport is used by every client of the member, so that no controller can forget to check for a pause.
type guardedTransport struct {
	connection *Connection
	next       http.RoundTripper
}

func (g guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !writes(request) {
		return g.next.RoundTrip(request)
	}
	// The write is counted before the check, so a caller that sees the pause and then no write in flight knows that none will follow.
	g.connection.pause.writing.Add(1)
	defer g.connection.pause.writing.Add(-1)
	if !g.connection.Paused() && (request.Method != http.MethodDelete || !g.connection.CutOff()) {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, ErrPaused
}

// WrappedRoundTripper implements net.RoundTripperWrapper.
func (g guardedTransport) WrappedRoundTripper() http.RoundTripper { return g.next }

func writes(request *http.Request) bool {
	switch {
	case request.Method == http.MethodGet, request.Method == http.MethodHead:
		return false
	case request.Method == http.MethodPost && readOnlyPosts.MatchString(request.URL.Path):
		return false
	}
	// A deletion takes its options from its body, so dryRun in its query proves nothing.
	return request.Method == http.MethodDelete || request.URL.Query().Get("dryRun") != metav1.DryRunAll
}

// HeldNodes is the key in Member.Held of the changes to Nodes.
const HeldNodes = "nodes"
