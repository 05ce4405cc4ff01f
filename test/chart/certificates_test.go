//go:build chart

package chart

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	. "github.com/navarch-io/navarch/test/harness"
)

// Metrics reads the series of a component's first Pod.
func (r *Release) Metrics(ctx context.Context, component, port string) map[string]float64 {
	GinkgoHelper()
	series := map[string]float64{}
	path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:%s/proxy/metrics", r.Namespace, r.Pods(ctx, component)[0].Name, port)
	for line := range strings.Lines(host.Kubectl(ctx, "get", "--raw", path).OK()) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			series[name] = value
		}
	}
	return series
}

var _ = Describe("Certificates that last ten minutes", Ordered, Label("certificates"), func() {
	var r *Release
	BeforeAll(func(ctx SpecContext) {
		r = NewRelease("certificates", "certificates.lifetime=10m", "etcd.defragmentEvery=2m")
		r.Helm(ctx, "install").OK()
		r.Connect(ctx, "--address", r.URL(ctx))
		r.Join(ctx)
		r.Propagate(ctx)
	})
	leaves := []string{"etcd/tls", "apiserver/tls", "apiserver/etcd", "controller-manager/tls", "manager/tls"}
	expiry := func(ctx context.Context, name string) time.Time {
		return time.Unix(int64(r.Metrics(ctx, "manager", "8082")[`navarch_certificate_expiry_timestamp_seconds{certificate="`+name+`"}`]), 0)
	}
	// This involves every component. The part of kube-controller-manager is to collect an orphan.
	useEverything := func(ctx context.Context, tag string) {
		GinkgoHelper()
		Expect(r.SetImage(ctx, tag)).To(Succeed())
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "00000000-0000-0000-0000-000000000000"}
		Expect(r.Hub.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Shop, Name: tag, OwnerReferences: []metav1.OwnerReference{owner}}})).To(Succeed())
		r.AwaitImage(ctx, tag)
		AwaitGone[corev1.ConfigMap](ctx, r.Hub, r.Shop, tag)
	}

	It("are renewed with no failed request and no restart", func(ctx SpecContext) {
		Expect(expiry(ctx, "keys/ca")).To(BeTemporally(">", time.Now().AddDate(9, 0, 0)))
		var last time.Time
		for _, name := range leaves {
			at := expiry(ctx, name)
			Expect(at).To(BeTemporally("~", time.Now().Add(5*time.Minute), 5*time.Minute), name)
			if at.After(last) {
				last = at
			}
		}
		lives, round := r.Lives(ctx, ""), 0
		Consistently(ctx, func() map[string]int32 {
			round++
			// kubectl makes a new connection, and so checks the certificate that is served now.
			r.Hub.Kubectl(ctx, "get", "--raw", "/readyz").OK()
			useEverything(ctx, fmt.Sprint("round-", round))
			return r.Lives(ctx, "")
		}).WithTimeout(time.Until(last) + 30*time.Second).WithPolling(10 * time.Second).Should(Equal(lives))
		for _, name := range leaves {
			Expect(expiry(ctx, name)).To(BeTemporally(">", time.Now().Add(6*time.Minute)), name)
		}
		By("defragmenting all the while")
		Expect(r.Metrics(ctx, "etcd", "8082")).To(HaveKeyWithValue("navarch_etcd_defragmentation_timestamp_seconds", BeNumerically("~", time.Now().Unix(), 180)))
	})

	It("are used for new connections to etcd, by both ends", func(ctx SpecContext) {
		Expect(r.Navarch(ctx, "backup", r.Path("hub.zip")).OK()).To(ContainSubstring("holds the hub's data"))
		lives := r.Lives(ctx, "apiserver")
		Kill(ctx, r.Namespace, "navarch-etcd-0")
		r.Deliver(ctx, "reconnected")
		Expect(r.Lives(ctx, "apiserver")).To(Equal(lives))
	})

	It("are renewed after a shutdown in which they all ran out", func(ctx SpecContext) {
		r.Kubectl(ctx, "scale", "deployments,statefulsets", "--all", "--replicas=0").OK()
		Eventually(ctx, r.Pods).WithArguments("").Should(BeEmpty())
		keys := Get[corev1.Secret](ctx, Default, host, r.Namespace, "navarch-keys").Data
		for _, leaf := range []struct{ secret, file, authority string }{
			{"etcd", "tls", "etcd-ca"}, {"apiserver", "etcd", "etcd-ca"}, {"apiserver", "tls", "ca"}, {"controller-manager", "tls", "ca"},
		} {
			secret := Get[corev1.Secret](ctx, Default, host, r.Namespace, "navarch-"+leaf.secret)
			secret.Data[leaf.file+".crt"] = backdated(secret.Data[leaf.file+".crt"], keys[leaf.authority+".crt"], keys[leaf.authority+".key"])
			Expect(host.Update(ctx, secret)).To(Succeed())
		}

		By("starting the hub first, so that it mounts what has run out")
		r.Kubectl(ctx, "scale", "statefulset/navarch-etcd", "deployment/navarch-apiserver", "deployment/navarch-controller-manager", "--replicas=1").OK()
		Eventually(ctx, r.Pods).WithArguments("").Should(And(HaveLen(3), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
		Expect(r.SetImage(ctx, "too-early")).NotTo(Succeed())
		r.Kubectl(ctx, "scale", "deployment/navarch-manager", "--replicas=1").OK()
		timed("Recovery time", func() {
			Eventually(ctx, r.Pods).WithArguments("manager").Should(HaveLen(1))
			r.Settle(ctx)
			useEverything(ctx, "after-shutdown")
		})
	})
})

// backdated is a certificate as it would be had it been signed a year ago.
func backdated(certificate, caCert, caKey []byte) []byte {
	GinkgoHelper()
	authority, err := tls.X509KeyPair(caCert, caKey)
	Expect(err).NotTo(HaveOccurred())
	chain, err := cert.ParseCertsPEM(certificate)
	Expect(err).NotTo(HaveOccurred())
	leaf := chain[0]
	leaf.NotBefore, leaf.NotAfter = leaf.NotBefore.AddDate(-1, 0, 0), leaf.NotAfter.AddDate(-1, 0, 0)
	der, err := x509.CreateCertificate(rand.Reader, leaf, authority.Leaf, leaf.PublicKey, authority.PrivateKey)
	Expect(err).NotTo(HaveOccurred())
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
}
