package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
)

// The members are bare, so every write that one counts is Navarch's or the spec's.
var _ = Describe("Pausing", Ordered, func() {
	var own *Fleet
	var east, west *Cluster
	var ns string

	writesTo := func(ctx context.Context, member *Cluster) func() map[string]int {
		return func() map[string]int {
			counts := member.Writes(ctx)
			// The API server makes these writes itself.
			maps.DeleteFunc(counts, func(resource string, _ int) bool { return resource == "leases" })
			return counts
		}
	}
	awaitPaused := func(ctx context.Context, member *Cluster) {
		GinkgoHelper()
		Await(ctx, own.Hub, "", member.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Status.Conditions).To(haveCondition(v1alpha1.ConditionPaused, metav1.ConditionTrue))
		})
	}

	BeforeAll(func(ctx SpecContext) {
		own = StartFleet(ctx, sandbox.Options{Members: 2, Bare: true})
		east, west, ns = own.Members[0], own.Members[1], "shop"
		Expect(own.Hub.Create(ctx, &corev1.Namespace{ObjectMeta: named("", ns)})).To(Succeed())
		own.Hub.Make(ctx, newPolicy(ns, "all", on(), configMaps, deployments, coreSelector("Secret")))
		own.Hub.Make(ctx, newConfigMap(ns, "old", "backed up"))
		for _, member := range own.Members {
			Await[corev1.ConfigMap](ctx, member, ns, "old")
		}
	})

	It("refuses what makes no sense", func(ctx SpecContext) {
		Expect(own.Navarch(ctx, "pause").Fails()).To(ContainSubstring("a member's name or --all"))
		Expect(own.Navarch(ctx, "resume", east.Name, "--all").Fails()).To(ContainSubstring("not both"))
		Expect(own.Navarch(ctx, "pause", "nowhere").Fails()).To(ContainSubstring(`no member "nowhere"`))
		Expect(own.Navarch(ctx, "resume", east.Name).OK()).To(ContainSubstring("member1 is not paused"))
	})

	It("stops every write to one member while its status flows, and lists them before it resumes", func(ctx SpecContext) {
		const password = "never-shown"
		edited, deleted := &corev1.Secret{ObjectMeta: named(ns, "edited"), StringData: map[string]string{"password": "old"}}, newConfigMap(ns, "deleted", "1")
		own.Hub.Make(ctx, edited, deleted, newConfigMap(ns, "drifted", "1"), newDeployment(ns, "web", 1))
		Await[corev1.Secret](ctx, east, ns, "edited")
		Await[corev1.ConfigMap](ctx, east, ns, "deleted")
		drifted, web := Await[corev1.ConfigMap](ctx, east, ns, "drifted"), Await[appsv1.Deployment](ctx, east, ns, "web")
		Expect(own.Navarch(ctx, "pause", east.Name, "--reason", "etcd repair").OK()).To(ContainSubstring("Writes have stopped"))

		cloud := harness.NewCloud()
		for name, state := range map[string]string{"a": "Exists", "b": "Exists", "c": "Exists", "d": "Exists", "e": "Exists", "gone": "Gone", "stopped": "Stopped"} {
			cloud.Set(name, state)
			node := &corev1.Node{ObjectMeta: named("", name), Spec: corev1.NodeSpec{ProviderID: harness.MachineID(name)}}
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}
			if state == "Exists" {
				node.Status.Conditions[0].Status = corev1.ConditionTrue
			}
			east.Make(ctx, node)
		}
		east.Make(ctx, newDeployment(ns, "local", 1))
		east.Merge(ctx, drifted, `{"data":{"key":"by hand"}}`)
		reportAsMember(ctx, east, web, `{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1}`)
		before := writesTo(ctx, east)()

		short := &metav1.Duration{Duration: 200 * time.Millisecond}
		own.Hub.Make(ctx, newConfigMap(ns, "created", "1"),
			&v1alpha1.TolerationPolicy{ObjectMeta: named("", "local"), Spec: v1alpha1.TolerationSpec{
				ResourceSelectors: []Selector{{APIVersion: "apps/v1", Kind: "Deployment", Name: "local"}}, WellKnown: []v1alpha1.TaintSet{v1alpha1.ControlPlane}, IncludeUnmanaged: true,
			}},
			&v1alpha1.NodeLifecyclePolicy{ObjectMeta: named("", "east"), Spec: v1alpha1.NodeLifecycleSpec{
				Clusters: *on(east).ClusterAffinity, Action: v1alpha1.ActionDelete, Provider: v1alpha1.MachineProvider{HTTP: &v1alpha1.HTTPProvider{URL: cloud.URL}},
				ConfirmFor: short, MinNodeAge: &metav1.Duration{}, PollInterval: short, RequestsPerSecond: 200,
			}})
		own.Hub.Merge(ctx, edited, `{"stringData":{"password":%q}}`, password)
		Expect(own.Hub.Delete(ctx, deleted)).To(Succeed())
		Await[corev1.ConfigMap](ctx, west, ns, "created")
		AwaitGone[corev1.ConfigMap](ctx, west, ns, "deleted")
		Await(ctx, own.Hub, ns, "web", hasReady(1))
		Eventually(ctx, cloud.AskedAbout).WithArguments("gone").Should(BeNumerically(">", 8))

		Eventually(ctx, func() string { return own.Navarch(ctx, "status").OK() }).Should(And(
			MatchRegexp(`member1 +True,Paused`), MatchRegexp(`paused since \S+ \(etcd repair\)`),
			MatchRegexp(`shop/created +member1 +the member is paused, and resuming it will create ConfigMap shop/created`)))
		Expect(own.Navarch(ctx, "status", "deploy/web", "-n", ns).OK()).To(MatchRegexp(`member1 +Healthy, 1/1 ready, paused`))
		Expect(own.Navarch(ctx, "nodes").OK()).To(MatchRegexp(`gone .*nothing while the member is paused; then delete it`))
		preview := own.Navarch(ctx, "resume", east.Name, "--dry-run").OK()
		GinkgoWriter.Println(preview)
		Expect(preview).To(And(
			MatchRegexp(`delete +ConfigMap shop/deleted`), MatchRegexp(`delete +Node gone +its machine is gone`), MatchRegexp(`update +Node stopped +taint it`),
			MatchRegexp(`update +Secret shop/edited +data.password`), MatchRegexp(`update +Deployment shop/local +the tolerations`),
			MatchRegexp(`repair +ConfigMap shop/drifted +data.key`), MatchRegexp(`create +ConfigMap shop/created`),
			Not(ContainSubstring("shop/web")), Not(ContainSubstring(password)), Not(ContainSubstring("Warning"))))
		Expect(own.Navarch(ctx, "resume", east.Name).Stdin("n\n").Fails()).To(ContainSubstring("not confirmed"))
		Expect(writesTo(ctx, east)()).To(Equal(before))

		Expect(own.Navarch(ctx, "resume", east.Name).Stdin("y\n").OK()).To(MatchRegexp(`(?s)delete +Node gone.*Resume member1\?.*Resumed member1`))
		Await[corev1.ConfigMap](ctx, east, ns, "created")
		Await(ctx, east, ns, "drifted", holdsValue("1"))
		Await(ctx, east, ns, "edited", func(g Gomega, s *corev1.Secret) { g.Expect(s.Data["password"]).To(BeEquivalentTo(password)) })
		AwaitGone[corev1.ConfigMap](ctx, east, ns, "deleted")
		AwaitGone[corev1.Node](ctx, east, "", "gone")
		Await(ctx, east, "", "stopped", func(g Gomega, n *corev1.Node) {
			g.Expect(n.Spec.Taints).To(ContainElement(HaveField("Key", HaveSuffix("/shutdown"))))
		})
		Await(ctx, east, ns, "local", func(g Gomega, d *appsv1.Deployment) { g.Expect(d.Spec.Template.Spec.Tolerations).NotTo(BeEmpty()) })
		Await(ctx, own.Hub, "", east.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Status.Conditions).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionPaused)))
		})
	})

	It("keeps an object where it is while the member that it moves to is paused", func(ctx SpecContext) {
		policy := newPolicy(ns, "moving", on(west), configMapNamed(ns, "moving"))
		own.Hub.Make(ctx, policy, newConfigMap(ns, "moving", "1"))
		Await[corev1.ConfigMap](ctx, west, ns, "moving")
		own.Navarch(ctx, "pause", east.Name).OK()
		failing := newHandWrittenWork(east, "failing", `{"apiVersion":"example.com/v1","kind":"Unserved","metadata":{"name":"x"}}`)
		own.Hub.Make(ctx, failing)
		DeferCleanup(func(ctx SpecContext) {
			Expect(own.Hub.Delete(ctx, failing)).To(Succeed())
			AwaitGone[Work](ctx, own.Hub, failing.Namespace, failing.Name)
		})
		own.Hub.Merge(ctx, policy, `{"spec":{"placement":{"clusterAffinity":{"clusterNames":[%q]}}}}`, east.Name)
		Eventually(ctx, func() string { return own.Navarch(ctx, "resume", east.Name, "--dry-run").OK() }).Should(And(
			MatchRegexp(`create +ConfigMap shop/moving`), MatchRegexp(`retry +Work failing`)))
		Expect(Exists[corev1.ConfigMap](ctx, west, ns, "moving")).To(BeTrue())
		own.Navarch(ctx, "resume", east.Name, "--yes").OK()
		AwaitGone[corev1.ConfigMap](ctx, west, ns, "moving")
		Expect(Exists[corev1.ConfigMap](ctx, east, ns, "moving")).To(BeTrue())
	})

	It("holds from a manager's first moment for a hub that was paused while it had none, and lets members go one by one", func(ctx SpecContext) {
		var before []map[string]int
		own.RestartManager(ctx, func() {
			Expect(own.Navarch(ctx, "pause", "--all", "--reason", "restored", "--wait", "200ms").Fails()).To(ContainSubstring("no manager has confirmed it for member1, member2"))
			Expect(own.Navarch(ctx, "resume", "--all", "--dry-run", "--wait", "200ms").OK()).To(ContainSubstring("no manager has answered"))
			Expect(own.Navarch(ctx, "resume", "--all", "--yes", "--wait", "200ms").Fails()).To(ContainSubstring("not fully known, so nothing was changed"))
			Expect(own.Navarch(ctx, "resume", west.Name, "--yes", "--force", "--wait", "200ms").OK()).To(ContainSubstring("Resumed member2"))
			own.Navarch(ctx, "pause", "--all", "--reason", "restored", "--wait", "0").OK()
			memberObject := Get[v1alpha1.Member](ctx, Default, own.Hub, "karmada-es-"+east.Name, east.Name)
			Expect(memberObject.Spec.Pause).To(HaveField("Reason", "restored"))
			By("leaving one Member as a backup would have it")
			own.Hub.Merge(ctx, memberObject, `{"spec":{"pause":null}}`)
			for _, member := range own.Members {
				member.Merge(ctx, &corev1.ConfigMap{ObjectMeta: named(ns, "old")}, `{"data":{"key":"newer"}}`)
				before = append(before, writesTo(ctx, member)())
			}
		})
		var previews []struct {
			Member, Incomplete string
			Changes            []v1alpha1.HeldChange
		}
		Expect(json.Unmarshal([]byte(own.Navarch(ctx, "resume", "--all", "--dry-run", "-o", "json").OK()), &previews)).To(Succeed())
		Expect(previews).To(And(HaveLen(2), HaveEach(And(HaveField("Incomplete", ""),
			HaveField("Changes", ConsistOf(v1alpha1.HeldChange{Action: "repair", Object: "ConfigMap shop/old", Detail: "data.key"}))))))
		Expect(writesTo(ctx, east)()).To(Equal(before[0]))
		Expect(own.Navarch(ctx, "status").OK()).To(HavePrefix("Delivery is paused with the whole hub since"))

		By("showing it to a tenant")
		awaitPaused(ctx, west)
		tenant := limitedKubeconfig(ctx, own.Hub, rbacv1.PolicyRule{
			APIGroups: []string{"cluster.karmada.io", "work.karmada.io"}, Resources: []string{"clusters", "resourcebindings"}, Verbs: []string{"list"},
		})
		Expect(own.Navarch(ctx, "status", "-n", ns, "--kubeconfig", tenant).OK()).To(MatchRegexp(`member2 +paused with the whole hub since \S+ \(restored\)`))

		Expect(own.Navarch(ctx, "resume", east.Name, "--yes").OK()).To(ContainSubstring("The rest of the hub stays paused"))
		Await(ctx, east, ns, "old", holdsValue("backed up"))
		Expect(writesTo(ctx, west)()).To(Equal(before[1]))
		By("pausing that member again with the next stop")
		own.Navarch(ctx, "pause", "--all").OK()
		awaitPaused(ctx, east)
		own.Navarch(ctx, "resume", "--all", "--yes").OK()
		Await(ctx, west, ns, "old", holdsValue("backed up"))
		Expect(own.Navarch(ctx, "status").OK()).NotTo(ContainSubstring("Paused"))
	})

	It("does not end a pause that began while it was asking", func(ctx SpecContext) {
		own.Navarch(ctx, "pause", west.Name).OK()
		command := own.Navarch(ctx, "resume", west.Name)
		answer, err := command.Cmd.StdinPipe()
		Expect(err).NotTo(HaveOccurred())
		session := command.Start()
		Eventually(ctx, session.Out).Should(gbytes.Say(`Resume member2\?`))
		own.Navarch(ctx, "pause", west.Name, "--reason", "a second incident").OK()
		Expect(answer.Write([]byte("y\n"))).To(Equal(2))
		Eventually(ctx, session).Should(gexec.Exit(1))
		Expect(session.Err).To(gbytes.Say("someone has paused member2"))
	})

	It("renews a paused member's token, and deletes nothing in one that is taken out of the fleet", func(ctx SpecContext) {
		own.Navarch(ctx, "pause", "--all").OK()
		Expect(own.Navarch(ctx, "unjoin", west.Name, "--yes").Fails()).To(And(ContainSubstring("member2 is paused"), ContainSubstring("Resume it")))
		Expect(own.Stop(ctx, "manager")).To(Succeed())
		token := Get[corev1.Secret](ctx, Default, own.Hub, "karmada-cluster", east.Name).Data["token"]
		runManagerFor(ctx, own, own.Hub, "--renew-tokens-after=6s")
		Await(ctx, own.Hub, "karmada-cluster", east.Name, func(g Gomega, s *corev1.Secret) { g.Expect(s.Data["token"]).NotTo(Equal(token)) })

		Expect(own.Hub.Delete(ctx, &clusterv1alpha1.Cluster{ObjectMeta: named("", west.Name)})).To(Succeed())
		// The pause must hold without the Member too, which goes with the namespace.
		space := &corev1.Namespace{ObjectMeta: named("", "karmada-es-"+west.Name)}
		own.Hub.Merge(ctx, space, `{"metadata":{"annotations":{"navarch.io/withdraw":"true"}}}`)
		Expect(own.Hub.Delete(ctx, space)).To(Succeed())
		AwaitGone[v1alpha1.Member](ctx, own.Hub, "karmada-es-"+west.Name, west.Name)
		Consistently(ctx, func(g Gomega) { Get[corev1.ConfigMap](ctx, g, west, ns, "old") }).Within(3 * time.Second).Should(Succeed())
		Expect(own.Navarch(ctx, "unjoin", west.Name, "--yes", "--force").OK()).To(ContainSubstring("member2 is paused, so the objects"))
		Expect(Exists[corev1.ConfigMap](ctx, west, ns, "old")).To(BeTrue())

		By("covering a member that joins during the pause")
		own.Hub.Make(ctx, newConfigMap(ns, "late", "1"))
		own.Navarch(ctx, "join", west.Name, "--cluster-kubeconfig", own.Kubeconfig()).OK()
		awaitPaused(ctx, west)
		Await(ctx, own.Hub, ns, "late-configmap", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, west).AppliedMessage).To(ContainSubstring("the member is paused"))
		})
		Expect(Exists[corev1.ConfigMap](ctx, west, ns, "late")).To(BeFalse())
	})

	It("is not needed by an empty hub, which deletes nothing even under the ID of the one that is lost", func(ctx SpecContext) {
		id := Get[corev1.ConfigMap](ctx, Default, own.Hub, "navarch-system", "navarch-hub").Data["id"]
		var delivered corev1.ConfigMapList
		Expect(east.List(ctx, &delivered, client.InNamespace(ns))).To(Succeed())
		Expect(delivered.Items).To(ContainElement(HaveField("Annotations", HaveKeyWithValue(v1alpha1.HubAnnotation, id))))

		empty := west
		own.Navarch(ctx, "init", "--context", empty.Name, "--hub-id", id, "--hub-mode", "shared").OK()
		own.Navarch(ctx, "join", east.Name, "--context", empty.Name, "--cluster-kubeconfig", own.Kubeconfig(), "--cluster-context", east.Name).OK()
		runManagerFor(ctx, own, empty)
		By("having it watch the kinds that the lost hub delivered")
		work := newHandWrittenWork(east, "new", coreManifest("ConfigMap", "new", "new", ""), coreManifest("Namespace", "", "new", ""))
		Eventually(ctx, func() error { return empty.Create(ctx, work) }).Should(Succeed())
		Await[corev1.ConfigMap](ctx, east, "new", "new")
		Consistently(ctx, func(g Gomega) []corev1.ConfigMap {
			var now corev1.ConfigMapList
			g.Expect(east.List(ctx, &now, client.InNamespace(ns))).To(Succeed())
			g.Expect(Get[corev1.Namespace](ctx, g, east, "", ns).DeletionTimestamp).To(BeNil())
			return now.Items
		}).Within(3 * time.Second).Should(Equal(delivered.Items))

		By("stopping a hub that lacks a kind which this release has")
		newer := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: named("", "workloadrebalancers.apps.karmada.io")}
		empty.Merge(ctx, newer, `{"metadata":{"labels":{"karmada.io/system":null}}}`) // Admission protects it by this label.
		Expect(empty.Delete(ctx, newer)).To(Succeed())
		Eventually(ctx, func() error { return own.Navarch(ctx, "status", "--context", empty.Name).Cmd.Run() }).Should(HaveOccurred())
		Expect(own.Navarch(ctx, "pause", "--all", "--context", empty.Name).OK()).To(ContainSubstring("Writes have stopped"))
	})
})
