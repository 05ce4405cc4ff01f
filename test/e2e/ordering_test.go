package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// pastSettling is longer than the time for which any new version with depends-on is held back.
const pastSettling = 3 * time.Second

func dependingOn[T client.Object](object T, references ...string) T {
	object.SetAnnotations(map[string]string{v1alpha1.DependsOnAnnotation: strings.Join(references, ",")})
	return object
}

func orderedWidget(apiVersion, namespace, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": "Widget", "metadata": map[string]any{"namespace": namespace, "name": name}, "spec": map[string]any{"size": "small"},
	}}
}

func awaitWidgetIn(ctx context.Context, c *Cluster, widget *unstructured.Unstructured) {
	GinkgoHelper()
	Eventually(ctx, func() error { return c.Get(ctx, client.ObjectKeyFromObject(widget), widget.DeepCopy()) }).Should(Succeed(), "in %s", c.Name)
}

var _ = Describe("Ordering", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	configMap := func(name string) string { return "/namespaces/" + ns + "/ConfigMap/" + name }
	status := func(ctx context.Context, args ...string) func() string {
		return func() string { return fleet.Navarch(ctx, append([]string{"status"}, args...)...).OK() }
	}
	// setReady plays the readiness probe of the Pods that run an image.
	setReady := func(ctx context.Context, member *Cluster, app, image string, ready corev1.ConditionStatus) {
		GinkgoHelper()
		var pod corev1.Pod
		Eventually(ctx, currentPods(ctx, member, ns)).Should(ContainElement(And(HaveField("Labels", HaveKeyWithValue("app", app)),
			HaveField("Status.Phase", corev1.PodRunning), HaveField("Spec.Containers", ContainElement(HaveField("Image", image)))), &pod))
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, ready)
		Expect(member.Status().Patch(ctx, &pod, client.RawPatch(types.StrategicMergePatchType, patch))).To(Succeed())
	}

	It("delivers to each member once the prerequisite's current version is healthy there, and deletes in reverse", func(ctx SpecContext) {
		db, web := newDeployment(ns, "db", 1), dependingOn(newDeployment(ns, "web", 1), "apps/namespaces/"+ns+"/Deployment/db")
		db.Spec.Template.Annotations = map[string]string{outcome: "unready"}
		hub.Make(ctx, newPolicy(ns, "two", on(m1, m2), deployments), web)
		missing := "it depends on Deployment " + ns + "/db, which is missing"
		awaitUnappliedIn(ctx, m1, ns, "web-deployment", ContainSubstring(missing))
		Expect(status(ctx, "deploy/web", "-n", ns)()).To(ContainSubstring(missing))

		hub.Make(ctx, db)
		setReady(ctx, m1, "db", "app:1", corev1.ConditionTrue)
		uid := Await(ctx, m1, ns, "web", hasReady(1)).UID
		waiting := "waiting for Deployment " + ns + "/db to be healthy"
		awaitUnappliedIn(ctx, m2, ns, "web-deployment", Equal(waiting))
		Expect(status(ctx, "-n", ns)()).To(MatchRegexp(`web +member2 +` + waiting))
		Expect(Exists[appsv1.Deployment](ctx, m2, ns, "web")).To(BeFalse())
		setReady(ctx, m2, "db", "app:1", corev1.ConditionTrue)
		Await(ctx, m2, ns, "web", hasReady(1))

		By("editing both, the dependent first, while the prerequisite's old Pod stays available")
		setImage(ctx, hub, web, "app:2")
		setImage(ctx, hub, db, "app:2")
		setReady(ctx, m1, "db", "app:2", corev1.ConditionTrue)
		Await(ctx, m1, ns, "web", runsImage("app:2"))
		awaitUnappliedIn(ctx, m2, ns, "web-deployment", HavePrefix("waiting for Deployment "+ns+"/db"))
		Consistently(ctx, func(g Gomega) { runsImage("app:1")(g, Get[appsv1.Deployment](ctx, g, m2, ns, "web")) }).Should(Succeed())

		By("keeping, repairing and scaling a dependent whose prerequisite has turned unhealthy")
		setReady(ctx, m1, "db", "app:2", corev1.ConditionFalse)
		Await(ctx, m1, ns, "db", hasReady(0))
		setImage(ctx, m1, &appsv1.Deployment{ObjectMeta: named(ns, "web")}, "drifted")
		Await(ctx, m1, ns, "web", runsImage("app:2"))
		hub.Merge(ctx, web, `{"spec":{"replicas":2}}`)
		Expect(Await(ctx, m1, ns, "web", hasReady(2)).UID).To(Equal(uid))

		By("deleting the prerequisite first")
		Expect(hub.Delete(ctx, db)).To(Succeed())
		Eventually(ctx, status(ctx)).Should(MatchRegexp(`member1(, member2)? +removing Deployment ` + ns + `/db: waiting for Deployment ` + ns + `/web, which depends on it`))
		Eventually(ctx, func(g Gomega) {
			g.Expect(Get[appsv1.Deployment](ctx, g, m1, ns, "web").Status.Replicas).To(BeEquivalentTo(2))
			g.Expect(currentPods(ctx, m1, ns)()).To(HaveLen(3))
		}).Should(Succeed())
		lingering := firstRunningPod(ctx, m1, ns, "web")
		m1.Merge(ctx, lingering, `{"metadata":{"finalizers":["example.com/draining"]}}`)
		Expect(hub.Delete(ctx, web)).To(Succeed())
		AwaitGone[appsv1.Deployment](ctx, m2, ns, "db")
		Consistently(ctx, func(g Gomega) *metav1.Time { return Get[appsv1.Deployment](ctx, g, m1, ns, "db").DeletionTimestamp }).Should(BeNil())
		m1.Merge(ctx, lingering, `{"metadata":{"finalizers":null}}`)
		AwaitGone[appsv1.Deployment](ctx, m1, ns, "db")
	})

	It("does not take a prerequisite's old version for the current one while the new one is held up on the hub", func(ctx SpecContext) {
		first, second := newConfigMap(ns, "first", "1"), dependingOn(newConfigMap(ns, "second", "1"), configMap("first"))
		hub.Make(ctx, newPolicy(ns, "one", on(m1), configMaps), first, second)
		Await(ctx, m1, ns, "second", holdsValue("1"))
		hub.Kubectl(ctx, "create", "-n", ns, "-f", "-").Stdin(`{"apiVersion":"policy.karmada.io/v1alpha1","kind":"OverridePolicy","metadata":{"name":"broken"},"spec":{
			"resourceSelectors":[{"apiVersion":"v1","kind":"ConfigMap","name":"first"}],
			"overrideRules":[{"overriders":{"plaintext":[{"path":"/data/no/such","operator":"replace","value":"x"}]}}]}}`).OK()
		awaitUnappliedIn(ctx, m1, ns, "first-configmap", ContainSubstring("broken"))
		hub.Merge(ctx, first, `{"data":{"key":"2"}}`)
		hub.Merge(ctx, second, `{"data":{"key":"2"}}`)
		awaitUnappliedIn(ctx, m1, ns, "second-configmap", Equal("waiting for the Work of ConfigMap "+ns+"/first to have its current version"))
		holdsValue("1")(Default, Get[corev1.ConfigMap](ctx, Default, m1, ns, "second"))
		hub.Kubectl(ctx, "delete", "-n", ns, "overridepolicy", "broken").OK()
		Await(ctx, m1, ns, "second", holdsValue("2"))

		By("replacing a prerequisite that is deleted and made again while its dependent stays")
		Expect(hub.Delete(ctx, first)).To(Succeed())
		Eventually(ctx, status(ctx)).Should(ContainSubstring("removing ConfigMap " + ns + "/first: waiting for ConfigMap " + ns + "/second"))
		hub.Make(ctx, newConfigMap(ns, "first", "3"))
		kept := Await(ctx, m1, ns, "first", holdsValue("3"))

		By("keeping its copy when only its Work is deleted")
		works := worksOf(ctx, Default, awaitAppliedIn(ctx, m1, ns, "first-configmap"))
		Expect(hub.Delete(ctx, &works[0])).To(Succeed())
		Await(ctx, hub, works[0].Namespace, works[0].Name, func(g Gomega, w *Work) {
			g.Expect(w.UID).NotTo(Equal(works[0].UID))
			g.Expect(w.Status.Conditions).To(haveCondition("Applied", metav1.ConditionTrue))
		})
		Expect(Get[corev1.ConfigMap](ctx, Default, m1, ns, "first").UID).To(Equal(kept.UID))
	})

	It("keeps a prerequisite for as long as the member runs a version that depends on it", func(ctx SpecContext) {
		role := &rbacv1.ClusterRole{ObjectMeta: named("", ns)}
		user := dependingOn(newConfigMap(ns, "user", "1"), "rbac.authorization.k8s.io/ClusterRole/"+ns)
		hub.Make(ctx, newClusterPolicy(ns, on(m1), Selector{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: ns}),
			newPolicy(ns, "one", on(m1), configMaps), role, user)
		Await[corev1.ConfigMap](ctx, m1, ns, "user")
		hub.Merge(ctx, user, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.DependsOnAnnotation, configMap("next"))
		awaitUnappliedIn(ctx, m1, ns, "user-configmap", ContainSubstring("missing"))
		fleet.RestartManager(ctx, func() { Expect(hub.Delete(ctx, role)).To(Succeed()) })
		Eventually(ctx, status(ctx)).Should(ContainSubstring("removing ClusterRole " + ns + ": waiting for ConfigMap " + ns + "/user, which depends on it, to be updated"))
		hub.Make(ctx, newConfigMap(ns, "next", "1"))
		AwaitGone[rbacv1.ClusterRole](ctx, m1, "", ns)
	})

	It("lets a workload change although the new version of what it needs is held up, and has a need give way to depends-on", func(ctx SpecContext) {
		policy, web := newPolicy(ns, "one", on(m1), deployments), newDeployment(ns, "web", 1)
		policy.Spec.PropagateDeps = true
		for _, name := range []string{"settings", "later"} {
			web.Spec.Template.Spec.Volumes = append(web.Spec.Template.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
				ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}},
			}})
		}
		settings := newConfigMap(ns, "settings", "1")
		hub.Make(ctx, policy, settings, dependingOn(newConfigMap(ns, "later", "1"), "apps/namespaces/"+ns+"/Deployment/web"), web)
		Await[corev1.ConfigMap](ctx, m1, ns, "later")
		hub.Kubectl(ctx, "create", "-n", ns, "-f", "-").Stdin(`{"apiVersion":"policy.karmada.io/v1alpha1","kind":"OverridePolicy","metadata":{"name":"broken"},"spec":{
			"resourceSelectors":[{"apiVersion":"v1","kind":"ConfigMap","name":"settings"}],
			"overrideRules":[{"overriders":{"plaintext":[{"path":"/data/no/such","operator":"replace","value":"x"}]}}]}}`).OK()
		awaitUnappliedIn(ctx, m1, ns, "settings-configmap", ContainSubstring("broken"))
		hub.Merge(ctx, settings, `{"data":{"key":"2"}}`)
		setImage(ctx, hub, web, "app:2")
		Await(ctx, m1, ns, "web", runsImage("app:2"))
	})

	It("names a cycle and a bad reference, and lets the objects of a cycle be mended and deleted", func(ctx SpecContext) {
		hen, egg := newConfigMap(ns, "hen", "1"), dependingOn(newConfigMap(ns, "egg", "1"), configMap("hen"))
		hub.Make(ctx, newPolicy(ns, "one", on(m1), configMaps), hen, egg, dependingOn(newConfigMap(ns, "typo", "1"), "configmap/hen"))
		awaitUnappliedIn(ctx, m1, ns, "typo-configmap", ContainSubstring(`"configmap/hen" is not a reference`))
		Await[corev1.ConfigMap](ctx, m1, ns, "egg")

		fleet.RestartManager(ctx, func() {
			hub.Merge(ctx, hen, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.DependsOnAnnotation, configMap("egg"))
			hub.Merge(ctx, egg, `{"data":{"key":"2"}}`)
		})
		cycle := fmt.Sprintf("cycle of dependencies, ConfigMap %s/egg → ConfigMap %[1]s/hen → ConfigMap %[1]s/egg", ns)
		awaitUnappliedIn(ctx, m1, ns, "egg-configmap", ContainSubstring(cycle))
		Expect(status(ctx, "-n", ns)()).To(ContainSubstring(cycle))

		hub.Merge(ctx, hen, `{"metadata":{"annotations":{%q:null}}}`, v1alpha1.DependsOnAnnotation)
		Await(ctx, m1, ns, "egg", holdsValue("2"))
		hub.Merge(ctx, hen, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.DependsOnAnnotation, configMap("egg"))
		awaitUnappliedIn(ctx, m1, ns, "hen-configmap", ContainSubstring("cycle"))
		Expect(hub.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(ns))).To(Succeed())
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "hen")
		AwaitGone[corev1.ConfigMap](ctx, m1, ns, "egg")
	})

	It("waits for a Job to complete, and for an object of the member's own", func(ctx SpecContext) {
		hub.Make(ctx, newPolicy(ns, "one", on(m1), configMaps, jobs), newLastingJob(ns, "migrate"),
			dependingOn(newConfigMap(ns, "after", "1"), "batch/namespaces/"+ns+"/Job/migrate", configMap("local")))
		awaitUnappliedIn(ctx, m1, ns, "after-configmap", And(ContainSubstring("Job "+ns+"/migrate to complete"), ContainSubstring(ns+"/local, which is missing")))
		m1.Make(ctx, newConfigMap(ns, "local", "1"))
		var pod corev1.Pod
		Eventually(ctx, currentPods(ctx, m1, ns)).Should(ContainElement(HaveField("Status.Phase", corev1.PodRunning), &pod))
		m1.Merge(ctx, &pod, `{"metadata":{"annotations":{%q:null}}}`, outcome)
		Await[corev1.ConfigMap](ctx, m1, ns, "after")
	})

	It("puts a Namespace and a CRD first by themselves, with no failure on the way", func(ctx SpecContext) {
		crd, inner := newCRD(ns+".example.com", "Widget"), ns+"-inner"
		crd.APIVersion, crd.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
		widget := orderedWidget(crd.Spec.Group+"/v1", inner, "w")
		var manifests []string
		for _, object := range []any{widget, crd} {
			encoded, err := json.Marshal(object)
			Expect(err).NotTo(HaveOccurred())
			manifests = append(manifests, string(encoded))
		}
		work := writeWorkByHand(ctx, m1, ns, append(manifests, coreManifest("ConfigMap", inner, "c", ""), coreManifest("Namespace", "", inner, ""))...)
		awaitWorkApplied(ctx, work, metav1.ConditionTrue)
		awaitWidgetIn(ctx, m1, widget)
		Consistently(ctx, currentEvents(ctx, hub, work.Namespace, work.Name, "SyncFailed")).Should(BeEmpty())
	})

	It("has what a workload needs arrive before it, healthy or not, and leave after it", func(ctx SpecContext) {
		claim := "/namespaces/" + ns + "/PersistentVolumeClaim/data"
		user := newHandWrittenWork(m1, ns+"-user", coreManifest("ConfigMap", ns, "user", ""))
		user.Annotations = map[string]string{v1alpha1.NeedsAnnotation: claim}
		hub.Make(ctx, user)
		DeferCleanup(func(ctx SpecContext) { Expect(client.IgnoreNotFound(hub.Delete(ctx, user))).To(Succeed()) })
		awaitWorkApplied(ctx, user, metav1.ConditionFalse, HaveField("Message", "waiting for PersistentVolumeClaim "+ns+"/data to be applied"))
		needed := writeWorkByHand(ctx, m1, ns+"-data", coreManifest("PersistentVolumeClaim", ns, "data", `,"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}`))
		awaitWorkApplied(ctx, user, metav1.ConditionTrue)

		held := &corev1.ConfigMap{ObjectMeta: named(ns, "user")}
		m1.Merge(ctx, held, `{"metadata":{"finalizers":["example.com/flush"]}}`)
		Expect(hub.Delete(ctx, needed)).To(Succeed())
		Expect(hub.Delete(ctx, user)).To(Succeed())
		awaitWorkApplied(ctx, user, metav1.ConditionFalse, HaveField("Message", ContainSubstring("example.com/flush")))
		fleet.RestartManager(ctx, nil)
		Consistently(ctx, func(g Gomega) *metav1.Time {
			return Get[corev1.PersistentVolumeClaim](ctx, g, m1, ns, "data").DeletionTimestamp
		}).Within(pastSettling).Should(BeNil())

		By("letting a user end the wait")
		hub.Merge(ctx, needed, `{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.RemoveNowAnnotation)
		AwaitGone[corev1.PersistentVolumeClaim](ctx, m1, ns, "data")
		m1.Merge(ctx, held, `{"metadata":{"finalizers":null}}`)
		AwaitGone[Work](ctx, hub, user.Namespace, user.Name)
	})

	It("names the kind or version that a member lacks, and serves it once it has that", func(ctx SpecContext) {
		group := ns + ".example.com"
		serving := func(versions ...string) *apiextensionsv1.CustomResourceDefinition {
			crd := newCRD(group, "Widget")
			model := crd.Spec.Versions[0]
			crd.Spec.Versions = nil
			for i, name := range versions {
				model.Name, model.Storage = name, i == 0
				crd.Spec.Versions = append(crd.Spec.Versions, model)
			}
			return crd
		}
		hub.Make(ctx, serving("v1", "v1beta1"), newPolicy(ns, "all", on(), Selector{APIVersion: group + "/v1beta1", Kind: "Widget"}))
		m1.Make(ctx, serving("v1", "v1beta1"))
		older := serving("v1beta1")
		m2.Make(ctx, older)
		widget := orderedWidget(group+"/v1", ns, "w")
		Eventually(ctx, func() error { return hub.Create(ctx, widget) }).Should(Succeed())
		awaitWidgetIn(ctx, m1, widget)
		lacking := func(members string) {
			GinkgoHelper()
			Await(ctx, hub, ns, "w-widget", func(g Gomega, b *Binding) {
				g.Expect(b.Status.Conditions).To(ContainElement(HaveField("Message", ContainSubstring(group+"/v1 Widget ("+members+")"))))
			})
		}
		lacking("member2, member3")
		Expect(status(ctx, "-n", ns)()).To(ContainSubstring(group + "/v1 Widget"))

		m3.Make(ctx, serving("v1"))
		awaitWidgetIn(ctx, m3, widget)
		lacking("member2")
		versions, err := json.Marshal(serving("v1beta1", "v1").Spec.Versions)
		Expect(err).NotTo(HaveOccurred())
		m2.Merge(ctx, older, `{"spec":{"versions":%s}}`, versions)
		awaitWidgetIn(ctx, m2, widget)
		Expect(hub.Delete(ctx, widget)).To(Succeed())
		AwaitGone[Binding](ctx, hub, ns, "w-widget")
	})
})
