package agent

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

var errCutOff = errors.New("the hub is out of reach")

// link knows whether the hub answers. The heartbeat decides that, and other requests only ask it to look.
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

// newLink starts out up, as it is made once the hub has answered.
func newLink(next http.RoundTripper) *link {
	l := &link{next: next, doubt: make(chan struct{}, 1)}
	l.set(true)
	return l
}

func (l *link) set(up bool) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up == up {
		return false
	}
	if l.endSpell != nil {
		l.endSpell()
	}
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

// patient is a link for lists and watches. They wait out an outage here, and so start again with no back-off.
type patient struct{ *link }

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	for {
		if err := p.await(request.Context()); err != nil {
			return nil, err
		}
		if response, err := p.link.RoundTrip(request); err == nil || !rested(request.Context(), 500*time.Millisecond) {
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
