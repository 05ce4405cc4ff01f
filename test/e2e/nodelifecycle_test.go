package e2e

import (
	"context"
	"fmt"
	"net/http"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("Node lifecycle", Ordered, ContinueOnFailure, func() {
	const shutdown, secretKey = "node.cloudprovider.kubernetes.io/shutdown", "never-in-a-log"
	var own *Fleet
	var east, west *Cluster
	var cloud *harness.Cloud

	setReady := func(ctx context.Context, member *Cluster, name string, ready bool) {
		GinkgoHelper()
		node := Get[corev1.Node](ctx, Default, member, "", name)
		before := node.DeepCopy()
		status := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionUnknown}[ready]
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}
		Expect(member.Status().Patch(ctx, node, client.MergeFrom(before))).To(Succeed())
	}
	// addNode makes a Node whose machine is in the given state. Only those that exist start Ready.
	addNode := func(ctx context.Context, member *Cluster, name, state string) {
		GinkgoHelper()
		cloud.Set(name, state)
		Expect(member.Create(ctx, &corev1.Node{ObjectMeta: named("", name), Spec: corev1.NodeSpec{ProviderID: harness.MachineID(name)}})).To(Succeed())
		setReady(ctx, member, name, state == "Exists")
	}
	nodeNames := func(ctx context.Context, member *Cluster) (names []string, err error) {
		var list corev1.NodeList
		err = member.List(ctx, &list)
		for _, node := range list.Items {
			names = append(names, node.Name)
		}
		return names, err
	}
	duration := func(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }
	quick := func(name string, member *Cluster) *v1alpha1.NodeLifecyclePolicy {
		return &v1alpha1.NodeLifecyclePolicy{ObjectMeta: named("", name), Spec: v1alpha1.NodeLifecycleSpec{
			Clusters: *on(member).ClusterAffinity, Action: v1alpha1.ActionDelete, Provider: v1alpha1.MachineProvider{HTTP: &v1alpha1.HTTPProvider{URL: cloud.URL}},
			ConfirmFor: duration(300 * time.Millisecond), MinNodeAge: duration(0), PollInterval: duration(200 * time.Millisecond),
			DeleteInterval: duration(0), RequestsPerSecond: 200,
		}}
	}
	huawei := func(name string, member *Cluster) *v1alpha1.NodeLifecyclePolicy {
		policy := quick(name, member)
		policy.Spec.Provider = v1alpha1.MachineProvider{Huawei: &v1alpha1.HuaweiProvider{
			Region: "xx-test-1", ProjectID: "p1", Endpoint: cloud.URL, SecretRef: v1alpha1.SecretReference{Namespace: "navarch-system", Name: name},
		}}
		return policy
	}
	keys := func(name, accessKey string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: named("navarch-system", name), StringData: map[string]string{"accessKey": accessKey, "secretKey": secretKey}}
	}
	awaitReason := func(ctx context.Context, policy, reason string, more ...OmegaMatcher) {
		GinkgoHelper()
		Await(ctx, own.Hub, "", policy, func(g Gomega, p *v1alpha1.NodeLifecyclePolicy) {
			g.Expect(p.Status.Conditions).To(ContainElement(And(append(more, HaveField("Reason", reason), HaveField("ObservedGeneration", p.Generation))...)))
		})
	}
	// survives checks that a Node is still there after more than twice the rounds that a deletion needs.
	survives := func(ctx context.Context, member *Cluster, name string) {
		GinkgoHelper()
		Eventually(ctx, cloud.AskedAbout).WithArguments(name).Should(BeNumerically(">", cloud.AskedAbout(name)+8))
		Get[corev1.Node](ctx, Default, member, "", name)
	}

	BeforeAll(func(ctx SpecContext) {
		own = StartFleet(ctx, sandbox.Options{Members: 2, Bare: true})
		east, west = own.Members[0], own.Members[1]

		// With this rule, every deletion in these specs must name the UID and version of the Node that was checked.
		guard := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named("", "preconditions"), Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Delete}, Rule: admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
			}}}},
			Validations: []admissionv1.Validation{{Expression: `request.userInfo.username == "admin" ||
				request.options.preconditions.uid == oldObject.metadata.uid && request.options.preconditions.resourceVersion != ""`}},
		}}
		east.Make(ctx, guard, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("", guard.Name), Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: guard.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}})
	})

	BeforeEach(func(ctx SpecContext) {
		cloud = harness.NewCloud()
		for _, member := range own.Members {
			Await(ctx, own.Hub, "karmada-es-"+member.Name, member.Name, func(g Gomega, m *v1alpha1.Member) {
				g.Expect(m.Spec.NodeLifecycle).To(BeNil())
				g.Expect(m.Status.NodeLifecycle).To(HaveField("ObservedGeneration", m.Generation))
			})
			Expect(member.DeleteAllOf(ctx, &corev1.Node{})).To(Succeed())
			for i := range 6 {
				addNode(ctx, member, fmt.Sprint("live", i), "Exists")
			}
		}
	})

	It("acts on each verdict in one member while another's provider hangs", func(ctx SpecContext) {
		for name, state := range map[string]string{"gone": "Gone", "stopped": "Stopped", "murky": "Error"} {
			addNode(ctx, east, name, state)
		}
		addNode(ctx, west, "gone", "Gone")
		Eventually(ctx, func() string { return own.Navarch(ctx, "nodes").OK() }).Should(MatchRegexp(`member2 +gone +\S+ +Unknown +nothing .*no NodeLifecyclePolicy`))

		cloud.Intercept(func(r *http.Request, _ string, _ int) {
			if r.FormValue("cluster") == west.Name {
				<-r.Context().Done()
			}
		})
		eastern, western := huawei("east", east), quick("west", west)
		eastern.Spec.OutOfService, eastern.Spec.OutOfServiceAfter = true, duration(time.Second)
		western.Spec.RequestTimeout = duration(time.Hour)
		own.Hub.Make(ctx, western, keys("east", "right"), eastern)

		AwaitGone[corev1.Node](ctx, east, "", "gone")
		Await(ctx, east, "", "stopped", func(g Gomega, n *corev1.Node) {
			g.Expect(n.Spec.Taints).To(ContainElements(HaveField("Key", shutdown), HaveField("Key", corev1.TaintNodeOutOfService)))
		})
		Await(ctx, own.Hub, "", east.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
			g.Expect(c.Status.NodeSummary.TotalNum).To(BeEquivalentTo(8))
		})
		Await(ctx, own.Hub, "", "east", func(g Gomega, p *v1alpha1.NodeLifecyclePolicy) {
			g.Expect(p.Status.Conditions).To(haveCondition("Ready", metav1.ConditionTrue))
			g.Expect(p.Status.Members).To(HaveExactElements(HaveField("NodeCounts", v1alpha1.NodeCounts{Nodes: 8, NotReady: 2, Stopped: 1, Unknown: 1, Deleted: 1})))
		})
		Expect(own.Navarch(ctx, "nodes", "--clusters", east.Name).OK()).To(And(
			MatchRegexp(`member1 +stopped +\S+ +Stopped +keep the shutdown and out-of-service taints`), MatchRegexp(`member1 +murky +\S+ +Unknown +nothing, until.*500`)))
		Eventually(ctx, func(g Gomega) {
			for reason, node := range map[string]string{"MachineGone": "gone", "DeletingNode": "gone", "MachineStopped": "stopped", "NodeTainted": "stopped", "MachineUnknown": "murky"} {
				g.Expect(east.Events(ctx, g, "default", node, reason)).NotTo(BeEmpty(), reason)
				g.Expect(own.Hub.Events(ctx, g, "default", east.Name, reason)).To(ContainElement(HaveField("Message", HavePrefix("Node "+node))), reason)
			}
		}).Should(Succeed())
		Expect(Get[corev1.Node](ctx, Default, east, "", "murky").Annotations).To(BeEmpty())
		Await(ctx, east, "", "live5", func(g Gomega, n *corev1.Node) {
			g.Expect(n.Annotations).To(HaveKeyWithValue(v1alpha1.MachineScopeAnnotation, ContainSubstring("xx-test-1")))
		})

		By("writing nothing once settled")
		survives(ctx, east, "murky")
		hubWrites, memberWrites := own.Hub.Writes(ctx), east.Writes(ctx)
		survives(ctx, east, "murky")
		Expect(own.Hub.Writes(ctx)).To(And(HaveKeyWithValue("members", hubWrites["members"]), HaveKeyWithValue("nodelifecyclepolicies", hubWrites["nodelifecyclepolicies"])))
		Expect(east.Writes(ctx)).To(HaveKeyWithValue("nodes", memberWrites["nodes"]))

		By("lifting the taints on return, with no word from the provider")
		cloud.Intercept(func(r *http.Request, _ string, _ int) { <-r.Context().Done() })
		setReady(ctx, east, "stopped", true)
		Await(ctx, east, "", "stopped", func(g Gomega, n *corev1.Node) {
			g.Expect(n.Spec.Taints).NotTo(ContainElement(HaveField("Key", BeElementOf(shutdown, corev1.TaintNodeOutOfService))))
		})

		By("showing the hang once it times out")
		own.Hub.Merge(ctx, western, `{"spec":{"requestTimeout":"200ms"}}`)
		awaitReason(ctx, "west", "NoVerdict")
		Expect(nodeNames(ctx, west)).To(ContainElement("gone"))
		Expect(own.ManagerLog()).NotTo(ContainSubstring(secretKey))
	})

	It("asks Cluster API in the member itself", func(ctx SpecContext) {
		crds := []*apiextensionsv1.CustomResourceDefinition{newCRD("cluster.x-k8s.io", "Cluster"), newCRD("cluster.x-k8s.io", "Machine")}
		for _, crd := range crds {
			crd.Spec.Versions[0].Name, crd.Spec.Versions[0].Subresources = "v1beta2", nil
			east.Make(ctx, crd)
			east.Kubectl(ctx, "wait", "--for=condition=Established", "crd/"+crd.Name).OK()
		}
		addNode(ctx, east, "orphan", "Gone")
		addNode(ctx, east, "ailing", "Gone")
		objects := "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: default, name: member1}}\n"
		for _, name := range []string{"live0", "live1", "live2", "live3", "live4", "live5", "ailing", "orphan"} {
			east.Merge(ctx, &corev1.Node{ObjectMeta: named("", name)},
				`{"metadata":{"annotations":{"cluster.x-k8s.io/machine":%q,"cluster.x-k8s.io/cluster-name":"member1","cluster.x-k8s.io/cluster-namespace":"default"}}}`, name)
			if name != "orphan" {
				objects += fmt.Sprintf("---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {namespace: default, name: %s}, "+
					"spec: {clusterName: member1, providerID: %q}, status: {phase: Running}}\n", name, harness.MachineID(name))
			}
		}
		east.Kubectl(ctx, "create", "--validate=false", "-f", "-").Stdin("---\n" + objects).OK()
		policy := quick("machines", east)
		policy.Spec.Provider = v1alpha1.MachineProvider{ClusterAPI: &v1alpha1.ClusterAPIProvider{Namespace: "default"}}
		own.Hub.Make(ctx, policy)

		AwaitGone[corev1.Node](ctx, east, "", "orphan")
		Eventually(ctx, func() string { return own.Navarch(ctx, "nodes").OK() }).Should(MatchRegexp(`ailing +\S+ +Exists`))
	})

	It("holds a mass absence until released, and keeps the hourly limit through a restart", func(ctx SpecContext) {
		for i := range 4 {
			addNode(ctx, west, fmt.Sprint("gone", i), "Gone")
		}
		policy := quick("mass", west)
		policy.Spec.MaxDeletesPerHour = 2
		own.Hub.Make(ctx, policy)
		awaitReason(ctx, "mass", "BreakerOpen", HaveField("Message", ContainSubstring("4 of 10")))
		survives(ctx, west, "gone0")
		Expect(nodeNames(ctx, west)).To(HaveLen(10))

		Expect(own.Navarch(ctx, "nodes", "release", "nowhere").Fails()).To(ContainSubstring("no member"))
		own.Navarch(ctx, "nodes", "release", west.Name).OK()
		Eventually(ctx, nodeNames).WithArguments(west).Should(HaveLen(8))
		own.RestartManager(ctx, nil)
		survives(ctx, west, "gone3")
		Expect(nodeNames(ctx, west)).To(HaveLen(8))
		Expect(own.Navarch(ctx, "nodes").OK()).To(MatchRegexp(`gone3 +\S+ +Gone +delete it +in 59m`))
	})

	It("counts afresh after a restart midway, and does nothing while the member is cut off", func(ctx SpecContext) {
		addNode(ctx, east, "gone", "Gone")
		policy := quick("slow", east)
		policy.Spec.Confirmations = 20
		own.Hub.Make(ctx, policy)
		Eventually(ctx, cloud.AskedAbout).WithArguments("gone").Should(BeNumerically(">=", 5))
		var before int
		own.RestartManager(ctx, func() {
			before = cloud.AskedAbout("gone")
			own.Cut(east, Refusing)
		})
		awaitReason(ctx, "slow", "MemberUnreachable")
		Expect(cloud.AskedAbout("gone")).To(Equal(before))

		east.Link.Set(Open)
		AwaitGone[corev1.Node](ctx, east, "", "gone")
		Expect(cloud.AskedAbout("gone")).To(BeNumerically(">=", before+20))
	})

	It("gets past a Node whose deletion is refused, and lifts its taints when the member leaves", func(ctx SpecContext) {
		for name, state := range map[string]string{"a-guarded": "Gone", "b-gone": "Gone", "stopped": "Stopped"} {
			addNode(ctx, west, name, state)
		}
		guard := Get[admissionv1.ValidatingAdmissionPolicy](ctx, Default, east, "", "preconditions")
		guard.ObjectMeta, guard.Spec.Validations = named("", "guard"), []admissionv1.Validation{{Expression: `oldObject.metadata.name != "a-guarded"`, Message: "keep it"}}
		west.Make(ctx, guard, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named("", guard.Name), Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: guard.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}})
		Eventually(ctx, func() error {
			return west.Delete(ctx, &corev1.Node{ObjectMeta: named("", "a-guarded")}, client.DryRunAll)
		}).Should(HaveOccurred())
		own.Hub.Make(ctx, quick("last", west))
		AwaitGone[corev1.Node](ctx, west, "", "b-gone")
		Eventually(ctx, func() string { return own.Navarch(ctx, "nodes").OK() }).Should(MatchRegexp(`a-guarded .*try again, after deleting it.*keep it`))
		isShutDown := ContainElement(HaveField("Key", shutdown))
		Await(ctx, west, "", "stopped", func(g Gomega, n *corev1.Node) { g.Expect(n.Spec.Taints).To(isShutDown) })

		own.Navarch(ctx, "unjoin", west.Name, "--yes").OK()
		Expect(Get[corev1.Node](ctx, Default, west, "", "stopped").Spec.Taints).NotTo(isShutDown)
	})
})
