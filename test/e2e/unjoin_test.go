package e2e

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// Each spec starts from where the last one ended, as each removal waits five seconds for the hub's namespace controller.
var _ = Describe("Membership: unjoin", Ordered, func() {
	const space, crd, managed = "shop", "gadgets.unjoin.example", "karmada.io/managed"
	var own *Fleet
	var first, second *Cluster
	unjoin := func(ctx context.Context, member *Cluster, flags ...string) *Command {
		return own.Navarch(ctx, append([]string{"unjoin", member.Name, "--cluster-kubeconfig", own.Kubeconfig()}, flags...)...)
	}
	expectOffTheHub := func(ctx context.Context, member *Cluster) {
		GinkgoHelper()
		AwaitGone[clusterv1alpha1.Cluster](ctx, own.Hub, "", member.Name)
		AwaitGone[corev1.Namespace](ctx, own.Hub, "", "karmada-es-"+member.Name)
		var works workv1alpha1.WorkList
		Expect(own.Hub.List(ctx, &works, client.InNamespace("karmada-es-"+member.Name))).To(Succeed())
		Expect(works.Items).To(BeEmpty())
	}
	expectCounted := func(ctx context.Context, ready int32, members ...any) {
		GinkgoHelper()
		Await(ctx, own.Hub, space, "web-deployment", func(g Gomega, b *Binding) {
			var placed, reported []string
			for _, target := range b.Spec.Clusters {
				placed = append(placed, target.Name)
			}
			for _, item := range b.Status.AggregatedStatus {
				reported = append(reported, item.ClusterName)
			}
			g.Expect([][]string{placed, reported}).To(HaveEach(ConsistOf(members...)))
		})
		Await(ctx, own.Hub, space, "web", hasReady(ready))
	}
	// A bare member runs nothing, so its status is written here.
	reportReady := func(ctx context.Context, member *Cluster) {
		GinkgoHelper()
		Expect(member.Status().Patch(ctx, Await[appsv1.Deployment](ctx, member, space, "web"), client.RawPatch(types.MergePatchType,
			[]byte(`{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`)))).To(Succeed())
	}

	BeforeAll(func(ctx SpecContext) {
		own = StartFleet(ctx, sandbox.Options{Members: 2, Bare: true})
		first, second = own.Members[0], own.Members[1]
		own.Hub.Make(ctx, &corev1.Namespace{ObjectMeta: named("", space)}, newCRD("unjoin.example", "Gadget"),
			newClusterPolicy("crds", on(), Selector{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: crd}),
			newPolicy(space, "all", on(), deployments), newDeployment(space, "web", 2))
		for _, member := range own.Members {
			Await[apiextensionsv1.CustomResourceDefinition](ctx, member, "", crd)
			reportReady(ctx, member)
		}
		expectCounted(ctx, 4, "member1", "member2")
	})

	It("lists what it would remove, and changes nothing unless all is in order and the user agrees", func(ctx SpecContext) {
		Expect(unjoin(ctx, second, "--dry-run").OK()).To(MatchRegexp(`(?s)To be deleted from member2 \(1\):\n  Deployment.*shop/web\n` +
			`To stay in member2, no longer managed \(2\):.*` + crd + `.*Namespace shop\n.*karmada-cluster/navarch-member2-.*dry run`))
		for _, answer := range []string{"", "\n", "n\n"} {
			Expect(unjoin(ctx, second).Stdin(answer).Fails()).To(ContainSubstring("not confirmed, so nothing was changed"))
		}
		for _, flags := range [][]string{{"--yes"}, {"--yes", "--force"}} {
			Expect(unjoin(ctx, second, append(flags, "--cluster-context", "member1")...).Fails()).To(ContainSubstring("is not the cluster that was joined as member2"))
		}
		Expect(unjoin(ctx, second, "--yes", "--cluster-namespace", "other").Fails()).To(ContainSubstring("was joined with --cluster-namespace karmada-cluster"))
		Expect(own.Navarch(ctx, "unjoin", "Member/2").Fails()).To(ContainSubstring("is not a valid cluster name"))

		By("having too few rights in the member")
		reader := limitedKubeconfig(ctx, second, rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{"*"}, Resources: []string{"*"}})
		Expect(unjoin(ctx, second, "--yes", "--cluster-kubeconfig", reader).Fails()).To(ContainSubstring("on the member these credentials are forbidden to delete"))
		stranger := limitedKubeconfig(ctx, second, rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"pods"}})
		Expect(unjoin(ctx, second, "--yes", "--cluster-kubeconfig", stranger).Fails()).To(And(HavePrefix("error: the member at"), Not(ContainSubstring("the hub"))))

		cluster := Get[clusterv1alpha1.Cluster](ctx, Default, own.Hub, "", "member2")
		Expect(cluster.DeletionTimestamp).To(BeNil())
		Expect(cluster.Annotations).NotTo(HaveKey("navarch.io/unjoin"))
	})

	It("removes workloads and its account, keeps Namespaces and CRDs, and has the hub's count follow", func(ctx SpecContext) {
		Expect(unjoin(ctx, second).Stdin("y\n").OK()).To(And(ContainSubstring("Unjoin member2? [y/N]"), HaveSuffix("cluster(member2) is unjoined successfully\n")))
		Expect(Exists[appsv1.Deployment](ctx, second, space, "web")).To(BeFalse())
		for _, kept := range []client.Object{
			Get[corev1.Namespace](ctx, Default, second, "", space), Get[apiextensionsv1.CustomResourceDefinition](ctx, Default, second, "", crd),
		} {
			Expect(kept.GetDeletionTimestamp()).To(BeNil())
			Expect(kept.GetLabels()).NotTo(HaveKey(managed))
		}
		Expect(madeByJoin(ctx, second)).To(ConsistOf("namespace/karmada-cluster"))
		expectOffTheHub(ctx, second)
		Expect(Exists[corev1.Secret](ctx, own.Hub, "karmada-cluster", "member2")).To(BeFalse())
		expectCounted(ctx, 2, "member1")

		Expect(unjoin(ctx, second).OK()).To(Equal("cluster(member2) is not joined\n"))
	})

	It("leaves workloads running unmarked with --keep-workloads, and counts down to zero", func(ctx SpecContext) {
		before := Get[appsv1.Deployment](ctx, Default, first, space, "web")
		Expect(own.Navarch(ctx, "unjoin", "member1", "--keep-workloads", "--yes").OK()).To(And(
			ContainSubstring("No delivered object will be deleted"), ContainSubstring("The hub's token is revoked. Its roles stay in the member")))
		after := Get[appsv1.Deployment](ctx, Default, first, space, "web")
		Expect(after.UID).To(Equal(before.UID))
		Expect(after.Spec).To(Equal(before.Spec))
		Expect(after.Labels).To(BeEmpty())
		Expect(after.Annotations).To(BeEmpty())
		expectCounted(ctx, 0)

		By("removing the account later, with the member's kubeconfig")
		Expect(unjoin(ctx, first, "--dry-run").OK()).To(ContainSubstring("karmada-cluster/navarch-member1-"))
		Expect(madeByJoin(ctx, first)).To(HaveLen(3))
		Expect(unjoin(ctx, first).OK()).To(ContainSubstring("Removed from the member (4)"))
		Expect(first.Delete(ctx, after)).To(Succeed())
	})

	It("leaves alone what else is in the account's namespace, and lets the member join again", func(ctx SpecContext) {
		second.Make(ctx, &corev1.Namespace{ObjectMeta: named("", "theirs")}, newConfigMap("theirs", "notes", "mine"))
		own.Join(ctx, second, "--cluster-namespace", "theirs")
		Await[appsv1.Deployment](ctx, second, space, "web")
		unjoin(ctx, second, "--yes").OK()
		Expect(Get[corev1.Namespace](ctx, Default, second, "", "theirs")).To(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Labels", HaveLen(1))))
		Expect(Get[corev1.ConfigMap](ctx, Default, second, "theirs", "notes").Data).To(HaveKeyWithValue("key", "mine"))
		Expect(madeByJoin(ctx, second)).To(ConsistOf("namespace/karmada-cluster"))

		own.Join(ctx, second, "--cluster-namespace", "theirs")
		Await[appsv1.Deployment](ctx, second, space, "web")
		Await(ctx, second, "", space, func(g Gomega, n *corev1.Namespace) { g.Expect(n.Labels).To(HaveKey(managed)) })
	})

	It("has --rbac limit what is delivered, until a later join allows more", func(ctx SpecContext) {
		allowing := func(resources string) string {
			return rbacFile(`[{apiGroups: ["", apps, apiextensions.k8s.io], verbs: ["*"], resources: [` + resources + `]}]`)
		}
		own.Join(ctx, first, "--rbac", allowing("configmaps"))
		own.Hub.Make(ctx, newPolicy(space, "settings", on(first), configMaps), newConfigMap(space, "settings", "1"))
		Await[corev1.ConfigMap](ctx, first, space, "settings")
		Await(ctx, own.Hub, space, "web-deployment", func(g Gomega, b *Binding) {
			g.Expect(entry(g, b, first)).To(And(HaveField("Applied", false), HaveField("AppliedMessage", ContainSubstring("forbidden"))))
		})
		Expect(Exists[appsv1.Deployment](ctx, first, space, "web")).To(BeFalse())

		By("keeping the limits on a repeat without the flag")
		const role = "navarch:karmada-cluster:member1"
		narrow := Get[rbacv1.ClusterRole](ctx, Default, first, "", role)
		own.Join(ctx, first)
		Expect(Get[rbacv1.ClusterRole](ctx, Default, first, "", role)).To(Equal(narrow))

		own.Join(ctx, first, "--rbac", allowing("configmaps, deployments, namespaces, customresourcedefinitions"))
		Await[appsv1.Deployment](ctx, first, space, "web")
	})

	It("takes force to remove a member that is gone, and says what was left in it", func(ctx SpecContext) {
		first.Link.Set(Refusing)
		second.Link.Set(Refusing)
		own.AwaitReady(ctx, first, false)
		own.AwaitReady(ctx, second, false)
		dead := editedKubeconfig(second, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.Server = "https://" + second.Link.Address })
		Expect(own.Navarch(ctx, "unjoin", "member2", "--yes").Within(promptly).Fails()).To(
			And(ContainSubstring("member2 is not ready (ClusterNotReachable: cannot reach"), ContainSubstring("--force")))
		Expect(unjoin(ctx, second, "--yes", "--cluster-kubeconfig", dead).Within(promptly).Fails()).To(And(ContainSubstring("cannot reach the member"), ContainSubstring("--force")))
		Expect(Get[clusterv1alpha1.Cluster](ctx, Default, own.Hub, "", "member2").DeletionTimestamp).To(BeNil())

		By("deleting the other's Cluster with kubectl, which has nobody to ask")
		own.Hub.Kubectl(ctx, "delete", "cluster", "member1", "--wait=false").OK()

		forced := unjoin(ctx, second, "--yes", "--force", "--cluster-kubeconfig", dead).Start()
		By("seeing that nothing would be deleted if the member came back now")
		leaving := Await(ctx, own.Hub, "", "member2", func(g Gomega, c *clusterv1alpha1.Cluster) { g.Expect(c.DeletionTimestamp).NotTo(BeNil()) })
		Expect(leaving.Annotations).To(HaveKeyWithValue("navarch.io/unjoin", "Keep"))
		Expect(forced.Wait("45s").ExitCode()).To(BeZero())
		Expect(string(forced.Out.Contents())).To(MatchRegexp(`(?s)Left in member2 \(3\):.*shop/web.*ServiceAccount in theirs and its roles stay`))

		for _, member := range own.Members {
			expectOffTheHub(ctx, member)
			Expect(Exists[appsv1.Deployment](ctx, member, space, "web")).To(BeTrue())
		}
		AwaitGone[corev1.Secret](ctx, own.Hub, "karmada-cluster", "member1")
		expectCounted(ctx, 0)
	})

	It("says that the manager is missing, and with force does its part", func(ctx SpecContext) {
		second.Link.Set(Open)
		own.Join(ctx, second)
		reportReady(ctx, second)
		expectCounted(ctx, 2, "member2")
		own.RestartManager(ctx, func() {
			Expect(unjoin(ctx, second, "--yes", "--wait=1s").Fails()).To(And(ContainSubstring("check that navarch-manager is running"), ContainSubstring("--force")))
			Expect(own.Navarch(ctx, "join", "member2", "--cluster-kubeconfig", own.Kubeconfig()).Fails()).To(ContainSubstring("member2 is being unjoined"))
			Expect(unjoin(ctx, second, "--yes", "--wait=0", "--force").OK()).To(ContainSubstring("Left in member2"))
			expectOffTheHub(ctx, second)
		})
		expectCounted(ctx, 0)
		Expect(own.ManagerLog()).NotTo(ContainSubstring("panic"))
	})
})
