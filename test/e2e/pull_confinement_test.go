package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/sandbox"
)

// The steps of "Pull mode" that use member1's real credential for what its agent never does.

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func (f *pullFleet) webWork(ctx context.Context, member string) (work *Work) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		var list workv1alpha1.WorkList
		g.Expect(f.Hub.List(ctx, &list, client.InNamespace("karmada-es-"+member))).To(Succeed())
		work = &Work{}
		g.Expect(list.Items).To(ContainElement(HaveField("Name", HavePrefix("web-")), work))
	}).Should(Succeed())
	return work
}

func tryConfinement(ctx context.Context, f *pullFleet) {
	agent, token := f.asAgent(ctx, f.pulled), f.asEnrolment(f.enrolment(ctx, "member10"))
	lease := Await[coordinationv1.Lease](ctx, f.Hub, "karmada-cluster", "member10")
	memberObject := Await[v1alpha1.Member](ctx, f.Hub, "karmada-es-member10", "member10")
	other := &clusterv1alpha1.Cluster{ObjectMeta: named("", "member10")}
	var theirs workv1alpha1.WorkList
	Eventually(ctx, func() ([]Work, error) {
		err := f.Hub.List(ctx, &theirs, client.InNamespace(memberObject.Namespace))
		return theirs.Items, err
	}).ShouldNot(BeEmpty())

	By("reading and writing nothing of member10's, or of the hub's")
	for _, object := range []client.Object{
		other, lease, memberObject, &theirs.Items[0], f.webWork(ctx, "member2"), newDeployment(pullSpace, "web", 0),
		&corev1.Secret{ObjectMeta: named(memberObject.Namespace, v1alpha1.ProviderSecretName)}, &corev1.Secret{ObjectMeta: named("karmada-cluster", "member2")},
		&corev1.Namespace{ObjectMeta: named("", memberObject.Namespace)}, &corev1.Event{ObjectMeta: named("default", "forged")},
		&rbacv1.ClusterRoleBinding{ObjectMeta: named("", "navarch:agent:member1")}, &certificatesv1.CertificateSigningRequest{ObjectMeta: named("", "navarch-agent-member10")},
	} {
		about := fmt.Sprintf("%T %s", object, object.GetName())
		Expect(agent.Get(ctx, client.ObjectKeyFromObject(object), object)).To(beForbidden, about)
		Expect(agent.Patch(ctx, object, mergePatch(`{}`))).To(beForbidden, about)
		Expect(agent.Status().Patch(ctx, object, mergePatch(`{}`))).To(beForbidden, about)
		Expect(agent.Delete(ctx, object)).To(beForbidden, about)
	}
	for _, list := range []client.ObjectList{&clusterv1alpha1.ClusterList{}, &workv1alpha1.WorkList{}, &v1alpha1.MemberList{}, &coordinationv1.LeaseList{}, &corev1.SecretList{}} {
		for _, namespace := range []string{"", memberObject.Namespace, "karmada-cluster"} {
			Expect(agent.List(ctx, list, client.InNamespace(namespace))).To(beForbidden, "%T in %q", list, namespace)
			Expect(agent.Watch(ctx, list, client.InNamespace(namespace))).Error().To(beForbidden, "%T in %q", list, namespace)
		}
	}
	Expect(token.Get(ctx, client.ObjectKeyFromObject(other), other)).To(beForbidden, "a token is for enrolment alone")
	Expect(token.List(ctx, &workv1alpha1.WorkList{}, client.InNamespace(memberObject.Namespace))).To(beForbidden)

	By("changing neither the labels nor the taints of its own Cluster")
	own := Get[clusterv1alpha1.Cluster](ctx, Default, agent, "", "member1")
	for _, edit := range []string{`{"metadata":{"labels":{"tier":"gold"}}}`, `{"spec":{"taints":[{"key":"a","effect":"NoSchedule"}]}}`} {
		Expect(agent.Patch(ctx, own, mergePatch("%s", edit))).To(beForbidden)
		Expect(agent.Status().Patch(ctx, own, mergePatch("%s", edit))).To(Succeed())
	}
	Expect(Get[clusterv1alpha1.Cluster](ctx, Default, f.Hub, "", "member1")).To(And(HaveField("Labels", BeEmpty()), HaveField("Spec.Taints", BeEmpty())))
	Expect(agent.Status().Patch(ctx, own, mergePatch(`{"status":{"remedyActions":["TrafficControl"]}}`))).To(beForbidden)
	Expect(agent.Delete(ctx, own)).To(beForbidden)

	By("changing nothing of its own that the hub writes")
	work := f.webWork(ctx, "member1")
	for _, edit := range []string{
		`{"spec":{"suspendDispatching":true}}`, `{"spec":{"workload":{"manifests":[]}}}`, `{"metadata":{"labels":{"a":"b"}}}`, `{"metadata":{"labels":null}}`,
		`{"metadata":{"annotations":{"resourcebinding.karmada.io/name":"other"}}}`, `{"metadata":{"finalizers":["example.com/for-ever"]}}`,
	} {
		Expect(agent.Patch(ctx, work, mergePatch("%s", edit))).To(MatchError(ContainSubstring("an agent may only")), edit)
	}
	Expect(agent.Delete(ctx, work)).To(beForbidden)
	Expect(agent.Create(ctx, &Work{ObjectMeta: named(work.Namespace, "forged")})).To(beForbidden)
	Expect(agent.Patch(ctx, &v1alpha1.Member{ObjectMeta: named(work.Namespace, "member1")}, mergePatch(`{"spec":{"pause":null}}`))).To(beForbidden)
	Expect(agent.Patch(ctx, &coordinationv1.Lease{ObjectMeta: named("karmada-cluster", "member1")}, mergePatch(`{"metadata":{"finalizers":["example.com/for-ever"]}}`))).
		To(MatchError(ContainSubstring("an agent may only renew")))

	By("having no event recorded about another member")
	about := func(name string) v1alpha1.AgentEvent {
		return v1alpha1.AgentEvent{Object: corev1.ObjectReference{APIVersion: "cluster.karmada.io/v1alpha1", Kind: "Cluster", Name: name}, Type: "Warning", Reason: "Forged"}
	}
	reported := &v1alpha1.Member{ObjectMeta: named(work.Namespace, "member1")}
	patch := client.MergeFrom(reported.DeepCopy())
	reported.Status.Events = &v1alpha1.EventBatch{ID: "forged", Items: []v1alpha1.AgentEvent{about("member10"), about("member1")}}
	Expect(agent.Status().Patch(ctx, reported, patch)).To(Succeed())
	Eventually(ctx, func(g Gomega) []corev1.Event { return f.Hub.Events(ctx, g, "default", "member1", "Forged") }).ShouldNot(BeEmpty())
	Expect(f.Hub.Events(ctx, Default, "default", "member10", "Forged")).To(BeEmpty())
}

