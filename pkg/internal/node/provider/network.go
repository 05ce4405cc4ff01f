package provider

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const maxBody = 1 << 20

var (
	errTooLong = errors.New("the answer is over 1 MiB")
	plainWord  = regexp.MustCompile(`^[-A-Za-z0-9_.]{1,32}$`)
	headerSafe = regexp.MustCompile(`^[!-~]+$`)
)

// Unknownf is an Unknown verdict with a cause.
func Unknownf(format string, args ...any) Verdict {
	return Verdict{Cause: fmt.Sprintf(format, args...)}
}

// ParseURL reads a provider's address. Its error does not quote the address, which may hold a password or a key.
func ParseURL(field, address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(address, "# "):
		return nil, fmt.Errorf("%s is not a valid URL: write it as https://host, with no spaces and no fragment", field)
	case u.User != nil:
		return nil, fmt.Errorf("%s has a user name or password in it: take that out, and give credentials as the provider's Secret expects them", field)
	}
	return u, nil
}

// Credential reads a key of a Secret for use in a header or a signature. It trims the whitespace that editors and echo add.
func Credential(secret map[string][]byte, key string) (string, error) {
	value := strings.TrimSpace(string(secret[key]))
	switch {
	case value == "":
		return "", fmt.Errorf("the Secret's key %s is missing or empty: set it", key)
	case !headerSafe.MatchString(value):
		return "", fmt.Errorf("the Secret's key %s has spaces, line breaks or other than ASCII within it: set it to the credential alone", key)
	}
	return value, nil
}

// NewTransport returns a transport with its own connections. If trust is nil, it uses the system's certificate authorities.
func NewTransport(trust *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSClientConfig:     trust,
		TLSHandshakeTimeout: 30 * time.Second,
		// With HTTP/1.1, a request that times out closes its connection, so a dead connection is never used again.
		TLSNextProto:        map[string]func(string, *tls.Conn) http.RoundTripper{},
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 16,
	}
}

// Fetch sends one request and follows no redirect. It reads the whole body into memory, up to a limit.
func Fetch(transport http.RoundTripper, request *http.Request) (*http.Response, error) {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxBody:
		return nil, errTooLong
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

// Failed is the verdict when no complete answer came. It never quotes err, which may hold URLs, ports and times.
func Failed(ctx context.Context, displayName string, err error) Verdict {
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return Unknownf("asking %s failed: %s", displayName, describe(err))
}

func describe(err error) string {
	var timeout net.Error
	switch {
	case errors.Is(err, errTooLong):
		return errTooLong.Error()
	case errors.Is(err, context.Canceled):
		return "the request was cancelled"
	case holds[*net.DNSError](err):
		return "the host name does not resolve"
	case errors.As(err, &timeout) && timeout.Timeout():
		return "no answer came in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection was refused"
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "there is no route to the host"
	case holds[x509.UnknownAuthorityError](err):
		return "its certificate is signed by an unknown authority"
	case holds[x509.HostnameError](err):
		return "its certificate is for another host name"
	case holds[*tls.CertificateVerificationError](err):
		return "its certificate has expired or is not valid"
	case holds[tls.RecordHeaderError](err), errors.Is(err, http.ErrSchemeMismatch):
		return "it does not speak TLS"
	}
	// The same fault can appear as a reset, a broken pipe or an early EOF. One message covers them all, so that the status is stable.
	return "the connection broke, or the answer was malformed"
}

func holds[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// Refused is the verdict for an HTTP status that says nothing of the machine. The provider's error code may be empty.
func Refused(displayName string, status int, code string) Verdict {
	v := Unknownf("%s answered HTTP %d", displayName, status)
	if code != "" {
		v.Cause += " with the code " + Word(code)
	}
	switch {
	case status/100 == 3:
		v.Cause += ": redirects are not followed, so give the final address"
	case status == http.StatusUnauthorized:
		v.Cause += ": check the credentials"
	case status == http.StatusForbidden:
		v.Cause += ": check the credentials' rights"
	case status == http.StatusNotFound:
		v.Cause += ", which does not show that the machine is gone: check the address"
	case status == http.StatusTooManyRequests:
		v.Cause += ": too many requests"
		v.Throttled = true
	}
	return v
}

// Word quotes a provider's status or code for a Cause. It hides free text, which may repeat secrets from the request.
func Word(s string) string {
	if s != "" && !plainWord.MatchString(s) {
		return "(not shown)"
	}
	return `"` + s + `"`
}
