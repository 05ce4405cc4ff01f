package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

var _ = Describe("Pull mode: joining", Label("long"), Ordered, ContinueOnFailure, func() {
	var f *pullFleet
	join := func(ctx context.Context, name string, flags ...string) *Command {
		return f.Navarch(ctx, append([]string{"join", name, "--cluster-kubeconfig", f.Kubeconfig(), "--wait=0s"}, flags...)...)
	}
	BeforeAll(func(ctx SpecContext) { f = startPullFleet(ctx) })
	JustAfterEach(func() { f.report() })

	It("gives the remedy for an expired token, a wrong CA and a name that is taken", func(ctx SpecContext) {
		late := f.enrolment(ctx, "late", "--enrolment-ttl=1s")
		Eventually(ctx, func() error { return f.asEnrolment(late).List(ctx, &corev1.NamespaceList{}) }).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		Expect(f.agent(ctx, "late", late, f.pushed).Fails()).
			To(ContainSubstring("the enrolment token has expired or was revoked, and the agent has no valid certificate: run `navarch join late --mode pull` again"))

		enrolment := f.enrolment(ctx, "member1")
		stranger, _, err := cert.GenerateSelfSignedCertKey("stranger", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		wrongCA := editedEnrolment(enrolment, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.CertificateAuthorityData = stranger })
		Expect(f.agent(ctx, "member1", wrongCA, f.pushed).Fails()).To(And(ContainSubstring("is not signed by the CA in --hub-kubeconfig"), ContainSubstring("again for an enrolment with its CA")))

		Expect(f.agent(ctx, "member1", enrolment, f.pushed).Fails()).To(And(ContainSubstring("the name member1 is taken by another cluster"), ContainSubstring("under another name")))
		Expect(join(ctx, "member1", "--mode=pull", "--cluster-context=member2").Fails()).To(Or(ContainSubstring("is taken"), ContainSubstring("already joined as member2")))
		Expect(f.Navarch(ctx, "join", "member2", "--mode=pull", "--enrolment-out", enrolment).Fails()).To(ContainSubstring("is taken by a push member: choose another name"))
		Expect(f.agent(ctx, "other", enrolment, f.pushed).Fails()).To(ContainSubstring("the enrolment token is for the name member1, not other"))

		By("checking a cluster that was joined unseen when it enrols")
		unseen := f.enrolment(ctx, "unseen")
		Expect(f.agent(ctx, "unseen", unseen, f.pushed).Fails()).To(ContainSubstring("already joined under another name"))
		Expect(f.agent(ctx, "unseen", unseen, f.Hub).Fails()).To(ContainSubstring("is the hub itself"))
	})

	It("follows a hub that comes back only once the manager has had its say, as after a restore", func(ctx SpecContext) {
		link := f.linkToHub(ctx)
		f.deliver(ctx, f.pulled, "restored")
		link.Set(Refusing)
		Eventually(ctx, f.AgentLog).WithArguments(f.pulled).Should(ContainSubstring("Cut off from the hub"))
		f.Hub.Merge(ctx, newConfigMap(pullSpace, "restored", ""), `{"data":{"key":"older"}}`)
		Eventually(ctx, func() string {
			return f.Hub.Kubectl(ctx, "get", "works", "-n", "karmada-es-member1", "-o", "json").OK()
		}).Should(ContainSubstring(`"older"`))
		value := func(ctx context.Context) string {
			return Get[corev1.ConfigMap](ctx, Default, f.pulled, pullSpace, "restored").Data["key"]
		}

		Expect(f.Stop(ctx, "manager")).To(Succeed())
		system := &corev1.Namespace{ObjectMeta: named("", "navarch-system")}
		f.Hub.Merge(ctx, system, `{"metadata":{"annotations":{"navarch.io/paused":"restored"}}}`)
		link.Set(Open)
		Eventually(ctx, f.AgentLog).WithArguments(f.pulled).Should(ContainSubstring("Waiting for navarch-manager"))
		Expect(f.Start(ctx, "manager")).To(Succeed())
		Await(ctx, f.Hub, "", "member1", func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Status.Conditions).To(haveCondition("Paused", metav1.ConditionTrue))
		})
		Consistently(ctx, value).Should(Equal("1"))
		f.Hub.Merge(ctx, system, `{"metadata":{"annotations":{"navarch.io/paused":null}}}`)
		Eventually(ctx, value).Should(Equal("older"))
	})

	It("keeps what it last knew through a restart of its member while it is cut off", func(ctx SpecContext) {
		Expect(f.Stop(ctx, sandbox.Agent("member1"))).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { Expect(f.Start(ctx, sandbox.Agent("member1"))).To(Succeed()) })
		link := NewLink(strings.TrimPrefix(f.Hub.Config.Host, "https://"))
		agent := f.agent(ctx, "member1", editedEnrolment(f.enrolment(ctx, "member1"), func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.Server = "https://" + link.Address }),
			f.pulled, "--leader-elect", "--kubeconfig", filepath.Join(f.Dir, sandbox.Agent("member1"), "member1.kubeconfig")).Start()
		f.deliver(ctx, f.pulled, "remembered")

		link.Set(Refusing)
		f.pulled.Link.Set(Refusing)
		Eventually(ctx, agent.Err).Should(gbytes.Say("(?i)failed to renew lease"))
		f.pulled.Link.Set(Open)
		Expect(f.pulled.Delete(ctx, newConfigMap(pullSpace, "remembered", ""))).To(Succeed())
		Eventually(ctx, func() (bool, error) { return Exists[corev1.ConfigMap](ctx, f.pulled, pullSpace, "remembered") }).WithTimeout(90 * time.Second).Should(BeTrue())
		link.Set(Open)
		f.deliver(ctx, f.pulled, "re-elected")
	})

	It("does not take the agent that it replaces for the new one", func(ctx SpecContext) {
		f.awaitReadiness(ctx, f.pulled, metav1.ConditionTrue)
		f.deliver(ctx, f.pulled, "settled")
		Expect(join(ctx, "member1", "--agent-image=typo", "--wait=1s").OK()).To(ContainSubstring("Its agent has not reported yet"))
	})

	It("deploys an agent that tolerates the well-known taints and keeps narrowed rights, and removes it again", func(ctx SpecContext) {
		rules := filepath.Join(GinkgoT().TempDir(), "rules.yaml")
		Expect(os.WriteFile(rules, []byte(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: narrow},
  rules: [{apiGroups: ["", apps], resources: [namespaces, configmaps, deployments], verbs: ["*"]}]}`), 0o600)).To(Succeed())
		narrowed := func(role string) {
			GinkgoHelper()
			Expect(Get[rbacv1.ClusterRole](ctx, Default, f.pushed, "", role).Rules).To(And(
				ContainElement(HaveField("Resources", ConsistOf("events"))),
				ContainElement(HaveField("Resources", ContainElement("deployments"))), Not(ContainElement(HaveField("Resources", ContainElement("*"))))))
		}
		join(ctx, "member2", "--rbac", rules).OK()
		Expect(join(ctx, "member2", "--mode=pull", "--dry-run").OK()).To(ContainSubstring("Deployment karmada-cluster/navarch-agent-member2"))
		Expect(Exists[appsv1.Deployment](ctx, f.pushed, "karmada-cluster", "navarch-agent-member2")).To(BeFalse())

		Expect(join(ctx, "member2", "--mode=pull", "--agent-image=mirror.example.com/navarch:1").OK()).To(ContainSubstring("a Pod cannot reach the hub at"))
		join(ctx, "member2").OK()
		Expect(Get[clusterv1alpha1.Cluster](ctx, Default, f.Hub, "", "member2").Spec.SyncMode).To(Equal(clusterv1alpha1.Pull), "a repeat keeps the mode")
		pod := Get[appsv1.Deployment](ctx, Default, f.pushed, "karmada-cluster", "navarch-agent-member2").Spec.Template.Spec
		Expect(pod.Containers[0].Image).To(Equal("mirror.example.com/navarch:1"))
		for _, key := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node.cloudprovider.kubernetes.io/uninitialized"} {
			Expect(pod.Tolerations).To(ContainElement(HaveField("Key", key)))
		}
		narrowed("navarch:karmada-cluster:member2:agent")

		f.Join(ctx, f.pushed, "--mode=push")
		narrowed("navarch:karmada-cluster:member2")
		Expect(join(ctx, "member2", "--mode=pull", "--enrolment-out", filepath.Join(GinkgoT().TempDir(), "enrolment")).OK()).To(MatchRegexp(`rules: \[.*"deployments"`))
		Expect(f.pushed.Kubectl(ctx, "get", "deployments,secrets,serviceaccounts,roles,rolebindings,leases", "-n", "karmada-cluster", "-o", "name").OK()).NotTo(ContainSubstring("navarch-agent"))
	})

	It("serves a hub that signs nothing with a supplied kubeconfig", func(ctx SpecContext) {
		text, err := os.ReadFile(filepath.Join(f.Dir, "hub", "kube-controller-manager.pid"))
		Expect(err).NotTo(HaveOccurred())
		signer, err := strconv.Atoi(string(text))
		Expect(err).NotTo(HaveOccurred())
		Expect(syscall.Kill(signer, syscall.SIGSTOP)).To(Succeed())
		DeferCleanup(syscall.Kill, signer, syscall.SIGCONT)

		enrolment := f.enrolment(ctx, "member2", "--cluster-kubeconfig", f.Kubeconfig())
		waiting := f.agent(ctx, "member2", enrolment, f.pushed).Start()
		Eventually(ctx, waiting.Err).Should(gbytes.Say("not signed it: .* --agent-kubeconfig"))
		waiting.Kill()

		f.Hub.Make(ctx, &corev1.ServiceAccount{ObjectMeta: named("karmada-cluster", "supplied")})
		token := f.Hub.Kubectl(ctx, "create", "token", "supplied", "-n", "karmada-cluster").OK()
		supplied := editedEnrolment(enrolment, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { user.Token = token })
		f.agent(ctx, "member2", f.enrolment(ctx, "member2", "--agent-kubeconfig", supplied), f.pushed).Start()
		f.deliver(ctx, f.pushed, "supplied")

		asAgent := f.asEnrolment(supplied)
		Expect(asAgent.Get(ctx, client.ObjectKey{Name: "member1"}, &clusterv1alpha1.Cluster{})).To(beForbidden)
		Expect(asAgent.Patch(ctx, f.webWork(ctx, "member2"), mergePatch(`{"spec":{"suspendDispatching":true}}`))).To(beForbidden)
		Expect(join(ctx, "member1", "--agent-kubeconfig", supplied).Fails()).To(ContainSubstring("is the agent of member2"))
		Expect(f.Navarch(ctx, "join", "nameless", "--mode=pull", "--agent-kubeconfig", supplied, "--enrolment-out", enrolment).Fails()).To(ContainSubstring("add --cluster-kubeconfig"))
		Expect(join(ctx, "member2").Fails()).To(ContainSubstring("give --agent-kubeconfig again"))
	})

	It("revokes a certificate with --new-identity, and all rights when a member is forced out with no manager", func(ctx SpecContext) {
		old := f.asAgent(ctx, f.pulled)
		read := func(as *Cluster) func() error {
			return func() error { return as.Get(ctx, client.ObjectKey{Name: "member1"}, &clusterv1alpha1.Cluster{}) }
		}
		Expect(f.Stop(ctx, "manager")).To(Succeed())
		f.Navarch(ctx, "join", "member1", "--new-identity", "--enrolment-out", filepath.Join(f.Dir, "member1-agent", "hub.kubeconfig")).OK()
		Eventually(ctx, read(old)).Should(beForbidden)
		Expect(f.Start(ctx, "manager")).To(Succeed())
		f.deliver(ctx, f.pulled, "afresh")
		renewed := f.asAgent(ctx, f.pulled)
		Expect(read(renewed)()).To(Succeed())

		By("refusing a paused member without --force")
		f.Navarch(ctx, "pause", "member1").OK()
		Expect(f.Navarch(ctx, "unjoin", "member1", "--yes").Fails()).To(And(ContainSubstring("paused"), ContainSubstring("--force")))

		Expect(f.Stop(ctx, "manager")).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { Expect(f.Start(ctx, "manager")).To(Succeed()) })
		f.Hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", "member1")}, `{"metadata":{"annotations":{"navarch.io/paused":null}}}`)
		Expect(f.Navarch(ctx, "unjoin", "member1", "--yes", "--keep-workloads", "--wait=1s").Fails()).To(ContainSubstring("Its agent has lost its rights"))
		Expect(read(renewed)()).To(beForbidden)
		f.Navarch(ctx, "unjoin", "member1", "--yes", "--force", "--wait=0s").OK()
		Expect(Exists[clusterv1alpha1.Cluster](ctx, f.Hub, "", "member1")).To(BeFalse())
		Expect(Exists[appsv1.Deployment](ctx, f.pulled, pullSpace, "web")).To(BeTrue())
	})

	It("records events as a Cluster's execution namespace and taints come and go", func(ctx SpecContext) {
		const name, space = "ghost", "karmada-es-ghost"
		cluster := &clusterv1alpha1.Cluster{ObjectMeta: named("", name), Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Push}}
		expectEvent := func(reason, text string) {
			GinkgoHelper()
			Eventually(ctx, func(g Gomega) []corev1.Event { return f.Hub.Events(ctx, g, metav1.NamespaceDefault, name, reason) }).
				Should(ContainElement(HaveField("Message", ContainSubstring(text))), reason)
		}
		allowTaints := f.Hub.Refuse(ctx, space, "clusters", "no taints today", func(ctx context.Context) error {
			return f.Hub.Patch(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", "member2")}, mergePatch(`{"metadata":{"labels":{"a":"b"}}}`), client.DryRunAll)
		}, admissionv1.Update)
		allowSpace := f.Hub.Refuse(ctx, space, "namespaces", "no namespaces today", func(ctx context.Context) error {
			return f.Hub.Create(ctx, &corev1.Namespace{ObjectMeta: named("", space)}, client.DryRunAll)
		}, admissionv1.Create)
		f.Hub.Make(ctx, cluster)
		expectEvent("TaintClusterFailed", "no taints today")
		allowTaints(ctx)
		expectEvent("TaintClusterSucceed", clusterv1alpha1.TaintClusterNotReady)
		expectEvent("CreateExecutionSpaceFailed", "no namespaces today")
		allowSpace(ctx)
		expectEvent("CreateExecutionSpaceSucceed", space)

		// Without this, Navarch's own rule would refuse the probe first.
		f.Hub.Merge(ctx, &corev1.Namespace{ObjectMeta: named("", space)}, `{"metadata":{"annotations":{"navarch.io/withdraw":"true"}}}`)
		allowRemoval := f.Hub.Refuse(ctx, space, "namespaces", "no removals today", func(ctx context.Context) error {
			return f.Hub.Delete(ctx, &corev1.Namespace{ObjectMeta: named("", space)}, client.DryRunAll)
		}, admissionv1.Delete)
		Expect(f.Hub.Delete(ctx, cluster)).To(Succeed())
		expectEvent("RemoveExecutionSpaceFailed", "no removals today")
		allowRemoval(ctx)
		expectEvent("RemoveExecutionSpaceSucceed", space)
	})
})
