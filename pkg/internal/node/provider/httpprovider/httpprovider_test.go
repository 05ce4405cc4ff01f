package httpprovider_test

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/httpprovider"
)

const gone = `{"state":"Gone"}`

// inventory is a user's service.
type inventory struct {
	*httptest.Server
	requests atomic.Int32
	last     atomic.Pointer[http.Request]
}

func serve(start func(*httptest.Server), answer http.HandlerFunc) *inventory {
	i := &inventory{}
	i.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.requests.Add(1)
		i.last.Store(r)
		answer(w, r)
	}))
	i.Config.ErrorLog = log.New(GinkgoWriter, "", 0)
	start(i.Server)
	DeferCleanup(i.Close)
	return i
}

var plain, secure = (*httptest.Server).Start, (*httptest.Server).StartTLS

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func specOf(address string, secret map[string][]byte) v1alpha1.HTTPProvider {
	spec := v1alpha1.HTTPProvider{URL: address}
	if secret != nil {
		spec.SecretRef = &v1alpha1.SecretReference{Namespace: "navarch-system", Name: "inventory"}
	}
	return spec
}

// connect builds a client from the Secret alone. It does not return client-go's errors, because they quote the kubeconfig.
func (i *inventory) connect(secret map[string][]byte) provider.Provider {
	GinkgoHelper()
	p, err := httpprovider.New(specOf(i.URL+"/machines?key=hush%2B1&site=north", secret), "member1", secret)
	Expect(err).NotTo(HaveOccurred())
	transport, strays := httpprovider.TransportOf(p), new(atomic.Int32)
	dial := transport.DialContext
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != i.Listener.Addr().String() {
			strays.Add(1)
			return nil, errors.New("not the test's server")
		}
		return dial(ctx, network, address)
	}
	DeferCleanup(func() {
		p.Close()
		Expect(strays.Load()).To(BeZero(), "attempts to dial another address")
	})
	return p
}

func ask(ctx context.Context, p provider.Provider) provider.Verdict {
	return p.Round()(ctx, provider.Machine{ProviderID: "metal://rack1/7"})
}

func failure(words string) provider.Verdict {
	return provider.Verdict{Cause: "asking the HTTP provider failed: " + words}
}

