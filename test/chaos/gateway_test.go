//go:build chaos

package chaos

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Gateway is an HTTPS proxy on loopback, before one of the sandbox's members. It has no credential, and passes on the caller's token.
type Gateway struct {
	Address string
	member  http.Handler
	trouble atomic.Pointer[trouble]
	met     atomic.Int64
	// While stall is locked, open watches deliver no events.
	stall sync.RWMutex

	mu         sync.Mutex
	watching   context.Context
	endWatches context.CancelFunc
}

// trouble selects requests, and answers them instead of the member.
type trouble struct {
	picks  func(*http.Request) bool
	answer func(w http.ResponseWriter, r *http.Request, member http.Handler)
}

func newGateway(dir string, member *rest.Config) *Gateway {
	GinkgoHelper()
	target, err := url.Parse(member.Host)
	Expect(err).NotTo(HaveOccurred())
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(member))
	Expect(err).NotTo(HaveOccurred())
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "pki", "server.crt"), filepath.Join(dir, "pki", "server.key"))
	Expect(err).NotTo(HaveOccurred())

	silent := log.New(io.Discard, "", 0)
	g := &Gateway{member: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: silent,
	}}
	g.watching, g.endWatches = context.WithCancel(context.Background())
	server := httptest.NewUnstartedServer(g)
	server.EnableHTTP2, server.Config.ErrorLog = true, silent
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	DeferCleanup(server.Config.Close)
	g.Address = server.Listener.Addr().String()
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if t := g.trouble.Load(); t != nil && t.picks(r) {
		g.met.Add(1)
		t.answer(w, r, g.member)
		return
	}
	if isWatch(r) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		g.mu.Lock()
		defer context.AfterFunc(g.watching, cancel)()
		g.mu.Unlock()
		// The proxy would reset the stream. An API server ends a watch cleanly, and its client then resumes it.
		defer func() { _ = recover() }()
		w, r = stallable{w, &g.stall}, r.WithContext(ctx)
	}
	g.member.ServeHTTP(w, r)
}

type stallable struct {
	http.ResponseWriter
	stall *sync.RWMutex
}

func (s stallable) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stallable) Write(data []byte) (int, error) {
	s.stall.RLock()
	s.stall.RUnlock() //nolint:staticcheck // It only waits: a write that blocks must not keep a stall from starting.
	return s.ResponseWriter.Write(data)
}

// EndWatches ends the watches that are open.
func (g *Gateway) EndWatches() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.endWatches()
	g.watching, g.endWatches = context.WithCancel(context.Background())
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }
func isWrite(r *http.Request) bool { return r.Method != http.MethodGet }
func isProbe(r *http.Request) bool { return r.URL.Path == "/readyz" || r.URL.Path == "/healthz" }

func isDiscovery(r *http.Request) bool {
	steps := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	return steps[0] == "api" && len(steps) <= 2 || steps[0] == "apis" && len(steps) <= 3
}

func failure(code int32, reason metav1.StatusReason) metav1.Status {
	return metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: "an injected fault",
	}
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}
