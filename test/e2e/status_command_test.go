package e2e

import (
	"encoding/json"
	"syscall"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var _ = Describe("navarch status", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })
	status := func(ctx SpecContext, args ...string) func() string {
		return func() string { return fleet.Navarch(ctx, append([]string{"status"}, args...)...).OK() }
	}

	It("shows an object as a tree, with each error at its member", func(ctx SpecContext) {
		m2.Make(ctx, newDeployment(ns, "web", 1))
		hub.Make(ctx, newPolicy(ns, "spread", divided(2, 1, 1), deployments), newDeployment(ns, "web", 4))

		Eventually(ctx, status(ctx, "deploy/web", "-n", ns)).Should(MatchRegexp(`^Deployment %[1]s/web   3/4 ready, divided, healthy in 2 of 3 members
└─ PropagationPolicy %[1]s/spread
   └─ ResourceBinding %[1]s/web-deployment   Scheduled
      ├─ member1   Healthy, 2/2 ready   Work karmada-es-member1/web-\w+
      ├─ member2   Unknown +Work karmada-es-member2/web-\w+
      │    ✗ .*already exists in the member.*Overwrite.*
      └─ member3   Healthy, 1/1 ready   Work karmada-es-member3/web-\w+
$`, ns))

		By("giving the same as data")
		var data struct {
			Binding struct {
				Members []struct {
					Name    string
					Applied bool
				}
			}
		}
		Expect(json.Unmarshal([]byte(status(ctx, "deployments.apps", "web", "-n", ns, "-o", "json")()), &data)).To(Succeed())
		Expect(data.Binding.Members).To(HaveExactElements(HaveField("Applied", true), HaveField("Applied", false), HaveField("Applied", true)))

		By("serving a tenant who may read only Clusters and their own namespace")
		tenant := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: ns}}
		read := func(group, resource string) rbacv1.PolicyRule {
			return rbacv1.PolicyRule{Verbs: []string{"get", "list"}, APIGroups: []string{group}, Resources: []string{resource}}
		}
		hub.Make(ctx,
			&rbacv1.Role{ObjectMeta: named(ns, "tenant"), Rules: []rbacv1.PolicyRule{read("apps", "deployments"), read("work.karmada.io", "resourcebindings")}},
			&rbacv1.RoleBinding{ObjectMeta: named(ns, "tenant"), Subjects: tenant, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "tenant"}},
			&rbacv1.ClusterRole{ObjectMeta: named("", ns), Rules: []rbacv1.PolicyRule{read("cluster.karmada.io", "clusters")}},
			&rbacv1.ClusterRoleBinding{ObjectMeta: named("", ns), Subjects: tenant, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: ns}})
		Eventually(ctx, func() int { return hub.Kubectl(ctx, "get", "clusters", "--as", ns).Start().Wait("30s").ExitCode() }).Should(BeZero())
		Expect(status(ctx, "deploy/web", "-n", ns, "--as", ns)()).To(And(ContainSubstring("already exists"), Not(ContainSubstring("karmada-es-"))))
		Expect(status(ctx, "-n", ns, "--as", ns)()).To(MatchRegexp(`Deployment %s/web +member2 +.*already exists`, ns))
	})

	It("says why an object goes nowhere", func(ctx SpecContext) {
		ordered := newConfigMap(ns, "ordered", "v")
		ordered.Annotations = map[string]string{"navarch.io/status": "Average"}
		nowhere := newPolicy(ns, "nowhere", on(&Cluster{Name: "typo"}), configMaps)
		hub.Make(ctx, newDeployment(ns, "alone", 1), nowhere, newConfigMap(ns, "lost", "v"), ordered)

		Expect(status(ctx, "deploy/alone", "-n", ns)()).To(ContainSubstring("✗ no policy claims it"))
		Eventually(ctx, status(ctx, "cm/lost", "-n", ns)).Should(ContainSubstring("✗ 0 of 3 members fit: 3 are outside the cluster affinity"))
		Eventually(ctx, status(ctx, "cm/ordered", "-n", ns)).Should(ContainSubstring("use Sum or PerMember"))
		Eventually(ctx, status(ctx, "ns/"+ns)).Should(MatchRegexp(`sent to every member\n(.*member\d   Healthy   Work .*\n){3}$`))

		Expect(fleet.Navarch(ctx, "status", "deploy/absent", "-n", ns).Fails()).To(ContainSubstring("the hub has no Deployment " + ns + "/absent"))
		Expect(fleet.Navarch(ctx, "status", "gizmo/web").Fails()).To(ContainSubstring(`no kind "gizmo"`))
		Expect(fleet.Navarch(ctx, "status", "web").Fails()).To(ContainSubstring("KIND/NAME"))
	})

	It("lists the members and what is unhealthy, and prints what others wrote as plain text", func(ctx SpecContext) {
		hub.Make(ctx, newPolicy(ns, "third", on(m3), deployments), newDeployment(ns, "web", 1))
		Await(ctx, hub, ns, "web", hasReady(1))
		Eventually(ctx, status(ctx, "-n", ns)).Should(And(
			MatchRegexp(`member1 +True +v1\.\S+ +3/3 +\S+/24 +\S+/96Gi`), ContainSubstring("Objects propagated in "+ns+": 1. Nothing is unhealthy.")))

		work := &Work{ObjectMeta: named("karmada-es-member1", ns)}
		work.Spec.Workload.Manifests = []workv1alpha1.Manifest{{RawExtension: runtime.RawExtension{
			Raw: []byte(`{"apiVersion":"example.com/v1","kind":"Gizmo","metadata":{"name":"a\u001b[2Jb"}}`),
		}}}
		hub.Make(ctx, work)
		DeferCleanup(func(ctx SpecContext) { Expect(hub.Delete(ctx, work)).To(Succeed()) })
		fleet.Cut(m3, Refusing)
		Eventually(ctx, status(ctx)).Should(And(
			MatchRegexp(`member3 +False .*not-ready`),
			MatchRegexp(`Cluster member3 +member3 +ClusterNotReachable`),
			MatchRegexp(`ClusterNotReachable.*\n +Affects \d+ object.*\n +Next: run .navarch doctor`),
			MatchRegexp(`Work karmada-es-member1/%s +member1 +Gizmo a \[2Jb`, ns)))
		Eventually(ctx, status(ctx, "-n", ns)).Should(ContainSubstring("Affects 1 object: Deployment " + ns + "/web"))
	})

	It("follows an object with --watch, from before it exists until interrupted", func(ctx SpecContext) {
		watch := fleet.Navarch(ctx, "status", "deployment/web", "-n", ns, "--watch").Start()
		Eventually(watch.Err).Should(gbytes.Say("the hub has no Deployment"))
		hub.Make(ctx, newPolicy(ns, "spread", divided(1, 1, 1), deployments), newDeployment(ns, "web", 3))
		Eventually(watch).Should(gbytes.Say("3/3 ready, divided"))
		hub.Merge(ctx, &appsv1.Deployment{ObjectMeta: named(ns, "web")}, `{"spec":{"replicas":6}}`)
		Eventually(watch).Should(gbytes.Say("6/6 ready, divided"))
		Eventually(watch.Signal(syscall.SIGINT)).Should(gexec.Exit(0))
	})
})
