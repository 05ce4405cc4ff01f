package agent

import (
	"context"
	"errors"
	"net/http"
	"path"
	"sync"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
)

var errCutOff = errors.New("the hub is out of reach")

// link is a way to the hub that can be down. Its requests do not decide that: one that fails only asks for a heartbeat.
type link struct {
	next http.RoundTripper
	// doubt asks for a heartbeat at once.
	doubt chan struct{}

	mu sync.Mutex
	up bool
	// spell ends when up changes.
	spell    context.Context
	endSpell context.CancelFunc
}

func newLink(next http.RoundTripper, doubt chan struct{}, up bool) *link {
	l := &link{next: next, doubt: doubt, up: up}
	l.spell, l.endSpell = context.WithCancel(context.Background())
	return l
}

func (l *link) set(up bool) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up == up {
		return false
	}
	l.endSpell()
	l.up = up
	l.spell, l.endSpell = context.WithCancel(context.Background())
	return true
}

func (l *link) state() (up bool, spell context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up, l.spell
}

func (l *link) cutOff() bool {
	up, _ := l.state()
	return !up
}

// await returns once the link is up, or ctx has ended.
func (l *link) await(ctx context.Context) error {
	for up, spell := l.state(); !up; up, spell = l.state() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-spell.Done():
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
		poke(l.doubt)
	}
	return response, err
}

// patient is for lists and watches. They wait out an outage here, and so start again with no back-off.
type patient struct{ works, others *link }

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	l := p.others
	if path.Base(request.URL.Path) == workv1alpha1.ResourcePluralWork {
		l = p.works
	}
	for {
		if err := l.await(request.Context()); err != nil {
			return nil, err
		}
		if response, err := l.RoundTrip(request); err == nil || !rested(request.Context(), 500*time.Millisecond) {
			return response, err
		}
	}
}

// poke signals on a channel with room for one, without waiting.
func poke(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
