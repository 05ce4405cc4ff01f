//go:build chart

package chart

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	. "github.com/navarch-io/navarch/test/harness"
)

// The steps that the chart's forms share. Each takes a release whose workload has been propagated.

func leader(ctx context.Context, g Gomega, r *Release) string {
	return *Get[coordinationv1.Lease](ctx, g, r.Hub, "navarch-system", "navarch-manager").Spec.HolderIdentity
}

func killLeader(ctx context.Context, r *Release) {
	GinkgoHelper()
	old := leader(ctx, Default, r)
	pod, _, _ := strings.Cut(old, "_")
	Kill(ctx, r.Namespace, pod)
	timed("Delivery resumed after the leader was killed in", func() { r.Deliver(ctx, "after-kill") })
	Expect(leader(ctx, Default, r)).NotTo(Equal(old))
	r.Settle(ctx)
}

const nextVersion = "99.0.0"

var nextImageLoaded bool

// nextChart packages a later version, whose CRDs have a new field and are together above what a ConfigMap or Secret holds.
func nextChart(ctx context.Context, r *Release) string {
	GinkgoHelper()
	if !nextImageLoaded {
		replace := map[string]string{}
		for _, name := range []string{"policy.karmada.io_propagationpolicies", "policy.karmada.io_clusterpropagationpolicies", "work.karmada.io_works", "cluster.karmada.io_clusters"} {
			path, err := filepath.Abs("crds/" + name + ".yaml")
			Expect(err).NotTo(HaveOccurred())
			text, err := os.ReadFile(path)
			Expect(err).NotTo(HaveOccurred())
			var crd apiextensionsv1.CustomResourceDefinition
			Expect(yaml.Unmarshal(text, &crd)).To(Succeed())
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["later"] = apiextensionsv1.JSONSchemaProps{
				Type: "string", Description: strings.Repeat("long ", 60_000),
			}
			text, err = yaml.Marshal(crd)
			Expect(err).NotTo(HaveOccurred())
			replace[path] = r.Write(name, string(text))
		}
		overlay, err := json.Marshal(map[string]any{"Replace": replace})
		Expect(err).NotTo(HaveOccurred())
		LoadImage(ctx, nextVersion, "-overlay="+r.Write("overlay.json", string(overlay)))
		nextImageLoaded = true
	}
	Helm(ctx, "package", "charts/navarch", "--version", nextVersion, "--app-version", nextVersion, "--destination", r.Path("")).OK()
	return r.Path("navarch-" + nextVersion + ".tgz")
}

func upgrade(ctx context.Context, r *Release) {
	GinkgoHelper()
	secrets := func() string {
		return r.Kubectl(ctx, "get", "secrets", "-l", "app.kubernetes.io/name=navarch", "-o", "jsonpath={.items[*].metadata.resourceVersion}").OK()
	}
	pods := func() string { return r.Kubectl(ctx, "get", "pods", "-o", "jsonpath={.items[*].metadata.uid}").OK() }
	secretsBefore, podsBefore, copies := secrets(), pods(), r.Copies(ctx)

	By("upgrading with the same values, which replaces no Pod")
	r.Helm(ctx, "upgrade").OK()
	Expect(pods()).To(Equal(podsBefore))

	By("upgrading to a version with larger CRDs")
	later := []string{"patch", "propagationpolicy", "all", "-n", r.Shop, "--type=merge", "-p", `{"spec":{"later":"kept"}}`, "--dry-run=server", "-o", "jsonpath={.spec.later}"}
	Expect(r.Hub.Kubectl(ctx, later...).OK()).To(BeEmpty())
	r.Chart = nextChart(ctx, r)
	timed("Upgrade time", func() { r.Helm(ctx, "upgrade").OK() })
	r.Settle(ctx)
	Expect(r.Hub.Kubectl(ctx, later...).OK()).To(Equal("kept"))
	Expect(len(r.Hub.Kubectl(ctx, "get", "crds", "-o", "yaml").OK())).To(BeNumerically(">", 1<<20))

	By("keeping certificates, members and their objects")
	Expect(secrets()).To(Equal(secretsBefore))
	r.AwaitMembers(ctx)
	Expect(r.Copies(ctx)).To(Equal(copies))
	r.Deliver(ctx, "after-upgrade")
}

