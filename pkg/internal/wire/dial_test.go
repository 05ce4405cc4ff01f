package wire_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

var _ = Describe("A dialled connection", func() {
	type dialer = func(ctx context.Context, network, address string) (net.Conn, error)
	connect := func(ctx context.Context, dial dialer) (near net.Conn, far *net.TCPConn) {
		GinkgoHelper()
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		Expect(err).NotTo(HaveOccurred())
		defer listener.Close()
		near, err = dial(ctx, "tcp", listener.Addr().String())
		Expect(err).NotTo(HaveOccurred())
		far, err = listener.AcceptTCP()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { _, _ = near.Close(), far.Close() })
		return near, far
	}

	It("carries more than its buffers hold, both ways", func(ctx SpecContext) {
		near, far := connect(ctx, wire.Dialer(time.Minute))
		sent := make([]byte, 32<<20)
		_, _ = rand.Read(sent)
		go func() {
			defer GinkgoRecover()
			Expect(near.Write(sent)).To(Equal(len(sent)))
		}()
		go func() {
			defer GinkgoRecover()
			Expect(io.CopyN(struct{ io.Writer }{far}, far, int64(len(sent)))).To(BeEquivalentTo(len(sent)))
			Expect(far.Close()).To(Succeed())
		}()
		echo, err := io.ReadAll(near)
		Expect(err).NotTo(HaveOccurred())
		Expect(sha256.Sum256(echo)).To(Equal(sha256.Sum256(sent)))
	}, SpecTimeout(time.Minute))

	DescribeTable("fails as package net's does", func(ctx SpecContext, cause func(near net.Conn, far *net.TCPConn) error, want string) {
		outcome := func(dial dialer) string {
			near, far := connect(ctx, dial)
			Expect(cause(near, far)).To(Succeed())
			_, readErr := near.Read(make([]byte, 1))
			_, writeErr := near.Write([]byte("a"))
			return strings.NewReplacer(near.LocalAddr().String(), "near", near.RemoteAddr().String(), "far").Replace(fmt.Sprintf("%T %[1]v, %T %[2]v", readErr, writeErr))
		}
		Expect(outcome(wire.Dialer(time.Minute))).To(And(ContainSubstring(want), Equal(outcome(new(net.Dialer).DialContext))))
	},
		Entry("at its end", func(_ net.Conn, far *net.TCPConn) error { return far.CloseWrite() }, "EOF"),
		Entry("when it is reset", func(_ net.Conn, far *net.TCPConn) error { _ = far.SetLinger(0); return far.Close() }, "connection reset"),
		Entry("once it is closed", func(near net.Conn, _ *net.TCPConn) error { return near.Close() }, "closed network connection"),
		Entry("past its deadline", func(near net.Conn, _ *net.TCPConn) error {
			return near.SetDeadline(time.Now().Add(20 * time.Millisecond))
		}, "i/o timeout"),
	)
})
