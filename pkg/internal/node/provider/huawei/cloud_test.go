package huawei_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/huawei"
)

const (
	region    = "xx-test-1"
	projectID = "5d0c77e1a2b34c569f8e01d2c3b4a596"
	accessKey = "TESTACCESSKEY"
	secretKey = "test-secret-key"
	serverID  = "3fa4c1d2-8e7b-4a06-b5c9-1d2e3f4a5b6c"
	otherID   = "9b8a7c6d-5e4f-4a3b-8c2d-1e0f9a8b7c6d"
)

var authorization = regexp.MustCompile(`^SDK-HMAC-SHA256 Access=(\w+), SignedHeaders=([-a-z;]+), Signature=([0-9a-f]{64})$`)

func keys() map[string][]byte {
	return map[string][]byte{"accessKey": []byte(accessKey), "secretKey": []byte(secretKey)}
}

// cloud is ECS behind its gateway, with one account whose servers are all in one project.
type cloud struct {
	*httptest.Server
	statuses sync.Map
	// staged, if set, answers a well-signed request in place of ECS.
	staged                 atomic.Pointer[http.HandlerFunc]
	requests, open, strays atomic.Int32
}

func newCloud() *cloud {
	c := &cloud{}
	routes := http.NewServeMux()
	routes.HandleFunc("/", reply(http.StatusNotFound, gatewayError("APIGW.0101")))
	routes.HandleFunc("GET /v1/{project}/cloudservers/{id}", c.showServer)
	c.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Request-Id", fmt.Sprint("request-", c.requests.Add(1)))
		routes.ServeHTTP(w, r)
	}))
	c.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		c.open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1, http.StateHijacked: -1}[state])
	}
	c.Start()
	DeferCleanup(func() {
		c.Close()
		Expect(c.strays.Load()).To(BeZero(), "attempts to dial another address")
	})
	return c
}

func (c *cloud) stage(answer http.HandlerFunc) { c.staged.Store(&answer) }

func (c *cloud) showServer(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	status, known := c.statuses.Load(id)
	switch staged := c.staged.Load(); {
	case !signed(r) || r.Header.Get("X-Project-Id") != r.PathValue("project"):
		reply(http.StatusUnauthorized, gatewayError("APIGW.0301"))(w, r)
	case staged != nil:
		(*staged)(w, r)
	case !known || r.PathValue("project") != projectID:
		reply(http.StatusNotFound, ecsError("Ecs.0114", "Instance["+id+"] could not be found."))(w, r)
	default:
		reply(http.StatusOK, server(id, status.(string)))(w, r)
	}
}

// signed works the signature out afresh, without the SDK.
func signed(r *http.Request) bool {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	date := r.Header.Get("X-Sdk-Date")
	at, err := time.Parse("20060102T150405Z", date)
	if parts == nil || parts[1] != accessKey || err != nil || time.Since(at).Abs() > 15*time.Minute || r.Header.Get("X-Security-Token") != "" ||
		!strings.Contains(parts[2], "x-sdk-date") || !strings.Contains(parts[2], "x-project-id") {
		return false
	}
	var headers strings.Builder
	for name := range strings.SplitSeq(parts[2], ";") {
		fmt.Fprintf(&headers, "%s:%s\n", name, r.Header.Get(name))
	}
	canonical := fmt.Appendf(nil, "%s\n%s/\n%s\n%s\n%s\n%x", r.Method, r.URL.Path, r.URL.RawQuery, headers.String(), parts[2], sha256.Sum256(nil))
	mac := hmac.New(sha256.New, []byte(secretKey))
	fmt.Fprintf(mac, "SDK-HMAC-SHA256\n%s\n%x", date, sha256.Sum256(canonical))
	return fmt.Sprintf("%x", mac.Sum(nil)) == parts[3]
}

func (c *cloud) spec() v1alpha1.HuaweiProvider {
	return v1alpha1.HuaweiProvider{Region: region, ProjectID: projectID, Endpoint: c.URL}
}

// connect builds a client from the Secret alone. It does not return client-go's errors, because they quote the kubeconfig.
func (c *cloud) connect(spec v1alpha1.HuaweiProvider, secret map[string][]byte) provider.Provider {
	GinkgoHelper()
	p, err := huawei.New(spec, secret)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(p.Close)
	transport := huawei.TransportOf(p)
	dial := transport.DialContext
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != c.Listener.Addr().String() {
			c.strays.Add(1)
			return nil, errors.New("not the test's server")
		}
		return dial(ctx, network, address)
	}
	return p
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasPrefix(body, "<") {
			w.Header().Set("Content-Type", "text/html")
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// server gives every server the same name and address, as a successor would have.
func server(id, status string) string {
	return fmt.Sprintf(`{"server":{"id":%q,"name":"worker","status":%q,"tenant_id":%q,"OS-EXT-AZ:availability_zone":"xx-test-1a",
		"flavor":{"id":"t1.small","name":"t1.small","vcpus":"1","ram":"2048"},
		"addresses":{"vpc":[{"version":"4","addr":"192.0.2.7","OS-EXT-IPS:type":"fixed"}]}}}`, id, status, projectID)
}

func ecsError(code, message string) string {
	return fmt.Sprintf(`{"error":{"code":%q,"message":%q}}`, code, message)
}

func gatewayError(code string) string {
	return fmt.Sprintf(`{"error_code":%q,"error_msg":"refused for ak %s","request_id":"c0ffee"}`, code, accessKey)
}
