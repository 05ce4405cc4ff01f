package agent

import (
	"context"
	"errors"
	"net/http"
	"path"
	"sync"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

var errCutOff = errors.New("the hub is out of reach")

// link is a transport to the hub that the heartbeat switches on and off. A request that fails only triggers an early heartbeat.
type link struct {
	next http.RoundTripper
	// checkNow asks for a heartbeat at once.
	checkNow chan struct{}

	mu sync.Mutex
	up bool
	// epochCtx is cancelled when up changes.
	epochCtx context.Context
	endEpoch context.CancelFunc
}

func newLink(next http.RoundTripper, checkNow chan struct{}, up bool) *link {
	l := &link{next: next, checkNow: checkNow, up: up}
	l.epochCtx, l.endEpoch = context.WithCancel(context.Background())
	return l
}

func (l *link) set(up bool) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up == up {
		return false
	}
	l.endEpoch()
	l.up = up
	l.epochCtx, l.endEpoch = context.WithCancel(context.Background())
	return true
}

func (l *link) state() (up bool, epochCtx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up, l.epochCtx
}

func (l *link) cutOff() bool {
	up, _ := l.state()
	return !up
}

// await returns once the link is up, or ctx has ended.
func (l *link) await(ctx context.Context) error {
	for up, epochCtx := l.state(); !up; up, epochCtx = l.state() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-epochCtx.Done():
		}
	}
	return nil
}

// RoundTrip fails at once while the link is down, so that no worker waits for a hub that is not there.
func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.cutOff() {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errCutOff
	}
	response, err := l.next.RoundTrip(request)
	if err != nil && request.Context().Err() == nil || err == nil && (response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusUnauthorized) {
		signal(l.checkNow)
	}
	return response, err
}

// retryingTransport makes lists and watches wait until an outage ends, so that they resume at once and not after the informer's back-off.
type retryingTransport struct {
	works, others *link
	clock         clock.Clock
}

func (p retryingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	l := p.others
	if path.Base(request.URL.Path) == workv1alpha1.ResourcePluralWork {
		l = p.works
	}
	for {
		if err := l.await(request.Context()); err != nil {
			return nil, err
		}
		if response, err := l.RoundTrip(request); err == nil || !loop.Sleep(request.Context(), p.clock, 500*time.Millisecond) {
			return response, err
		}
	}
}

// signal sends on a channel that has a buffer of one, without blocking.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