func tryCertificates(ctx context.Context, f *pullFleet) {
	type request = certificatesv1.CertificateSigningRequest
	token := f.asEnrolment(f.enrolment(ctx, "member10"))
	Await[rbacv1.ClusterRoleBinding](ctx, f.Hub, "", "navarch:enrol:member10")
	user := func(name string) string {
		return Get[clusterv1alpha1.Cluster](ctx, Default, f.Hub, "", name).Annotations[v1alpha1.AgentUserAnnotation]
	}
	newRequest := func(cluster, user string, groups ...string) *request {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Expect(err).NotTo(HaveOccurred())
		encoded, err := cert.MakeCSR(key, &pkix.Name{CommonName: user, Organization: groups}, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		return &request{ObjectMeta: named("", "navarch-agent-"+cluster), Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: encoded, SignerName: certificatesv1.KubeAPIServerClientSignerName, ExpirationSeconds: new(int32(3600)), Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
		}}
	}
	for _, c := range []struct {
		as          *Cluster
		own, victim string
	}{{f.asAgent(ctx, f.pulled), "member1", "member10"}, {token, "member10", "member1"}} {
		Eventually(ctx, func() error { return c.as.Create(ctx, newRequest(c.victim, user(c.victim))) }).Should(MatchError(ContainSubstring("an agent has one certificate request")))
		for _, asked := range []*request{newRequest(c.own, user(c.victim)), newRequest(c.own, user(c.own), "navarch:admins")} {
			Expect(client.IgnoreNotFound(c.as.Delete(ctx, asked))).To(Succeed())
			Expect(c.as.Create(ctx, asked)).To(Succeed())
			Await(ctx, c.as, "", asked.Name, func(g Gomega, r *request) {
				g.Expect(r.Status.Conditions).To(ConsistOf(And(HaveField("Type", certificatesv1.CertificateDenied), HaveField("Message", ContainSubstring("the subject must be")))))
				g.Expect(r.Status.Certificate).To(BeEmpty())
			})
			Expect(c.as.SubResource("approval").Update(ctx, asked)).To(beForbidden)
		}
	}
}

