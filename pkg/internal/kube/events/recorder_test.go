package events

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

var _ = Describe("A Recorder", func() {
	It("sends a warning while those of another reason are held up", func() {
		ctx, cancel := context.WithCancel(context.Background())
		arrived := make(chan string, 2)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			if arrived <- string(body); strings.Contains(string(body), "Slow") {
				<-ctx.Done()
			}
			w.WriteHeader(http.StatusForbidden)
		}))
		DeferCleanup(server.Close)
		DeferCleanup(cancel)

		recorder := New(ctx, typedcorev1.NewForConfigOrDie(&rest.Config{Host: server.URL}), runtime.NewScheme())
		web := &corev1.ObjectReference{Namespace: "shop", Name: "web"}
		recorder.Warning("Slow", "first", web)
		Eventually(arrived, "30s").Should(Receive(ContainSubstring("first")))
		recorder.Warning("Other", "second", web)
		Eventually(arrived, "30s").Should(Receive(ContainSubstring("second")))
	})
})
