//go:build chart

package chart

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/navarch-io/navarch/test/harness"
)

// Release is an install of the chart, in a namespace of its own.
type Release struct {
	Namespace string
	// Chart and Flags are what helm is given.
	Chart string
	Flags []string
	// Hub is nil until Connect.
	Hub *Cluster
	// Shop is the namespace of its workload, on the hub and in the members.
	Shop string
	dir  string
}

// NewRelease prepares a release that lasts as long as the calling spec or container. The values have the form of --set.
func NewRelease(name string, values ...string) *Release {
	suffix := name + "-" + rand.String(4)
	r := &Release{Namespace: "navarch-" + suffix, Shop: "shop-" + suffix, Chart: "charts/navarch", dir: GinkgoT().TempDir()}
	r.Set(values...)
	DeferCleanup(func(ctx SpecContext) {
		Helm(ctx, "uninstall", "navarch", "-n", r.Namespace, "--ignore-not-found").OK()
		host.Kubectl(ctx, "delete", "namespace", r.Namespace, "--ignore-not-found").OK()
	})
	return r
}

// Set adds values for the next install or upgrade.
func (r *Release) Set(values ...string) {
	for _, value := range values {
		r.Flags = append(r.Flags, "--set", value)
	}
}

// Path names a file that goes with the release.
func (r *Release) Path(name string) string { return filepath.Join(r.dir, name) }

// Write writes a file at Path, and returns its path.
func (r *Release) Write(name, content string) string {
	GinkgoHelper()
	Expect(os.WriteFile(r.Path(name), []byte(content), 0o600)).To(Succeed())
	return r.Path(name)
}

// Helm prepares an install or upgrade.
func (r *Release) Helm(ctx context.Context, verb string, more ...string) *Command {
	return Helm(ctx, slices.Concat([]string{verb, "navarch", r.Chart, "-n", r.Namespace, "--create-namespace", "--wait", "--timeout=8m"}, r.Flags, more)...)
}

// Uninstall returns once the Pods are gone.
func (r *Release) Uninstall(ctx context.Context) {
	GinkgoHelper()
	Helm(ctx, "uninstall", "navarch", "-n", r.Namespace, "--wait").OK()
	Eventually(ctx, r.Pods).WithArguments("").Should(BeEmpty())
}

// Kubectl prepares a run of kubectl in the release's namespace of the host.
func (r *Release) Kubectl(ctx context.Context, args ...string) *Command {
	return host.Kubectl(ctx, append([]string{"-n", r.Namespace}, args...)...)
}

// Navarch is the same for navarch.
func (r *Release) Navarch(ctx context.Context, args ...string) *Command {
	return Navarch(ctx, append([]string{"-n", r.Namespace}, args...)...)
}

// Connect gets an administrator's kubeconfig.
func (r *Release) Connect(ctx context.Context, flags ...string) {
	GinkgoHelper()
	r.Hub = connect(r.Write("hub.yaml", r.Navarch(ctx, append([]string{"kubeconfig"}, flags...)...).OK()))
}

// URL is the hub's inside the host cluster.
func (r *Release) URL(ctx context.Context) string {
	GinkgoHelper()
	return "https://" + net.JoinHostPort(Get[corev1.Service](ctx, Default, host, r.Namespace, "navarch-apiserver").Spec.ClusterIP, "443")
}

// Redial points the kubeconfig at the hub's present Service, and keeps its credentials.
func (r *Release) Redial(ctx context.Context) {
	GinkgoHelper()
	if r.Hub != host {
		held, err := os.ReadFile(r.Hub.Shell.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		r.Hub = connect(r.Write("hub.yaml", strings.ReplaceAll(string(held), r.Hub.Config.Host, r.URL(ctx))))
	}
}

// Pods lists those of a component, or with "" all.
func (r *Release) Pods(ctx context.Context, component string) []corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(host.List(ctx, &pods, client.InNamespace(r.Namespace))).To(Succeed())
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return component != "" && pod.Labels["app.kubernetes.io/component"] != component
	})
}

// Lives counts each container's restarts, by the UID of its Pod. It stays the same while nothing stops.
func (r *Release) Lives(ctx context.Context, component string) map[string]int32 {
	lives := map[string]int32{}
	for _, pod := range r.Pods(ctx, component) {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			lives[fmt.Sprintf("%s/%s (%s)", pod.Name, status.Name, pod.UID)] = status.RestartCount
		}
	}
	return lives
}

