//go:build chart

package chart

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The chart with its options", Ordered, Label("options"), func() {
	var (
		r            *Release
		outside      *Outside
		etcd, issuer string
	)
	BeforeAll(func(ctx SpecContext) {
		r = NewRelease("options")
		outside = NewOutside(ctx, r)
		etcd, issuer = outside.Etcd(ctx), outside.Issuer(ctx)
		host.Kubectl(ctx, "create", "namespace", r.Namespace).OK()
		r.Kubectl(ctx, "create", "secret", "tls", "our-ca", "--cert", outside.CertFile, "--key", outside.KeyFile).OK()
		r.Kubectl(ctx, "create", "secret", "generic", "our-etcd",
			"--from-file=ca.crt="+outside.CertFile, "--from-file=tls.crt="+outside.CertFile, "--from-file=tls.key="+outside.KeyFile).OK()
		for name := range strings.FieldsSeq(shell.Run(ctx, "ctr", "images", "list", "--quiet").OK()) {
			if registry, path, _ := strings.Cut(name, "/"); registry == "ghcr.io" || registry == "registry.k8s.io" {
				TagImage(ctx, name, "mirror.test/cache/"+path)
			}
		}
		r.Set("certificates.caSecret=our-ca", "images.mirror=mirror.test/cache", "apiServer.extraNames={hub.example.com}",
			"etcd.external.secret=our-etcd", "etcd.external.endpoints={"+etcd+"}",
			"apiServer.oidc.issuerURL="+issuer, "apiServer.oidc.clientID=navarch",
			"apiServer.auditPolicy.rules[0].level=Metadata", "apiServer.auditPolicy.rules[0].resources[0].group=cluster.karmada.io",
			"apiServer.extraArgs={--runtime-config=batch/v1=false}")
		r.Flags = append(r.Flags, "--set-file", "apiServer.oidc.ca="+outside.CertFile)
	})
	trusted := func(ctx context.Context, name string) error {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(outside.Cert)
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: name}}
		connection, err := dialer.DialContext(ctx, "tcp", strings.TrimPrefix(r.URL(ctx), "https://"))
		if err != nil {
			return err
		}
		return connection.Close()
	}

	It("installs from a mirror, with a supplied CA, an external etcd and extra names and arguments", func(ctx SpecContext) {
		timed("Install time", func() { r.Helm(ctx, "install").OK() })
		Expect(r.Pods(ctx, "")).To(And(HaveLen(3), HaveEach(HaveField("Spec.Containers", HaveEach(HaveField("Image", HavePrefix("mirror.test/cache/")))))))
		Expect(trusted(ctx, "hub.example.com")).To(Succeed())
		r.Connect(ctx, "--address", r.URL(ctx))
		r.Join(ctx)
		r.Propagate(ctx)
		Expect(r.Hub.Kubectl(ctx, "api-versions").OK()).NotTo(ContainSubstring("batch/v1"))
		Expect(shell.Run(ctx, "etcdctl", "--endpoints", etcd, "--cacert", outside.CertFile, "--cert", outside.CertFile, "--key", outside.KeyFile,
			"get", "/navarch/secrets/"+r.Shop+"/web").OK()).To(ContainSubstring("k8s:enc:secretbox"))
	})

	It("accepts OIDC tokens", func(ctx SpecContext) {
		config := rest.AnonymousClientConfig(r.Hub.Config)
		config.BearerToken = outside.Token(issuer, "ada", "platform")
		Eventually(ctx, func(g Gomega) {
			ada, err := client.New(config, client.Options{})
			g.Expect(err).NotTo(HaveOccurred())
			var review authenticationv1.SelfSubjectReview
			g.Expect(ada.Create(ctx, &review)).To(Succeed())
			g.Expect(review.Status.UserInfo).To(And(HaveField("Username", "oidc:ada"), HaveField("Groups", ContainElement("oidc:platform"))))
		}).Should(Succeed())
	})

	It("audits, which shows that the manager is not in system:masters", func(ctx SpecContext) {
		log := r.Kubectl(ctx, "logs", "deployment/navarch-apiserver").OK()
		Expect(strings.Contains(log, `"username":"navarch:manager","groups":["system:authenticated"]`)).To(BeTrue())
	})

	It("uninstalls and reinstalls with nothing lost", func(ctx SpecContext) {
		reinstall(ctx, r, "secret/navarch-keys", "secret/our-ca", "secret/our-etcd")
		Expect(trusted(ctx, "hub.example.com")).To(Succeed())
	})

	It("adds a load balancer's address to its certificate", func(ctx SpecContext) {
		r.Helm(ctx, "upgrade", "--set", "apiServer.service.type=LoadBalancer", "--wait=hookOnly").OK()
		r.Kubectl(ctx, "patch", "service", "navarch-apiserver", "--subresource=status", "-p", `{"status":{"loadBalancer":{"ingress":[{"hostname":"lb.example.com"}]}}}`).OK()
		Eventually(ctx, trusted).WithArguments("lb.example.com").Should(Succeed())
		Expect(r.Navarch(ctx, "kubeconfig").OK()).To(ContainSubstring("https://lb.example.com"))
	})

	It("backs up the keys alone, and restoring them pauses the hub", func(ctx SpecContext) {
		Expect(r.Navarch(ctx, "backup", r.Path("keys.zip")).OK()).To(ContainSubstring("keys only"))
		r.Navarch(ctx, "restore", r.Path("keys.zip"), "--yes").OK()
		Expect(Await[corev1.Namespace](ctx, r.Hub, "", "navarch-system").Annotations).To(HaveKeyWithValue("navarch.io/paused", ContainSubstring("restored")))
	})
})

var _ = Describe("The chart", Label("options"), func() {
	It("makes an existing API server the hub", func(ctx SpecContext) {
		r := NewRelease("existing", "hub.mode=existing", "hub.kubeconfigSecret=hub", "hub.id=north")
		kubeconfig := NewOutside(ctx, r).APIServer(ctx)
		host.Kubectl(ctx, "create", "namespace", r.Namespace).OK()
		r.Kubectl(ctx, "create", "secret", "generic", "hub", "--from-file", kubeconfig).OK()
		r.Helm(ctx, "install").OK()
		Expect(r.Pods(ctx, "")).To(HaveLen(1))
		r.Hub = connect(kubeconfig)
		r.Join(ctx)
		r.Propagate(ctx)
		Expect(Get[corev1.Secret](ctx, Default, m1, r.Shop, "web").Annotations).To(HaveKeyWithValue("navarch.io/hub", "north"))
	})

	It("works when rendered by helm template and applied again and again", func(ctx SpecContext) {
		r := NewRelease("rendered")
		host.Kubectl(ctx, "create", "namespace", r.Namespace).OK()
		render := func() string { return Helm(ctx, "template", "navarch", r.Chart, "-n", r.Namespace).OK() }
		host.Kubectl(ctx, "apply", "-f", "-").Stdin(render()).OK()
		r.Kubectl(ctx, "rollout", "status", "deployment/navarch-manager", "--timeout="+(8*time.Minute).String()).OK()
		r.Connect(ctx, "--address", r.URL(ctx))
		r.Join(ctx)
		Expect(host.Kubectl(ctx, "diff", "-f", "-").Stdin(render()).OK()).To(BeEmpty())
		host.Kubectl(ctx, "apply", "-f", "-").Stdin(render()).OK()
		r.Propagate(ctx)
	})
})
