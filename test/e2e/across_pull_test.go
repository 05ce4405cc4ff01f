package e2e

import (
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	It("keeps its replicas through a migration, and is answered for by the hub", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		navarch := func(args ...string) *Command { return fleet.Navarch(ctx, append([]string{"-n", ns}, args...)...) }
		DeferCleanup(func(ctx SpecContext) {
			hub.Kubectl(ctx, "delete", "-n", ns, "--ignore-not-found", "--wait=false", "deployment/web", "cluster/edge").OK()
			AwaitGone[clusterv1alpha1.Cluster](ctx, hub, "", "edge")
		})
		migrated := navarch("migrate", "-f", "-", "--yes", "--wait", "45s").Stdin(strings.ReplaceAll(pulledExport, "SHOP", ns)).Finish()
		Expect(migrated).To(gexec.Exit(1))
		Expect(migrated.Out).To(gbytes.Say("(?s)`navarch join edge --mode pull`.*edge is not taken over"), string(migrated.Err.Contents()))
		Expect(Get[clusterv1alpha1.Cluster](ctx, Default, hub, "", "edge").Annotations).To(HaveKey("navarch.io/paused"))
		binding := Get[Binding](ctx, Default, hub, ns, "web-deployment")
		Expect(shares(binding)).To(Equal(map[string]int32{"edge": 2}))

		By("reporting as its agent would")
		Expect(hub.Status().Patch(ctx, &worksOf(ctx, Default, binding)[0], client.RawPatch(types.MergePatchType, []byte(`{"status":{
			"conditions":[{"type":"Applied","status":"True","reason":"AppliedSuccessful","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}],
			"manifestStatuses":[{"health":"Healthy","status":{"readyReplicas":2},
				"identifier":{"ordinal":0,"group":"apps","version":"v1","kind":"Deployment","resource":"deployments","namespace":"`+ns+`","name":"web"}}]}}`)))).To(Succeed())

		listed := navarch("get", "all", "-l", "app=web").Finish()
		Expect(listed).To(gexec.Exit(0))
		Expect(listed.Err).To(gbytes.Say("edge: it is in pull mode, so this is what the hub knows"))
		Expect(tableLines(string(listed.Out.Contents()))).To(HaveExactElements("CLUSTER NAME APPLIED HEALTH SENT", HavePrefix("edge deployment.apps/web True Healthy")))
		Expect(navarch("get", "deploy/web", "-C", "edge", "-o", `jsonpath={.status.readyReplicas} {.metadata.annotations.navarch\.io/answered-by}`).OK()).To(Equal("2 hub"))
		Expect(navarch("get", "deploy", "-C", "edge", "-l", "app=other").OK()).To(BeEmpty())
		Expect(navarch("describe", "deploy/web").OK()).To(MatchRegexp(`(?s)=== edge ===.*Health: +Healthy.*readyReplicas: 2`))
		Expect(navarch("logs", "deploy/web", "-C", "edge").Fails()).To(ContainSubstring(`it is in pull mode, so the hub has no credential for it; add a context "edge"`))
		Expect(doctorSays(ctx)).To(ContainElements(HavePrefix("members error edge: its agent does not report"), HavePrefix("members warning edge: it is paused")))
	})
})
