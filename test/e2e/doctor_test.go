package e2e

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// doctorSays returns doctor's findings as "CHECK SEVERITY SUBJECT: MESSAGE".
// It checks that each has a remedy, and that the exit code matches the worst.
func doctorSays(ctx context.Context, args ...string) (findings []string) {
	GinkgoHelper()
	session := fleet.Navarch(ctx, append([]string{"doctor", "-o", "json"}, args...)...).Finish()
	var report struct {
		Checks []struct {
			Name     string
			Findings []struct{ Severity, Subject, Message, Remedy string }
		}
	}
	Expect(json.Unmarshal(session.Out.Contents(), &report)).To(Succeed(), string(session.Err.Contents()))
	code := 0
	for _, check := range report.Checks {
		for _, f := range check.Findings {
			Expect(f.Remedy).NotTo(BeEmpty())
			code = max(code, map[string]int{"warning": 1, "error": 2}[f.Severity])
			findings = append(findings, fmt.Sprintf("%s %s %s: %s", check.Name, f.Severity, f.Subject, f.Message))
		}
	}
	Expect(session.ExitCode()).To(Equal(code))
	return findings
}

// endingKubeconfig is an administrator's kubeconfig whose certificate expires in a day.
func endingKubeconfig() string {
	GinkgoHelper()
	authority, err := tls.LoadX509KeyPair(filepath.Join(fleet.Dir, "pki", "ca.crt"), filepath.Join(fleet.Dir, "pki", "ca.key"))
	Expect(err).NotTo(HaveOccurred())
	own, err := tls.X509KeyPair(hub.Config.CertData, hub.Config.KeyData)
	Expect(err).NotTo(HaveOccurred())
	own.Leaf.NotBefore, own.Leaf.NotAfter = time.Now().AddDate(-1, 0, 0), time.Now().AddDate(0, 0, 1)
	der, err := x509.CreateCertificate(rand.Reader, own.Leaf, authority.Leaf, own.Leaf.PublicKey, authority.PrivateKey)
	Expect(err).NotTo(HaveOccurred())
	return editedKubeconfig(hub, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		user.ClientCertificateData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	})
}

