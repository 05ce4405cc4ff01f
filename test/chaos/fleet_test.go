//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
	"github.com/navarch-io/navarch/test/harness/testfleet"
)

var (
	pushMembers = []string{"member1", "member2"}
	pullMembers = []string{"member3", "member4"}
	memberNames = slices.Concat(pushMembers, pullMembers)
)

// Testbed is a sandbox of bare members, with two managers, the agents, and a checker that follows it all.
//
//	manager or agent ─▶ Link ─▶ Gateway ─▶ member        agent ─▶ Uplink ─▶ hub
type Testbed struct {
	*testfleet.Fleet
	Hub      *retryingCluster
	Members  map[string]*Member
	Managers []*Program
	Store    *Store
	Checker  *Checker
	journal  *os.File
}

// Member is a member's client, and the proxies between the member and Navarch.
type Member struct {
	*retryingCluster
	Gateway *Gateway
	// Agent and Uplink are nil for a push member.
	Agent  *Program
	Uplink *harness.Link
}

// tuning is the flags of the managers and the agents.
type tuning struct{ manager, agent []string }

// quick shortens the thresholds, so that an outage takes seconds to show.
var quick = tuning{
	manager: append([]string{"--resource-eviction-rate=20"}, quickHealth...),
	agent:   quickHealth,
}

var quickHealth = []string{"--cluster-status-update-frequency=1s", "--cluster-failure-threshold=2s", "--cluster-success-threshold=1s"}

// startFleet starts a Testbed that lasts as long as the calling spec, container or suite.
func startFleet(ctx context.Context, flags tuning) *Testbed {
	GinkgoHelper()
	f := &Testbed{Members: map[string]*Member{}, Checker: newChecker()}
	f.Fleet = testfleet.Start(ctx, testfleet.Programs{Navarch: *navarchPath},
		sandbox.Options{Members: len(memberNames), Bare: true, Manager: []string{*managerPath, "--leader-elect=false"}})
	Expect(f.Stop(ctx, "manager")).To(Succeed())
	var err error
	f.journal, err = os.Create(filepath.Join(*logs, "steps.log"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(f.journal.Close)

	f.Hub = retrying(f.Fleet.Hub)
	f.Store = openStore(f.Dir, f.Hub.Config)
	f.follow()
	f.Hub.Apply(ctx, widgetDefinition(), taintPolicy(), manifest("v1", namespaceKind, "", floodNamespace, object{}), floodPolicy())
	for _, cluster := range f.Fleet.Members {
		member := &Member{retryingCluster: retrying(cluster)}
		member.Gateway = newGateway(f.Dir, member.Config)
		member.Link = harness.NewLink(member.Gateway.Address)
		member.Apply(ctx, widgetDefinition())
		member.addNode(ctx)
		background(func(ctx context.Context) { runControllers(ctx, member, f.Checker) })
		f.Members[member.Name] = member
	}
	for _, name := range pushMembers {
		f.route(ctx, f.Members[name])
	}
	for _, name := range []string{"manager-a", "manager-b"} {
		f.Managers = append(f.Managers, startProgram(name, append([]string{"--kubeconfig", f.Kubeconfig()}, flags.manager...)...))
	}
	for _, name := range pullMembers {
		f.startAgent(ctx, f.Members[name], flags.agent)
	}
	for _, name := range memberNames {
		f.label(ctx, name, "prod")
	}
	return f
}

// follow passes every write to the checker, and logs it so that a violation can be investigated.
func (f *Testbed) follow() {
	history, err := os.Create(filepath.Join(*logs, "history.log"))
	Expect(err).NotTo(HaveOccurred())
	background(func(ctx context.Context) {
		defer history.Close()
		Expect(f.Store.Follow(ctx, func(w write) {
			f.Checker.See(w)
			if r, known := refOf(string(w.Key)); known {
				fmt.Fprintf(history, "%s %d %s: %s\n", time.Now().Format(clock), w.Revision, r, describe(r, w))
			}
		})).To(Succeed())
	})
}

func describe(r ref, w write) string {
	switch {
	case w.Value == nil:
		return "DELETED"
	case r.kind == bindingKind || r.kind == workKind:
		return string(w.Value)
	}
	f, _ := factOf(r, w)
	return fmt.Sprintf("%+v", f)
}

// Navarch runs the CLI against the hub, and keeps its output with the steps.
func (f *Testbed) Navarch(ctx context.Context, args ...string) error {
	output, err := f.Fleet.Navarch(ctx, args...).Cmd.CombinedOutput()
	f.Record(fmt.Sprintf("navarch %v: %v\n%s", args, err, output))
	if err != nil {
		return fmt.Errorf("navarch %v: %w: %s", args, err, output)
	}
	return nil
}

// Repeat runs the CLI until it succeeds, as an operator would through an outage.
func (f *Testbed) Repeat(ctx context.Context, args ...string) {
	GinkgoHelper()
	Eventually(ctx, func() error { return f.Navarch(ctx, args...) }).WithPolling(time.Second).Should(Succeed())
}

func clusterObject(member string) *unstructured.Unstructured {
	return manifest("cluster.karmada.io/v1alpha1", clusterKind, "", member, object{})
}

// route has the manager dial a push member through its Link.
func (f *Testbed) route(ctx context.Context, member *Member) {
	GinkgoHelper()
	f.Hub.Merge(ctx, clusterObject(member.Name), `{"spec": {"apiEndpoint": "https://%s"}}`, member.Link.Address)
}

func (f *Testbed) label(ctx context.Context, member, env string) {
	GinkgoHelper()
	f.Hub.Merge(ctx, clusterObject(member), `{"metadata": {"labels": {%q: %q}}}`, envLabel, env)
}

// enrol joins a member in pull mode, and returns the file with which its agent dials the hub through the Uplink.
func (f *Testbed) enrol(ctx context.Context, member *Member) (enrolment string) {
	GinkgoHelper()
	enrolment = filepath.Join(f.Dir, member.Name, "enrolment")
	f.Repeat(ctx, "join", member.Name, "--cluster-kubeconfig", f.Kubeconfig(), "--mode", "pull", "--enrolment-out", enrolment, "--wait=0s")
	rewrite(enrolment, enrolment, func(config *clientcmdapi.Config) {
		config.Clusters[config.Contexts[config.CurrentContext].Cluster].Server = "https://" + member.Uplink.Address
	})
	return enrolment
}

// startAgent turns a member to pull mode.
func (f *Testbed) startAgent(ctx context.Context, member *Member, flags []string) {
	GinkgoHelper()
	hub, err := url.Parse(f.Hub.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	member.Uplink = harness.NewLink(hub.Host)
	enrolment, own := f.enrol(ctx, member), filepath.Join(f.Dir, member.Name, "agent.kubeconfig")

	member.Apply(ctx, manifest("v1", "ServiceAccount", "default", "agent", object{}), manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "agent", object{
		"roleRef":  object{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
		"subjects": []object{{"kind": "ServiceAccount", "namespace": "default", "name": "agent"}},
	}))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	Expect(member.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "agent"}}, request)).To(Succeed())
	rewrite(f.Kubeconfig(), own, func(config *clientcmdapi.Config) {
		config.CurrentContext = member.Name
		config.Clusters[member.Name].Server = "https://" + member.Link.Address
		config.AuthInfos[config.Contexts[member.Name].AuthInfo] = &clientcmdapi.AuthInfo{Token: request.Status.Token}
	})
	member.Agent = startProgram("agent-"+member.Name,
		append([]string{"agent", "--cluster-name", member.Name, "--hub-kubeconfig", enrolment, "--kubeconfig", own, "--leader-elect=false"}, flags...)...)
}

