package wire_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

// reply is one answer of a server. With no code it drops the connection.
type reply struct {
	code                int
	header, value, body string
}

// exchange is what a server and its client saw of one write.
type exchange struct {
	mu                 sync.Mutex
	Requests, Warnings []string
	Err                string
}

func (e *exchange) HandleWarningHeader(_ int, _, text string) { e.Warnings = append(e.Warnings, text) }

// converse has a server behind a proxy's path give its replies in turn.
func converse(replies []reply, write func(*rest.Config) error) *exchange {
	e := &exchange{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		defer e.mu.Unlock()
		next := replies[min(len(e.Requests), len(replies)-1)]
		e.Requests = append(e.Requests, fmt.Sprintln(r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.Header.Get("Authorization"), r.UserAgent(), string(body)))
		if next.code == 0 {
			panic(http.ErrAbortHandler)
		}
		if w.Header().Set("Content-Type", runtime.ContentTypeJSON); next.header != "" {
			w.Header().Set(next.header, next.value)
		}
		w.WriteHeader(next.code)
		fmt.Fprint(w, next.body)
	}))
	err := write(&rest.Config{Host: server.URL + "/proxy/", BearerToken: "token", UserAgent: "test", WarningHandler: e})
	server.Close()
	e.Err = fmt.Sprintf("%T", err)
	if !slices.Contains(replies, reply{}) {
		e.Err += fmt.Sprint(" ", err)
	}
	return e
}

func send(ctx context.Context, config *rest.Config, write wire.Write) (answer string, err error) {
	httpClient, err := rest.HTTPClientFor(config)
	Expect(err).NotTo(HaveOccurred())
	writer, err := wire.NewWriter(config, httpClient)
	Expect(err).NotTo(HaveOccurred())
	err = writer.Send(ctx, write, func(body []byte) error { answer = string(body); return nil })
	return answer, err
}

var _ = Describe("A writer", func() {
	stored := reply{code: http.StatusOK, body: work}
	var configure func(*rest.Config)
	BeforeEach(func() { configure = func(*rest.Config) {} })
	patchesAlike := func(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, replies ...reply) *exchange {
		GinkgoHelper()
		ours := converse(replies, func(config *rest.Config) error {
			configure(config)
			answer, err := send(ctx, config, wire.Write{
				Method: http.MethodPatch, Resource: resource, Namespace: namespace, Name: name, Subresource: "status",
				Query: "fieldManager=m", ContentType: string(types.MergePatchType), Accept: runtime.ContentTypeJSON, Body: []byte(`{"a":1}`),
			})
			if err == nil {
				Expect(answer).To(Equal(work))
			}
			return err
		})
		standard := converse(replies, func(config *rest.Config) error {
			configure(config)
			_, err := dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(namespace).
				Patch(ctx, name, types.MergePatchType, []byte(`{"a":1}`), metav1.PatchOptions{FieldManager: "m"}, "status")
			return err
		})
		Expect(ours).To(Equal(standard))
		return ours
	}

	DescribeTable("sends and returns what client-go does", func(ctx SpecContext, requests int, replies ...reply) {
		Expect(patchesAlike(ctx, works, "shop", "a", replies...).Requests).To(HaveLen(requests))
	},
		Entry("for a success", 1, stored),
		Entry("for one with a warning", 1, reply{http.StatusCreated, "Warning", `299 - "it is old"`, work}),
		Entry("for a refusal", 1, reply{code: http.StatusGone, body: expired}),
		Entry("for a proxy's page", 1, reply{http.StatusBadGateway, "Content-Type", "text/html", "<html>"}),
		Entry("when told to come back", 3, reply{http.StatusTooManyRequests, "Retry-After", "0", ""}, reply{http.StatusServiceUnavailable, "Retry-After", "0", ""}, stored),
		Entry("when sent elsewhere", 2, reply{http.StatusTemporaryRedirect, "Location", "/elsewhere", ""}, stored),
		Entry("when the connection drops, and the write may have been made", 1, reply{}, stored),
	)

	DescribeTable("finds an object as client-go does", func(ctx SpecContext, resource schema.GroupVersionResource, namespace, name string, requests int) {
		Expect(patchesAlike(ctx, resource, namespace, name, stored).Requests).To(HaveLen(requests))
	},
		Entry("in the core group, with no namespace", schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, "", "a", 1),
		Entry("with a name that needs escaping", works, "shop", "a b?c#d:é", 1),
	)

	DescribeTable("reads the server's address as client-go does", func(ctx SpecContext, from, to, sent string) {
		configure = func(config *rest.Config) {
			config.Host, config.BearerToken = strings.Replace(config.Host, from, to, 1), ""
		}
		Expect(patchesAlike(ctx, works, "shop", "a", stored).Requests).To(ConsistOf(ContainSubstring(sent)))
	},
		Entry("with doubled slashes", "/proxy/", "//proxy//", "PATCH /proxy/apis/"),
		Entry("with a user", "://", "://user:word@", "Basic "),
	)

	DescribeTable("sends nothing", func(ctx SpecContext, namespace, name, why string) {
		Expect(converse([]reply{stored}, func(config *rest.Config) error {
			_, err := send(ctx, config, wire.Write{Method: http.MethodDelete, Resource: works, Namespace: namespace, Name: name})
			return err
		})).To(And(HaveField("Requests", BeEmpty()), HaveField("Err", ContainSubstring(why))))
	},
		Entry("for no name", "shop", "", "needs the name"),
		Entry("for a name that is a path", "shop", "a/../b", "may not contain '/'"),
		Entry("for a namespace that is one", "..", "a", "may not be '..'"),
	)
})
