// Package testfleet starts a sandbox for a suite, and has the helpers that act on a whole fleet.
package testfleet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
)

// Fleet is a sandbox, with clients for it.
type Fleet struct {
	*sandbox.Sandbox
	Dir     string
	Hub     *harness.Cluster
	Members []*harness.Cluster
}

// Start starts a sandbox that lasts as long as the calling spec, container or suite.
func Start(ctx context.Context, programs Programs, o sandbox.Options) *Fleet {
	GinkgoHelper()
	o.Dir, o.Progress = GinkgoT().TempDir(), GinkgoWriter
	box, err := sandbox.Up(ctx, o)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(box.Down(ctx)).To(Succeed()) })

	shell := harness.Shell{
		Kubeconfig: box.Kubeconfig(), NavarchPath: programs.Navarch, KubectlPath: programs.Kubectl,
		Env: []string{"NAVARCH_SANDBOX=" + o.Dir, "KUBECACHEDIR=" + filepath.Join(o.Dir, "kubectl")},
	}
	f := &Fleet{Sandbox: box, Dir: o.Dir, Hub: shell.Connect("hub")}
	for i := range o.Members {
		member := shell.Connect(fmt.Sprintf("member%d", i+1))
		member.Hub, member.Pulls = f.Hub, slices.Contains(o.Pull, member.Name)
		f.Members = append(f.Members, member)
	}
	return f
}

// UseLink makes the manager or the agent reach a joined member through its Link, and waits until the member is ready.
func (f *Fleet) UseLink(ctx context.Context, member *harness.Cluster) {
	GinkgoHelper()
	dials := member.Link.Dials()
	if member.Pulls {
		Expect(f.Route(ctx, member.Name, member.Name, "https://"+member.Link.Address)).To(Succeed())
	} else {
		f.Hub.Merge(ctx, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: member.Name}}, `{"spec":{"apiEndpoint":"https://%s"}}`, member.Link.Address)
	}
	Eventually(ctx, member.Link.Dials).Should(BeNumerically(">", dials))
	f.AwaitReady(ctx, member, true)
}

// Join joins a member with the CLI, and then calls UseLink.
func (f *Fleet) Join(ctx context.Context, member *harness.Cluster, flags ...string) {
	GinkgoHelper()
	f.Navarch(ctx, append([]string{"join", member.Name, "--cluster-kubeconfig", f.Kubeconfig()}, flags...)...).OK()
	f.UseLink(ctx, member)
}

// AwaitReady waits until a member's Ready condition and its not-ready taint both show that it is ready, or that it is not.
func (f *Fleet) AwaitReady(ctx context.Context, member *harness.Cluster, ready bool) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		cluster := harness.Get[clusterv1alpha1.Cluster](ctx, g, f.Hub, "", member.Name)
		g.Expect(meta.IsStatusConditionTrue(cluster.Status.Conditions, "Ready")).To(Equal(ready), "%v", cluster.Status.Conditions)
		tainted := slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key == clusterv1alpha1.TaintClusterNotReady })
		g.Expect(tainted).To(Equal(!ready))
	}).Should(Succeed())
}

// Untaint removes every taint from the Clusters, except the not-ready taint.
func (f *Fleet) Untaint(ctx SpecContext) {
	Eventually(ctx, func(g Gomega) {
		var clusters clusterv1alpha1.ClusterList
		g.Expect(f.Hub.List(ctx, &clusters)).To(Succeed())
		for _, cluster := range clusters.Items {
			had := len(cluster.Spec.Taints)
			cluster.Spec.Taints = slices.DeleteFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key != clusterv1alpha1.TaintClusterNotReady })
			if len(cluster.Spec.Taints) < had {
				g.Expect(f.Hub.Update(ctx, &cluster)).To(Succeed())
			}
		}
	}).Should(Succeed())
}

// Cut makes a member refuse or hang Navarch's connections, until the spec ends or calls restore. The spec's own client still works.
func (f *Fleet) Cut(member *harness.Cluster, mode harness.LinkMode) (restore func(context.Context)) {
	member.Link.Set(mode)
	restore = func(ctx context.Context) {
		GinkgoHelper()
		member.Link.Set(harness.Open)
		f.AwaitReady(ctx, member, true)
	}
	DeferCleanup(func(ctx SpecContext) { restore(ctx) })
	return restore
}

// RestartManager stops the manager and any agents, runs meanwhile if it is not nil, and starts them again.
func (f *Fleet) RestartManager(ctx context.Context, meanwhile func()) {
	GinkgoHelper()
	parts := []string{"manager"}
	for _, member := range f.Members {
		if member.Pulls {
			parts = append(parts, sandbox.Agent(member.Name))
		}
	}
	for _, part := range parts {
		Expect(f.Stop(ctx, part)).To(Succeed())
		defer func() { Expect(f.Start(ctx, part)).To(Succeed()) }()
	}
	if meanwhile != nil {
		meanwhile()
	}
}

// ManagerLog is all that the manager has logged.
func (f *Fleet) ManagerLog() string {
	log, _ := os.ReadFile(filepath.Join(f.Dir, "manager", "navarch-manager.log"))
	return string(log)
}

// AgentLog is all that a pull member's agent has logged.
func (f *Fleet) AgentLog(member *harness.Cluster) string {
	log, _ := os.ReadFile(filepath.Join(f.Dir, sandbox.Agent(member.Name), "navarch-agent.log"))
	return string(log)
}

// Navarch prepares a run of the CLI against the hub.
func (f *Fleet) Navarch(ctx context.Context, args ...string) *harness.Command {
	return f.Hub.Shell.Navarch(ctx, args...)
}

// Namespace makes a namespace on the hub, waits until every member has it, and deletes it after the spec.
func (f *Fleet) Namespace(ctx context.Context) string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(f.Hub.Create(ctx, namespace)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(f.Hub.Delete(ctx, namespace))).To(Succeed()) })
	for _, member := range f.Members {
		harness.Await[corev1.Namespace](ctx, member, "", namespace.Name)
	}
	return namespace.Name
}
