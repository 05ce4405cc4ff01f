package e2e

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// runningSince is the UIDs of a namespace's Deployments, ReplicaSets and Pods, and what each ReplicaSet is asked for.
// A restart or a moved replica changes it.
func runningSince(ctx context.Context, member *Cluster, namespace string) []string {
	GinkgoHelper()
	return tableLines(member.Kubectl(ctx, "get", "deployments,replicasets,pods", "-n", namespace, "-o",
		`jsonpath={range .items[*]}{.kind} {.metadata.uid} {.spec.replicas}{"\n"}{end}`).OK())
}

var _ = Describe("Promoting", func() {
	It("brings a workload and its dependencies under the hub, with no restart", func(ctx SpecContext) {
		space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "own-", Labels: map[string]string{"team": "shop"}}}
		m1.Make(ctx, space)
		ns := space.Name
		DeferCleanup(func(ctx SpecContext) {
			Expect(client.IgnoreNotFound(hub.Delete(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}))).To(Succeed())
		})
		web := mountConfigMap(newDeployment(ns, "web", 2), "settings")
		pod := &web.Spec.Template.Spec
		pod.ServiceAccountName, pod.ImagePullSecrets = "robot", []corev1.LocalObjectReference{{Name: "login"}, {Name: "issued"}, {Name: "shared"}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}})
		// The claim is never bound, which only the scheduler minds.
		var nodes corev1.NodeList
		Expect(m1.List(ctx, &nodes)).To(Succeed())
		pod.NodeName = nodes.Items[0].Name
		settings := newConfigMap(ns, "settings", "x")
		m1.Make(ctx, settings, &corev1.ServiceAccount{ObjectMeta: named(ns, "robot")},
			&corev1.Secret{ObjectMeta: named(ns, "login"), StringData: map[string]string{"password": "hunter2"}},
			&corev1.PersistentVolumeClaim{ObjectMeta: named(ns, "data"), Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
			}},
			&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named(ns, "scaler"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				MaxReplicas: 5, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
			}})
		issued := &corev1.Secret{ObjectMeta: named(ns, "issued")}
		issued.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(settings, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		web.Spec.Template.Annotations = map[string]string{"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}
		worker := newDeployment(ns, "worker", 0)
		worker.Spec.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "shared"}}
		m1.Make(ctx, issued, &corev1.Secret{ObjectMeta: named(ns, "shared")}, worker, web)
		Await(ctx, m1, ns, "web", hasReady(2))
		before := runningSince(ctx, m1, ns)
		promote := func(args ...string) *Command {
			return fleet.Navarch(ctx, append([]string{"promote", "deploy/web", "-n", ns, "--from", "member1"}, args...)...)
		}

		By("printing the YAML in a dry run")
		dry := promote("--dry-run").Finish()
		Expect(string(dry.Err.Contents())).To(And(ContainSubstring("Secret %s/issued stays in member1", ns), ContainSubstring("the autoscaler scaler"),
			ContainSubstring("Secret %s/shared stays in member1 as it is, since Deployment %[1]s/worker uses it too", ns)))
		text := string(dry.Out.Contents())
		Expect(text).NotTo(Or(ContainSubstring("uid:"), ContainSubstring("status:"), ContainSubstring("resourceVersion"), ContainSubstring("team")))
		Expect(tableLines(hub.Kubectl(ctx, "create", "--dry-run=client", "-o", "name", "-f", "-").Stdin(text).OK())).To(Equal([]string{
			"namespace/" + ns, "propagationpolicy.policy.karmada.io/web-deployment",
			"configmap/settings", "persistentvolumeclaim/data", "secret/login", "serviceaccount/robot", "deployment.apps/web",
		}))
		Expect(Exists[corev1.Namespace](ctx, hub, "", ns)).To(BeFalse())

		By("taking them over in place")
		Expect(promote().OK()).To(And(ContainSubstring("is now managed by the hub"), Not(ContainSubstring("hunter2"))))
		Await(ctx, hub, ns, "web", hasReady(2))
		Expect(runningSince(ctx, m1, ns)).To(Equal(before))
		Expect(Get[corev1.ConfigMap](ctx, Default, m1, ns, "settings")).To(And(HaveField("UID", settings.UID), HaveField("Labels", HaveKey("karmada.io/managed"))))
		Expect(Get[corev1.PersistentVolumeClaim](ctx, Default, m1, ns, "data").Labels).To(HaveKey("karmada.io/managed"))
		Expect(Get[corev1.Secret](ctx, Default, m1, ns, "issued").Labels).To(BeEmpty())
		Expect(Get[corev1.Namespace](ctx, Default, m1, "", ns).Labels).To(HaveKey("team"))
		Expect(Get[appsv1.Deployment](ctx, Default, hub, ns, "web").Labels).To(HaveKey("resourcetemplate.karmada.io/retain-replicas"))
		Expect(Exists[appsv1.Deployment](ctx, m2, ns, "web")).To(BeFalse())

		By("doing nothing a second time, and following the hub from now on")
		Expect(promote().OK()).To(BeEmpty())
		hub.Merge(ctx, newConfigMap(ns, "settings", ""), `{"data":{"key":"edited"}}`)
		Await(ctx, m1, ns, "settings", holdsValue("edited"))

		By("leaving them as they are when it is undone")
		claim := Get[corev1.PersistentVolumeClaim](ctx, Default, m1, ns, "data")
		hub.Kubectl(ctx, "delete", "-n", ns, "deployment/web", "propagationpolicy/web-deployment").OK()
		Eventually(ctx, func(g Gomega) {
			g.Expect(Get[appsv1.Deployment](ctx, g, m1, ns, "web").Labels).NotTo(HaveKey("karmada.io/managed"))
			g.Expect(Get[corev1.PersistentVolumeClaim](ctx, g, m1, ns, "data")).To(And(
				HaveField("UID", claim.UID), HaveField("DeletionTimestamp", BeNil()), HaveField("Labels", Not(HaveKey("karmada.io/managed")))))
		}).Should(Succeed())
		Expect(runningSince(ctx, m1, ns)).To(Equal(before))
	})

	It("changes nothing if the workload would not go on as it is", func(ctx SpecContext) {
		ns := fleet.Namespace(ctx)
		m1.Make(ctx, newConfigMap(ns, "settings", "member"), mountConfigMap(newDeployment(ns, "web", 1), "settings"))
		refusal := func(args ...string) string {
			return fleet.Navarch(ctx, append([]string{"promote", "-n", ns, "-C", "member1"}, args...)...).Fails()
		}
		everywhere := newPolicy(ns, "everywhere", on(m1, m2), configMaps)
		hub.Make(ctx, everywhere, newOverride(ns, "newer", `resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
			overrideRules: [{overriders: {imageOverrider: [{component: Tag, operator: replace, value: "2"}]}}]`))
		Expect(refusal("deploy/web")).To(And(
			ContainSubstring("Deployment %s/web: an override or a TolerationPolicy would change spec.template.spec.containers[0].image", ns),
			ContainSubstring("another policy would send ConfigMap %s/settings to member2", ns)))

		partial := limitedKubeconfig(ctx, hub, rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"", "apps", "cluster.karmada.io", "work.karmada.io", "config.karmada.io", "apiextensions.k8s.io"}, Resources: []string{"*"}},
			rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"policy.karmada.io"}, Resources: []string{"propagationpolicies"}})
		Expect(refusal("deploy/web", "--kubeconfig", partial)).To(ContainSubstring("you may not list ClusterPropagationPolicies"))

		Expect(hub.Delete(ctx, everywhere)).To(Succeed())
		AwaitGone[Policy](ctx, hub, ns, everywhere.Name)
		hub.Make(ctx, newConfigMap(ns, "settings", "hub"))
		Expect(refusal("deploy/web")).To(ContainSubstring("ConfigMap %s/settings: the hub already has an object of this name, which would change data.key", ns))
		Expect(refusal("cm/settings")).To(ContainSubstring("the hub has a ConfigMap %s/settings already", ns))
		Expect(refusal("deploy/none")).To(ContainSubstring("member1 has no Deployment %s/none", ns))

		Await(ctx, m1, ns, "web", hasReady(1))
		var pods corev1.PodList
		Expect(m1.List(ctx, &pods, client.InNamespace(ns))).To(Succeed())
		Expect(refusal("pod/" + pods.Items[0].Name)).To(ContainSubstring("it belongs to the ReplicaSet"))
		Expect(hub.Kubectl(ctx, "get", "deployments,propagationpolicies", "-n", ns, "-o", "name").OK()).To(BeEmpty())
	})
})
