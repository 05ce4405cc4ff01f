package wire

import (
	"crypto/tls"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	// rush is how many writes may be on their way at once before lanes open. One change to three members does not open them.
	rush = 4
	// laneLasts is how long a lane stays open unused. No ping would find out that it has died.
	laneLasts = 3 * time.Second
	// longestAnswer is a little more than an API server gives itself.
	longestAnswer = 65 * time.Second
	maxLanes      = 128
)

// Lanes sends a burst of writes over HTTP/1.1 connections of their own, which costs both ends less than HTTP/2.
// All else stays on the one connection that is always open, and checked by pings. It must be next to the transport itself.
func Lanes(shared http.RoundTripper) http.RoundTripper { return &lanes{shared: shared} }

type lanes struct {
	shared  http.RoundTripper
	writing atomic.Int32

	mu     sync.Mutex
	rushed time.Time
	// own is a copy of model, which client-go replaces when a CA changes.
	own, model *http.Transport
}

func (l *lanes) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return l.shared.RoundTrip(request)
	}
	defer l.writing.Add(-1)
	return l.choose(l.writing.Add(1) > rush).RoundTrip(request)
}

// WrappedRoundTripper implements net.RoundTripperWrapper.
func (l *lanes) WrappedRoundTripper() http.RoundTripper { return l.shared }

func (l *lanes) choose(rushing bool) http.RoundTripper {
	l.mu.Lock()
	defer l.mu.Unlock()
	if rushing {
		l.rushed = time.Now()
	}
	model := innermost(l.shared)
	if model == nil || time.Since(l.rushed) > laneLasts {
		return l.shared
	}
	if model != l.model {
		l.own, l.model = model.Clone(), model
		l.own.TLSNextProto, l.own.Protocols = map[string]func(string, *tls.Conn) http.RoundTripper{}, &http.Protocols{}
		l.own.Protocols.SetHTTP1(true)
		if l.own.TLSClientConfig != nil {
			l.own.TLSClientConfig.NextProtos = []string{"http/1.1"}
		}
		l.own.ResponseHeaderTimeout = longestAnswer
		// With room for a whole request, which then takes one write.
		l.own.IdleConnTimeout, l.own.MaxIdleConns, l.own.MaxIdleConnsPerHost, l.own.WriteBufferSize = laneLasts, maxLanes, maxLanes, 8<<10
	}
	return l.own
}

func innermost(outer http.RoundTripper) *http.Transport {
	for {
		switch t := outer.(type) {
		case *http.Transport:
			return t
		case utilnet.RoundTripperWrapper:
			outer = t.WrappedRoundTripper()
		default:
			return nil
		}
	}
}
