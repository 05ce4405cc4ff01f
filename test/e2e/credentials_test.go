package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = Describe("A member's credential", func() {
	const home = "karmada-cluster"
	unauthorized := MatchError(apierrors.IsUnauthorized, "IsUnauthorized")
	request := func(ctx context.Context, member *Cluster, spec authenticationv1.TokenRequestSpec) authenticationv1.TokenRequestStatus {
		GinkgoHelper()
		answer := &authenticationv1.TokenRequest{Spec: spec}
		Expect(member.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: named(home, hubAccount(ctx, member))}, answer)).To(Succeed())
		return answer.Status
	}
	// expiry polls the metric, which is 0 here if it is absent.
	expiry := func(ctx context.Context, f *Fleet, member *Cluster) func() (float64, error) {
		GinkgoHelper()
		type part struct{ Name, URL string }
		var box struct{ Parts []part }
		Expect(json.Unmarshal([]byte(f.Navarch(ctx, "sandbox", "status", "-o", "json").OK()), &box)).To(Succeed())
		address := strings.TrimPrefix(box.Parts[slices.IndexFunc(box.Parts, func(p part) bool { return p.Name == "manager" })].URL, "http://")
		series := regexp.MustCompile(`navarch_member_token_expiry_timestamp_seconds\{member_cluster="` + member.Name + `"\} (\S+)`)
		return func() (float64, error) {
			page, err := fetchPage(ctx, address, "/metrics")
			if match := series.FindStringSubmatch(page); match != nil {
				return strconv.ParseFloat(match[1], 64)
			}
			return 0, err
		}
	}
	// The metric has the token's own claim, which can fall in the second after the one that the server answers with.
	expiryOf := func(answer authenticationv1.TokenRequestStatus) OmegaMatcher {
		return BeNumerically("~", answer.ExpirationTimestamp.Unix(), 1)
	}
	dropConnections := func(member *Cluster) {
		member.Link.Set(Refusing)
		member.Link.Set(Open)
	}

	Describe("replaced in its Secret", func() {
		var ns string
		var secret *corev1.Secret
		BeforeEach(func(ctx SpecContext) {
			ns, secret = fleet.Namespace(ctx), Get[corev1.Secret](ctx, Default, hub, home, m3.Name)
			original, err := json.Marshal(secret.Data)
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(func(ctx SpecContext) {
				hub.Merge(ctx, secret, `{"data":%s}`, original)
				fleet.AwaitReady(ctx, m3, true)
			})
			hub.Make(ctx, newPolicy(ns, "all", on(m3), deployments), newDeployment(ns, "web", 1))
			Await(ctx, hub, ns, "web", hasReady(1))
		})
		expectDeliveryAndStatus := func(ctx context.Context, replicas int32) {
			GinkgoHelper()
			hub.Merge(ctx, newDeployment(ns, "web", 0), `{"spec":{"replicas":%d}}`, replicas)
			Await(ctx, m3, ns, "web", hasReady(replicas))
			Await(ctx, hub, ns, "web", hasReady(replicas))
		}

		It("carries delivery and status on with a new token, and shows a revoked one as an authentication failure", func(ctx SpecContext) {
			// A token that is bound to an object ends with it.
			anchor := &corev1.Secret{ObjectMeta: named(home, ns)}
			m3.Make(ctx, anchor)
			old := request(ctx, m3, authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: ns}})
			hub.Merge(ctx, secret, `{"stringData":{"token":%q}}`, old.Token)
			metric := expiry(ctx, fleet, m3)
			Eventually(ctx, metric).Should(expiryOf(old))

			next := request(ctx, m3, authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7200))})
			hub.Merge(ctx, secret, `{"stringData":{"token":%q}}`, next.Token)
			Expect(m3.Delete(ctx, anchor)).To(Succeed())
			Eventually(ctx, tryToken).WithArguments(m3, old.Token).Should(unauthorized)
			dropConnections(m3)
			expectDeliveryAndStatus(ctx, 2)
			Expect(metric()).To(expiryOf(next))

			By("putting the revoked one back")
			hub.Merge(ctx, secret, `{"stringData":{"token":%q}}`, old.Token)
			Await(ctx, hub, "", m3.Name, clusterSays("Ready", "False", "ClusterNotReady", "authentication failed"))

			By("dropping the metric for a token that does not expire")
			lasting := &corev1.Secret{ObjectMeta: named(home, ns), Type: corev1.SecretTypeServiceAccountToken}
			lasting.Annotations = map[string]string{corev1.ServiceAccountNameKey: hubAccount(ctx, m3)}
			m3.Make(ctx, lasting)
			DeferCleanup(func(ctx SpecContext) { Expect(m3.Delete(ctx, lasting)).To(Succeed()) })
			lasting = Await(ctx, m3, home, ns, func(g Gomega, s *corev1.Secret) { g.Expect(s.Data).To(HaveKey("token")) })
			hub.Merge(ctx, secret, `{"stringData":{"token":%q}}`, lasting.Data["token"])
			expectDeliveryAndStatus(ctx, 3)
			Expect(metric()).To(BeZero())
		})

		It("carries delivery and status on with a new CA, and says so while it has the wrong one", func(ctx SpecContext) {
			// The member is behind a proxy whose certificate can change.
			var serving atomic.Pointer[tls.Config]
			newCA := func() []byte {
				chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
				Expect(err).NotTo(HaveOccurred())
				pair, err := tls.X509KeyPair(chain, key)
				Expect(err).NotTo(HaveOccurred())
				serving.Store(&tls.Config{Certificates: []tls.Certificate{pair}})
				return chain
			}
			proxy := proxyTo(rest.AnonymousClientConfig(m3.Config))
			front := httptest.NewUnstartedServer(proxy)
			front.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return serving.Load(), nil }}
			front.Config.ErrorLog = proxy.ErrorLog
			first, theirs := newCA(), string(secret.Data["caBundle"])
			front.StartTLS()
			DeferCleanup(func(ctx SpecContext) {
				hub.Merge(ctx, secret, `{"stringData":{"caBundle":%q}}`, theirs)
				fleet.UseLink(ctx, m3)
				front.CloseClientConnections()
				front.Close()
			})
			hub.Merge(ctx, secret, `{"stringData":{"caBundle":%q}}`, first)
			hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", m3.Name)}, `{"spec":{"apiEndpoint":%q}}`, front.URL)
			expectDeliveryAndStatus(ctx, 2)

			second := newCA()
			front.CloseClientConnections()
			Await(ctx, hub, "", m3.Name, clusterSays("Ready", "False", "ClusterNotReachable", "certificate"))
			hub.Merge(ctx, secret, `{"stringData":{"caBundle":%q}}`, second)
			expectDeliveryAndStatus(ctx, 3)
		})
	})

	It("is renewed long before a token of ten minutes runs out, and the member stays ready throughout", Label("long"), func(ctx SpecContext) {
		// The manager has its default thresholds.
		own := StartFleet(ctx, sandbox.Options{Members: 1, Bare: true, Manager: []string{programs.Manager, "--leader-elect=false"}})
		member, ns := own.Members[0], own.Namespace(ctx)
		before, metric := Get[clusterv1alpha1.Cluster](ctx, Default, own.Hub, "", member.Name), expiry(ctx, own, member)
		short := request(ctx, member, authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(600))})
		own.Hub.Merge(ctx, &corev1.Secret{ObjectMeta: named(home, member.Name)}, `{"stringData":{"token":%q}}`, short.Token)
		Eventually(ctx, metric).Should(expiryOf(short))

		Eventually(ctx, metric).Within(5 * time.Minute).ProbeEvery(2 * time.Second).Should(BeNumerically(">", time.Now().Add(89*24*time.Hour).Unix()))
		Expect(time.Until(short.ExpirationTimestamp.Time)).To(BeNumerically("~", 400*time.Second, time.Minute))
		expectRevoked(ctx, member, short.Token)
		Expect(Get[clusterv1alpha1.Cluster](ctx, Default, own.Hub, "", member.Name).Status.Conditions).To(ContainElement(*meta.FindStatusCondition(before.Status.Conditions, "Ready")))
		dropConnections(member)
		own.Hub.Make(ctx, newPolicy(ns, "all", on(), configMaps), newConfigMap(ns, "after", "1"))
		Await[corev1.ConfigMap](ctx, member, ns, "after")
	})
})
