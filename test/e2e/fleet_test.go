package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// quickManager shortens the health thresholds, so that an outage takes seconds to show.
var quickManager = []string{
	"--cluster-status-update-frequency=1s", "--cluster-failure-threshold=2s", "--cluster-success-threshold=1s", "--leader-elect=false",
}

// patientLease gives an agent's Lease eight seconds, which a loaded machine does not miss.
const patientLease = "--cluster-failure-threshold=7s"

// Fleet is a sandbox, with clients for it.
type Fleet struct {
	*sandbox.Sandbox
	Dir     string
	Hub     *Cluster
	Members []*Cluster
}

// StartFleet starts a sandbox that lasts as long as the calling spec, container or suite.
// Unless it is Empty, each member's controllers reach it through its Link, be they the manager's or an agent's. With E2E_MODE=pull all have agents.
func StartFleet(ctx context.Context, o sandbox.Options) *Fleet {
	GinkgoHelper()
	o.Dir, o.Progress = GinkgoT().TempDir(), GinkgoWriter
	if os.Getenv("E2E_MODE") == "pull" && o.Pull == nil && !o.Empty {
		for i := range o.Members {
			o.Pull = append(o.Pull, fmt.Sprintf("member%d", i+1))
		}
	}
	if o.Manager == nil {
		if o.Manager = append([]string{managerPath}, quickManager...); o.Pull != nil {
			o.Manager = append(o.Manager, patientLease)
		}
	}
	box, err := sandbox.Up(ctx, o)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx SpecContext) { Expect(box.Down(ctx)).To(Succeed()) })

	f := &Fleet{Sandbox: box, Dir: o.Dir}
	f.Hub = f.connect("hub")
	for i := range o.Members {
		member := f.connect(fmt.Sprintf("member%d", i+1))
		server, err := url.Parse(member.Config.Host)
		Expect(err).NotTo(HaveOccurred())
		member.Link, member.Pulls = NewLink(server.Host), slices.Contains(o.Pull, member.Name)
		f.Members = append(f.Members, member)
		if !o.Empty {
			f.UseLink(ctx, member)
		}
	}
	return f
}

// UseLink has a joined member's controllers dial it through its Link, and waits until the member is ready.
func (f *Fleet) UseLink(ctx context.Context, member *Cluster) {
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

// Join joins a member with the CLI, and puts its Link before it.
func (f *Fleet) Join(ctx context.Context, member *Cluster, flags ...string) {
	GinkgoHelper()
	f.Navarch(ctx, append([]string{"join", member.Name, "--cluster-kubeconfig", f.Kubeconfig()}, flags...)...).OK()
	f.UseLink(ctx, member)
}

// AwaitReady waits until a member's Ready condition, and the taint that follows it, say ready or not.
func (f *Fleet) AwaitReady(ctx context.Context, member *Cluster, ready bool) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		cluster := Get[clusterv1alpha1.Cluster](ctx, g, f.Hub, "", member.Name)
		g.Expect(meta.IsStatusConditionTrue(cluster.Status.Conditions, "Ready")).To(Equal(ready), "%v", cluster.Status.Conditions)
		tainted := slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key == clusterv1alpha1.TaintClusterNotReady })
		g.Expect(tainted).To(Equal(!ready))
	}).Should(Succeed())
}

// Untaint takes every taint but that of health off the members.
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

// Cut makes a member refuse or hang for the manager, though not for the spec, until the spec ends or calls the result.
func (f *Fleet) Cut(member *Cluster, mode LinkMode) (restore func(context.Context)) {
	member.Link.Set(mode)
	restore = func(ctx context.Context) {
		GinkgoHelper()
		member.Link.Set(Open)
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
func (f *Fleet) AgentLog(member *Cluster) string {
	log, _ := os.ReadFile(filepath.Join(f.Dir, sandbox.Agent(member.Name), "navarch-agent.log"))
	return string(log)
}

func lastLines(log string) string {
	lines := strings.Split(log, "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}

// Navarch prepares a run of the CLI against the hub.
func (f *Fleet) Navarch(ctx context.Context, args ...string) *Command {
	return Run(ctx, []string{"KUBECONFIG=" + f.Kubeconfig(), "NAVARCH_SANDBOX=" + f.Dir}, navarchPath, args...)
}

// Namespace makes a namespace on the hub, waits until every member has it, and deletes it after the spec.
func (f *Fleet) Namespace(ctx context.Context) string {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	Expect(f.Hub.Create(ctx, namespace)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(f.Hub.Delete(ctx, namespace))).To(Succeed()) })
	for _, member := range f.Members {
		Await[corev1.Namespace](ctx, member, "", namespace.Name)
	}
	return namespace.Name
}