func tryReports(ctx context.Context, f *pullFleet) {
	agent, work := f.asAgent(ctx, f.pulled), f.webWork(ctx, "member1")
	Expect(f.Stop(ctx, sandbox.Agent("member1"))).To(Succeed())
	DeferCleanup(func(ctx SpecContext) {
		Expect(f.Start(ctx, sandbox.Agent("member1"))).To(Succeed())
		f.reportReady(ctx, f.pushed, 2)
		Await(ctx, f.Hub, pullSpace, "web", hasReady(4))
	})
	agent.Merge(ctx, &coordinationv1.Lease{ObjectMeta: named("karmada-cluster", "member1")}, `{"spec":{"leaseDurationSeconds":300}}`)
	report := func(status string) error {
		return agent.Status().Patch(ctx, work, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/status/manifestStatuses/0/status","value":`+status+`}]`)))
	}
	// Each time the other member's count changes, and must reach the template.
	ready := int32(2)
	expectOthersHeard := func() {
		GinkgoHelper()
		ready = 3 - ready
		f.reportReady(ctx, f.pushed, ready)
		Await(ctx, f.Hub, pullSpace, "web", hasReady(ready))
	}

	By("cutting off what a binding would not hold, or would add up wrongly")
	for status, fault := range map[string]string{
		`{"filler":"` + strings.Repeat("x", 200<<10) + `"}`: "too large", `{"replicas":"many"}`: `"replicas" is not a count`, `{"readyReplicas":-2}`: `"readyReplicas" is not a count`,
	} {
		Expect(report(status)).To(Succeed())
		Await(ctx, f.Hub, pullSpace, "web-deployment", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, f.pulled)).To(And(HaveField("Status", BeNil()), HaveField("AppliedMessage", And(ContainSubstring("from member1 is cut off"), ContainSubstring(fault)))))
		})
		expectOthersHeard()
	}

	By("leaving out what the template could not hold")
	Expect(report(`{"replicas":0,"readyReplicas":900}`)).To(Succeed())
	Eventually(ctx, func(g Gomega) []corev1.Event { return f.Hub.Events(ctx, g, pullSpace, "web", "ReportDisregarded") }).Should(ContainElement(HaveField("Message", ContainSubstring("member1"))))
	expectOthersHeard()

	By("refusing what the hub could not store or read again")
	tooLarge := MatchError(ContainSubstring("the report from member1 is too large"))
	Expect(report(`{"filler":"` + strings.Repeat("x", 600<<10) + `"}`)).To(tooLarge)
	Expect(report(`{"deep":` + strings.Repeat("[", 9100) + strings.Repeat("]", 9100) + `}`)).To(tooLarge)
	cluster, memberObject := &clusterv1alpha1.Cluster{ObjectMeta: named("", "member1")}, &v1alpha1.Member{ObjectMeta: named(work.Namespace, "member1")}
	Expect(agent.Status().Patch(ctx, cluster, mergePatch(`{"status":{"apiEnablements":[{"groupVersion":%q}]}}`, strings.Repeat("x", 600<<10)))).To(tooLarge)
	Expect(agent.Status().Patch(ctx, memberObject, mergePatch(`{"status":{"capacity":{"pools":[{"groups":[{"count":2000000000}]}]}}}`))).To(tooLarge)
	for field, status := range map[string]string{
		"totalNum": `{"nodeSummary":{"totalNum":99999999999}}`, "cpu": `{"resourceSummary":{"allocatable":{"cpu":"1e999999999"}}}`,
		"lastTransitionTime": `{"conditions":[{"type":"Ready","status":"True","reason":"A","message":"","lastTransitionTime":"2026-01-01t00:00:00z"}]}`,
	} {
		Expect(agent.Status().Patch(ctx, cluster, mergePatch(`{"status":%s}`, status))).To(MatchError(And(ContainSubstring(`"member1" is invalid`), ContainSubstring(field))))
	}
	Expect(agent.Status().Patch(ctx, memberObject, mergePatch(`{"status":{"nodeLifecycle":{"deletions":["2026-01-01T00:00:00Z"]}}}`), client.DryRunAll)).
		To(MatchError(And(ContainSubstring(`"member1" is invalid`), ContainSubstring("deletions"))))

	By("dating a change of readiness by the hub's clock")
	dated := func(status string) error {
		return agent.Status().Patch(ctx, cluster, mergePatch(`{"status":{"conditions":[{"type":"Ready","status":%q,"reason":"A","message":"","lastTransitionTime":"2999-01-01T00:00:00Z"}]}}`, status))
	}
	Expect(dated("True")).To(MatchError(ContainSubstring("only along with its status")))
	for _, status := range []string{"False", "True"} {
		Expect(dated(status)).To(Succeed())
		Await(ctx, f.Hub, "", "member1", func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Status.Conditions).To(haveCondition("Ready", metav1.ConditionStatus(status), HaveField("LastTransitionTime.Time", BeTemporally("<=", time.Now()))))
		})
	}
	f.awaitReadiness(ctx, f.pushed, metav1.ConditionTrue)
	expectOthersHeard()
}
