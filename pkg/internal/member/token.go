package member

import (
	"net/http"
	"reflect"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/navarch-io/navarch/pkg/internal/ledger"
)

// tokenState lets a renewal change the token under running controllers, so that they keep their caches and watches.
type tokenState struct {
	mu               sync.Mutex
	current, renewed string
	changed          ledger.Listeners[struct{}]
}

// Token is the one that requests carry now. Settings.Token is the first.
func (m *Member) Token() string {
	m.token.mu.Lock()
	defer m.token.mu.Unlock()
	return m.token.current
}

// OnToken calls listener, which must not block, each time a renewed token comes into use.
func (m *Member) OnToken(listener func()) { m.token.changed.Add(func(struct{}) { listener() }) }

// ExpectToken announces a renewed token that is about to be stored on the hub.
func (m *Member) ExpectToken(token string) {
	m.token.mu.Lock()
	defer m.token.mu.Unlock()
	m.token.renewed = token
}

// Accepts reports whether the Member can go on with these settings, and takes up a renewed token in them.
// Any other token may have other rights, which open watches would not notice, so it needs a new Member.
func (m *Member) Accepts(settings Settings) bool {
	token := settings.Token
	settings.Token = m.Settings.Token
	if !reflect.DeepEqual(m.Settings, settings) {
		return false
	}
	m.token.mu.Lock()
	same, renewed := token == m.token.current, token != "" && token == m.token.renewed
	if renewed {
		m.token.current = token
	}
	m.token.mu.Unlock()
	if renewed && !same {
		m.token.changed.Notify(struct{}{})
	}
	return same || renewed
}

// ConfigWith is the member's connection with a token of the caller's choice. A pause holds for it too.
func (m *Member) ConfigWith(token string) *rest.Config {
	config := rest.CopyConfig(m.config)
	config.BearerToken = token
	return config
}

// bearer sends the current token.
type bearer struct {
	member *Member
	next   http.RoundTripper
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	return transport.NewBearerAuthRoundTripper(b.member.Token(), b.next).RoundTrip(request)
}

// WrappedRoundTripper implements net.RoundTripperWrapper.
func (b bearer) WrappedRoundTripper() http.RoundTripper { return b.next }
