//go:build chart

package chart

import (
	"context"
	"fmt"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	. "github.com/navarch-io/navarch/test/harness"
)

// The host is the member here, as only it runs Pods. The hub is the chart's own API server.
var _ = Describe("A pull member whose agent is a Pod", Ordered, Label("pull"), func() {
	const space, agent = "karmada-cluster", "navarch-agent-host"
	var r *Release
	var joined corev1.PodSpec
	var workload string
	version := func(ctx context.Context) string {
		return Get[corev1.Secret](ctx, Default, host, r.Shop, "web").ResourceVersion
	}
	// deliver shows that an agent is at work, in both directions.
	deliver := func(ctx context.Context, tag string) {
		GinkgoHelper()
		Expect(r.SetImage(ctx, tag)).To(Succeed())
		Await(ctx, host, r.Shop, "web", hasTag(tag))
		Await(ctx, r.Hub, r.Shop, "web", func(g Gomega, web *appsv1.Deployment) {
			g.Expect(web.Status.ObservedGeneration).To(Equal(web.Generation))
		})
	}

	BeforeAll(func(ctx SpecContext) {
		r = NewRelease("pull", "apiServer.service.type=NodePort")
		r.Helm(ctx, "install").OK()
		r.Connect(ctx)
		DeferCleanup(func(ctx SpecContext) {
			Helm(ctx, "uninstall", "agent", "-n", space, "--ignore-not-found").OK()
			host.Kubectl(ctx, "delete", "namespace", space, r.Shop, "--ignore-not-found").OK()
		})
	})

	It("is deployed by join, on a tainted Node, and delivers", func(ctx SpecContext) {
		image := r.Pods(ctx, "manager")[0].Spec.Containers[0].Image
		timed("Join time", func() {
			Expect(r.Hub.Join(ctx, host, "--mode=pull", "--agent-image="+image, "--wait=3m").OK()).To(Equal("cluster(host) is joined successfully\n"))
		})
		Await(ctx, r.Hub, "", "host", func(g Gomega, cluster *clusterv1alpha1.Cluster) {
			g.Expect(meta.IsStatusConditionTrue(cluster.Status.Conditions, "Ready")).To(BeTrue(), "%v", cluster.Status.Conditions)
			g.Expect(cluster.Status.NodeSummary).To(HaveValue(HaveField("TotalNum", BeEquivalentTo(1))))
		})
		joined = Get[appsv1.Deployment](ctx, Default, host, space, agent).Spec.Template.Spec

		r.Hub.Kubectl(ctx, "apply", "-f", "-").Stdin(strings.NewReplacer("member1, member2", "host", "spec:\n  selector", "spec:\n  replicas: 0\n  selector").Replace(fmt.Sprintf(shop, r.Shop))).OK()
		Await[corev1.Secret](ctx, host, r.Shop, "web")
		deliver(ctx, "joined")
		workload = version(ctx)
	})

	It("keeps its certificate when its Pod is replaced after the token has gone", func(ctx SpecContext) {
		r.Hub.Kubectl(ctx, "delete", "secrets", "-n", "kube-system", "-l", "navarch.io/agent-of=host").OK()
		host.Kubectl(ctx, "delete", "pods", "-n", space, "--all").OK()
		deliver(ctx, "restarted")
	})

	It("is installed by its own chart, with narrowed rights, and takes over with no workload touched", func(ctx SpecContext) {
		r.Hub.Join(ctx, host, "--mode=push").OK()
		AwaitGone[appsv1.Deployment](ctx, host, space, agent)
		r.Hub.Join(ctx, host, "--mode=pull", "--enrolment-out", r.Path("enrolment")).OK()

		Expect(Helm(ctx, "template", "charts/navarch-agent", "--set=clusterName=host").Fails()).To(ContainSubstring("--set-file hub.kubeconfig=FILE"))
		helm := func(verb string) {
			GinkgoHelper()
			Helm(ctx, verb, "agent", "charts/navarch-agent", "-n", space, "--wait", "--timeout=3m", "--set=clusterName=host", "--set-file=hub.kubeconfig="+r.Path("enrolment"),
				`--set-json=rules=[{"apiGroups":["","apps"],"resources":["namespaces","secrets","deployments"],"verbs":["*"]}]`).OK()
		}
		helm("install")
		Expect(Get[appsv1.Deployment](ctx, Default, host, space, agent).Spec.Template.Spec).To(BeComparableTo(joined), "the chart and join make the same Pod")
		deliver(ctx, "charted")
		Expect(version(ctx)).To(Equal(workload))

		helm("upgrade")
		Expect(Get[corev1.Secret](ctx, Default, host, space, agent+"-credential").Data).To(HaveKey("tls.key"))
	})

	It("withdraws its workloads at unjoin", func(ctx SpecContext) {
		r.Hub.Navarch(ctx, "unjoin", "host", "--yes").OK()
		AwaitGone[appsv1.Deployment](ctx, host, r.Shop, "web")
	})
})
