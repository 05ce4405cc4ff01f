package harness

import (
	"context"
	"io"
	"net"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// LinkMode is how a Link treats connections.
type LinkMode int

const (
	// Open forwards connections.
	Open LinkMode = iota
	// Refusing closes them at once.
	Refusing
	// Hanging accepts them and never answers.
	Hanging
)

// Link is a TCP proxy on loopback, in front of an API server.
type Link struct {
	Address string

	mu    sync.Mutex
	mode  LinkMode
	open  []net.Conn
	dials int
}

// NewLink listens for as long as the calling spec, container or suite lasts.
func NewLink(server string) *Link {
	GinkgoHelper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	link := &Link{Address: listener.Addr().String()}
	DeferCleanup(func() {
		link.Set(Refusing)
		Expect(listener.Close()).To(Succeed())
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go link.serve(conn, server)
		}
	}()
	return link
}

// Set changes the mode. A change drops every open connection.
func (l *Link) Set(mode LinkMode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mode == mode {
		return
	}
	l.mode = mode
	for _, conn := range l.open {
		_ = conn.Close()
	}
	l.open = nil
}

// Dials counts the connections so far.
func (l *Link) Dials() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dials
}

func (l *Link) serve(conn net.Conn, server string) {
	defer conn.Close()
	l.mu.Lock()
	mode := l.mode
	l.open = append(l.open, conn)
	l.dials++
	l.mu.Unlock()

	switch mode {
	case Refusing:
	case Hanging:
		_, _ = io.Copy(io.Discard, conn)
	case Open:
		upstream, err := new(net.Dialer).DialContext(context.Background(), "tcp", server)
		if err != nil {
			return
		}
		go func() {
			defer upstream.Close()
			_, _ = io.Copy(upstream, conn)
		}()
		_, _ = io.Copy(conn, upstream)
	}
}
