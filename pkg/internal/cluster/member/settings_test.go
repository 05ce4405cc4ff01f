package member_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
)

var _ = Describe("Settings", func() {
	var cluster *clusterv1alpha1.Cluster
	var secret *corev1.Secret
	// ask returns the Authorization header that the server saw.
	ask := func(ctx context.Context) (string, error) {
		config, disconnect := member.SettingsOf(cluster, secret).Config()
		defer disconnect()
		answer, err := kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
		return string(answer), err
	}
	BeforeEach(func() {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) }))
		server.Config.ErrorLog = log.New(GinkgoWriter, "", 0)
		server.StartTLS()
		DeferCleanup(server.Close)
		cluster = &clusterv1alpha1.Cluster{Spec: clusterv1alpha1.ClusterSpec{APIEndpoint: server.URL, SecretRef: &clusterv1alpha1.LocalSecretReference{Namespace: "ns", Name: "m"}}}
		secret = &corev1.Secret{Data: map[string][]byte{
			"token": []byte("hunter2\r\n"), "caBundle": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		}}
	})

	It("send the token, less the newline that an editor adds", func(ctx SpecContext) {
		Expect(ask(ctx)).To(Equal("Bearer hunter2"))
	})

	It("trust no unknown certificate, unless the Cluster says so", func(ctx SpecContext) {
		delete(secret.Data, "caBundle")
		Expect(ask(ctx)).Error().To(MatchError(ContainSubstring("certificate")))
		cluster.Spec.InsecureSkipTLSVerification, secret.Data["caBundle"] = true, []byte("unused")
		Expect(ask(ctx)).To(Equal("Bearer hunter2"))
	})

	It("go through the proxy, which sees its headers and not the token", func(ctx SpecContext) {
		seen := make(chan *http.Request, 1)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen <- r
			w.WriteHeader(http.StatusBadGateway)
		}))
		DeferCleanup(proxy.Close)
		cluster.Spec.ProxyURL, cluster.Spec.ProxyHeader = proxy.URL, map[string]string{"x-tenant": "north"}
		Expect(ask(ctx)).Error().To(MatchError(ContainSubstring("Bad Gateway")))
		Expect(seen).To(Receive(And(HaveField("Method", http.MethodConnect),
			HaveField("Header", And(HaveKeyWithValue("X-Tenant", []string{"north"}), Not(HaveKey("Authorization")))))))
	})

	It("are the same once a proxy's credentials have moved from the Cluster to the Secret", func() {
		cluster.Spec.ProxyURL, cluster.Spec.ProxyHeader = "http://me:hunter2%40%2F@127.0.0.1:3128", map[string]string{"x-tenant": "north", "X-Api-Key": "hunter2"}
		cluster.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"}
		before := member.SettingsOf(cluster, secret)
		Expect(member.MoveProxyCredentials(cluster, secret)).To(BeTrue())
		Expect(json.Marshal(cluster)).To(And(ContainSubstring("north"), Not(ContainSubstring("hunter2"))))
		Expect(member.SettingsOf(cluster, secret)).To(Equal(before))
		Expect(member.MoveProxyCredentials(cluster, secret)).To(BeFalse())
	})

	DescribeTable("fail each request with the cause and no secret, given", func(ctx SpecContext, spoil func(), cause string) {
		spoil()
		_, err := ask(ctx)
		Expect(err).To(MatchError(member.ErrUnusable))
		Expect(err.Error()).To(And(ContainSubstring(cause), ContainSubstring("navarch join"), Not(ContainSubstring("hunter2"))))
	},
		Entry("no endpoint", func() { cluster.Spec.APIEndpoint = "" }, "needs spec.apiEndpoint"),
		Entry("a broken endpoint", func() { cluster.Spec.APIEndpoint = "https://127.0.0.1:port" }, "spec.apiEndpoint"),
		Entry("no secretRef", func() { cluster.Spec.SecretRef, secret = nil, nil }, "spec.secretRef"),
		Entry("no Secret", func() { secret = nil }, "the Secret ns/m does not exist"),
		Entry("a blank token", func() { secret.Data["token"] = []byte("\n") }, "the Secret ns/m has no token"),
		Entry("a token that an editor has wrapped", func() { secret.Data["token"] = []byte("hunter2\nmore") }, "the token in the Secret ns/m is not one line"),
		Entry("a CA that is not PEM", func() { secret.Data["caBundle"] = []byte("hunter2") }, "caBundle"),
		Entry("proxy headers that are not JSON", func() { secret.Data["proxyHeader"] = []byte("X-Key: hunter2") }, "proxyHeader in the Secret ns/m is not a JSON object"),
		Entry("a broken proxy URL", func() { cluster.Spec.ProxyURL = "http://me:hunter2@127.0.0.1:port" }, "spec.proxyURL is not a URL"),
	)
})
