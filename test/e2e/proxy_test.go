package e2e

import (
	"io"
	"log"
	"net/http/httputil"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

// proxyTo passes requests on to the server in config, with any credentials in it. It does not log the connections that a spec drops.
func proxyTo(config *rest.Config) *httputil.ReverseProxy {
	GinkgoHelper()
	target, err := url.Parse(config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	Expect(err).NotTo(HaveOccurred())
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}
