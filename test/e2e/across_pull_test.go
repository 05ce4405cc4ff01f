package e2e

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

const pulledExport = `
{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: edge}, spec: {id: edge-id, syncMode: Pull, secretRef: {namespace: karmada-cluster, name: edge}}}
---
{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: web, namespace: SHOP},
 spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], placement: {clusterAffinity: {clusterNames: [edge, member1]}, replicaScheduling: {}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: SHOP, labels: {app: web}},
 spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: "app:1"}]}}}}
---
{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding,
 metadata: {name: web-deployment, namespace: SHOP, annotations: {propagationpolicy.karmada.io/name: web, propagationpolicy.karmada.io/namespace: SHOP}},
 spec: {resource: {apiVersion: apps/v1, kind: Deployment, name: web, namespace: SHOP}, replicas: 2, clusters: [{name: edge, replicas: 2}]}}
`

var _ = Describe("A pull member that commands cannot dial", func() {
	var ns, export string
	navarch := func(ctx context.Context, args ...string) *Command {
		return fleet.Navarch(ctx, append([]string{"-n", ns}, args...)...)
	}
	migrate := func(ctx context.Context, args ...string) *Command {
		return navarch(ctx, append([]string{"migrate", "-f", "-", "--yes", "--wait", "45s"}, args...)...).Stdin(export)
	}
	BeforeEach(func(ctx SpecContext) {
		ns = fleet.Namespace(ctx)
		export = strings.ReplaceAll(pulledExport, "SHOP", ns)
		DeferCleanup(func(ctx SpecContext) {
			hub.Kubectl(ctx, "delete", "-n", ns, "--ignore-not-found", "deployment/web").OK()
			fleet.Navarch(ctx, "unjoin", "edge", "--yes", "--force", "--wait", "3s").OK()
			AwaitGone[clusterv1alpha1.Cluster](ctx, hub, "", "edge")
		})
	})

	It("keeps its replicas through a migration, and is not known to be well while it has no agent", func(ctx SpecContext) {
		migrated := migrate(ctx).Finish()
		Expect(migrated).To(gexec.Exit(1))
		Expect(migrated.Out).To(gbytes.Say("(?s)`navarch join edge --mode pull`.*edge is not taken over"), string(migrated.Err.Contents()))
		binding := Get[Binding](ctx, Default, hub, ns, "web-deployment")
		Expect(shares(binding)).To(Equal(map[string]int32{"edge": 2}))

		By("not passing off an old report as the present")
		Expect(hub.Status().Patch(ctx, &worksOf(ctx, Default, binding)[0], client.RawPatch(types.MergePatchType, []byte(`{"status":{
			"conditions":[{"type":"Applied","status":"True","reason":"AppliedSuccessful","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`)))).To(Succeed())
		listed := navarch(ctx, "get", "all", "-l", "app=web").Finish()
		Expect(listed).To(gexec.Exit(1))
		Expect(listed.Err).To(gbytes.Say("(?s)edge: it is in pull mode, so this is what the hub knows.*its agent does not report it ready"))
		Expect(tableLines(string(listed.Out.Contents()))).To(HaveExactElements("CLUSTER NAME APPLIED HEALTH SENT", HavePrefix("edge deployment.apps/web Unknown Unknown")))
		Expect(navarch(ctx, "logs", "deploy/web", "-C", "edge").Fails()).To(ContainSubstring(`it is in pull mode, so the hub has no credential for it; add a context "edge"`))
		Expect(doctorSays(ctx)).To(ContainElements(HavePrefix("members error edge: its agent does not report"), HavePrefix("members warning edge: it is paused")))

		By("counting as handed over once someone has resumed it")
		fleet.Navarch(ctx, "resume", "edge", "--yes", "--force", "--wait", "1s").OK()
		Expect(migrate(ctx).OK()).To(ContainSubstring("edge was taken over earlier"))
	})

	It("is taken over once it has joined, and is answered for by the hub", Label("long"), func(ctx SpecContext) {
		old := StartFleet(ctx, sandbox.Options{Members: 1, Empty: true})
		edge := old.Members[0]
		export = strings.Replace(export, "edge-id", string(Get[corev1.Namespace](ctx, Default, edge, "", "kube-system").UID), 1)
		web := newDeployment(ns, "web", 2)
		web.Labels = map[string]string{"app": "web"}
		deliverAsKarmada(ctx, edge, "edge", &corev1.Namespace{ObjectMeta: named("", ns)}, web)
		Await(ctx, edge, ns, "web", hasReady(2))
		before := runningSince(ctx, edge, ns)
		Expect(migrate(ctx).Fails()).To(ContainSubstring("not taken over yet: edge"))

		both, enrolment := withContext(hubOnlyKubeconfig(), "edge", edge.Config.Host, edge), filepath.Join(GinkgoT().TempDir(), "enrolment")
		fleet.Navarch(ctx, "join", "edge", "--mode", "pull", "--cluster-kubeconfig", both, "--enrolment-out", enrolment).OK()
		Run(ctx, nil, programs.Manager, slices.Concat([]string{
			"agent", "--cluster-name", "edge", "--hub-kubeconfig", enrolment, "--kubeconfig", both, "--context", "edge", "--metrics-bind-address=0", "--health-probe-bind-address=0",
		}, quickManager, []string{patientLease})...).Start()
		fleet.AwaitReady(ctx, &Cluster{Name: "edge"}, true)
		Expect(migrate(ctx, "--kubeconfig", both).OK()).To(ContainSubstring("edge is taken over. Objects adopted in place: 1."))
		Await(ctx, hub, ns, "web", hasReady(2))
		Expect(runningSince(ctx, edge, ns)).To(Equal(before))

		Expect(tableLines(navarch(ctx, "get", "deploy").OK())).To(ContainElement(HavePrefix("edge web True Healthy")))
		Expect(navarch(ctx, "get", "deploy/web", "-C", "edge", "-o", `jsonpath={.status.readyReplicas} {.metadata.annotations.navarch\.io/answered-by}`).OK()).To(Equal("2 hub"))
		Expect(navarch(ctx, "get", "deploy", "-C", "edge", "-l", "app=other").OK()).To(BeEmpty())
		Expect(navarch(ctx, "describe", "deploy/web").OK()).To(MatchRegexp(`(?s)=== edge ===.*Health: +Healthy.*readyReplicas: 2`))
		Expect(navarch(ctx, "get", "pods", "-C", "edge", "--kubeconfig", both).OK()).To(ContainSubstring("Running"))
	})
})
