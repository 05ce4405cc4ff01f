package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/sandbox"
)

const accountNamespace = "karmada-cluster"

// hubToken is the token that the hub holds for a member.
func hubToken(ctx context.Context, member *Cluster) string {
	GinkgoHelper()
	return string(Get[corev1.Secret](ctx, Default, member.Hub, accountNamespace, member.Name).Data["token"])
}

// hubAccount is the name of the ServiceAccount that a member's hub uses now.
func hubAccount(ctx context.Context, member *Cluster) string {
	GinkgoHelper()
	return filepath.Base(Get[corev1.Secret](ctx, Default, member.Hub, accountNamespace, member.Name).Annotations["navarch.io/service-account"])
}

func withToken(member *Cluster, token string) *kubernetes.Clientset {
	config := rest.AnonymousClientConfig(member.Config)
	config.BearerToken = token
	return kubernetes.NewForConfigOrDie(config)
}

func tryToken(ctx context.Context, member *Cluster, token string) error {
	return withToken(member, token).RESTClient().Get().AbsPath("/api").Do(ctx).Error()
}

// expectRevoked allows for the ten seconds for which an API server remembers a token.
func expectRevoked(ctx context.Context, member *Cluster, tokens ...string) {
	GinkgoHelper()
	for _, token := range tokens {
		Eventually(ctx, func() error { return tryToken(ctx, member, token) }).Within(30 * time.Second).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
	}
}

