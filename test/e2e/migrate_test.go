package e2e

import (
	"context"
	"encoding/base64"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// karmadaExport is the documents of testdata/karmada.yaml, in which member1 is the shared fleet's.
func karmadaExport(ctx context.Context, ns, eastID, eastURL string, eastCA []byte, eastToken string) []string {
	GinkgoHelper()
	text, err := os.ReadFile("testdata/karmada.yaml")
	Expect(err).NotTo(HaveOccurred())
	return strings.Split(strings.NewReplacer(
		"SHOP", ns, "EAST_ID", eastID, "EAST_URL", eastURL,
		"EAST_CA", base64.StdEncoding.EncodeToString(eastCA), "EAST_TOKEN", base64.StdEncoding.EncodeToString([]byte(eastToken)),
		"MEMBER1_ID", Get[clusterv1alpha1.Cluster](ctx, Default, hub, "", m1.Name).Spec.ID, "MEMBER1_URL", m1.Config.Host,
	).Replace(string(text)), "\n---\n")
}

// exportWithout is an export that lacks the documents that have some text.
func exportWithout(documents []string, text string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(documents), func(d string) bool { return strings.Contains(d, text) }), "\n---\n")
}

// deliverAsKarmada creates objects in a member with the marks, and under the field manager, of Karmada's delivery.
func deliverAsKarmada(ctx context.Context, member *Cluster, name string, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		labels := map[string]string{"karmada.io/managed": "true", "work.karmada.io/permanent-id": "0b7e6f0a-3333-4000-8000-000000000001"}
		maps.Copy(labels, object.GetLabels())
		annotations := map[string]string{
			"work.karmada.io/namespace": "karmada-es-" + name, "work.karmada.io/name": object.GetName() + "-687f7fb96f", "work.karmada.io/conflict-resolution": "abort",
			"resourcetemplate.karmada.io/uid":            "6f1c0c1e-0000-4000-8000-000000000002",
			"resourcetemplate.karmada.io/managed-labels": strings.Join(slices.Sorted(maps.Keys(labels)), ","), "resourcetemplate.karmada.io/managed-annotations": "",
		}
		maps.Copy(annotations, object.GetAnnotations())
		annotations["resourcetemplate.karmada.io/managed-annotations"] = strings.Join(slices.Sorted(maps.Keys(annotations)), ",")
		object.SetLabels(labels)
		object.SetAnnotations(annotations)
		Expect(member.Create(ctx, object, client.FieldOwner("karmada-controller-manager"))).To(Succeed())
	}
}

// serveAsKarmada fills an API server that runs no controllers of Karmada's with an export.
func serveAsKarmada(ctx context.Context, karmada *Cluster, documents []string) {
	GinkgoHelper()
	crds, err := filepath.Glob("../../crds/*.karmada.io_*.yaml")
	Expect(err).NotTo(HaveOccurred())
	karmada.Kubectl(ctx, "create", "-f", strings.Join(crds, ",")).OK()
	autoscalers := newCRD("autoscaling.karmada.io", "FederatedHPA")
	autoscalers.Spec.Versions[0].Name = "v1alpha1"
	Expect(karmada.Create(ctx, autoscalers)).To(Succeed())
	for _, document := range documents {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
		// The owner has another UID here, so it would be collected.
		object.SetOwnerReferences(nil)
		object.SetResourceVersion("")
		Eventually(ctx, func() error { return karmada.Create(ctx, object) }).Should(Succeed())
	}
}

