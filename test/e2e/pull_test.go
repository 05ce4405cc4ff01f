package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

var beForbidden = MatchError(apierrors.IsForbidden, "IsForbidden")

var _ = Describe("Pull mode", Ordered, ContinueOnFailure, func() {
	var f *pullFleet
	BeforeAll(func(ctx SpecContext) { f = startPullFleet(ctx) })
	JustAfterEach(func() { f.report() })

	It("serves a member of which the hub holds no credential, and relays its events", func(ctx SpecContext) {
		cluster := Get[clusterv1alpha1.Cluster](ctx, Default, f.Hub, "", "member1")
		Expect(cluster.Spec).To(And(HaveField("SyncMode", clusterv1alpha1.Pull), HaveField("SecretRef", BeNil()), HaveField("APIEndpoint", "")))
		Expect(Exists[corev1.Secret](ctx, f.Hub, "karmada-cluster", "member1")).To(BeFalse())
		secret := f.certificate(ctx, f.pulled)
		pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
		Expect(err).NotTo(HaveOccurred())
		Expect(pair.Leaf.NotAfter).To(BeTemporally("~", time.Now().Add(90*24*time.Hour), time.Hour))

		f.pulled.Make(ctx, newConfigMap(pullSpace, "contested", "theirs"))
		f.Hub.Make(ctx, newConfigMap(pullSpace, "contested", "ours"))
		Eventually(ctx, func(g Gomega) []corev1.Event { return f.Hub.Events(ctx, g, pullSpace, "contested", "SyncFailed") }).
			Should(ContainElement(HaveField("Message", And(ContainSubstring("member1"), ContainSubstring("conflict")))))
	})

	It("confines an agent to its own member", func(ctx SpecContext) { tryConfinement(ctx, f) })

	It("gives an agent no certificate but its own", func(ctx SpecContext) { tryCertificates(ctx, f) })

	It("cuts off and names a report that is oversized or malformed", func(ctx SpecContext) { tryReports(ctx, f) })

	It("repairs drift and deletes nothing while cut off, is Unknown meanwhile, and catches up", func(ctx SpecContext) {
		link := f.linkToHub(ctx)
		f.deliver(ctx, f.pulled, "doomed")
		f.deliver(ctx, f.pulled, "kept")
		// The agent knows of this deletion, and the member lets it through only once the hub is gone.
		allow := f.pulled.Refuse(ctx, pullSpace, "configmaps", "not yet", func(ctx context.Context) error {
			return f.pulled.Delete(ctx, newConfigMap(pullSpace, "kept", ""), client.DryRunAll)
		}, admissionv1.Delete)
		Expect(f.Hub.Delete(ctx, newConfigMap(pullSpace, "doomed", ""))).To(Succeed())
		Eventually(ctx, f.AgentLog).WithArguments(f.pulled).Should(ContainSubstring("not yet"))
		link.Set(Refusing)
		f.Hub.Make(ctx, newConfigMap(pullSpace, "missed", "1"))
		f.awaitReadiness(ctx, f.pulled, metav1.ConditionUnknown, clusterv1alpha1.TaintClusterUnreachable)
		Await(ctx, f.Hub, pullSpace, "web", hasReady(2))

		By("repairing from what it last knew")
		allow(ctx)
		f.pulled.Merge(ctx, newConfigMap(pullSpace, "doomed", ""), `{"data":{"key":"edited, which has its Work looked at"}}`)
		f.pulled.Merge(ctx, newConfigMap(pullSpace, "kept", ""), `{"data":{"key":"edited"}}`)
		Await(ctx, f.pulled, pullSpace, "kept", func(g Gomega, c *corev1.ConfigMap) { g.Expect(c.Data).To(HaveKeyWithValue("key", "1")) })
		Expect(f.pulled.Delete(ctx, newConfigMap(pullSpace, "kept", ""))).To(Succeed())
		Await[corev1.ConfigMap](ctx, f.pulled, pullSpace, "kept")
		Consistently(ctx, func() (bool, error) { return Exists[corev1.ConfigMap](ctx, f.pulled, pullSpace, "doomed") }).Should(BeTrue())
		f.reportReady(ctx, f.pulled, 1)

		By("catching up")
		link.Set(Open)
		f.awaitReadiness(ctx, f.pulled, metav1.ConditionTrue)
		AwaitGone[corev1.ConfigMap](ctx, f.pulled, pullSpace, "doomed")
		Await[corev1.ConfigMap](ctx, f.pulled, pullSpace, "missed")
		Await(ctx, f.Hub, pullSpace, "web", hasReady(3))
		f.reportReady(ctx, f.pulled, 2)
	})

	It("changes a member from push to pull and back with no workload touched, and renews its certificate", func(ctx SpecContext) {
		member := f.pushed
		version := func(ctx context.Context) string {
			return Get[appsv1.Deployment](ctx, Default, member, pullSpace, "web").ResourceVersion
		}
		before := version(ctx)
		hubsToken := rest.AnonymousClientConfig(member.Config)
		hubsToken.BearerToken = string(Get[corev1.Secret](ctx, Default, f.Hub, "karmada-cluster", "member2").Data["token"])

		enrolment := f.enrolment(ctx, "member2", "--cluster-kubeconfig", f.Kubeconfig())
		Expect(os.Stat(enrolment)).To(HaveField("Mode()", os.FileMode(0o600)))
		Expect(Exists[corev1.Secret](ctx, f.Hub, "karmada-cluster", "member2")).To(BeFalse())
		Eventually(ctx, func() error { return f.as(hubsToken).List(ctx, &corev1.NamespaceList{}) }).Should(Or(beForbidden, MatchError(apierrors.IsUnauthorized, "IsUnauthorized")))
		agent := f.agent(ctx, "member2", enrolment, member, "--renew-tokens-after=2s", "--leader-elect").Start()
		first := f.certificate(ctx, member)
		f.deliver(ctx, member, "pulled")
		Eventually(ctx, agent.Err).Should(gbytes.Say("Renewed the certificate"))
		Expect(f.certificate(ctx, member).Data["tls.key"]).NotTo(Equal(first.Data["tls.key"]))
		f.deliver(ctx, member, "renewed")
		Expect(Get[coordinationv1.Lease](ctx, Default, member, "karmada-cluster", "navarch-agent-member2").Spec.HolderIdentity).To(HaveValue(Not(BeEmpty())))

		By("going back, which stops the agent and ends its rights")
		asAgent := f.asAgent(ctx, member)
		f.Join(ctx, member, "--mode", "push")
		Eventually(ctx, agent.Err).Should(gbytes.Say("does nothing"))
		Eventually(ctx, func() error { return asAgent.Get(ctx, client.ObjectKey{Name: "member2"}, &clusterv1alpha1.Cluster{}) }).Should(beForbidden)
		f.deliver(ctx, member, "pushed")
		Expect(version(ctx)).To(Equal(before))
		Expect(agent.Terminate().Wait(10 * time.Second)).To(gexec.Exit(0))
	})

	It("revokes an agent's rights at unjoin, however that ends, and also against a later member of that name", func(ctx SpecContext) {
		asAgent := f.asAgent(ctx, f.pulled)
		readWorks := func() error {
			return asAgent.List(ctx, &workv1alpha1.WorkList{}, client.InNamespace("karmada-es-member1"))
		}
		readProvider := func() error {
			return asAgent.Get(ctx, client.ObjectKey{Namespace: "karmada-es-member1", Name: v1alpha1.ProviderSecretName}, &corev1.Secret{})
		}
		readRequest := func() error {
			return asAgent.Get(ctx, client.ObjectKey{Name: "navarch-agent-member1"}, &certificatesv1.CertificateSigningRequest{})
		}
		Expect(errors.Join(readWorks(), client.IgnoreNotFound(readProvider()), client.IgnoreNotFound(readRequest()))).To(Succeed())
		allow := f.pulled.Refuse(ctx, pullSpace, "deployments", "not this one", func(ctx context.Context) error {
			return f.pulled.Delete(ctx, newDeployment(pullSpace, "web", 2), client.DryRunAll)
		}, admissionv1.Delete)

		By("leaving it only what it takes to withdraw, for as long as the command waits")
		waiting := f.Navarch(ctx, "unjoin", "member1", "--yes").Start()
		Eventually(ctx, readProvider).Should(beForbidden)
		Eventually(ctx, readRequest).Should(beForbidden)
		Expect(readWorks()).To(Succeed())
		Eventually(ctx, waiting.Interrupt()).Should(gexec.Exit(1))
		Expect(waiting.Err).To(gbytes.Say("Its agent has lost its rights"))
		Eventually(ctx, readWorks).Should(beForbidden)
		Eventually(ctx, f.AgentLog).WithArguments(f.pulled).Should(ContainSubstring("so it does nothing"))
		Eventually(ctx, func(g Gomega) []corev1.Event {
			return f.Hub.Events(ctx, g, metav1.NamespaceDefault, "member1", "UnjoinStopped")
		}).ShouldNot(BeEmpty())
		Expect(readWorks()).To(beForbidden)
		Expect(Exists[appsv1.Deployment](ctx, f.pulled, pullSpace, "web")).To(BeTrue())

		By("going on when it is repeated, though the silence has made the member Unknown")
		cluster := &clusterv1alpha1.Cluster{ObjectMeta: named("", "member1")}
		Expect(f.Hub.Status().Patch(ctx, cluster, mergePatch(`{"status":{"conditions":[{"type":"Ready","status":"Unknown","reason":"ClusterStatusUnknown","message":"","lastTransitionTime":%q}]}}`,
			time.Now().UTC().Format(time.RFC3339)))).To(Succeed())
		allow(ctx)
		Expect(f.Navarch(ctx, "unjoin", "member1", "--yes").OK()).To(ContainSubstring("Its agent has lost its rights"))
		Expect(asAgent.Get(ctx, client.ObjectKey{Name: "member1"}, &clusterv1alpha1.Cluster{})).To(beForbidden)
		Expect(Exists[appsv1.Deployment](ctx, f.pulled, pullSpace, "web")).To(BeFalse())
		Expect(Exists[corev1.Namespace](ctx, f.pulled, "", pullSpace)).To(BeTrue())
		Expect(f.Hub.Kubectl(ctx, "get", "clusterroles,clusterrolebindings,roles,rolebindings,leases,secrets", "-A", "-l", "navarch.io/agent-of=member1", "-o", "name").OK()).To(BeEmpty())

		f.enrolment(ctx, "member1")
		Await[rbacv1.ClusterRoleBinding](ctx, f.Hub, "", "navarch:enrol:member1")
		Consistently(ctx, func() error { return asAgent.Get(ctx, client.ObjectKey{Name: "member1"}, &clusterv1alpha1.Cluster{}) }).Should(beForbidden)
	})
})