// restore leaves the backup in the release's hub.zip.
func restore(ctx context.Context, r *Release) {
	GinkgoHelper()
	r.Deliver(ctx, "backed-up")
	timed("Backup time", func() { r.Navarch(ctx, "backup", r.Path("hub.zip")).OK() })
	Expect(os.Stat(r.Path("hub.zip"))).To(HaveField("Mode()", os.FileMode(0o600)))

	By("going on after the backup")
	r.Deliver(ctx, "newer")
	r.Hub.Kubectl(ctx, "create", "secret", "generic", "newer", "-n", r.Shop).OK()
	Await[corev1.Secret](ctx, m1, r.Shop, "newer")
	Await[corev1.Secret](ctx, m2, r.Shop, "newer")
	copies, seen := r.copiesIn(ctx, m2), Get[corev1.Secret](ctx, Default, r.Hub, r.Shop, "newer").ResourceVersion

	By("restoring")
	timed("Restore time", func() { r.Navarch(ctx, "restore", r.Path("hub.zip")).Stdin("y\n").OK() })
	r.Settle(ctx)
	Await(ctx, r.Hub, r.Shop, "web", hasTag("backed-up"))
	Expect(Exists[corev1.Secret](ctx, r.Hub, r.Shop, "newer")).To(BeFalse())
	Expect(Get[corev1.Secret](ctx, Default, r.Hub, r.Shop, "web").Data).To(HaveKeyWithValue("password", []byte(password)))

	By("raising the revision above any that a client has seen, and compacting those")
	var now corev1.SecretList
	Expect(r.Hub.List(ctx, &now, client.InNamespace(r.Shop))).To(Succeed())
	seenNumber, err := strconv.Atoi(seen)
	Expect(err).NotTo(HaveOccurred())
	Expect(strconv.Atoi(now.ResourceVersion)).To(BeNumerically(">", seenNumber+100_000))
	err = r.Hub.List(ctx, &now, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: seen, ResourceVersionMatch: metav1.ResourceVersionMatchExact}})
	Expect(err).To(MatchError(apierrors.IsResourceExpired, "IsResourceExpired"))

	By("rolling no member back, while a manager runs and status flows")
	awaitStatusFlow(ctx, r)
	Consistently(ctx, func(g Gomega) { hasTag("newer")(g, Get[appsv1.Deployment](ctx, g, m1, r.Shop, "web")) }).Should(Succeed())
	Expect(r.copiesIn(ctx, m2)).To(Equal(copies))

	By("saying what resuming changes, and deleting nothing that the backup does not know")
	Expect(r.Hub.Navarch(ctx, "resume", "--all", "--yes", "--wait=90s").OK()).To(ContainSubstring("web"))
	r.AwaitImage(ctx, "backed-up")
	Expect(Exists[corev1.Secret](ctx, m1, r.Shop, "newer")).To(BeTrue())
	Expect(Get[corev1.Secret](ctx, Default, host, r.Namespace, "navarch-keys").Annotations).NotTo(HaveKey("navarch.io/restored"), "the next start would pause again")
}

var reported = 100

// awaitStatusFlow shows that a manager leads and watches member1. It waits until a status from there reaches the hub.
func awaitStatusFlow(ctx context.Context, r *Release) {
	GinkgoHelper()
	reported++
	m1.Kubectl(ctx, "patch", "deployment", "web", "-n", r.Shop, "--subresource=status", "-p", fmt.Sprintf(`{"status":{"replicas":%d}}`, reported)).OK()
	Eventually(ctx, func() string {
		return r.Hub.Kubectl(ctx, "get", "resourcebinding", "web-deployment", "-n", r.Shop, "-o", "jsonpath={.status.aggregatedStatus}").OK()
	}).Should(ContainSubstring(`"replicas":%d`, reported))
}

func reinstall(ctx context.Context, r *Release, kept ...string) {
	GinkgoHelper()
	copies, template := r.Copies(ctx), Get[appsv1.Deployment](ctx, Default, r.Hub, r.Shop, "web").UID
	r.Uninstall(ctx)
	Eventually(ctx, r.Left).Should(ConsistOf(kept))
	Expect(host.Kubectl(ctx, "get", "mutatingwebhookconfigurations,validatingwebhookconfigurations,apiservices,clusterrolebindings", "-o", "wide").OK()).
		NotTo(MatchRegexp(`webhookconfiguration|` + r.Namespace))
	Expect(r.Copies(ctx)).To(Equal(copies))

	timed("Reinstall time", func() { r.Helm(ctx, "install").OK() })
	r.Redial(ctx)
	Expect(Await[appsv1.Deployment](ctx, r.Hub, r.Shop, "web").UID).To(Equal(template))
	Expect(Get[corev1.Secret](ctx, Default, r.Hub, r.Shop, "web").Data).To(HaveKeyWithValue("password", []byte(password)))
	Expect(r.Copies(ctx)).To(Equal(copies))
	r.Deliver(ctx, "after-reinstall")
}