var _ = Describe("Migrating from Karmada", Label("long"), func() {
	var ns string
	BeforeEach(func() { ns = "shop-" + rand.String(5) })

	It("takes the members' objects over in place, with no restart and no replica moved", func(ctx SpecContext) {
		old := StartFleet(ctx, sandbox.Options{Members: 1, Empty: true})
		karmada, east := old.Hub, old.Members[0]
		for _, object := range []client.Object{
			&corev1.Namespace{ObjectMeta: named("", "karmada-cluster")}, &corev1.ServiceAccount{ObjectMeta: named("karmada-cluster", "karmada-east")},
			&rbacv1.ClusterRoleBinding{
				ObjectMeta: named("", "karmada-controller-manager:karmada-east"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
				Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "karmada-cluster", Name: "karmada-east"}},
			},
		} {
			Expect(east.Create(ctx, object)).To(Succeed())
		}
		token := issueToken(ctx, east, "karmada-cluster", "karmada-east")
		export := karmadaExport(ctx, ns, string(Get[corev1.Namespace](ctx, Default, east, "", "kube-system").UID), east.Config.Host, east.Config.CAData, token)
		serveAsKarmada(ctx, karmada, export)

		space := func() client.Object {
			return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns, Labels: map[string]string{"team": "shop"}}}
		}
		mirrored, role := mountConfigMap(newDeployment(ns, "web", 1), "settings"), &rbacv1.ClusterRole{
			ObjectMeta: named("", ns+":viewer"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}},
		}
		mirrored.Spec.Template.Spec.Containers[0].Image = "mirror.example/app:1"
		meshed, front := space(), &corev1.Service{ObjectMeta: named(ns, "front"), Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80, NodePort: 30077}}, LoadBalancerSourceRanges: []string{"10.0.0.0/8"},
		}}
		meshed.GetLabels()["mesh"], front.Annotations = "enabled", map[string]string{"example.com/internal": "true"}
		deliverAsKarmada(ctx, east, "east", meshed, front, newConfigMap(ns, "settings", "karmada"), mirrored, newDeployment(ns, "slow", 1), role)
		deliverAsKarmada(ctx, m1, m1.Name, space(), newConfigMap(ns, "settings", "karmada"), mountConfigMap(newDeployment(ns, "web", 4), "settings"))
		DeferCleanup(func(ctx SpecContext) {
			hub.Kubectl(ctx, "annotate", "clusters", "--all", "navarch.io/paused-", "navarch.io/migrated-").OK()
			hub.Kubectl(ctx, "delete", "configmaps", "-n", "navarch-system", "-l", "navarch.io/migration-record").OK()
			hub.Kubectl(ctx, "delete", "--ignore-not-found", "--wait=false",
				"namespace/"+ns, "clusterpropagationpolicy/"+ns, "clusteroverridepolicy/"+ns, "clusterrole/"+ns+":viewer", "crd/coupons."+ns+".example", "cluster/east").OK()
			AwaitGone[clusterv1alpha1.Cluster](ctx, hub, "", "east")
			AwaitGone[corev1.Secret](ctx, hub, "karmada-cluster", "east")
			Expect(client.IgnoreNotFound(m1.Delete(ctx, space()))).To(Succeed())
		})
		Await(ctx, m1, ns, "web", hasReady(4))
		Await(ctx, east, ns, "web", hasReady(1))
		Await(ctx, east, ns, "slow", hasReady(1))
		running := func() []string { return append(runningSince(ctx, m1, ns), runningSince(ctx, east, ns)...) }
		before := running()
		migrate := func(args ...string) *Command {
			return fleet.Navarch(ctx, append([]string{"migrate", "--wait", "45s"}, args...)...)
		}
		live := []string{"--from-kubeconfig", old.Kubeconfig(), "--skip-unsupported", "--yes"}

		By("refusing while Karmada's controllers run")
		lease := &coordinationv1.Lease{ObjectMeta: named("karmada-system", "karmada-controller-manager"), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("pod"), LeaseDurationSeconds: new(int32(600)), RenewTime: new(metav1.NowMicro()),
		}}
		Expect(karmada.Create(ctx, &corev1.Namespace{ObjectMeta: named("", lease.Namespace)})).To(Succeed())
		karmada.Make(ctx, lease)
		Expect(migrate(live...).Fails()).To(And(ContainSubstring("Karmada is still running"), ContainSubstring("--replicas=0")))
		Expect(Exists[clusterv1alpha1.Cluster](ctx, hub, "", "east")).To(BeFalse())
		Expect(karmada.Delete(ctx, lease)).To(Succeed())
		lease.ObjectMeta = named("karmada-cluster", "pulled")
		karmada.Make(ctx, lease)
		Expect(migrate(live...).Fails()).To(ContainSubstring("the Leases [karmada-cluster/pulled] are held"))
		Expect(karmada.Delete(ctx, lease)).To(Succeed())

		By("keeping paused the member in which an incomplete export would restart Pods, or take fields away")
		partial := migrate("-f", "-", "--skip-unsupported", "--yes").Stdin(exportWithout(export, "OverridePolicy")).Finish()
		Expect(partial).To(gexec.Exit(1))
		Expect(string(partial.Out.Contents())).To(And(Not(ContainSubstring(token)), HaveSuffix(
			"east stays paused, because the hub would change what runs there:\n  Deployment "+ns+"/web: it would change in spec.template.spec.containers[0].image\n"+
				"  Namespace "+ns+": it would change in metadata.labels.mesh\n"+
				"  Service "+ns+"/front: it would change in metadata.annotations.example.com/internal, spec.loadBalancerSourceRanges\n"+
				"member1 is taken over. Objects adopted in place: 3.\n")), string(partial.Err.Contents()))
		Expect(Get[appsv1.Deployment](ctx, Default, east, ns, "web").Annotations).NotTo(HaveKey("navarch.io/hub"))

		By("finishing from Karmada's API server")
		Expect(migrate(live...).OK()).To(And(ContainSubstring("east is taken over. Objects adopted in place: 6."), ContainSubstring("Done.")))
		Await(ctx, hub, ns, "web", hasReady(5))
		Await(ctx, hub, ns, "slow", hasReady(1))
		Expect(running()).To(Equal(before))
		Expect(Get[rbacv1.ClusterRole](ctx, Default, east, "", role.Name)).To(And(HaveField("UID", role.UID), HaveField("Annotations", HaveKey("navarch.io/hub"))))
		binding := Get[Binding](ctx, Default, hub, ns, "web-deployment")
		Expect(shares(binding)).To(Equal(map[string]int32{"east": 1, "member1": 4}))
		Expect(binding.Labels).To(HaveKeyWithValue("resourcebinding.karmada.io/permanent-id", "0b7e6f0a-2222-4000-8000-000000000001"))
		Expect(Get[appsv1.Deployment](ctx, Default, hub, ns, "web").Annotations).To(And(
			HaveKeyWithValue("propagationpolicy.karmada.io/name", "web"), HaveKey(corev1.LastAppliedConfigAnnotation)))
		hub.Kubectl(ctx, "get", "-n", ns, "secret/sh.helm.release.v1.shop.v1", "coupons."+ns+".example/spring").OK()

		Expect(Get[corev1.Service](ctx, Default, east, ns, "front").Spec).To(Equal(front.Spec))

		By("pausing nothing when it is run again, and giving an ownerless credential its owner")
		hub.Merge(ctx, &corev1.Secret{ObjectMeta: named("karmada-cluster", "east")}, `{"metadata":{"ownerReferences":null}}`)
		Expect(migrate(live...).OK()).To(And(ContainSubstring("east was taken over earlier"), Not(ContainSubstring("paused"))))

		By("following the hub from now on")
		hub.Merge(ctx, newDeployment(ns, "web", 0), `{"spec":{"replicas":6}}`)
		Await(ctx, east, ns, "web", hasReady(2))
		hub.Merge(ctx, newDeployment(ns, "slow", 0), `{"spec":{"replicas":2}}`)
		Await(ctx, m1, ns, "slow", hasReady(2))
		Expect(hub.Delete(ctx, newDeployment(ns, "web", 0))).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, east, ns, "web")

		By("not copying again what has been deleted or unjoined")
		Expect(migrate(live...).OK()).To(And(ContainSubstring("Deployment "+ns+"/web: it has been deleted on the hub"), Not(ContainSubstring("paused"))))
		Expect(Exists[appsv1.Deployment](ctx, hub, ns, "web")).To(BeFalse())
		fleet.Navarch(ctx, "unjoin", "east", "--yes", "--keep-workloads").OK()
		Expect(migrate(live...).OK()).To(ContainSubstring("Cluster east: it has been unjoined"))
		Expect(Exists[clusterv1alpha1.Cluster](ctx, hub, "", "east")).To(BeFalse())
	})

	It("first reports what is not supported or not exported, and changes nothing", func(ctx SpecContext) {
		export := karmadaExport(ctx, ns, "east-id", m2.Config.Host, hub.Config.CAData, "hunter2")
		whole := strings.Join(export, "\n---\n")
		migrate := func(input string, args ...string) *gexec.Session {
			return fleet.Navarch(ctx, append([]string{"migrate", "-f", "-"}, args...)...).Stdin(input).Finish()
		}

		later := migrate(strings.Replace(whole, "  priority: 0\n", "  priority: 0\n  laterField: true\n", 1), "--yes")
		Expect(later).To(gexec.Exit(1))
		Expect(later.Err).To(gbytes.Say("--skip-unsupported"))
		Expect(tableLines(string(later.Out.Contents()))).To(ContainElements(
			HavePrefix("FederatedHPA "+ns+"/web: Navarch has no FederatedHPA"), MatchRegexp(`^PropagationPolicy %s/web: the hub refuses it: .*spec.laterField`, ns),
			HavePrefix("Deployment "+ns+"/web: its PropagationPolicy"), HavePrefix("WorkloadRebalancer "+ns+": it is not copied")))

		dry := migrate(whole, "--dry-run", "--skip-unsupported", "-o", "yaml")
		Expect(dry).To(gexec.Exit(0))
		Expect(tableLines(string(dry.Out.Contents()))).To(ContainElements("PropagationPolicy: 3", "Deployment: 2", "Coupon: 1", "placements: 5"))
		Expect(dry.Err).To(gbytes.Say("Stop Karmada's controllers before you migrate"))
		Expect(migrate(whole, "--skip-unsupported").Err).To(gbytes.Say("not confirmed"))

		for lacking, message := range map[string]string{
			"caBundle":    "Cluster east: the export gives no way to connect to it",
			"team: shop}": "Namespace " + ns + ": it holds exported objects",
			"region: ":    "it is placed in east, which is not among the Clusters",
		} {
			session := migrate(exportWithout(export, lacking), "--skip-unsupported", "--yes")
			Expect(session).To(gexec.Exit(1))
			Expect(string(session.Out.Contents())).To(ContainSubstring(message))
		}
		Expect(fleet.Navarch(ctx, "migrate", "--from-context", "hub").Fails()).To(ContainSubstring("the source is a Navarch hub"))
		Expect(Exists[clusterv1alpha1.Cluster](ctx, hub, "", "east")).To(BeFalse())
		Expect(Exists[corev1.Namespace](ctx, hub, "", ns)).To(BeFalse())
	})
})
