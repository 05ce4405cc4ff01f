package member

import (
	"cmp"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// Connection has the clients of one member, and knows whether it answers. It needs no cache and no controller, and is safe for concurrent use.
type Connection struct {
	Name     string
	Settings Settings
	Client   *kubernetes.Clientset
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	Catalog  *discovery.Catalog
	// Disconnect closes every open socket. Later requests dial again.
	Disconnect func()

	config *rest.Config
	guard  Guard
	token  tokenState
	pause  pauseState

	online   atomic.Bool
	onOnline syncmap.Listeners[struct{}]
}

// NewConnection makes the clients. It does not dial.
func NewConnection(name string, settings Settings, guard Guard) (*Connection, error) {
	config, disconnect := settings.Config()
	c := &Connection{Name: name, Settings: settings, Disconnect: disconnect, guard: guard, token: tokenState{current: settings.Token}}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return guardedTransport{c, next} })
	c.config = rest.CopyConfig(config)
	if settings.Own == nil && config.BearerToken != "" {
		config.BearerToken = ""
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tokenTransport{c, next} })
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	typed := rest.CopyConfig(config)
	typed.ContentType = runtime.ContentTypeProtobuf
	var typedErr, metadataErr, dynamicErr error
	c.Client, typedErr = kubernetes.NewForConfigAndClient(typed, httpClient)
	c.Metadata, metadataErr = metadata.NewForConfigAndClient(config, httpClient)
	c.Dynamic, dynamicErr = dynamic.NewForConfigAndClient(config, httpClient)
	if err := cmp.Or(typedErr, metadataErr, dynamicErr); err != nil {
		return nil, err
	}
	c.Catalog = discovery.New(c.Client.DiscoveryClient)
	return c, nil
}

// Online reports whether the last probe succeeded. Unlike the Ready condition, it changes without waiting for a threshold.
func (c *Connection) Online() bool { return c.online.Load() }

// OnOnline calls listener, which must not block, each time the member comes online, and now if it is.
func (c *Connection) OnOnline(listener func()) {
	// The listener is added before the check, so it may be called twice but cannot miss a change.
	c.onOnline.Add(func(struct{}) { listener() })
	if c.Online() {
		listener()
	}
}

// CutOff reports whether the hub cannot be reached, so that the controllers work from its last known state. Nothing is deleted meanwhile.
func (c *Connection) CutOff() bool { return c.guard.CutOff != nil && c.guard.CutOff() }

// HubReturned makes the controllers recheck everything, as when the member comes online.
func (c *Connection) HubReturned() {
	if c.Online() {
		c.onOnline.Notify(struct{}{})
	}
}

// SetOnline records the result of a probe.
func (c *Connection) SetOnline(online bool) {
	was := c.online.Swap(online)
	if !online {
		// This frees the workers and watches that wait on a dead connection.
		c.Disconnect()
	} else if !was {
		c.onOnline.Notify(struct{}{})
	}
}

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
