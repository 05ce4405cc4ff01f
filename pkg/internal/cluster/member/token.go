package member

import (
	"net/http"
	"reflect"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// tokenState lets a renewal change the token under running controllers, so that they keep their caches and watches.
type tokenState struct {
	mu               sync.Mutex
	current, renewed string
	changed          syncmap.Listeners[struct{}]
}

// Token returns the token that requests use now. Settings.Token is the one that they started with.
func (c *Connection) Token() string {
	c.token.mu.Lock()
	defer c.token.mu.Unlock()
	return c.token.current
}

// OnToken calls listener, which must not block, each time a renewed token comes into use.
func (c *Connection) OnToken(listener func()) { c.token.changed.Add(func(struct{}) { listener() }) }

// ExpectToken announces a renewed token that is about to be stored on the hub.
func (c *Connection) ExpectToken(token string) {
	c.token.mu.Lock()
	defer c.token.mu.Unlock()
	c.token.renewed = token
}

// accepts reports whether the Connection can continue with these settings. If they have the expected renewed token, it switches to that.
// Any other token may have other rights, which open watches would not notice, so it needs a new Member.
func (c *Connection) accepts(settings Settings) bool {
	token := settings.Token
	settings.Token = c.Settings.Token
	if !reflect.DeepEqual(c.Settings, settings) {
		return false
	}
	c.token.mu.Lock()
	same, renewed := token == c.token.current, token != "" && token == c.token.renewed
	if renewed {
		c.token.current = token
	}
	c.token.mu.Unlock()
	if renewed && !same {
		c.token.changed.Notify(struct{}{})
	}
	return same || renewed
}

// ConfigWith returns the member's client configuration with another token. A pause stops its writes too.
func (c *Connection) ConfigWith(token string) *rest.Config {
	config := rest.CopyConfig(c.config)
	config.BearerToken = token
	return config
}

// tokenTransport sends the current token.
type tokenTransport struct {
	connection *Connection
	next       http.RoundTripper
}

func (b tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return transport.NewBearerAuthRoundTripper(b.connection.Token(), b.next).RoundTrip(request)
}

// WrappedRoundTripper implements net.RoundTripperWrapper.
func (b tokenTransport) WrappedRoundTripper() http.RoundTripper { return b.next }
