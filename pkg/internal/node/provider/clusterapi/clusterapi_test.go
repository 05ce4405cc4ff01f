package clusterapi_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/clusterapi"
)

var secretRef = &v1alpha1.SecretReference{Namespace: "navarch-system", Name: "management"}

// verdict matches one with no flag set.
func verdict(state provider.State, words string) types.GomegaMatcher {
	return And(HaveField("State", state), HaveField("Cause", And(ContainSubstring(words), Not(ContainSubstring("hush")))),
		HaveField("Stated", false), HaveField("MayResume", false), HaveField("Throttled", false))
}

func unknown(words string) types.GomegaMatcher { return verdict(provider.Unknown, words) }

var _ = Describe("The Cluster API provider", Ordered, ContinueOnFailure, func() {
	var (
		m         *management
		namespace string
		p         provider.Provider
	)
	absent := verdict(provider.Gone, "has no Machine with the provider ID")
	running := verdict(provider.Exists, `"Running"`)
	connect := func(secret map[string][]byte) {
		GinkgoHelper()
		spec := v1alpha1.ClusterAPIProvider{Namespace: namespace}
		if secret != nil {
			spec.SecretRef = secretRef
		}
		var err error
		p, err = clusterapi.New(spec, "north", secret, m.dynamic)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(p.Close)
	}
	node := func(name string) provider.Machine {
		return provider.Machine{ProviderID: "metal://" + name, Annotations: map[string]string{
			group + "/machine": name, group + "/cluster-name": "north", group + "/cluster-namespace": namespace, group + "/owner-kind": "MachineSet",
		}}
	}
	ask := func(ctx context.Context, name string) provider.Verdict { return p.Round()(ctx, node(name)) }
	machines := func(ctx context.Context, status string, names ...string) {
		GinkgoHelper()
		for _, name := range names {
			m.put(ctx, "Machine", namespace, name, fmt.Sprintf(`{spec: {clusterName: north, providerID: "metal://%s"}, status: {%s}}`, name, status))
		}
	}

	BeforeAll(func(ctx SpecContext) {
		m, namespace = startManagement(ctx), "default"
		By("asking before Cluster API is installed")
		connect(nil)
		Expect(ask(ctx, "a")).To(unknown("check that Cluster API runs there"))
	})
	BeforeEach(func(ctx SpecContext) {
		m.serve(ctx, "v1beta1", "v1beta2")
		created, err := m.typed.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "fleet-"}}, metav1.CreateOptions{})
		Expect(err).NotTo(HaveOccurred())
		namespace = created.Name
		m.put(ctx, "Cluster", namespace, "north", "spec: {}")
		connect(nil)
	})

	It("reads a Machine's phase", func(ctx SpecContext) {
		for _, phase := range []string{"Pending", "Provisioning", "Provisioned", "Running", "Updating"} {
			machines(ctx, "phase: "+phase, "a")
			Expect(ask(ctx, "a")).To(verdict(provider.Exists, phase))
		}
		for _, phase := range []string{`"Failed"`, `"Deleted"`, `"Unknown"`, `"Novel"`, `""`} {
			machines(ctx, "phase: "+phase, "a")
			Expect(ask(ctx, "a")).To(unknown(phase))
		}
	})

	It("leaves the Node of a Machine that is being deleted to Cluster API", func(ctx SpecContext) {
		machines(ctx, "phase: Deleting", "a")
		m.put(ctx, "Machine", namespace, "b", `{metadata: {finalizers: [example.com/hold]}, spec: {clusterName: north, providerID: "metal://b"}, status: {phase: Failed}}`)
		m.remove(ctx, "machines", namespace, "b")
		Expect([]provider.Verdict{ask(ctx, "a"), ask(ctx, "b")}).To(HaveEach(verdict(provider.Exists, "Cluster API will remove its Node")))
	})

	It("does not take a deleted infrastructure object for a deleted machine", func(ctx SpecContext) {
		deleted := `conditions: [{type: InfrastructureReady, status: "False", reason: ObjectDeleted}]`
		machines(ctx, "phase: Running, "+deleted, "new")
		machines(ctx, "phase: Running, v1beta2: {"+deleted+"}", "old")
		machines(ctx, `phase: Running, conditions: [{type: InfrastructureReady, status: "False", reason: NotReady}]`, "ill")
		Expect([]provider.Verdict{ask(ctx, "new"), ask(ctx, "old")}).To(HaveEach(unknown("may still run")))
		Expect(ask(ctx, "ill")).To(running)
	})

	It("says absent only of a Node that had a Machine in this Cluster", func(ctx SpecContext) {
		machines(ctx, "phase: Running", "a")
		Expect(p.Round()(ctx, provider.Machine{ProviderID: "metal://a"})).To(running)
		m.remove(ctx, "machines", namespace, "a")
		Expect(ask(ctx, "a")).To(absent)

		Expect(p.Round()(ctx, provider.Machine{ProviderID: "metal://a"})).To(unknown("annotations"))
		Expect(p.Round()(ctx, provider.Machine{Annotations: node("a").Annotations})).To(unknown("no provider ID"))
		for key, value := range map[string]string{"machine": "", "cluster-name": "south", "cluster-namespace": "other", "owner-kind": "MachinePool"} {
			stranger := node("a")
			stranger.Annotations[group+"/"+key] = value
			Expect(p.Round()(ctx, stranger).State).To(Equal(provider.Unknown), key)
		}
	})

	It("gives no verdict on Machines that do not fit the Node", func(ctx SpecContext) {
		machines(ctx, "phase: Running", "a")
		m.put(ctx, "Machine", namespace, "twin", `spec: {clusterName: north, providerID: "metal://a"}`)
		m.put(ctx, "Machine", namespace, "b", `{spec: {clusterName: south, providerID: "metal://b"}, status: {phase: Running}}`)
		m.put(ctx, "Machine", namespace, "c", `spec: {clusterName: north, providerID: "metal:///c"}`)
		m.put(ctx, "Machine", namespace, "d", `spec: {clusterName: north}`)
		Expect(ask(ctx, "a")).To(unknown("a and twin have the same provider ID"))
		Expect(ask(ctx, "b")).To(unknown("another Cluster"))
		Expect([]provider.Verdict{ask(ctx, "c"), ask(ctx, "d")}).To(HaveEach(unknown("not with the Node's provider ID")))
	})

	It("gives no verdict while the Cluster is paused or missing", func(ctx SpecContext) {
		for _, fields := range []string{"spec: {paused: true}", `metadata: {annotations: {cluster.x-k8s.io/paused: ""}}`} {
			m.put(ctx, "Cluster", namespace, "north", fields)
			Expect(ask(ctx, "a")).To(unknown("is paused"))
		}
		m.put(ctx, "Cluster", namespace, "north", "spec: {paused: false}")
		Expect(ask(ctx, "a")).To(absent)
		m.remove(ctx, "clusters", namespace, "north")
		Expect(ask(ctx, "a")).To(unknown("has no Cluster " + namespace + "/north"))
	})

	DescribeTable("gives no verdict on a listing during which the Cluster",
		func(ctx SpecContext, before string, remove bool, after, words string) {
			m.put(ctx, "Cluster", namespace, "north", before)
			connect(m.front(func(_ http.ResponseWriter, r *http.Request) bool {
				if listing := strings.HasSuffix(r.URL.Path, "/machines"); listing {
					if remove {
						m.remove(ctx, "clusters", namespace, "north")
					}
					if after != "" {
						m.put(ctx, "Cluster", namespace, "north", after)
					}
				}
				return false
			}).secret)
			Expect(ask(ctx, "a")).To(unknown(words))
		},
		Entry("is paused", "spec: {}", false, "spec: {paused: true}", "is paused"),
		Entry("would be resumed", "spec: {paused: true}", false, "spec: {}", "is paused"),
		Entry("is removed", "spec: {}", true, "", "has no Cluster"),
		Entry("is replaced", "spec: {}", true, "spec: {}", "was replaced"),
	)

	It("lists every page once for a round, and afresh for the next", func(ctx SpecContext) {
		names := []string{"a", "b", "c", "d", "e"}
		machines(ctx, "phase: Running", names...)
		f := m.front(nil)
		connect(f.secret)
		round := p.Round()
		Expect(f.requests()).To(BeEmpty())

		var askers sync.WaitGroup
		for _, name := range names {
			askers.Go(func() {
				defer GinkgoRecover()
				Expect(round(ctx, node(name))).To(HaveField("State", provider.Exists))
			})
		}
		askers.Wait()
		Expect(round(ctx, node("f"))).To(absent)
		Expect(f.requests()).To(Equal([]string{"v1beta2 clusters", "v1beta2 machines", "v1beta2 machines", "v1beta2 machines", "v1beta2 clusters"}))

		machines(ctx, "phase: Running", "f")
		Expect(ask(ctx, "f")).To(running)
	})

	DescribeTable("gives no verdict for a whole round when the second page",
		func(ctx SpecContext, status int, body string, want types.GomegaMatcher) {
			machines(ctx, "phase: Running", "a", "b", "c")
			f := m.front(func(w http.ResponseWriter, r *http.Request) bool {
				if !r.URL.Query().Has("continue") {
					return false
				}
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Location", r.RequestURI)
				w.WriteHeader(status)
				_, _ = io.WriteString(w, body)
				return true
			})
			connect(f.secret)
			round := p.Round()
			Expect([]provider.Verdict{round(ctx, node("c")), round(ctx, node("a"))}).To(HaveEach(want))
			Expect(f.requests()).To(HaveLen(3))
		},
		Entry("fails", 500, "hush", unknown("HTTP 500")),
		Entry("has expired", 410, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}`, unknown("HTTP 410")),
		Entry("is throttled", 429, "", And(HaveField("State", provider.Unknown), HaveField("Throttled", true))),
		Entry("is redirected", 307, "", unknown("redirects are not followed")),
		Entry("is a proxy's 404", 404, "<html>Not Found</html>", unknown("does not serve")),
		Entry("has no body", 200, "", unknown("malformed")),
		Entry("is an empty object", 200, "{}", unknown("malformed")),
		Entry("is another kind", 200, `{"kind":"Status","apiVersion":"v1","status":"Success"}`, unknown("other than a list of Machines")),
	)

	It("reads on past an empty page with a token", func(ctx SpecContext) {
		machines(ctx, "phase: Running", "a")
		connect(m.front(func(w http.ResponseWriter, r *http.Request) bool {
			if query := r.URL.Query(); !query.Has("limit") || query.Has("continue") {
				r.URL.RawQuery = ""
				return false
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"kind":"MachineList","apiVersion":"cluster.x-k8s.io/v1beta2","metadata":{"continue":"more"},"items":[]}`)
			return true
		}).secret)
		Expect(ask(ctx, "a")).To(running)
	})

	It("lets each question end in its own time while the listing hangs", func(ctx SpecContext) {
		f := m.front(func(_ http.ResponseWriter, r *http.Request) bool {
			<-r.Context().Done()
			return true
		})
		connect(f.secret)
		round, first := p.Round(), make(chan provider.Verdict, 1)
		long, stop := context.WithCancel(ctx)
		defer stop()
		go func() { first <- round(long, node("a")) }()
		Eventually(ctx, f.requests).Should(HaveLen(1))

		short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		Expect(round(short, node("b"))).To(unknown("no answer came in time"))
		stop()
		Eventually(ctx, first).Should(Receive(unknown("cancelled")))
	}, SpecTimeout(time.Minute))

	It("falls back to v1beta1 only when v1beta2 is not served", func(ctx SpecContext) {
		machines(ctx, "phase: Running", "a")
		f := m.front(nil)
		connect(f.secret)
		m.serve(ctx, "v1beta1")
		Expect(ask(ctx, "a")).To(running)
		Expect(f.requests()).To(Equal([]string{"v1beta2 clusters", "v1beta1 clusters", "v1beta1 machines", "v1beta1 clusters"}))
		m.remove(ctx, "clusters", namespace, "north")
		m.serve(ctx, "v1beta2")
		Expect(ask(ctx, "a")).To(unknown("has no Cluster"))
	})

	It("needs only to get Clusters and list Machines, and names the right that it lacks", func(ctx SpecContext) {
		machines(ctx, "phase: Running", "a")
		reader := metav1.ObjectMeta{Name: "reader"}
		Expect(m.typed.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: reader}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		token, err := m.typed.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, reader.Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		Expect(err).NotTo(HaveOccurred())
		grant := func(verb, plural string) {
			GinkgoHelper()
			meta := metav1.ObjectMeta{Name: plural}
			Expect(m.typed.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{
				ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{plural}, Verbs: []string{verb}}},
			}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
			Expect(m.typed.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
				ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: plural}, Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: reader.Name, Namespace: namespace}},
			}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		}
		again := func() provider.Verdict { return ask(ctx, "a") }

		connect(map[string][]byte{"value": kubeconfig(m.config.Host, m.config.CAData, &clientcmdapi.AuthInfo{Token: "hush"})})
		Expect(again()).To(unknown("HTTP 401"))
		connect(map[string][]byte{"value": kubeconfig(m.config.Host, m.config.CAData, &clientcmdapi.AuthInfo{Token: token.Status.Token})})
		Eventually(ctx, again).Should(unknown("get Clusters in the namespace " + namespace))
		grant("get", "clusters")
		Eventually(ctx, again).Should(unknown("list Machines in the namespace " + namespace))
		grant("list", "machines")
		Eventually(ctx, again).Should(running)
	}, SpecTimeout(time.Minute))

	It("looks for the Cluster that the spec names, in place of the member's name", func(ctx SpecContext) {
		machines(ctx, "phase: Running", "a")
		var err error
		p, err = clusterapi.New(v1alpha1.ClusterAPIProvider{Namespace: namespace, ClusterName: "north"}, "member1", nil, m.dynamic)
		Expect(err).NotTo(HaveOccurred())
		Expect(p.Scope()).To(Equal("clusterapi/" + namespace + "/north"))
		Expect(p.Region()).To(BeEmpty())
		Expect(p.Recognises("any://thing")).To(BeTrue())
		Expect(ask(ctx, "a")).To(running)
	})
})
