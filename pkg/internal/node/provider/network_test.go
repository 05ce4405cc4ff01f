package provider_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/url"
	"os"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

var _ = DescribeTable("A network error is worded without its URL or ports",
	func(inner error, words string) {
		err := &url.Error{Op: "Get", URL: "https://cmdb.example/?key=hush", Err: &net.OpError{Op: "read", Source: &net.TCPAddr{Port: 40123}, Err: inner}}
		Expect(provider.Failed(context.Background(), "it", err)).To(Equal(provider.Verdict{Cause: "asking it failed: " + words}))
	},
	Entry("DNS", &net.DNSError{Name: "cmdb.example", IsNotFound: true}, "the host name does not resolve"),
	Entry("a socket's deadline", os.ErrDeadlineExceeded, "no answer came in time"),
	Entry("a context's deadline", context.DeadlineExceeded, "no answer came in time"),
	Entry("cancellation", context.Canceled, "the request was cancelled"),
	Entry("refusal", syscall.ECONNREFUSED, "the connection was refused"),
	Entry("no route", syscall.EHOSTUNREACH, "there is no route to the host"),
	Entry("a reset", syscall.ECONNRESET, "the connection broke, or the answer was malformed"),
	Entry("an early end", io.ErrUnexpectedEOF, "the connection broke, or the answer was malformed"),
	Entry("another host's certificate", &tls.CertificateVerificationError{Err: x509.HostnameError{}}, "its certificate is for another host name"),
	Entry("an old certificate", &tls.CertificateVerificationError{Err: x509.CertificateInvalidError{Reason: x509.Expired}}, "its certificate has expired or is not valid"),
)