// The member caps the life of tokens at a day, as managed clusters do. Each spec starts the manager that it needs.
var _ = Describe("The hub's token", Label("long"), Ordered, ContinueOnFailure, func() {
	const legacy, role = "karmada-member1", "navarch:karmada-cluster:member1"
	var own *Fleet
	var member *Cluster
	BeforeAll(func(ctx SpecContext) {
		own = StartFleet(ctx, sandbox.Options{Members: 1, Bare: true, Empty: true})
		member = own.Members[0]
		own.Navarch(ctx, "init").OK()
		path, flag := filepath.Join(own.Dir, "sandbox.json"), `"--etcd-prefix=/member1"`
		state, err := os.ReadFile(path)
		Expect(string(state), err).To(ContainSubstring(flag))
		Expect(os.WriteFile(path, []byte(strings.Replace(string(state), flag, flag+`, "--service-account-max-token-expiration=24h"`, 1)), 0o600)).To(Succeed())
		own.Navarch(ctx, "sandbox", "stop", member.Name).OK()
		own.Navarch(ctx, "sandbox", "start", member.Name).OK()
	})
	join := func(ctx context.Context, flags ...string) string {
		GinkgoHelper()
		return own.Navarch(ctx, append([]string{"join", member.Name, "--wait=0", "--cluster-kubeconfig", own.Kubeconfig()}, flags...)...).OK()
	}
	narrow := func() string {
		return "--rbac=" + rbacFile(`[{apiGroups: [""], resources: [configmaps, namespaces], verbs: ["*"]}]`)
	}
	wide := func() string { return "--rbac=" + rbacFile(`[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`) }
	awaitRenewal := func(ctx context.Context, old string) string {
		GinkgoHelper()
		Eventually(ctx, func() bool { return hubToken(ctx, member) != old }).Should(BeTrue(), "a new token")
		return hubToken(ctx, member)
	}
	expectNarrow := func(ctx context.Context) {
		GinkgoHelper()
		_, err := withToken(member, hubToken(ctx, member)).CoreV1().Secrets("").List(ctx, metav1.ListOptions{})
		Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	}
	bind := func(name, role string) *rbacv1.ClusterRoleBinding {
		return &rbacv1.ClusterRoleBinding{
			ObjectMeta: named("", name), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: accountNamespace, Name: legacy}},
		}
	}
	// joinedByKarmada makes what Karmada's join does, and returns the tokens of its two accounts.
	joinedByKarmada := func(ctx context.Context) []string {
		GinkgoHelper()
		member.Make(ctx, &corev1.ServiceAccount{ObjectMeta: named(accountNamespace, legacy)}, &corev1.ServiceAccount{ObjectMeta: named(accountNamespace, "karmada-impersonator")},
			bind("karmada-controller-manager:"+legacy, "cluster-admin"))
		return []string{issueToken(ctx, member, accountNamespace, legacy), issueToken(ctx, member, accountNamespace, "karmada-impersonator")}
	}
	// joinedByLastRelease turns a joined member into what the last release made, and returns the hub's token.
	joinedByLastRelease := func(ctx context.Context) string {
		GinkgoHelper()
		member.Kubectl(ctx, "-n", accountNamespace, "delete", "serviceaccounts,roles,rolebindings,clusterrolebindings", "-l", "karmada.io/system").OK()
		granted := Get[rbacv1.ClusterRole](ctx, Default, member, "", role)
		if narrowed := !slices.Contains(granted.Rules[1].NonResourceURLs, "*"); narrowed {
			granted.Rules = append(granted.Rules, rbacv1.PolicyRule{Verbs: []string{"create"}, APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{legacy}})
		}
		Expect(member.Update(ctx, granted)).To(Succeed())
		for _, object := range []client.Object{&corev1.ServiceAccount{ObjectMeta: named(accountNamespace, legacy)}, bind(role, role)} {
			object.SetLabels(granted.Labels)
			object.SetAnnotations(granted.Annotations)
			Expect(client.IgnoreAlreadyExists(member.Create(ctx, object))).To(Succeed())
		}
		token := issueToken(ctx, member, accountNamespace, legacy)
		own.Hub.Merge(ctx, &corev1.Secret{ObjectMeta: named(accountNamespace, member.Name)},
			`{"metadata":{"annotations":{"navarch.io/service-account":"%s/%s"}},"stringData":{"token":%q}}`, accountNamespace, legacy, token)
		return token
	}
	AfterEach(func(ctx SpecContext) {
		member.Kubectl(ctx, "-n", accountNamespace, "delete", "--ignore-not-found", "sa/"+legacy, "sa/karmada-impersonator", "secret/"+legacy).OK()
	})

	It("ends when the member says, and is revoked by the next join with any that were made from it", func(ctx SpecContext) {
		join(ctx)
		first, derived := hubToken(ctx, member), issueToken(ctx, member, accountNamespace, hubAccount(ctx, member))
		var claims struct{ Iat, Exp int64 }
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(first, ".")[1])
		Expect(errors.Join(err, json.Unmarshal(payload, &claims))).To(Succeed())
		Expect(claims.Exp - claims.Iat).To(BeEquivalentTo(24 * 60 * 60))

		// The third join uses the first one's name again.
		join(ctx)
		second := hubToken(ctx, member)
		join(ctx)
		expectRevoked(ctx, member, derived, first, second)
		Expect(tryToken(ctx, member, hubToken(ctx, member))).To(Succeed())
	})

	It("is revoked by its renewal, also under --rbac, and the member's connection and caches stay", func(ctx SpecContext) {
		join(ctx, narrow())
		first := hubToken(ctx, member)
		runManagerFor(ctx, own, own.Hub, "--renew-tokens-after=2s")
		own.UseLink(ctx, member)
		token := awaitRenewal(ctx, hubToken(ctx, member))
		dials := member.Link.Dials()
		expectRevoked(ctx, member, first, token)
		Expect(member.Link.Dials()).To(Equal(dials))

		ns := own.Namespace(ctx)
		own.Hub.Make(ctx, newPolicy(ns, "all", on(), configMaps), newConfigMap(ns, "after", "1"))
		Await[corev1.ConfigMap](ctx, member, ns, "after")
	})

	It("is renewed during a pause with no write to the member, and revoked when that ends", func(ctx SpecContext) {
		join(ctx)
		own.Hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", member.Name)}, `{"metadata":{"annotations":{"navarch.io/paused":"an incident"}}}`)
		first, account := hubToken(ctx, member), hubAccount(ctx, member)
		runManagerFor(ctx, own, own.Hub, "--renew-tokens-after=2s")
		second := awaitRenewal(ctx, first)
		Expect(hubAccount(ctx, member)).To(Equal(account))
		own.Hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", member.Name)}, `{"metadata":{"annotations":{"navarch.io/paused":null}}}`)
		expectRevoked(ctx, member, first, second)
	})

	It("from the last release is replaced and revoked by the manager", func(ctx SpecContext) {
		join(ctx, wide())
		old := joinedByLastRelease(ctx)
		runManagerFor(ctx, own, own.Hub)
		expectRevoked(ctx, member, old)
		Expect(tryToken(ctx, member, hubToken(ctx, member))).To(Succeed())
		AwaitGone[rbacv1.ClusterRoleBinding](ctx, member, "", role)
	})

	It("from the last release is replaced by the manager, which leaves Karmada's account", func(ctx SpecContext) {
		member.Kubectl(ctx, "delete", "--ignore-not-found", "clusterrole", role).OK()
		join(ctx)
		joinedByKarmada(ctx)
		old := joinedByLastRelease(ctx)
		runManagerFor(ctx, own, own.Hub, "--renew-tokens-after=2s")
		// The second renewal comes after all that the first one revokes.
		awaitRenewal(ctx, awaitRenewal(ctx, old))
		AwaitGone[rbacv1.ClusterRoleBinding](ctx, member, "", role)
		Get[corev1.ServiceAccount](ctx, Default, member, accountNamespace, legacy)
		Get[corev1.ServiceAccount](ctx, Default, member, accountNamespace, "karmada-impersonator")
		Eventually(ctx, func() string { return string(own.Navarch(ctx, "doctor", "--wait=1ms").Finish().Out.Contents()) }).
			Should(ContainSubstring("Karmada's ServiceAccount karmada-cluster/" + legacy + " is still there"))
	})

	It("from the last release keeps the full rights of Karmada's account, until a join narrows it", func(ctx SpecContext) {
		join(ctx, narrow())
		joinedByKarmada(ctx)
		old := joinedByLastRelease(ctx)
		runManagerFor(ctx, own, own.Hub)
		Eventually(ctx, func(g Gomega) []corev1.Event {
			return own.Hub.Events(ctx, g, "default", member.Name, "RevokeTokenFailed")
		}).Should(ContainElement(HaveField("Message", ContainSubstring("only those of --rbac"))))
		Expect(hubToken(ctx, member)).To(Equal(old))
		Expect(string(own.Navarch(ctx, "doctor", "--wait=1ms").Finish().Out.Contents())).To(ContainSubstring("the hub uses Karmada's ServiceAccount"))
		join(ctx)
		expectNarrow(ctx)
		Expect(Exists[corev1.ServiceAccount](ctx, member, accountNamespace, legacy)).To(BeFalse())
	})

	It("from the last release can be renewed by another hub that shares it, until that has left it too", func(ctx SpecContext) {
		join(ctx, narrow())
		joinedByLastRelease(ctx)
		usedBy := func(hubs string) {
			member.Kubectl(ctx, "-n", accountNamespace, "annotate", "--overwrite", "sa/"+legacy, v1alpha1.JoinedByAnnotation+"="+hubs).OK()
		}
		rules := func() []rbacv1.PolicyRule { return Get[rbacv1.ClusterRole](ctx, Default, member, "", role).Rules }
		allowRenewal := ContainElement(HaveField("ResourceNames", ContainElement(legacy)))
		thisHub := Get[corev1.ServiceAccount](ctx, Default, member, accountNamespace, legacy).Annotations[v1alpha1.JoinedByAnnotation]
		usedBy(thisHub + ",other")
		join(ctx)
		Expect(rules()).To(allowRenewal)
		join(ctx, narrow())
		Expect(rules()).To(allowRenewal)

		By("joining as the last hub that uses it")
		usedBy(thisHub)
		join(ctx)
		Expect(rules()).NotTo(allowRenewal)
	})

	It("from the last release is still renewed if it may not replace itself, until a join revokes it", func(ctx SpecContext) {
		join(ctx, narrow())
		old := joinedByLastRelease(ctx)
		runManagerFor(ctx, own, own.Hub, "--renew-tokens-after=2s")
		renewed := awaitRenewal(ctx, old)
		Eventually(ctx, func(g Gomega) []corev1.Event {
			return own.Hub.Events(ctx, g, "default", member.Name, "RevokeTokenFailed")
		}).
			Should(ContainElement(HaveField("Message", ContainSubstring("navarch join member1"))))
		Expect(string(own.Navarch(ctx, "doctor", "--wait=1ms").Finish().Out.Contents())).To(ContainSubstring("whose earlier tokens are never revoked"))
		join(ctx)
		expectRevoked(ctx, member, old, renewed)
		expectNarrow(ctx)
	})

	It("has only the rights of --rbac in a member that Karmada joined, whose tokens are revoked", func(ctx SpecContext) {
		karmadas := joinedByKarmada(ctx)
		dryRun, said := join(ctx, narrow(), "--dry-run"), join(ctx, narrow())
		expectNarrow(ctx)
		expectRevoked(ctx, member, karmadas...)
		Expect([]string{dryRun, said}).To(HaveEach(ContainSubstring("Karmada's ServiceAccount karmada-cluster/" + legacy)))
	})

	It("leaves the account of a Karmada that still uses it", func(ctx SpecContext) {
		karmadas := joinedByKarmada(ctx)
		secret := &corev1.Secret{ObjectMeta: named(accountNamespace, legacy), StringData: map[string]string{"token": karmadas[0]}}
		secret.Labels = map[string]string{"kubernetes.io/legacy-token-last-used": time.Now().UTC().Format(time.DateOnly)}
		member.Make(ctx, secret)
		Expect(join(ctx, wide())).To(ContainSubstring("delete serviceaccount " + legacy))
		Expect(tryToken(ctx, member, karmadas[0])).To(Succeed())
		Expect(string(own.Navarch(ctx, "doctor", "--wait=1ms").Finish().Out.Contents())).To(ContainSubstring("is still there, with its tokens"))
	})

	It("goes through a proxy whose password is not in the Cluster, also if the last release put it there", func(ctx SpecContext) {
		target := strings.TrimPrefix(member.Config.Host, "https://")
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:hunter2@")) {
				w.WriteHeader(http.StatusProxyAuthRequired)
				return
			}
			server, err := (&net.Dialer{}).DialContext(r.Context(), "tcp", target)
			if err != nil {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			defer server.Close()
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
				go func() { _, _ = io.Copy(conn, server) }()
				_, _ = io.Copy(server, conn)
			}
		}))
		DeferCleanup(proxy.Close)
		withPassword := strings.Replace(proxy.URL, "://", "://me:hunter2%40@", 1)
		public := func(g Gomega, c *clusterv1alpha1.Cluster) { g.Expect(c.Spec.ProxyURL).To(Equal(proxy.URL)) }
		join(ctx, "--cluster-kubeconfig", editedKubeconfig(member, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.ProxyURL = withPassword }))
		cluster := Get[clusterv1alpha1.Cluster](ctx, Default, own.Hub, "", member.Name)
		public(Default, cluster)

		By("putting it back, as it was before admission refused that")
		Expect(own.Hub.Delete(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("", "clusters.navarch.io")})).To(Succeed())
		Eventually(ctx, func() error {
			return own.Hub.Patch(ctx, cluster, mergePatch(`{"spec":{"proxyURL":%q}}`, withPassword))
		}).Should(Succeed())
		own.Navarch(ctx, "init").OK()
		own.Hub.Merge(ctx, &corev1.Secret{ObjectMeta: named(accountNamespace, member.Name)}, `{"data":{"proxyUsername":null,"proxyPassword":null}}`)
		runManagerFor(ctx, own, own.Hub)
		Await(ctx, own.Hub, "", member.Name, public)
		// A change of address makes the manager dial again, with the password from the Secret.
		own.Hub.Merge(ctx, cluster, `{"spec":{"apiEndpoint":"%s/"}}`, member.Config.Host)
		own.Namespace(ctx)
	})

	It("is revoked by an unjoin without the member's kubeconfig", func(ctx SpecContext) {
		join(ctx, wide())
		token := hubToken(ctx, member)
		runManagerFor(ctx, own, own.Hub)
		own.AwaitReady(ctx, member, true)
		own.Navarch(ctx, "unjoin", member.Name, "--yes").OK()
		expectRevoked(ctx, member, token)
	})

	It("is revoked by an unjoin without the member's kubeconfig if it is Karmada's, which that announces", func(ctx SpecContext) {
		const announcement = "Also to be deleted, with its tokens: Karmada's ServiceAccount karmada-cluster/" + legacy
		join(ctx)
		karmadas := joinedByKarmada(ctx)
		own.Hub.Merge(ctx, &corev1.Secret{ObjectMeta: named(accountNamespace, member.Name)}, `{"stringData":{"token":%q}}`, karmadas[0])
		Expect(own.Navarch(ctx, "unjoin", member.Name, "--dry-run").OK()).To(ContainSubstring(announcement))
		Expect(Exists[corev1.ServiceAccount](ctx, member, accountNamespace, legacy)).To(BeTrue())
		Expect(own.Navarch(ctx, "unjoin", member.Name, "--yes").OK()).To(ContainSubstring(announcement))
		Expect(Exists[corev1.ServiceAccount](ctx, member, accountNamespace, legacy)).To(BeFalse())
	})

	It("is revoked by an unjoin if it is Karmada's, as after a migration", func(ctx SpecContext) {
		join(ctx)
		karmadas := joinedByKarmada(ctx)
		own.Hub.Merge(ctx, &corev1.Secret{ObjectMeta: named(accountNamespace, member.Name)}, `{"stringData":{"token":%q}}`, karmadas[0])
		// No manager runs to take off a finalizer that an earlier one may have left.
		own.Navarch(ctx, "unjoin", member.Name, "--yes", "--force", "--wait=0s", "--cluster-kubeconfig", own.Kubeconfig()).OK()
		expectRevoked(ctx, member, karmadas...)
	})
})