var _ = Describe("The doctor", func() {
	It("passes a sound fleet, and says what it could not check", func(ctx SpecContext) {
		// Other specs' policies may still be on their way out.
		Expect(tableLines(string(fleet.Navarch(ctx, "doctor").Finish().Out.Contents()))).To(ContainElements(
			HavePrefix("ok hub"), HavePrefix("ok crds"), HavePrefix("ok manager"), HavePrefix("ok certificates 12 certificates and tokens"),
			"ok members 3 of 3 ready", "ok rights checked the hub's rights in 3 of 3 members", HavePrefix("ok versions"), HavePrefix("Errors: 0.")))
		Eventually(ctx, func() string {
			return hub.Kubectl(ctx, "get", "propagationpolicies", "-n", "navarch-system", "-o", "name").OK()
		}).Should(BeEmpty())

		viewer := limitedKubeconfig(ctx, hub, rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{"cluster.karmada.io"}, Resources: []string{"clusters"}})
		Expect(doctorSays(ctx, "--kubeconfig", viewer)).To(And(
			ContainElements(HavePrefix("manager warning not checked"), HavePrefix("members warning member1: its connection, rights and certificates were not checked")), HaveEach(ContainSubstring(" warning "))))

		link := NewLink(strings.TrimPrefix(hub.Config.Host, "https://"))
		link.Set(Refusing)
		Expect(doctorSays(ctx, "--server", "https://"+link.Address)).To(ConsistOf(HavePrefix("hub error the hub: cannot reach the hub")))
		Expect(doctorSays(ctx, "--context", "member1")).To(ConsistOf(ContainSubstring("Navarch is not installed")))
	})

	It("finds what is wrong on the hub", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		DeferCleanup(func(ctx SpecContext) { fleet.Navarch(ctx, "init").OK() })
		Expect(hub.Delete(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("", "works.navarch.io")})).To(Succeed())
		hub.Kubectl(ctx, "patch", "crd", "workloadrebalancers.apps.karmada.io", "--type=json", "-p",
			`[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/later","value":{"type":"string"}}]`).OK()

		stuck := newPolicy(ns, "stuck", on(), configMaps)
		stuck.Finalizers = []string{"example.com/gone"}
		rule := newCustomization(ns, Selector{APIVersion: "example.com/v1", Kind: "Unheard"})
		hub.Make(ctx, stuck, rule, newConfigMap(ns, "settings", "x"), newPolicy(ns, "fine", on(m1), configMaps),
			newPolicy(ns, "idle", on(m1), deployments), newPolicy(ns, "nowhere", on(&Cluster{Name: "membre1"}), configMaps),
			newPolicy(ns, "misspelt", on(m1), Selector{APIVersion: "apps/v1", Kind: "Deploymnet"}),
			newOverride(ns, "idle", `resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: other}], overrideRules: [{overriders: {labelsOverrider: [{operator: add, value: {a: b}}]}}]`))
		setScript(ctx, rule, "healthInterpretation", "function InterpretHealth(")
		Expect(hub.Delete(ctx, stuck)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { hub.Merge(ctx, stuck, `{"metadata":{"finalizers":null}}`) })

		Expect(doctorSays(ctx, "--stuck-after", "0s", "--kubeconfig", endingKubeconfig())).To(And(ContainElements(
			"crds error ValidatingAdmissionPolicyBinding works.navarch.io: it is missing",
			MatchRegexp(`^crds warning CustomResourceDefinition workloadrebalancers.apps.karmada.io: .*properties.later$`),
			HavePrefix("certificates warning your client certificate: it expires at"),
			MatchRegexp(`^deletions warning PropagationPolicy %s/stuck: .*example.com/gone`, ns),
			"policies warning PropagationPolicy "+ns+"/idle: it matches no object on the hub",
			"policies warning OverridePolicy "+ns+"/idle: it matches no object on the hub",
			"policies warning PropagationPolicy "+ns+"/nowhere: it matches no member",
			"policies warning PropagationPolicy "+ns+"/misspelt: it selects apps/v1 Deploymnet, which the hub does not serve",
			MatchRegexp(`^rules error ResourceInterpreterCustomization %s: .*InterpretHealth`, ns),
		), Not(ContainElement(ContainSubstring(ns+"/fine")))))
	})

	It("finds a member that is down, rights that are lacking and a manager that has stopped", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		hub.Make(ctx, newPolicy(ns, "all", on(m3), configMaps), newConfigMap(ns, "settings", "x"))
		Await[corev1.ConfigMap](ctx, m3, ns, "settings")
		role := Get[rbacv1.ClusterRole](ctx, Default, m3, "", "navarch:karmada-cluster:member3")
		m3.Merge(ctx, role, `{"rules":[{"verbs":["get","list","watch"],"apiGroups":["*"],"resources":["*"]},{"verbs":["get"],"nonResourceURLs":["*"]}]}`)
		DeferCleanup(func(ctx SpecContext) {
			m3.Merge(ctx, role, `{"rules":[{"verbs":["*"],"apiGroups":["*"],"resources":["*"]},{"verbs":["get"],"nonResourceURLs":["*"]}]}`)
		})
		fleet.Cut(m2, Refusing)
		fleet.AwaitReady(ctx, m2, false)

		fleet.RestartManager(ctx, func() {
			Expect(doctorSays(ctx, "--wait", "1s")).To(ContainElements(
				HavePrefix("manager error navarch-manager: no manager holds the Lease"), HavePrefix("members error member2: it is not ready"),
				MatchRegexp(`^rights error member3: the hub may not .*create, delete, patch configmaps;.* nor create, patch namespaces`)))
		})
	})
})
