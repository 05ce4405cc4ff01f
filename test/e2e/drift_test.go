package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

func hasDrifted(reason, message string) func(Gomega, *Binding) {
	return func(g Gomega, b *Binding) {
		g.Expect(b.Status.Conditions).To(haveCondition(v1alpha1.ConditionDrifted, metav1.ConditionTrue, HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
	}
}

func hasNotDrifted(g Gomega, b *Binding) {
	g.Expect(b.Status.Conditions).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionDrifted)))
}

func reportingDrift[T client.Object](object T) T {
	object.SetAnnotations(map[string]string{v1alpha1.OnDriftAnnotation: v1alpha1.OnDriftReport})
	return object
}

// diffOf runs `navarch diff`, and returns what it printed.
func diffOf(ctx context.Context, f *Fleet, code int, args ...string) (out, errOut string) {
	GinkgoHelper()
	session := f.Navarch(ctx, append([]string{"diff"}, args...)...).Finish()
	out, errOut = string(session.Out.Contents()), string(session.Err.Contents())
	Expect(session.ExitCode()).To(Equal(code), "%s%s", out, errOut)
	return out, errOut
}

var _ = Describe("Drift", func() {
	const image = `.spec.template.spec.containers[name="main"].image`
	const hotfix = `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:hotfix"}]}}}}`
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("is named by field and manager in an event and a metric, and stays under Report until the hub's next change", func(ctx SpecContext) {
		policy, web, strict := reportingDrift(newPolicy(ns, "all", on(m1, m2), deployments, configMaps)), newDeployment(ns, "web", 1), newConfigMap(ns, "strict", "hub")
		strict.Annotations = map[string]string{v1alpha1.OnDriftAnnotation: v1alpha1.OnDriftRevert}
		hub.Make(ctx, policy, web, strict)
		Await(ctx, hub, ns, "web-deployment", isFullyApplied)
		Await(ctx, hub, ns, "strict-configmap", isFullyApplied)
		editAs(ctx, m1, "on-call", newDeployment(ns, "web", 1), hotfix)
		Await(ctx, hub, ns, "web-deployment", hasDrifted("Reported", `in member1, "on-call" changed `+image), isFullyApplied)
		Expect(fleet.Navarch(ctx, "status", "deploy/web", "-n", ns).OK()).To(ContainSubstring(`"on-call" changed`))
		awaitEventSaying(ctx, ns, "web", "DriftDetected", `In member1: "on-call" changed `+image+" of Deployment "+ns+"/web, which stays")

		By("restarting, which neither undoes the edit nor counts it again")
		Expect(fleet.Stop(ctx, "manager")).To(Succeed())
		DeferCleanup(func(ctx SpecContext) {
			Expect(hub.Delete(ctx, &coordinationv1.Lease{ObjectMeta: named("navarch-system", "navarch-manager")})).To(Succeed())
			Expect(fleet.Start(ctx, "manager")).To(Succeed())
		})
		manager := runManager(ctx)
		metrics := func() (string, error) { return fetchPage(ctx, manager.metrics, "/metrics") }
		Eventually(ctx, metrics).Should(ContainSubstring(`navarch_drifted_works{member_cluster="member1",reason="Reported"} 1`))
		Expect(metrics()).NotTo(ContainSubstring(`manager="on-call"`))
		runsImage("app:hotfix")(Default, Get[appsv1.Deployment](ctx, Default, m1, ns, "web"))

		By("undoing the edits of a template that says Revert")
		editAs(ctx, m2, "meddler", newConfigMap(ns, "strict", ""), `{"data":{"key":"member"}}`)
		awaitEventSaying(ctx, ns, "strict", "DriftDetected", `In member2: "meddler" changed .data.key of ConfigMap `+ns+"/strict, which has been undone")
		Await(ctx, m2, ns, "strict", holdsValue("hub"))
		editAs(ctx, m2, "meddler", newConfigMap(ns, "strict", ""), `{"data":{"key":null}}`)
		awaitEventSaying(ctx, ns, "strict", "DriftDetected", "someone removed .data.key")
		Expect(m2.Delete(ctx, newConfigMap(ns, "strict", ""))).To(Succeed())
		awaitEventSaying(ctx, ns, "strict", "DriftDetected", "someone deleted ConfigMap")
		editAs(ctx, m2, "on-call", newDeployment(ns, "web", 1), hotfix)
		Await(ctx, hub, ns, "web-deployment", hasDrifted("Reported", "it has also drifted in member2"))
		Expect(metrics()).To(And(
			ContainSubstring(`navarch_drift_total{field=".data.key",kind="ConfigMap",manager="meddler",member_cluster="member2"} 1`),
			ContainSubstring(`navarch_drift_total{field=".",kind="ConfigMap",manager="unknown",member_cluster="member2"} 1`),
			ContainSubstring(`navarch_drift_total{field=".spec.template.spec.containers[].image",kind="Deployment",manager="on-call",member_cluster="member2"} 1`)))

		By("changing another field on the hub")
		hub.Merge(ctx, web, `{"metadata":{"labels":{"next":"change"}}}`)
		Await(ctx, m1, ns, "web", runsImage("app:1"))
		Await(ctx, hub, ns, "web-deployment", hasNotDrifted)
		Eventually(ctx, metrics).Should(ContainSubstring(`navarch_drifted_works{member_cluster="member1",reason="Reported"} 0`))
	})

	It("by kubectl rollout undo or scale stays under Report, until the policy stops saying so", Label("long"), func(ctx SpecContext) {
		policy, web := reportingDrift(newPolicy(ns, "all", on(m1), deployments)), newDeployment(ns, "web", 1)
		hub.Make(ctx, policy, web)
		Await(ctx, hub, ns, "web", hasReady(1))
		setImage(ctx, hub, web, "app:2")
		Await(ctx, m1, ns, "web", hasRolledOutImage("app:2"))
		Await(ctx, hub, ns, "web-deployment", isFullyApplied)
		m1.Kubectl(ctx, "-n", ns, "rollout", "undo", "deployment/web").OK()
		m1.Kubectl(ctx, "-n", ns, "scale", "deployment/web", "--replicas=2").OK()
		Await(ctx, hub, ns, "web-deployment", hasDrifted("Reported", `"kubectl" changed .spec.replicas, `+image+" of"))
		Await(ctx, m1, ns, "web", runsImage("app:1"), hasReady(2))

		By("suspending and resuming, which changes the Work and not its manifest")
		for _, suspended := range []bool{true, false} {
			hub.Merge(ctx, policy, `{"spec":{"suspension":{"dispatching":%t}}}`, suspended)
			Eventually(ctx, func(g Gomega) {
				work := workFor(ctx, g, ns, "web-deployment", m1)
				g.Expect(work.Spec.SuspendDispatching != nil).To(Equal(suspended))
				g.Expect(work.Status.Conditions).To(haveCondition(v1alpha1.ConditionDrifted, metav1.ConditionTrue, HaveField("ObservedGeneration", work.Generation)))
			}).Should(Succeed())
		}
		runsImage("app:1")(Default, Get[appsv1.Deployment](ctx, Default, m1, ns, "web"))

		hub.Merge(ctx, policy, `{"metadata":{"annotations":{%q:null}}}`, v1alpha1.OnDriftAnnotation)
		Await(ctx, m1, ns, "web", runsImage("app:2"), hasReady(1))
		Await(ctx, hub, ns, "web-deployment", hasNotDrifted)
	})

	It("is not denied by navarch diff while a change on the hub has not reached a Work", func(ctx SpecContext) {
		const behind = " in member1: the member is behind the hub: "
		edited, deleted := newConfigMap(ns, "edited", "v"), newConfigMap(ns, "deleted", "v")
		service := &corev1.Service{ObjectMeta: named(ns, "web"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}}}
		hub.Make(ctx, newPolicy(ns, "all", on(m1), configMaps, coreSelector("Service")), edited, deleted, service)
		for _, binding := range []string{"edited-configmap", "deleted-configmap", "web-service"} {
			Await(ctx, hub, ns, binding, isFullyApplied)
		}
		diffOf(ctx, fleet, 0, "-n", ns)
		diffOf(ctx, fleet, 0, "namespace/"+ns, "--clusters", m1.Name)

		By("an override that fails")
		broken := newOverride(ns, "broken", "overriders: {plaintext: [{operator: replace, path: /no/such, value: x}]}")
		hub.Make(ctx, broken)
		awaitUnappliedIn(ctx, m1, ns, "edited-configmap", ContainSubstring("broken"))
		hub.Make(ctx, newConfigMap(ns, "new", "v"))
		awaitUnappliedIn(ctx, m1, ns, "new-configmap", ContainSubstring("broken"))
		out, _ := diffOf(ctx, fleet, 1, "-n", ns)
		Expect(out).To(And(MatchRegexp("edited"+behind+"a change of its overrides .*broken"), MatchRegexp("new"+behind+"it is placed there, but has no Work; .*broken")))
		out, _ = diffOf(ctx, fleet, 1, "configmap/new", "-n", ns, "-o", "json")
		Expect(out).To(ContainSubstring(`"cause": "Behind"`))
		Expect(hub.Delete(ctx, broken)).To(Succeed())
		Eventually(ctx, func() int { return fleet.Navarch(ctx, "diff", "-n", ns).Finish().ExitCode() }).Should(BeZero())

		By("a manager that is stopped")
		fleet.RestartManager(ctx, func() {
			hub.Merge(ctx, edited, `{"data":{"key":"w"}}`)
			Expect(hub.Delete(ctx, deleted)).To(Succeed())
			out, _ = diffOf(ctx, fleet, 1, "-n", ns)
		})
		Expect(out).To(And(ContainSubstring("edited"+behind+"a change of its template"), ContainSubstring("deleted"+behind+"its template has been deleted"),
			ContainSubstring("navarch doctor"), Not(ContainSubstring("Service"))))
	})

	It("is shown by navarch diff, with a Secret's values masked", func(ctx SpecContext) {
		policy := reportingDrift(newPolicy(ns, "all", on(m1, m2), deployments, configMaps, coreSelector("Secret")))
		secret := &corev1.Secret{ObjectMeta: named(ns, "login"), StringData: map[string]string{"user": "annabel", "password": "hunter2"}}
		scaled := newDeployment(ns, "scaled", 1)
		scaled.Labels = map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"}
		policy.Annotations[v1alpha1.MemberFieldsAnnotation] = "Deployment:/spec/template/spec/containers/*/command"
		scaled.Spec.Template.Spec.Containers[0].Command = []string{"hub"}
		hub.Make(ctx, policy, newDeployment(ns, "web", 1), scaled, secret)
		for _, binding := range []string{"web-deployment", "scaled-deployment", "login-secret"} {
			Await(ctx, hub, ns, binding, isFullyApplied)
		}
		editAs(ctx, m1, "autoscaler", scaled.DeepCopy(), `{"spec":{"replicas":2}}`)
		editAs(ctx, m1, "operator", scaled.DeepCopy(), `{"spec":{"revisionHistoryLimit":1,"template":{"spec":{"containers":[{"name":"main","command":["own"]}]}}}}`)
		editAs(ctx, m1, "injector", newDeployment(ns, "web", 1), `{"metadata":{"labels":{"added":"here"}}}`)
		out, _ := diffOf(ctx, fleet, 0, "-n", ns)
		Expect(out).To(Equal("No differences. Copies compared: 6.\n"))

		editAs(ctx, m1, "on-call", newDeployment(ns, "web", 1), hotfix)
		editAs(ctx, m2, "on-call", secret.DeepCopy(),
			`{"stringData":{"password":"swordfish"},"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"swordfish","kapp.k14s.io/original":"swordfish"}}}`)
		out, _ = diffOf(ctx, fleet, 1, "-n", ns)
		Expect(out).To(And(
			ContainSubstring("# Deployment "+ns+`/web in member1: "on-call" changed `+image), MatchRegexp(`(?m)^- +- image: app:hotfix\n\+ +- image: app:1$`),
			ContainSubstring("-  password: '*** (before)'\n+  password: '*** (after)'\n   user: '***'"), Not(MatchRegexp(`(?m)^[-+].*(added|navarch.io|replicas)`))))
		data, _ := diffOf(ctx, fleet, 1, "secret/login", "-n", ns, "-o", "json")
		Expect(data).To(And(ContainSubstring(`"path": ".data.password"`), ContainSubstring(`"compared": 2`), Not(ContainSubstring("app:1"))))
		binding, err := json.Marshal(Await(ctx, hub, ns, "login-secret", hasDrifted("Reported", ".data.password")))
		Expect(err).NotTo(HaveOccurred())
		for _, value := range []string{"annabel", "hunter2", "swordfish"} {
			Expect(out + data + string(binding)).NotTo(Or(ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value)))))
		}
		diffOf(ctx, fleet, 0, "deploy/web", "-n", ns, "--clusters", m2.Name)
		runsImage("app:hotfix")(Default, Get[appsv1.Deployment](ctx, Default, m1, ns, "web"))

		By("using a member's context that may only read Deployments")
		config, err := clientcmd.LoadFromFile(fleet.Kubeconfig())
		Expect(err).NotTo(HaveOccurred())
		limited, err := clientcmd.BuildConfigFromFlags("", limitedKubeconfig(ctx, m1, rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{"apps"}, Resources: []string{"deployments"}}))
		Expect(err).NotTo(HaveOccurred())
		config.AuthInfos["reader"], config.Contexts[m1.Name].AuthInfo = &clientcmdapi.AuthInfo{Token: limited.BearerToken}, "reader"
		path := GinkgoT().TempDir() + "/kubeconfig"
		Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())
		out, errOut := diffOf(ctx, fleet, 2, "-n", ns, "--kubeconfig", path)
		Expect(out).To(And(MatchRegexp(`(?m)^- +- image: app:hotfix\n\+ +- image: app:1$`), ContainSubstring("login in member2")))
		Expect(errOut).To(ContainSubstring("Secret " + ns + "/login in member1 was not compared"))

		By("showing what a suspension holds back")
		hub.Merge(ctx, policy, `{"spec":{"suspension":{"dispatching":true}}}`)
		Eventually(ctx, func(g Gomega) {
			g.Expect(workFor(ctx, g, ns, "web-deployment", m2).Spec.SuspendDispatching).To(HaveValue(BeTrue()))
		}).Should(Succeed())
		setImage(ctx, hub, newDeployment(ns, "web", 1), "app:2")
		hub.Make(ctx, newConfigMap(ns, "new", "v"))
		awaitUnappliedIn(ctx, m2, ns, "web-deployment", ContainSubstring("suspended"))
		awaitUnappliedIn(ctx, m2, ns, "new-configmap", ContainSubstring("suspended"))
		hasDrifted("Reported", "in member1")(Default, awaitUnappliedIn(ctx, m1, ns, "web-deployment", ContainSubstring("suspended")))
		out, _ = diffOf(ctx, fleet, 1, "-n", ns, "--clusters", m2.Name)
		Expect(out).To(And(ContainSubstring("web in member2: the hub's last change has not been applied; dispatching is suspended"), MatchRegexp(`(?m)^\+ +- image: app:2$`),
			ContainSubstring("new in member2: the member does not have it"), ContainSubstring("+  key: v")))

		_, errOut = diffOf(ctx, fleet, 2, "deploy/absent", "-n", ns)
		Expect(errOut).To(ContainSubstring("is not sent to any of the members"))
		_, errOut = diffOf(ctx, fleet, 2, "--clusters", "nowhere")
		Expect(errOut).To(ContainSubstring(`no member "nowhere"`))
		_, errOut = diffOf(ctx, fleet, 2, "--kubeconfig", limitedKubeconfig(ctx, hub,
			rbacv1.PolicyRule{Verbs: []string{"get", "list"}, APIGroups: []string{"", "cluster.karmada.io"}, Resources: []string{"configmaps", "clusters"}}))
		Expect(errOut).To(ContainSubstring("you may not read Works"))
	})
})
