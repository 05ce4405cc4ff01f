package e2e

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// hubOnlyKubeconfig has no context for any member, so that commands use the hub's credentials.
func hubOnlyKubeconfig() string {
	return editedKubeconfig(hub, func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {})
}

// withContext adds to a kubeconfig an administrator's context for a cluster, at some address.
func withContext(path, name, server string, in *Cluster) string {
	GinkgoHelper()
	config, err := clientcmd.LoadFromFile(path)
	Expect(err).NotTo(HaveOccurred())
	config.Clusters[name] = &clientcmdapi.Cluster{Server: server, CertificateAuthorityData: in.Config.CAData}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: in.Config.CertData, ClientKeyData: in.Config.KeyData}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())
	return path
}

// tableLines are the lines of some output, with one space between cells.
func tableLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

var _ = Describe("Reading the fleet as one cluster", func() {
	var ns string
	navarch := func(ctx context.Context, args ...string) *Command {
		return fleet.Navarch(ctx, append(args, "-n", ns)...)
	}
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		m1.Make(ctx, newConfigMap(ns, "settings", "b"), newConfigMap(ns, "local", "c"))
		m2.Make(ctx, newConfigMap(ns, "settings", "a"))
	})

	It("gets and describes with kubectl's flags and printers", func(ctx SpecContext) {
		hub.Make(ctx, newPolicy(ns, "web", divided(2, 1), deployments), newDeployment(ns, "web", 3))
		Await[appsv1.Deployment](ctx, m1, ns, "web", hasReady(2))
		Await[appsv1.Deployment](ctx, m2, ns, "web", hasReady(1))

		By("printing the members' own columns after CLUSTER")
		Expect(tableLines(navarch(ctx, "get", "deploy/web", "--show-labels", "-o", "wide").OK())).To(ConsistOf(
			"CLUSTER NAME READY UP-TO-DATE AVAILABLE AGE CONTAINERS IMAGES SELECTOR LABELS",
			MatchRegexp(`^member1 web 2/2 .* app:1 app=web .*karmada.io/managed=true`), HavePrefix("member2 web 1/1 ")))
		Expect(tableLines(navarch(ctx, "get", "pods", "-A", "-l", "app=web", "--field-selector", "metadata.namespace="+ns, "-C", "member2,member3").OK())).To(
			HaveExactElements(HavePrefix("CLUSTER NAMESPACE NAME READY"), HavePrefix("member2 "+ns+" web-")))
		Expect(tableLines(navarch(ctx, "get", "deploy/web", "cm/local", "-C", "member1").OK())).To(HaveExactElements(
			HavePrefix("CLUSTER NAME READY"), HavePrefix("member1 deployment.apps/web"), "", "CLUSTER NAME DATA AGE", HavePrefix("member1 configmap/local")))

		By("sorting across members")
		Expect(tableLines(navarch(ctx, "get", "cm", "settings", "local", "--sort-by", ".data.key", "--no-headers").OK())).To(
			HaveExactElements(HavePrefix("member2 settings"), HavePrefix("member1 settings"), HavePrefix("member1 local")))
		Expect(tableLines(navarch(ctx, "get", "cm/settings", "--sort-by", ".data.key", "-o", "custom-columns=KEY:.data.key").OK())).To(
			Equal([]string{"CLUSTER KEY", "member2 a", "member1 b"}))

		By("naming the member in each object")
		var list corev1.ConfigMapList
		Expect(json.Unmarshal([]byte(navarch(ctx, "get", "cm/settings", "-o", "json").OK()), &list)).To(Succeed())
		Expect(list.Items).To(HaveExactElements(
			HaveField("Annotations", HaveKeyWithValue("navarch.io/cluster", "member1")), HaveField("Annotations", HaveKeyWithValue("navarch.io/cluster", "member2"))))
		Expect(navarch(ctx, "get", "deploy/web", "-C", "member1", "-o", "jsonpath={.spec.replicas}").OK()).To(Equal("2"))

		By("describing each member's copy")
		Expect(navarch(ctx, "describe", "deploy", "web").OK()).To(And(
			MatchRegexp(`(?s)=== member1 ===\nName: +web.*?2 desired.*?Events:`), MatchRegexp(`(?s)=== member2 ===\nName: +web.*?1 desired`), Not(ContainSubstring("member3"))))

		By("failing only for what no member has")
		Expect(navarch(ctx, "get", "cm", "settings", "nowhere").Fails()).To(Equal("error: member1, member2, member3: configmaps \"nowhere\" not found\n"))
		Expect(navarch(ctx, "get", "cm/nowhere", "--ignore-not-found").OK()).To(BeEmpty())
		Expect(navarch(ctx, "describe", "cm/nowhere").Fails()).To(ContainSubstring(`"nowhere" not found`))
		Expect(navarch(ctx, "get", "propagationpolicies").Fails()).To(ContainSubstring("for the hub's own kinds use kubectl"))
		Expect(navarch(ctx, "get", "cm", "-C", "member9").Fails()).To(ContainSubstring(`no member "member9"`))
		Expect(navarch(ctx, "get", "cm", "--context", "member1").Fails()).To(ContainSubstring("Navarch is not installed"))
		Expect(navarch(ctx, "get", "cm", "--clusters=").Fails()).To(ContainSubstring("--clusters is empty"))
		Expect(navarch(ctx, "get", "cm", "-o", "table").Fails()).To(ContainSubstring("allowed formats"))
	})

	It("takes the objects from files or a kustomization, and asks for raw paths", func(ctx SpecContext) {
		other := fleet.Namespace(ctx)
		m2.Make(ctx, newConfigMap(other, "far", "d"))
		file := "{apiVersion: v1, kind: ConfigMap, metadata: {name: local}}\n---\n{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: p}}"
		far := "{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: " + other + "}}"
		Expect(tableLines(navarch(ctx, "get", "-f", "-", "--no-headers").Stdin(file).OK())).To(HaveExactElements(HavePrefix("member1 local 1")))
		Expect(fleet.Navarch(ctx, "describe", "-f", "-").Stdin(far).OK()).To(MatchRegexp(`^=== member2 ===\nName: +far`))
		Expect(navarch(ctx, "get", "-f", "-").Stdin(far).Fails()).To(ContainSubstring("leave out -n"))

		folder := GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(folder, "all.yaml"), []byte(file), 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(folder, "kustomization.yaml"), []byte("resources: [all.yaml]\nnamespace: "+ns), 0o600)).To(Succeed())
		Expect(fleet.Navarch(ctx, "get", "-k", folder, "-o", "jsonpath={.items[*].data.key}").OK()).To(Equal("c"))

		Expect(tableLines(navarch(ctx, "get", "--raw", "/livez").OK())).To(ConsistOf("[member1] ok", "[member2] ok", "[member3] ok"))
		Expect(navarch(ctx, "get", "--raw", "/livez", "-C", "member2").OK()).To(Equal("ok"))
		Expect(navarch(ctx, "get", "--raw", "/nowhere").Fails()).To(ContainSubstring("member1, member2, member3: the server could not find"))
		Expect(navarch(ctx, "get", "pods", "--raw", "/livez").Fails()).To(ContainSubstring("--raw takes only a path"))
	})

	It("watches every member, also for an object that is yet to come", func(ctx SpecContext) {
		session := navarch(ctx, "get", "cm/settings", "--watch", "--output-watch-events").Start()
		Eventually(session.Out).Should(gbytes.Say(`EVENT +CLUSTER +NAME +DATA`))
		Eventually(func() string { return string(session.Out.Contents()) }).Should(MatchRegexp(`ADDED +member2 +settings +1`))
		m3.Make(ctx, newConfigMap(ns, "other", "x"), newConfigMap(ns, "settings", "x"))
		Eventually(session.Out).Should(gbytes.Say(`ADDED +member3 +settings +1`))
		Expect(m3.Delete(ctx, newConfigMap(ns, "settings", ""))).To(Succeed())
		Eventually(session.Out).Should(gbytes.Say(`DELETED +member3 +settings`))
		Eventually(session.Interrupt()).Should(gexec.Exit(0))
		Expect(strings.Count(string(session.Out.Contents()), "CLUSTER")).To(Equal(1))
		Expect(string(session.Out.Contents())).NotTo(ContainSubstring("other"))
	})

	It("names a member that hangs, and shows the others first", func(ctx SpecContext) {
		link := NewLink(strings.TrimPrefix(m1.Config.Host, "https://"))
		link.Set(Hanging)
		session := navarch(ctx, "get", "cm/settings", "-C", "member1,member2", "--kubeconfig", withContext(hubOnlyKubeconfig(), "member1", "https://"+link.Address, m1)).Start()
		Eventually(session.Out).Should(gbytes.Say(`member2 +settings`))
		Expect(session.Err.Contents()).To(BeEmpty())
		Eventually(session).Should(gexec.Exit(1))
		Expect(string(session.Err.Contents())).To(MatchRegexp(`^member1: cannot reach member1 at .*\nerror: it failed in member1\n$`))
	})

	It("uses the user's own context, else the hub's credential if the user may read it", func(ctx SpecContext) {
		By("passing over a context of the member's name that leads to another cluster")
		misleading := withContext(hubOnlyKubeconfig(), "member1", m2.Config.Host, m2)
		Expect(navarch(ctx, "get", "cm/settings", "-C", "member1", "-o", "jsonpath={.data.key}", "--kubeconfig", misleading).OK()).To(Equal("b"))

		By("reaching only the members for which someone with few rights has a context")
		viewer := limitedKubeconfig(ctx, hub, rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{"cluster.karmada.io"}, Resources: []string{"clusters"}})
		session := navarch(ctx, "get", "cm/settings", "-C", "member1,member2", "--kubeconfig", withContext(viewer, "member2", m2.Config.Host, m2)).Finish()
		Expect(session).To(gexec.Exit(1))
		Expect(session.Out).To(gbytes.Say(`member2 +settings`))
		Expect(session.Err).To(gbytes.Say(`you may not read the hub's credential for it; add a context "member1"`))
	})

	It("completes members, namespaces, kinds and objects", func(ctx SpecContext) {
		hub.Make(ctx, newConfigMap(ns, "template", "x"))
		offers := func(args ...string) []string {
			lines := tableLines(fleet.Navarch(ctx, append([]string{"__complete"}, args...)...).OK())
			return lines[:len(lines)-1]
		}
		Expect(offers("get", "--clusters", "member2,")).To(Equal([]string{"member2,member1", "member2,member3"}))
		Expect(offers("pause", "")).To(Equal([]string{"member1", "member2", "member3"}))
		Expect(offers("get", "-n", ns[:len(ns)-1])).To(ContainElement(ns))
		// On a loaded machine a member may answer too late for one key press.
		Eventually(offers).WithArguments("get", "configm").Should(Equal([]string{"configmaps"}))
		Eventually(offers).WithArguments("describe", "-n", ns, "cm", "s").Should(Equal([]string{"settings"}))
		Eventually(offers).WithArguments("get", "-n", ns, "-C", "member1", "cm/l").Should(Equal([]string{"cm/local"}))
		Expect(offers("explain", "-n", ns, "cm/t")).To(Equal([]string{"cm/template"}))
	})
})