// Settle waits until every Pod is ready, and none is on its way out.
func (r *Release) Settle(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, r.Pods).WithArguments("").WithTimeout(6 * time.Minute).Should(HaveEach(And(
		HaveField("DeletionTimestamp", BeNil()),
		HaveField("Status.Conditions", ContainElement(And(HaveField("Type", corev1.PodReady), HaveField("Status", corev1.ConditionTrue)))))))
}

// Left names what is in the namespace, but for what Kubernetes puts in each.
func (r *Release) Left(ctx context.Context) []string {
	all := r.Kubectl(ctx, "get", "all,secrets,configmaps,pvc,serviceaccounts,roles,rolebindings,networkpolicies,pdb,leases", "-o", "name").OK()
	return slices.DeleteFunc(strings.Fields(all), func(name string) bool {
		return name == "configmap/kube-root-ca.crt" || name == "serviceaccount/default"
	})
}

// Join joins both members.
func (r *Release) Join(ctx context.Context) {
	GinkgoHelper()
	r.Hub.Join(ctx, m1).OK()
	r.Hub.Join(ctx, m2).OK()
	r.AwaitMembers(ctx)
}

// AwaitMembers waits until both members are ready.
func (r *Release) AwaitMembers(ctx context.Context) {
	GinkgoHelper()
	for _, member := range []*Cluster{m1, m2} {
		Await(ctx, r.Hub, "", member.Name, func(g Gomega, cluster *clusterv1alpha1.Cluster) {
			g.Expect(meta.IsStatusConditionTrue(cluster.Status.Conditions, "Ready")).To(BeTrue(), "%v", cluster.Status.Conditions)
		})
	}
}

const (
	password = "correct-horse-battery"
	shop     = `
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s, labels: {navarch.io/auto-propagate: "true"}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: all, namespace: %[1]s}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: Secret}]
  placement: {clusterAffinity: {clusterNames: [member1, member2]}}
---
apiVersion: v1
kind: Secret
metadata: {name: web, namespace: %[1]s}
stringData: {password: ` + password + `}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:first"}]}
`
)

// Propagate sends a Deployment and a Secret to both members.
func (r *Release) Propagate(ctx context.Context) {
	GinkgoHelper()
	r.Hub.Kubectl(ctx, "apply", "-f", "-").Stdin(fmt.Sprintf(shop, r.Shop)).OK()
	r.AwaitImage(ctx, "first")
	Await[corev1.Secret](ctx, m2, r.Shop, "web")
}

// Deliver changes the Deployment's tag, and waits until both members have that.
func (r *Release) Deliver(ctx context.Context, tag string) {
	GinkgoHelper()
	Eventually(ctx, r.SetImage).WithArguments(tag).Should(Succeed())
	r.AwaitImage(ctx, tag)
}

// SetImage makes one attempt at the change.
func (r *Release) SetImage(ctx context.Context, tag string) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"web:%s"}]}}}}`, tag)
	return r.Hub.Patch(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: r.Shop, Name: "web"}}, client.RawPatch("application/strategic-merge-patch+json", patch))
}

// AwaitImage waits until both members have a tag.
func (r *Release) AwaitImage(ctx context.Context, tag string) {
	GinkgoHelper()
	Await(ctx, m1, r.Shop, "web", hasTag(tag))
	Await(ctx, m2, r.Shop, "web", hasTag(tag))
}

func hasTag(tag string) func(Gomega, *appsv1.Deployment) {
	return func(g Gomega, web *appsv1.Deployment) {
		g.Expect(web.Spec.Template.Spec.Containers[0].Image).To(Equal("web:" + tag))
	}
}

// Copies identifies the workload's objects in the members, and their versions.
func (r *Release) Copies(ctx context.Context) string {
	return r.copiesIn(ctx, m1) + r.copiesIn(ctx, m2)
}

func (r *Release) copiesIn(ctx context.Context, member *Cluster) string {
	return member.Kubectl(ctx, "get", "deployments,secrets", "-n", r.Shop, "-o", `jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.uid} {.metadata.resourceVersion}{"\n"}{end}`).OK()
}

// timed puts the time that something takes into the suite's output.
func timed(what string, do func()) {
	began := time.Now()
	do()
	AddReportEntry(what, time.Since(began).Round(time.Second).String())
}
