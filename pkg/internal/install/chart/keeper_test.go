package chart

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/install/pki"
)

var _ = Describe("The keeper", func() {
	var (
		namespace string
		keeper    *Keeper
		now       time.Time
	)
	// Each has only the rights that the chart gives it.
	newKeeper := func() *Keeper {
		config := rest.CopyConfig(host.Config)
		config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + Manager
		limited, err := client.New(config, client.Options{Mapper: host.RESTMapper()})
		Expect(err).NotTo(HaveOccurred())
		return NewKeeper(limited, namespace, GinkgoT().TempDir(), prometheus.NewRegistry())
	}
	keep := func(ctx context.Context) error { return keeper.Keep(ctx, now) }
	install := func(ctx context.Context, values ...string) { apply(ctx, render(ctx, namespace, values...)) }
	// Eventually, as RBAC takes a moment to come into force.
	settle := func(ctx context.Context, outcome OmegaMatcher) {
		GinkgoHelper()
		Eventually(ctx, keep).WithTimeout(30 * time.Second).Should(outcome)
	}
	secrets := func(ctx context.Context) map[string]corev1.Secret {
		var list corev1.SecretList
		Expect(host.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		all := map[string]corev1.Secret{}
		for _, secret := range list.Items {
			all[secret.Name] = secret
		}
		return all
	}
	BeforeEach(func(ctx SpecContext) {
		namespace, now = restrictedNamespace(ctx), time.Now()
		keeper = newKeeper()
	})

	It("makes everything once, however many run, and renews it after any absence", func(ctx SpecContext) {
		install(ctx)
		settle(ctx, Succeed())
		first := secrets(ctx)
		Expect(first).To(HaveLen(4))
		Expect(first[Etcd].Data).NotTo(HaveKey("ca.key"))
		Expect(first[APIServer].Data).NotTo(HaveKey("ca.key"))
		Expect(first[KeysSecret].OwnerReferences).To(BeEmpty())
		Expect(clientcmd.BuildConfigFromFlags("", filepath.Join(keeper.dir, "kubeconfig"))).To(HaveField("CertFile", BeARegularFile()))
		Expect(newKeeper().Keep(ctx, now.AddDate(0, 0, 22))).To(Succeed())
		Expect(secrets(ctx)).To(Equal(first))

		for _, now = range []time.Time{now.AddDate(0, 0, 23), now.AddDate(20, 0, 0)} {
			Expect(keep(ctx)).To(Succeed())
			renewed := secrets(ctx)
			for _, name := range Issued {
				Expect(pki.Expiry(renewed[name].Data["tls.crt"])).To(BeTemporally("~", now.Add(2160*time.Hour), time.Second))
				Expect(pki.Expiry(renewed[name].Data["ca.crt"])).To(BeTemporally(">", now.AddDate(7, 0, 0)))
			}
			Expect(pki.Expiry(keeper.own["tls.crt"])).To(BeTemporally(">", now.AddDate(0, 0, 89)))
			for _, name := range []string{"ca.key", "etcd-ca.key", accountKey, encryptionKeys} {
				Expect(renewed[KeysSecret].Data[name]).To(Equal(first[KeysSecret].Data[name]))
			}
		}
	})

	It("replaces neither lost nor damaged keys", func(ctx SpecContext) {
		install(ctx)
		settle(ctx, Succeed())
		before := secrets(ctx)
		keys := before[KeysSecret]
		delete(keys.Data, encryptionKeys)
		Expect(host.Update(ctx, &keys)).To(Succeed())
		Expect(keep(ctx)).To(MatchError(ContainSubstring("encryption.keys is empty")))
		Expect(host.Delete(ctx, &keys)).To(Succeed())
		Expect(keep(ctx)).To(MatchError(ContainSubstring("navarch restore")))
		delete(before, KeysSecret)
		Expect(secrets(ctx)).To(Equal(before))
	})

	It("ties the keys to etcd only while keepData is false", func(ctx SpecContext) {
		install(ctx, "etcd.keepData=false")
		settle(ctx, Succeed())
		Expect(secrets(ctx)[KeysSecret].OwnerReferences).To(ConsistOf(HaveField("Kind", "StatefulSet")))
		install(ctx)
		Expect(keep(ctx)).To(Succeed())
		Expect(secrets(ctx)[KeysSecret].OwnerReferences).To(BeEmpty())
	})

	It("has the hub start paused when it is installed on other data than last time", func(ctx SpecContext) {
		install(ctx)
		settle(ctx, Succeed())
		Expect(keep(ctx)).To(Succeed())
		Expect(secrets(ctx)[KeysSecret].Annotations).NotTo(HaveKey(RestoredAnnotation))
		Expect(host.Delete(ctx, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Etcd}})).To(Succeed())
		Expect(host.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(namespace))).To(Succeed())
		install(ctx, "highAvailability=true")
		Expect(keep(ctx)).To(Succeed())
		Expect(secrets(ctx)[KeysSecret].Annotations).To(HaveKeyWithValue(RestoredAnnotation, ContainSubstring("now in the volumes data-ha")))
	})

	It("waits for a supplied authority, and goes on renewing if that Secret is lost", func(ctx SpecContext) {
		install(ctx, "certificates.caSecret=ours")
		settle(ctx, MatchError(ContainSubstring(`"ours" not found`)))
		Expect(secrets(ctx)).To(BeEmpty())
		authority, err := pki.NewAuthority("ours")
		Expect(err).NotTo(HaveOccurred())
		ours := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ours"}, Data: map[string][]byte{"tls.crt": authority.Cert, "tls.key": authority.Key}}
		Expect(host.Create(ctx, ours)).To(Succeed())
		Expect(keep(ctx)).To(Succeed())
		Expect(keeper.Keep(ctx, now.AddDate(11, 0, 0))).To(MatchError(ContainSubstring("it expired on")))

		Expect(host.Delete(ctx, ours)).To(Succeed())
		now = now.AddDate(5, 0, 0)
		Expect(keep(ctx)).To(MatchError(ContainSubstring("certificates.caSecret")))
		Expect(ReadAuthority(ctx, host, namespace)).To(HaveField("Cert", authority.Cert))
		Expect(pki.Expiry(secrets(ctx)[APIServer].Data["tls.crt"])).To(BeTemporally("~", now.Add(2160*time.Hour), time.Second))
	})
})

var _ = It("writes with a backup's encryption key, and still reads with those that it replaces", func() {
	restored, err := newKeys()
	Expect(err).NotTo(HaveOccurred())
	replaced, err := newKeys()
	Expect(err).NotTo(HaveOccurred())
	want := maps.Clone(restored)
	want[encryptionKeys] = slices.Concat(restored[encryptionKeys], replaced[encryptionKeys])
	Expect(restored.WithDecryptionKeysOf(replaced)).To(Equal(want))
	Expect(restored.WithDecryptionKeysOf(want)).To(Equal(want))
	Expect(restored.WithDecryptionKeysOf(Keys{encryptionKeys: []byte("damaged")})).To(Equal(restored))
})