var _ = Describe("The HTTP provider", func() {
	DescribeTable("believes a 200 with a state, and takes Gone for absent only",
		func(ctx SpecContext, body string, state provider.State) {
			p := serve(plain, reply(200, body)).connect(nil)
			Expect(ask(ctx, p)).To(Equal(provider.Verdict{State: state, Cause: "the HTTP provider answered " + state.String()}))
		},
		Entry(nil, `{"state":"Exists"}`, provider.Exists),
		Entry(nil, `{"rack": 1, "state": "Stopped"}`+"\n", provider.Stopped),
		Entry(nil, gone, provider.Gone),
	)

	DescribeTable("gives no verdict on any other answer, and gives the same cause each time",
		func(ctx SpecContext, answer http.HandlerFunc, words string) {
			service := serve(plain, answer)
			p := service.connect(map[string][]byte{"token": []byte("hush")})
			v := ask(ctx, p)
			Expect(v).To(Equal(provider.Verdict{Cause: v.Cause}))
			Expect(v.Cause).To(And(ContainSubstring(words), Not(ContainSubstring("hush"))))
			Expect(service.requests.Load()).To(BeEquivalentTo(1))
			Expect(ask(ctx, p)).To(Equal(v))
		},
		Entry("a 404", reply(404, gone), "HTTP 404"),
		Entry("a 410", reply(410, gone), "HTTP 410"),
		Entry("a 202", reply(202, gone), "HTTP 202"),
		Entry("a 204", reply(204, ""), "HTTP 204"),
		Entry("a 401 that echoes the token", reply(401, "bad token hush"), "check the credentials"),
		Entry("a 403", reply(403, gone), "rights"),
		Entry("a 500", reply(500, gone), "HTTP 500"),
		Entry("an empty body", reply(200, ""), "but not with"),
		Entry("null", reply(200, "null"), "but not with"),
		Entry("no state", reply(200, "{}"), "but not with"),
		Entry("a page", reply(200, "<html>Gone</html>"), "but not with"),
		Entry("a list", reply(200, "["+gone+"]"), "but not with"),
		Entry("a state in lower case", reply(200, `{"state":"gone"}`), "but not with"),
		Entry("a state with a space", reply(200, `{"state":"Gone "}`), "but not with"),
		Entry("a state that echoes the token", reply(200, `{"state":"hush"}`), "but not with"),
		Entry("a number", reply(200, `{"state":3}`), "but not with"),
		Entry("a key in upper case", reply(200, `{"State":"Gone"}`), "but not with"),
		Entry("two states", reply(200, `{"state":"Exists","state":"Gone"}`), "but not with"),
		Entry("two documents", reply(200, gone+`{"state":"Exists"}`), "but not with"),
		Entry("a redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.RequestURI, http.StatusFound) }, "redirects are not followed"),
		Entry("a body without end", func(w http.ResponseWriter, _ *http.Request) {
			for _, err := io.WriteString(w, gone); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(" ", 4096))
			}
		}, "over 1 MiB"),
		Entry("a body that is cut off", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "9999")
			reply(200, gone)(w, r)
		}, "the connection broke"),
		Entry("a dropped connection", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "the connection broke"),
	)

	It("reports throttling", func(ctx SpecContext) {
		p := serve(plain, reply(429, gone)).connect(nil)
		Expect(ask(ctx, p)).To(Equal(provider.Verdict{Throttled: true, Cause: "the HTTP provider answered HTTP 429: too many requests"}))
	})

	It("sends any provider ID as text, after the URL's own query, which it does not show", func(ctx SpecContext) {
		service := serve(plain, reply(200, gone))
		p := service.connect(nil)
		Expect(p.Scope()).To(Equal("http/" + service.Listener.Addr().String() + "/machines"))
		Expect(p.Region()).To(BeEmpty())
		Expect(p.Round()(ctx, provider.Machine{}).State).To(Equal(provider.Unknown))
		Expect(service.requests.Load()).To(BeZero())

		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			id := rapid.OneOf(rapid.StringN(1, -1, -1), rapid.StringMatching(`(&cluster=x|[#?%+;= /\n]|%20|a){1,8}`)).Draw(t, "id")
			g.Expect(p.Recognises(id)).To(BeTrue())
			g.Expect(p.Round()(ctx, provider.Machine{ProviderID: id}).State).To(Equal(provider.Gone))
			g.Expect(service.last.Load().URL.Query()).To(Equal(url.Values{"key": {"hush+1"}, "site": {"north"}, "providerID": {id}, "cluster": {"member1"}}))
		})
		request := service.last.Load()
		Expect(request.Method + " " + request.RequestURI).To(HavePrefix("GET /machines?key=hush%2B1&site=north&providerID="))
		Expect(request.Header).To(And(Not(HaveKey("Authorization")), HaveKeyWithValue("Cache-Control", ConsistOf("no-cache"))))
	})

	It("sends the token over TLS only to a server that it trusts", func(ctx SpecContext) {
		service := serve(secure, reply(200, gone))
		secret := map[string][]byte{"token": []byte("hush\n")}
		Expect(ask(ctx, service.connect(secret))).To(Equal(failure("its certificate is signed by an unknown authority")))
		Expect(service.requests.Load()).To(BeZero())

		secret["caBundle"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: service.Certificate().Raw})
		Expect(ask(ctx, service.connect(secret)).State).To(Equal(provider.Gone))
		Expect(service.last.Load().Header.Get("Authorization")).To(Equal("Bearer hush"))

		delete(secret, "token")
		Expect(ask(ctx, service.connect(secret)).State).To(Equal(provider.Gone))
		Expect(service.last.Load().Header).NotTo(HaveKey("Authorization"))
	})

	It("says so when the server has no TLS, or is down", func(ctx SpecContext) {
		service := serve(plain, reply(200, gone))
		service.URL = "https://" + service.Listener.Addr().String()
		p := service.connect(nil)
		Expect(ask(ctx, p)).To(Equal(failure("it does not speak TLS")))
		service.Close()
		Expect(ask(ctx, p)).To(Equal(failure("the connection was refused")))
	})

	DescribeTable("gives up a hanging request when its context ends",
		func(ctx SpecContext, headersFirst bool) {
			p := serve(plain, func(w http.ResponseWriter, r *http.Request) {
				if headersFirst {
					reply(200, gone)(w, r)
					w.(http.Flusher).Flush()
				}
				<-r.Context().Done()
			}).connect(nil)
			short, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
			defer cancel()
			Expect(ask(short, p)).To(Equal(failure("no answer came in time")))
		},
		Entry("before the headers", false, SpecTimeout(30*time.Second)),
		Entry("within the body", true, SpecTimeout(30*time.Second)),
	)

	DescribeTable("refuses a bad spec or Secret without quoting it",
		func(address string, secret map[string][]byte, words string) {
			Expect(httpprovider.New(specOf(address, secret), "member1", secret)).Error().
				To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("hush")))))
		},
		Entry("no URL", "", nil, "http.url is not a valid URL"),
		Entry("another scheme", "ftp://cmdb.example/?key=hush", nil, "not a valid URL"),
		Entry("a bad port", "https://cmdb.example:x/?key=hush", nil, "not a valid URL"),
		Entry("a fragment", "https://cmdb.example/#hush", nil, "no fragment"),
		Entry("a password", "https://me:hush@cmdb.example", nil, "password"),
		Entry("a provider ID of its own", "https://cmdb.example/?providerID=hush", nil, "each request adds both"),
		Entry("a cluster of its own", "https://cmdb.example/?cluster=hush", nil, "each request adds both"),
		Entry("neither key", "https://cmdb.example", map[string][]byte{"Token": []byte("hush")}, "neither of the keys"),
		Entry("a blank token", "https://cmdb.example", map[string][]byte{"token": []byte("\n")}, "token is missing or empty"),
		Entry("two lines", "https://cmdb.example", map[string][]byte{"token": []byte("hush\nhush")}, "line breaks"),
		Entry("no certificate", "https://cmdb.example", map[string][]byte{"caBundle": []byte("hush")}, "PEM"),
		Entry("a bundle without TLS", "http://cmdb.example", map[string][]byte{"caBundle": []byte("hush")}, "use https"),
	)
})
