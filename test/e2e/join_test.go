package e2e

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// madeByJoin lists the objects in a cluster that carry the label that join gives to all it makes.
func madeByJoin(ctx context.Context, c *Cluster) []string {
	GinkgoHelper()
	labelled := strings.Fields(c.Kubectl(ctx, "get", "namespaces,serviceaccounts,secrets,clusterroles,clusterrolebindings", "-A", "-l", "karmada.io/system", "-o", "name").OK())
	// The roles that init installs carry it too. Those of join have two or more colons in their names.
	return slices.DeleteFunc(labelled, func(name string) bool { return strings.Count(name, ":") == 1 })
}

// No manager runs here: join and unjoin must do their own part without one.
var _ = Describe("Membership: join", Ordered, ContinueOnFailure, func() {
	var own *Fleet
	var plain, other *Cluster
	BeforeAll(func(ctx SpecContext) {
		own = StartFleet(ctx, sandbox.Options{Members: 2, Bare: true, Empty: true})
		plain, other = own.Members[0], own.Members[1]
		own.Navarch(ctx, "init").OK()
	})
	join := func(ctx context.Context, name string, flags ...string) *Command {
		return own.Navarch(ctx, append([]string{"join", name, "--wait=0", "--cluster-kubeconfig", own.Kubeconfig()}, flags...)...)
	}
	expectNothingMade := func(ctx context.Context) {
		GinkgoHelper()
		Expect(madeByJoin(ctx, plain)).To(BeEmpty())
		Expect(madeByJoin(ctx, own.Hub)).To(ConsistOf("namespace/navarch-system"))
		Expect(own.Hub.Kubectl(ctx, "get", "clusters", "-o", "name").OK()).To(BeEmpty())
	}
	refused := func(command *Command, parts ...string) {
		GinkgoHelper()
		message := command.Within(promptly).Fails()
		for _, part := range parts {
			Expect(message).To(ContainSubstring(part))
		}
	}

	It("refuses bad names and flags, and the hub itself", func(ctx SpecContext) {
		for _, name := range []string{"Member_1", "a.b", "", strings.Repeat("a", 49)} {
			refused(join(ctx, name), "is not a valid cluster name", "at most 48 lower-case letters")
		}
		refused(join(ctx, "member1", "--mode", "poll"), `--mode "poll" is not valid`, "or pull")
		refused(join(ctx, "member1", "--hub-address", "https://hub.example.com"), "apply only to pull mode", "add --mode pull")
		refused(join(ctx, "member1", "--cluster-region", "far away"), `--cluster-region "far away" is not valid`)
		refused(join(ctx, "member1", "--cluster-namespace", "Ops"), `--cluster-namespace "Ops" is not a valid name`)
		refused(join(ctx, "member1", "--cluster-context", "nowhere"), "nowhere", "--cluster-context")
		refused(join(ctx, "member1", "--rbac", rbacFile("[]")), "it has no rules")
		refused(join(ctx, "member1", "--rbac", rbacFile("[{verb: [get]}]")), `unknown field "rules[0].verb"`)
		refused(own.Navarch(ctx, "join", "member1"), "--cluster-kubeconfig FILE")
		refused(join(ctx, "self", "--cluster-context", "hub"), "is the hub itself", "--cluster-context")
		expectNothingMade(ctx)
	})

	It("says why a kubeconfig does not work, be it the member's or the hub's", func(ctx SpecContext) {
		stranger, _, err := certutil.GenerateSelfSignedCertKey("stranger", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		through := func(mode LinkMode) func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {
			link := NewLink(strings.TrimPrefix(plain.Config.Host, "https://"))
			link.Set(mode)
			return func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.Server = "https://" + link.Address }
		}
		sessions := map[*gexec.Session]string{}
		for cause, edit := range map[string]func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo){
			`cannot reach ROLE at \S+: .*; check that it is running, and`:           through(Refusing),
			`cannot reach ROLE at \S+: it timed out; check that it is running, and`: through(Hanging),
			`certificate of ROLE at \S+ is not trusted: .*; put its CA in the kubeconfig, or check`: func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
				c.CertificateAuthorityData = stranger
			},
			`ROLE at \S+ rejects the credentials \(unauthorized\): renew them, or check`: func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
				*user = clientcmdapi.AuthInfo{Token: "expired-secret"}
			},
		} {
			sessions[join(ctx, "member1", "--cluster-kubeconfig", editedKubeconfig(plain, edit)).Start()] = strings.Replace(cause, "ROLE", "the member", 1) + " --cluster-kubeconfig"
			sessions[join(ctx, "member1", "--kubeconfig", editedKubeconfig(own.Hub, edit)).Start()] = strings.Replace(cause, "ROLE", "the hub", 1) + " --kubeconfig"
		}
		for session, message := range sessions {
			Eventually(session, promptly).Should(gexec.Exit(1))
			Expect(string(session.Err.Contents())).To(And(MatchRegexp(message), Not(ContainSubstring("expired-secret"))))
		}
		refused(join(ctx, "member1", "--cluster-kubeconfig", filepath.Join(own.Dir, "absent")), "no such file", "--cluster-kubeconfig")
		expectNothingMade(ctx)
	})

	It("lists what it would make in a dry run", func(ctx SpecContext) {
		Expect(join(ctx, "member1", "--dry-run").OK()).To(And(ContainSubstring("ServiceAccount karmada-cluster/navarch-member1-"), ContainSubstring("Cluster member1")))
		expectNothingMade(ctx)
	})

	DescribeTable("finds before its first write, and so in a dry run too,", func(ctx SpecContext, flags func(context.Context) []string, parts ...string) {
		given := flags(ctx)
		refused(join(ctx, "member1", append(given, "--dry-run")...), parts...)
		refused(join(ctx, "member1", given...), parts...)
		expectNothingMade(ctx)
	},
		Entry("that the user may only read the member", func(ctx context.Context) []string {
			return []string{"--cluster-kubeconfig", limitedKubeconfig(ctx, plain, rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{"*"}, Resources: []string{"*"}})}
		}, "on the member these credentials are forbidden to", "create clusterroles", "--cluster-kubeconfig"),
		Entry("that the user may only read the hub", func(ctx context.Context) []string {
			return []string{"--kubeconfig", limitedKubeconfig(ctx, own.Hub, rbacv1.PolicyRule{Verbs: []string{"get", "list"}, APIGroups: []string{"*"}, Resources: []string{"*"}})}
		}, "on the hub these credentials are forbidden to", "create clusters", "--kubeconfig"),
		Entry("that the user may make roles, but not one so wide", func(ctx context.Context) []string {
			return []string{"--cluster-kubeconfig", limitedKubeconfig(ctx, plain,
				rbacv1.PolicyRule{Verbs: []string{"get", "create", "update", "patch", "delete"}, APIGroups: []string{"", rbacv1.GroupName}, Resources: []string{"*"}})}
		}, "not currently held", "--cluster-kubeconfig"),
		Entry("that a rule is invalid", func(context.Context) []string {
			return []string{"--rbac", rbacFile("[{apiGroups: [apps], resources: [deployments]}]")}
		}, "--rbac", "rules[0].verbs"),
		Entry("that the hub would refuse the Cluster", func(context.Context) []string {
			return []string{"--cluster-zones", strings.Repeat("a,", 100) + "a"}
		}, "spec.zones", "at most 100"),
		Entry("that a zone is empty", func(context.Context) []string { return []string{"--cluster-zones", "a,,b"} }, `--cluster-zones "" is not valid`),
		Entry("that the namespace would go with a member", func(context.Context) []string {
			return []string{"--cluster-namespace", "karmada-es-member2"}
		}, "--cluster-namespace", "choose another"),
		Entry("that the certificate fits only under a tls-server-name", func(context.Context) []string {
			// This stands in for the member, with a certificate that has a name and no address.
			cert, key, err := certutil.GenerateSelfSignedCertKey("api.internal", nil, nil)
			Expect(err).NotTo(HaveOccurred())
			pair, err := tls.X509KeyPair(cert, key)
			Expect(err).NotTo(HaveOccurred())
			proxy := proxyTo(plain.Config)
			front := httptest.NewUnstartedServer(proxy)
			front.TLS, front.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, log.New(GinkgoWriter, "", 0)
			front.StartTLS()
			DeferCleanup(front.Close)
			return []string{"--cluster-kubeconfig", editedKubeconfig(plain, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
				c.Server, c.TLSServerName, c.CertificateAuthorityData = front.URL, "api.internal", cert
			})}
		}, "tls-server-name", "give a server address that is in the member's certificate"),
	)

	It("registers a member as its flags say, and keeps that on a repeat without them", func(ctx SpecContext) {
		Expect(join(ctx, "member1", "--cluster-provider=acme", "--cluster-region=north", "--cluster-zones=a,b", "--cluster-namespace=fleet", "--wait=200ms").OK()).To(
			Equal("cluster(member1) is joined successfully\nNo manager has probed the member yet. Check that navarch-manager is running.\n"))
		cluster := Get[clusterv1alpha1.Cluster](ctx, Default, own.Hub, "", "member1")
		Expect(cluster.Spec).To(Equal(clusterv1alpha1.ClusterSpec{
			ID: string(Get[corev1.Namespace](ctx, Default, plain, "", "kube-system").UID), SyncMode: clusterv1alpha1.Push, APIEndpoint: plain.Config.Host,
			SecretRef: &clusterv1alpha1.LocalSecretReference{Namespace: "fleet", Name: "member1"},
			Provider:  "acme", Region: "north", Zones: []string{"a", "b"}, ResourceModels: cluster.Spec.ResourceModels,
		}))
		Expect(madeByJoin(ctx, plain)).To(ConsistOf("namespace/fleet", HavePrefix("serviceaccount/navarch-member1-"),
			"clusterrole.rbac.authorization.k8s.io/navarch:fleet:member1", HavePrefix("clusterrolebinding.rbac.authorization.k8s.io/navarch:fleet:member1:")))

		join(ctx, "member1").OK()
		secret := Get[corev1.Secret](ctx, Default, own.Hub, "fleet", "member1")
		Expect(secret.Data).To(And(HaveKeyWithValue("caBundle", plain.Config.CAData), HaveKeyWithValue("token", Not(BeEmpty()))))
		Expect(secret.OwnerReferences).To(ConsistOf(HaveField("UID", cluster.UID)))

		By("refusing a second name for it, its name for another, and a move to another namespace")
		refused(join(ctx, "twin", "--cluster-context", "member1"), "already joined as member1")
		refused(join(ctx, "member1", "--cluster-context", "member2"), "the name member1 is taken", "choose another name")
		refused(join(ctx, "member1", "--cluster-namespace", "other"), "was joined with --cluster-namespace fleet")
		Expect(Get[clusterv1alpha1.Cluster](ctx, Default, own.Hub, "", "member1")).To(Equal(cluster))
		Expect(Get[corev1.Secret](ctx, Default, own.Hub, "fleet", "member1")).To(Equal(secret))
		Expect(madeByJoin(ctx, plain)).To(HaveLen(4))
		Expect(madeByJoin(ctx, other)).To(BeEmpty())
	})

	It("undoes its work when interrupted, and finishes it after a kill", func(ctx SpecContext) {
		// This stands in for the member, and never answers a request for a token.
		proxy, asked := proxyTo(other.Config), make(chan struct{}, 1)
		front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/token") {
				proxy.ServeHTTP(w, r)
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			asked <- struct{}{}
			<-r.Context().Done()
		}))
		DeferCleanup(front.Close)
		slow := editedKubeconfig(other, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			c.Server, c.CertificateAuthorityData, c.InsecureSkipTLSVerify = front.URL, nil, true
		})
		halfway := func() *gexec.Session {
			session := join(ctx, "member2", "--cluster-kubeconfig", slow).Start()
			Eventually(ctx, asked).Should(Receive())
			return session
		}
		Eventually(halfway().Interrupt()).Should(gexec.Exit(1))
		Expect(madeByJoin(ctx, other)).To(ConsistOf("namespace/karmada-cluster"))

		halfway().Kill().Wait(promptly)
		Expect(Exists[clusterv1alpha1.Cluster](ctx, own.Hub, "", "member2")).To(BeFalse())
		Expect(join(ctx, "member2").OK()).To(ContainSubstring("joined successfully"))
		Expect(tryToken(ctx, other, hubToken(ctx, other))).To(Succeed())

		own.Navarch(ctx, "unjoin", "member2", "--cluster-kubeconfig", own.Kubeconfig(), "--yes").OK()
		Expect(madeByJoin(ctx, other)).To(ConsistOf("namespace/karmada-cluster"))
		Expect(Exists[corev1.Secret](ctx, own.Hub, "karmada-cluster", "member2")).To(BeFalse())
	})
})
