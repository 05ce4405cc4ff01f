package clusterapi_test

import (
	"context"
	"encoding/pem"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

const group = "cluster.x-k8s.io"

// management is a real API server with no Cluster API controllers.
type management struct {
	config  *rest.Config
	typed   kubernetes.Interface
	dynamic dynamic.Interface
}

func startManagement(ctx context.Context) *management {
	GinkgoHelper()
	box, err := sandbox.Up(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Empty: true, Progress: GinkgoWriter})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(box.Down(ctx)).To(Succeed()) })
	config, err := box.Config("hub")
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	return &management{config: config, typed: kubernetes.NewForConfigOrDie(config), dynamic: dynamic.NewForConfigOrDie(config)}
}

func (m *management) resource(version, plural string) dynamic.NamespaceableResourceInterface {
	return m.dynamic.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: plural})
}

// serve installs Clusters and Machines, without schemas, and waits until just these versions are served.
func (m *management) serve(ctx context.Context, served ...string) {
	GinkgoHelper()
	versions := []string{"v1beta1", "v1beta2"}
	for plural, kind := range map[string]string{"clusters": "Cluster", "machines": "Machine"} {
		crd := &apiextensionsv1.CustomResourceDefinition{
			TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
			ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: plural, Kind: kind},
			},
		}
		for i, version := range versions {
			crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
				Name: version, Served: slices.Contains(served, version), Storage: i == 0,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			})
		}
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
		Expect(err).NotTo(HaveOccurred())
		Expect(m.dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).
			Apply(ctx, crd.Name, &unstructured.Unstructured{Object: object}, metav1.ApplyOptions{FieldManager: "test"})).Error().NotTo(HaveOccurred())
		for _, version := range versions {
			want := Succeed()
			if !slices.Contains(served, version) {
				want = MatchError(apierrors.IsNotFound, "IsNotFound")
			}
			Eventually(ctx, func() error {
				_, err := m.resource(version, plural).List(ctx, metav1.ListOptions{Limit: 1})
				return err
			}).WithTimeout(time.Minute).Should(want)
		}
	}
}

// put applies a Cluster or a Machine, given the YAML of its other fields.
func (m *management) put(ctx context.Context, kind, namespace, name, fields string) {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(fields), &object.Object)).To(Succeed())
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: group, Version: "v1beta1", Kind: kind})
	object.SetName(name)
	Expect(m.resource("v1beta1", strings.ToLower(kind)+"s").Namespace(namespace).
		Apply(ctx, name, object, metav1.ApplyOptions{FieldManager: "test"})).Error().NotTo(HaveOccurred())
}

func (m *management) remove(ctx context.Context, plural, namespace, name string) {
	GinkgoHelper()
	Expect(m.resource("v1beta1", plural).Namespace(namespace).Delete(ctx, name, metav1.DeleteOptions{})).To(Succeed())
}

// front stands before the API server, cuts pages down to two Machines, and notes what is asked.
type front struct {
	secret map[string][]byte
	mu     sync.Mutex
	asked  []string
}

// front starts one. Intercept sees each request first, and reports whether it has answered.
func (m *management) front(intercept func(http.ResponseWriter, *http.Request) bool) *front {
	GinkgoHelper()
	target, err := url.Parse(m.config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(GinkgoWriter, "", 0)
	proxy.Transport, err = rest.TransportFor(m.config)
	Expect(err).NotTo(HaveOccurred())

	f := &front{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		Expect(r.Method).To(Equal(http.MethodGet))
		Expect(r.Header.Get("Authorization")).To(Equal("Bearer hush"))
		r.Header.Del("Authorization")
		// The path is /apis/GROUP/VERSION/namespaces/NAMESPACE/PLURAL.
		path := strings.Split(r.URL.Path, "/")
		f.mu.Lock()
		f.asked = append(f.asked, path[3]+" "+path[6])
		f.mu.Unlock()
		if query := r.URL.Query(); query.Has("limit") {
			query.Set("limit", "2")
			r.URL.RawQuery = query.Encode()
		}
		if intercept == nil || !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	DeferCleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	f.secret = map[string][]byte{"kubeconfig": kubeconfig(server.URL, authority, &clientcmdapi.AuthInfo{Token: "hush\n"})}
	return f
}

func (f *front) requests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.asked)
}

func kubeconfig(server string, authority []byte, user *clientcmdapi.AuthInfo) []byte {
	GinkgoHelper()
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "it",
		Contexts:       map[string]*clientcmdapi.Context{"it": {Cluster: "it", AuthInfo: "it"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"it": {Server: server, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"it": user},
	})
	Expect(err).NotTo(HaveOccurred())
	return data
}
