package e2e

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// pullFleet has the bare members member1, which pulls, and member2, which does not. Both have the Deployment shop/web.
type pullFleet struct {
	*Fleet
	pulled, pushed *Cluster
}

const pullSpace = "shop"

func startPullFleet(ctx context.Context) *pullFleet {
	GinkgoHelper()
	f := &pullFleet{Fleet: StartFleet(ctx, sandbox.Options{Members: 2, Bare: true, Pull: []string{"member1"}})}
	f.pulled, f.pushed = f.Members[0], f.Members[1]
	f.Hub.Make(ctx, &corev1.Namespace{ObjectMeta: named("", pullSpace)}, newPolicy(pullSpace, "all", on(f.pulled, f.pushed), deployments, configMaps), newDeployment(pullSpace, "web", 2))
	for _, member := range f.Members {
		f.reportReady(ctx, member, 2)
	}
	Await(ctx, f.Hub, pullSpace, "web", hasReady(4))
	return f
}

// reportReady does what a bare member has no controller for.
func (f *pullFleet) reportReady(ctx context.Context, member *Cluster, ready int32) {
	GinkgoHelper()
	web := Await[appsv1.Deployment](ctx, member, pullSpace, "web")
	patch := client.MergeFrom(web.DeepCopy())
	web.Status = appsv1.DeploymentStatus{ObservedGeneration: web.Generation, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: ready, AvailableReplicas: ready}
	Expect(member.Status().Patch(ctx, web, patch)).To(Succeed())
}

// report adds the end of the logs to a failed spec.
func (f *pullFleet) report() {
	if f != nil && CurrentSpecReport().Failed() {
		AddReportEntry("Logs", "manager:\n"+lastLines(f.ManagerLog())+"\nagent:\n"+lastLines(f.AgentLog(f.pulled)), ReportEntryVisibilityFailureOrVerbose)
	}
}

// enrolment joins a name in pull mode, and returns the file for its agent.
func (f *pullFleet) enrolment(ctx context.Context, name string, flags ...string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "enrolment")
	Expect(f.Navarch(ctx, append([]string{"join", name, "--mode", "pull", "--enrolment-out", path}, flags...)...).OK()).To(ContainSubstring("navarch-manager agent --cluster-name " + name))
	return path
}

// agent prepares a run of an agent in a cluster.
func (f *pullFleet) agent(ctx context.Context, name, enrolment string, in *Cluster, flags ...string) *Command {
	return Run(ctx, nil, programs.Manager, slices.Concat([]string{
		"agent", "--cluster-name", name, "--hub-kubeconfig", enrolment, "--kubeconfig", f.Kubeconfig(), "--context", in.Name,
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
	}, quickManager, []string{patientLease}, flags)...)
}

// certificate is the Secret in which a member's agent keeps its credential.
func (f *pullFleet) certificate(ctx context.Context, member *Cluster) *corev1.Secret {
	GinkgoHelper()
	return Await(ctx, member, "karmada-cluster", "navarch-agent-"+member.Name+"-credential", func(g Gomega, s *corev1.Secret) { g.Expect(s.Data).To(HaveKey("tls.crt")) })
}

// asAgent is a client for the hub with the credentials of a member's agent.
func (f *pullFleet) asAgent(ctx context.Context, member *Cluster) *Cluster {
	GinkgoHelper()
	config, secret := rest.AnonymousClientConfig(f.Hub.Config), f.certificate(ctx, member)
	config.CertData, config.KeyData = secret.Data["tls.crt"], secret.Data["tls.key"]
	return f.as(config)
}

// asEnrolment is a client for the hub with the credentials of an enrolment.
func (f *pullFleet) asEnrolment(path string) *Cluster {
	GinkgoHelper()
	config, err := clientcmd.BuildConfigFromFlags("", path)
	Expect(err).NotTo(HaveOccurred())
	return f.as(config)
}

func (f *pullFleet) as(config *rest.Config) *Cluster {
	GinkgoHelper()
	config.QPS = -1
	c, err := client.NewWithWatch(config, client.Options{Scheme: f.Hub.Scheme(), Mapper: f.Hub.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return &Cluster{WithWatch: c, Name: "the hub", Config: config}
}

// linkToHub has member1's agent dial the hub through a Link, until the spec ends.
func (f *pullFleet) linkToHub(ctx context.Context) *Link {
	GinkgoHelper()
	server, err := url.Parse(f.Hub.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	link := NewLink(server.Host)
	Expect(f.Route(ctx, f.pulled.Name, "hub", "https://"+link.Address)).To(Succeed())
	DeferCleanup(func(ctx SpecContext) { Expect(f.Route(ctx, f.pulled.Name, "hub", f.Hub.Config.Host)).To(Succeed()) })
	return link
}

// deliver shows that a member is served, by a ConfigMap that reaches it and whose status comes back.
func (f *pullFleet) deliver(ctx context.Context, member *Cluster, name string) {
	GinkgoHelper()
	f.Hub.Make(ctx, newConfigMap(pullSpace, name, "1"))
	Await[corev1.ConfigMap](ctx, member, pullSpace, name)
	Await(ctx, f.Hub, pullSpace, name+"-configmap", func(g Gomega, b *Binding) { g.Expect(entry(g, b, member)).To(HaveField("Applied", true)) })
}

func (f *pullFleet) awaitReadiness(ctx context.Context, member *Cluster, status metav1.ConditionStatus, taints ...string) {
	GinkgoHelper()
	Await(ctx, f.Hub, "", member.Name, func(g Gomega, c *clusterv1alpha1.Cluster) {
		g.Expect(c.Status.Conditions).To(haveCondition("Ready", status))
		var keys []string
		for _, taint := range c.Spec.Taints {
			keys = append(keys, taint.Key)
		}
		g.Expect(keys).To(Equal(taints))
	})
}

// editedEnrolment writes a changed copy of an enrolment, and returns its path.
func editedEnrolment(path string, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	GinkgoHelper()
	config, err := clientcmd.LoadFromFile(path)
	Expect(err).NotTo(HaveOccurred())
	current := config.Contexts[config.CurrentContext]
	edit(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
	data, err := clientcmd.Write(*config)
	Expect(err).NotTo(HaveOccurred())
	path = filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(path, data, 0o600)).To(Succeed())
	return path
}