func rewrite(from, to string, edit func(*clientcmdapi.Config)) {
	GinkgoHelper()
	config, err := clientcmd.LoadFromFile(from)
	Expect(err).NotTo(HaveOccurred())
	edit(config)
	Expect(clientcmd.WriteToFile(*config, to)).To(Succeed())
}

const clock = "15:04:05.000"

// Record notes a step, with the revision by which to find it in the history.
func (f *Testbed) Record(text string) {
	fmt.Fprintf(f.journal, "%s %d %s\n", time.Now().Format(clock), f.Checker.Revision(), text)
}

// CatchUp waits until the checker has seen every write so far.
func (f *Testbed) CatchUp(ctx context.Context) {
	GinkgoHelper()
	var revision int64
	Eventually(ctx, func() (err error) { revision, err = f.Store.Revision(ctx); return err }).Should(Succeed())
	Eventually(ctx, f.Checker.Revision).Should(BeNumerically(">=", revision))
}

// WritesWithin waits for a time, and counts the write requests that the API servers received meanwhile. It leaves out Leases.
func (f *Testbed) WritesWithin(ctx context.Context, span time.Duration) map[string]int {
	GinkgoHelper()
	counts := map[string]int{}
	add := func(sign int) {
		clusters := []*retryingCluster{f.Hub}
		for _, member := range f.Members {
			clusters = append(clusters, member.retryingCluster)
		}
		for _, cluster := range clusters {
			for resource, count := range harness.Writes(ctx, cluster.Config) {
				if resource != "leases" {
					counts[resource+" in "+cluster.Name] += sign * count
				}
			}
		}
	}
	add(-1)
	pass(ctx, span)
	add(1)
	maps.DeleteFunc(counts, func(_ string, count int) bool { return count == 0 })
	return counts
}

// Crashes lists the panics and data races of the managers and agents.
func (f *Testbed) Crashes() (found []string) {
	for _, manager := range f.Managers {
		found = append(found, manager.Crashes()...)
	}
	for _, name := range pullMembers {
		found = append(found, f.Members[name].Agent.Crashes()...)
	}
	return found
}
