package e2e

import (
	"context"
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
)

// explanation is the output of `navarch explain -o json`.
type explanation struct {
	Policy, Placement string
	Unread            []string
	Members           []struct {
		Name, Code, Verdict string
		Room, Share         int32
	}
}

func explanationOf(ctx context.Context, args ...string) (found explanation) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(fleet.Navarch(ctx, append([]string{"explain", "-o", "json"}, args...)...).OK()), &found)).To(Succeed())
	return found
}

var _ = Describe("navarch explain", func() {
	var ns string
	explain := func(ctx context.Context, args ...string) func() string {
		return func() string { return fleet.Navarch(ctx, append([]string{"explain", "-n", ns}, args...)...).OK() }
	}
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("says which policy won and why the others lost, and each member's verdict, share, room and overrides", func(ctx SpecContext) {
		hub.Make(ctx, newConfigMap(ns, "settings", "v"))
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(plannedPolicy(`priority: 5, propagateDeps: true, placement: {
  clusterAffinities: [{affinityName: first, clusterNames: [typo]}, {affinityName: second, exclude: [member3]}],
  replicaScheduling: {replicaDivisionPreference: Aggregated}}`) +
			plannedOverride("member1", "{labelsOverrider: [{operator: add, value: {a: b}}]}") +
			plannedDeployment(4, `containers: [{name: main, image: "app:1", resources: {requests: {cpu: 5}}, envFrom: [{configMapRef: {name: settings}}]}]`)).OK()
		Await(ctx, hub, ns, "web", hasReady(4))
		hub.Make(ctx, newPolicy(ns, "weaker", on(), deployments), newPolicy(ns, "typo", on(), Selector{APIVersion: "apps/v1", Kind: "Deployment", Name: "wbe"}))

		Eventually(ctx, explain(ctx, "deploy/web")).Should(And(
			MatchRegexp(`Policy: PropagationPolicy %s/web\n`, ns),
			MatchRegexp(`/weaker +loses: has the lower priority, 0 against 5`),
			MatchRegexp(`/typo +near miss: selects the name wbe, not web`),
			MatchRegexp(`group first +0 of 3 members fit.*\n +group second +is in use`),
			MatchRegexp(`member1 +placed +2 +1 \(then it lacks cpu.*OverridePolicy %s/local\n`, ns),
			MatchRegexp(`member3 +is outside the cluster affinity.* +- +3 \(then it lacks cpu`)))
		AddReportEntry("explain", explain(ctx, "deploy/web")(), ReportEntryVisibilityFailureOrVerbose)
		placed := shares(Get[Binding](ctx, Default, hub, ns, "web-deployment"))
		for _, member := range explanationOf(ctx, "deployment", "web", "-n", ns).Members {
			Expect(member.Share).To(Equal(placed[member.Name]))
		}
		Expect(explain(ctx, "cm/settings")()).To(And(ContainSubstring("Required by: web-deployment"), MatchRegexp(`member2 +a workload there needs it`)))

		By("making do with a tenant's rights")
		subjects := []rbacv1.Subject{{Kind: "User", Name: ns}}
		role := func(name string) rbacv1.RoleRef { return rbacv1.RoleRef{Kind: "ClusterRole", Name: name} }
		hub.Make(ctx,
			&rbacv1.ClusterRole{ObjectMeta: named("", ns+"-own"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}}},
			&rbacv1.ClusterRole{ObjectMeta: named("", ns), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"cluster.karmada.io"}, Resources: []string{"clusters"}, Verbs: []string{"get", "list"}}}},
			&rbacv1.RoleBinding{ObjectMeta: named(ns, "tenant"), Subjects: subjects, RoleRef: role(ns + "-own")},
			&rbacv1.ClusterRoleBinding{ObjectMeta: named("", ns), Subjects: subjects, RoleRef: role(ns)})
		Eventually(ctx, func() int {
			return fleet.Navarch(ctx, "explain", "deploy/web", "-n", ns, "--as", ns).Finish().ExitCode()
		}).Should(BeZero())
		tenant := explanationOf(ctx, "deploy/web", "-n", ns, "--as", ns)
		Expect(tenant.Policy).To(HaveSuffix("/web"))
		Expect(tenant.Unread).To(ContainElement("the members' capacity"))
		Expect(tenant.Members).To(HaveExactElements(HaveField("Share", placed[m1.Name]), HaveField("Share", placed[m2.Name]), HaveField("Verdict", ContainSubstring("outside"))))
	})

	It("says why an object goes nowhere", func(ctx SpecContext) {
		hub.Kubectl(ctx, "apply", "-n", ns, "-f", "-").Stdin(plannedPolicy("placement: {replicaScheduling: {weightPreference: {dynamicWeight: AvailableReplicas}}}") +
			plannedDeployment(1, `containers: [{name: main, image: "app:1", resources: {limits: {example.com/widget: 1}}}]`)).OK()
		hub.Make(ctx, newConfigMap(ns, "alone", "v"), newPolicy(ns, "plural", on(), Selector{APIVersion: "v1", Kind: "ConfigMaps"}))

		Eventually(ctx, explain(ctx, "deploy/web")).Should(And(
			ContainSubstring("Placement: 0 of 3 members fit: 3 have no suitable Node with example.com/widget"), MatchRegexp(`member2 +has no suitable Node with example.com/widget`)))
		Expect(explain(ctx, "cm/alone")()).To(And(
			ContainSubstring("Policy: none: no policy selects it"), MatchRegexp(`/plural +near miss: selects the kind ConfigMaps, not ConfigMap`)))
		Expect(explain(ctx, "ns/"+ns)()).To(ContainSubstring("every member, because it is a Namespace"))
		Expect(explain(ctx, "ns/navarch-system")()).To(ContainSubstring("no policy can claim it, as its namespace belongs to the control plane"))
		Expect(fleet.Navarch(ctx, "explain", "deploy/absent", "-n", ns).Fails()).To(ContainSubstring("the hub has no Deployment " + ns + "/absent"))
		Expect(fleet.Navarch(ctx, "explain").Fails()).To(ContainSubstring("KIND/NAME"))
	})
})
