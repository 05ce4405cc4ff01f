package wire_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

func TestWire(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Wire")
}

var (
	works   = schema.GroupVersionResource{Group: "work.karmada.io", Version: "v1alpha1", Resource: "works"}
	work    = `{"apiVersion":"work.karmada.io/v1alpha1","kind":"Work","metadata":{"name":"a","generation":2,"labels":{"long":"` + strings.Repeat("x", 5000) + `"}}}`
	expired = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}`
	stream  = `{"type":"ADDED","object":` + work + "}\n" + `{"type":"ERROR","object":` + expired + "}\n"
)

func answering(code int, body string) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}))
	DeferCleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func clients(config *rest.Config) (ours, standard dynamic.ResourceInterface) {
	client, err := wire.Client(config, http.DefaultClient, func(data []byte) (runtime.Object, error) {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(data); err != nil || object.GetKind() == "Status" {
			return nil, errors.New("left to the standard decoder")
		}
		return object, nil
	})
	Expect(err).NotTo(HaveOccurred())
	return dynamic.New(client).Resource(works), dynamic.NewForConfigOrDie(config).Resource(works)
}

func drain(watcher watch.Interface, err error) (events []watch.Event) {
	Expect(err).NotTo(HaveOccurred())
	for event := range watcher.ResultChan() {
		events = append(events, event)
	}
	return events
}

var _ = DescribeTable("A get gives what client-go's does", func(ctx SpecContext, code int, body string) {
	ours, standard := clients(answering(code, body))
	got, gotErr := ours.Get(ctx, "a", metav1.GetOptions{})
	want, wantErr := standard.Get(ctx, "a", metav1.GetOptions{})
	Expect(got).To(Equal(want))
	Expect(fmt.Sprintf("%T %[1]v", gotErr)).To(Equal(fmt.Sprintf("%T %[1]v", wantErr)))
},
	Entry("for an object", 200, work),
	Entry("for a refusal", 410, expired),
	Entry("for an object with no kind", 200, `{"a":1}`),
	Entry("for a proxy's page", 404, "<html>"),
)

var _ = It("lists as client-go does", func(ctx SpecContext) {
	ours, _ := clients(answering(200, `{"apiVersion":"v1","kind":"WorkList","items":[`+work+`]}`))
	Expect(ours.List(ctx, metav1.ListOptions{})).To(HaveField("Items", HaveLen(1)))
})

var _ = DescribeTable("A watch gives what client-go's does", func(ctx SpecContext, body string, count int) {
	ours, standard := clients(answering(200, body))
	Expect(drain(ours.Watch(ctx, metav1.ListOptions{}))).To(And(HaveLen(count), Equal(drain(standard.Watch(ctx, metav1.ListOptions{})))))
},
	Entry("to its end", stream, 2),
	Entry("when it is laid out otherwise", `{"object":`+work+`,"type":"ADDED"} { "type": "DELETED", "object": `+work+` }{"type":"ADDED","object":`+work+`,"more":1}`, 3),
	Entry("when it is cut short", stream[:len(stream)-20], 1),
)

var _ = It("watches typed objects, and passes on an error", func(ctx SpecContext) {
	start, err := wire.Watcher(answering(200, stream), http.DefaultClient, works, func() runtime.Object { return &workv1alpha1.Work{} })
	Expect(err).NotTo(HaveOccurred())
	events := drain(start(ctx, metav1.ListOptions{}))
	Expect(events).To(HaveLen(2))
	Expect(events[0].Object).To(And(BeAssignableToTypeOf(&workv1alpha1.Work{}), HaveField("Generation", int64(2))))
	Expect(apierrors.FromObject(events[1].Object)).To(Satisfy(apierrors.IsResourceExpired))
})
