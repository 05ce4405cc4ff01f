package e2e

import (
	"context"
	"fmt"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

func coreSelector(kind string) Selector { return Selector{APIVersion: "v1", Kind: kind} }

// touchAndAwait labels a template, and returns a member's copy once that has the label.
func touchAndAwait[T any, P harness.Object[T]](ctx context.Context, template P, member *Cluster) *T {
	GinkgoHelper()
	hub.Merge(ctx, template, `{"metadata":{"labels":{"touched":"yes"}}}`)
	return Await[T, P](ctx, member, template.GetNamespace(), template.GetName(), func(g Gomega, object *T) {
		g.Expect(P(object).GetLabels()).To(HaveKey("touched"))
	})
}

// awaitAppliedIn waits until a binding says that a member has its content.
func awaitAppliedIn(ctx context.Context, member *Cluster, namespace, binding string) *Binding {
	GinkgoHelper()
	return Await(ctx, hub, namespace, binding, func(g Gomega, b *Binding) {
		item := entry(g, b, member)
		g.Expect(item.Applied).To(BeTrue(), item.AppliedMessage)
	})
}

// awaitUnappliedIn waits until a binding says why a member does not have its content.
func awaitUnappliedIn(ctx context.Context, member *Cluster, namespace, binding string, why OmegaMatcher) *Binding {
	GinkgoHelper()
	return Await(ctx, hub, namespace, binding, func(g Gomega, b *Binding) {
		g.Expect(entry(g, b, member)).To(And(HaveField("Applied", false), HaveField("AppliedMessage", why)))
	})
}

// currentPods, currentWorks and currentEvents are for Eventually to poll.
func currentPods(ctx context.Context, member *Cluster, namespace string) func() ([]corev1.Pod, error) {
	return func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := member.List(ctx, &pods, client.InNamespace(namespace))
		return pods.Items, err
	}
}

func currentWorks(ctx context.Context, binding *Binding) func(Gomega) []Work {
	return func(g Gomega) []Work { return worksOf(ctx, g, binding) }
}

func currentEvents(ctx context.Context, c *Cluster, namespace, name, reason string) func(Gomega) []corev1.Event {
	return func(g Gomega) []corev1.Event { return c.Events(ctx, g, namespace, name, reason) }
}

func newLastingJob(namespace, name string) *batchv1.Job {
	job := newJob(namespace, name)
	job.Spec.Template.Annotations = map[string]string{outcome: "run"}
	return job
}

var _ = Describe("Delivery of built-in kinds", func() {
	var ns string
	BeforeEach(func(ctx SpecContext) { ns = fleet.Namespace(ctx) })

	It("lets each member allocate a Service's addresses, and sends those that the user wrote", Label("skew"), func(ctx SpecContext) {
		service := func(name string, nodePort int32) *corev1.Service {
			return &corev1.Service{ObjectMeta: named(ns, name), Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Name: "http", Port: 80, NodePort: nodePort}},
			}}
		}
		// Allocation starts above the lowest ports, so this one is free.
		auto, fixed, headless := service("auto", 0), service("fixed", 30015), service("headless", 0)
		headless.Spec.Type, headless.Spec.ClusterIP = corev1.ServiceTypeClusterIP, corev1.ClusterIPNone
		hub.Make(ctx, auto, fixed, headless)
		m2.Make(ctx, service("local", auto.Spec.Ports[0].NodePort))
		hub.Make(ctx, newPolicy(ns, "all", on(m2), coreSelector("Service")))

		first := Await[corev1.Service](ctx, m2, ns, "auto")
		Expect(first.Spec.Ports[0].NodePort).NotTo(BeElementOf(int32(0), auto.Spec.Ports[0].NodePort))
		Expect(first.Spec.ClusterIP).NotTo(BeElementOf("", auto.Spec.ClusterIP))
		Expect(touchAndAwait(ctx, auto, m2).Spec).To(Equal(first.Spec))
		Expect(touchAndAwait(ctx, fixed, m2).Spec.Ports[0].NodePort).To(BeEquivalentTo(30015))
		Expect(touchAndAwait(ctx, headless, m2).Spec.ClusterIP).To(Equal(corev1.ClusterIPNone))
	})

	It("keeps a claim and a volume bound as the member bound them", Label("skew"), func(ctx SpecContext) {
		size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(ns, "data"), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
		}}
		volume := &corev1.PersistentVolume{ObjectMeta: named("", ns), Spec: corev1.PersistentVolumeSpec{
			AccessModes: modes, Capacity: size, StorageClassName: ns,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "example.com", VolumeHandle: "one"}},
		}}
		hub.Make(ctx, claim, volume, newPolicy(ns, "all", on(m1), coreSelector("PersistentVolumeClaim")),
			newClusterPolicy(ns, on(m1), Selector{APIVersion: "v1", Kind: "PersistentVolume", Name: ns}))
		Await[corev1.PersistentVolume](ctx, m1, "", ns)
		m1.Merge(ctx, Await[corev1.PersistentVolumeClaim](ctx, m1, ns, "data"), `{"spec":{"storageClassName":%q}}`, ns)
		bound := Await(ctx, m1, ns, "data", func(g Gomega, c *corev1.PersistentVolumeClaim) { g.Expect(c.Status.Phase).To(Equal(corev1.ClaimBound)) })

		Expect(touchAndAwait(ctx, claim, m1).Spec).To(And(Equal(bound.Spec), HaveField("VolumeName", ns)))
		Expect(touchAndAwait(ctx, volume, m1).Spec.ClaimRef).To(And(HaveField("Name", "data"), HaveField("UID", bound.UID)))
		awaitAppliedIn(ctx, m1, ns, "data-persistentvolumeclaim")
	})

	It("sends a Job without the hub's selector, unless the user wrote it, and takes its Pods along when it is deleted", Label("skew"), func(ctx SpecContext) {
		plain, manual := newLastingJob(ns, "plain"), newLastingJob(ns, "manual")
		plain.Spec.Template.Labels = nil
		manual.Spec.ManualSelector, manual.Spec.Selector = new(true), &metav1.LabelSelector{MatchLabels: manual.Spec.Template.Labels}
		hub.Make(ctx, newPolicy(ns, "all", on(), jobs), plain, manual)
		for _, member := range fleet.Members {
			got := touchAndAwait(ctx, plain, member)
			Expect(got.Spec.Selector.MatchLabels).To(ConsistOf(string(got.UID)))
			Expect(got.Spec.Template.Labels).NotTo(ContainElement(string(plain.UID)))
			Expect(got.Labels).NotTo(ContainElement(string(plain.UID)))
			Expect(touchAndAwait(ctx, manual, member).Spec.Selector).To(Equal(manual.Spec.Selector))
			Eventually(ctx, currentPods(ctx, member, ns)).Should(HaveLen(2))
		}

		binding := Get[Binding](ctx, Default, hub, ns, "plain-job")
		hub.Kubectl(ctx, "-n", ns, "delete", "jobs", "--all").OK()
		for _, member := range fleet.Members {
			Eventually(ctx, currentPods(ctx, member, ns)).Should(BeEmpty())
		}
		AwaitGone[Binding](ctx, hub, ns, binding.Name)
		Eventually(ctx, currentWorks(ctx, binding)).Should(BeEmpty())
	})

	It("runs a Job with a time to live once, and records its result before it goes", func(ctx SpecContext) {
		job := newJob(ns, "once")
		job.Spec.TTLSecondsAfterFinished = new(int32(2))
		hubs, err := hub.Watch(ctx, &batchv1.JobList{}, client.InNamespace(ns))
		Expect(err).NotTo(HaveOccurred())
		defer hubs.Stop()
		members, err := m1.Watch(ctx, &batchv1.JobList{}, client.InNamespace(ns))
		Expect(err).NotTo(HaveOccurred())
		defer members.Stop()
		hub.Make(ctx, newPolicy(ns, "all", on(), jobs), job)

		Eventually(ctx, hubs.ResultChan()).WithPolling(1).Should(Receive(And(
			HaveField("Type", BeEquivalentTo("DELETED")), HaveField("Object.Status.Succeeded", BeEquivalentTo(3)))))
		Eventually(ctx, members.ResultChan()).WithPolling(1).Should(Receive(And(
			HaveField("Type", BeEquivalentTo("DELETED")), HaveField("Object.Spec.TTLSecondsAfterFinished", BeNil()))))
		Consistently(ctx, members.ResultChan()).ShouldNot(Receive())
	})

	It("divides a Job's parallelism and completions, and does not run again what a member has finished and removed", func(ctx SpecContext) {
		job := newJob(ns, "batch")
		job.Spec.Parallelism, job.Spec.Completions = new(int32(3)), new(int32(6))
		hub.Make(ctx, newPolicy(ns, "all", divided(2, 1), jobs), job)
		for member, share := range map[*Cluster]int32{m1: 2, m2: 1} {
			Expect(Await[batchv1.Job](ctx, member, ns, "batch").Spec).To(And(HaveField("Parallelism", new(share)), HaveField("Completions", new(2*share))))
		}
		Await(ctx, hub, ns, "batch", func(g Gomega, j *batchv1.Job) { g.Expect(j.Status.CompletionTime).NotTo(BeNil()) })

		m1.Kubectl(ctx, "-n", ns, "delete", "job", "batch").OK()
		touchAndAwait(ctx, job, m2)
		Consistently(ctx, func() (bool, error) { return Exists[batchv1.Job](ctx, m1, ns, "batch") }).Should(BeFalse())
		Expect(Get[batchv1.Job](ctx, Default, hub, ns, "batch").Status.Succeeded).To(BeEquivalentTo(6))
	})

	It("keeps a member's own labels and annotations on a Namespace", func(ctx SpecContext) {
		m1.Merge(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}, `{"metadata":{"labels":{"local":"a"},"annotations":{"local":"b"}}}`)
		got := touchAndAwait(ctx, &corev1.Namespace{ObjectMeta: named("", ns)}, m1)
		Expect(got.Labels).To(HaveKeyWithValue("local", "a"))
		Expect(got.Annotations).To(HaveKeyWithValue("local", "b"))
	})

	It("delivers large objects whole, even one that is too large for a Work as JSON", func(ctx SpecContext) {
		secret := &corev1.Secret{ObjectMeta: named(ns, "big"), Data: map[string][]byte{"key": []byte(strings.Repeat("s", 900<<10))}}
		crd := newCRD(ns+".example.com", "Tome")
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = strings.Repeat("d", 600<<10)
		// JSON takes six bytes for each of these.
		swollen := newConfigMap(ns, "swollen", strings.Repeat("\x01", 300<<10))
		hub.Make(ctx, secret, crd, swollen, newPolicy(ns, "all", on(m1), coreSelector("Secret"), configMaps),
			newClusterPolicy(ns, on(m1), Selector{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: crd.Name}))
		Await[corev1.Secret](ctx, m1, ns, "big")
		Await[apiextensionsv1.CustomResourceDefinition](ctx, m1, "", crd.Name)

		gotSecret, gotCRD := touchAndAwait(ctx, secret, m1), touchAndAwait(ctx, crd, m1)
		Expect(strings.Count(string(gotSecret.Data["key"]), "s")).To(Equal(900 << 10))
		Expect(strings.Count(gotCRD.Spec.Versions[0].Schema.OpenAPIV3Schema.Description, "d")).To(Equal(600 << 10))
		Expect(len(fmt.Sprint(gotSecret.Annotations, gotCRD.Annotations))).To(BeNumerically("<", 8<<10))
		awaitAppliedIn(ctx, m1, ns, "big-secret")
		Expect(strings.Count(touchAndAwait(ctx, swollen, m1).Data["key"], "\x01")).To(Equal(300 << 10))
		awaitAppliedIn(ctx, m1, ns, "swollen-configmap")
	})

	It("keeps a StatefulSet's Pod and claim when it is deleted with orphaning and created with a larger claim", func(ctx SpecContext) {
		database := func(size string) *appsv1.StatefulSet {
			set, claim := newRollingSet(ns, "db", 1), newClaim(ns, "")
			claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse(size)
			set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: named("", "data"), Spec: claim.Spec}}
			set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
			return set
		}
		old := database("1Gi")
		hub.Make(ctx, newPolicy(ns, "all", on(m1), Selector{APIVersion: "apps/v1", Kind: "StatefulSet"}), old)
		pod, claim := Await[corev1.Pod](ctx, m1, ns, "db-0"), Await[corev1.PersistentVolumeClaim](ctx, m1, ns, "data-db-0")
		Expect(hub.Delete(ctx, old, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		AwaitGone[appsv1.StatefulSet](ctx, hub, ns, "db")

		hub.Make(ctx, database("2Gi"))
		set := Await(ctx, m1, ns, "db", func(g Gomega, set *appsv1.StatefulSet) {
			g.Expect(set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String()).To(Equal("2Gi"))
		})
		adopted := Await(ctx, m1, ns, "db-0", func(g Gomega, pod *corev1.Pod) {
			g.Expect(pod.OwnerReferences).To(ConsistOf(HaveField("UID", set.UID)))
		})
		Expect(adopted.UID).To(Equal(pod.UID))
		Expect(Get[corev1.PersistentVolumeClaim](ctx, Default, m1, ns, "data-db-0")).To(And(HaveField("UID", claim.UID), HaveField("DeletionTimestamp", BeNil())))
	})

	It("leaves the replica count to the member under retain-replicas", func(ctx SpecContext) {
		web := newDeployment(ns, "web", 2)
		web.Labels = map[string]string{"resourcetemplate.karmada.io/retain-replicas": "true"}
		hub.Make(ctx, newPolicy(ns, "all", on(m1), deployments), web)
		Await[appsv1.Deployment](ctx, m1, ns, "web")
		m1.Kubectl(ctx, "-n", ns, "scale", "deployment/web", "--replicas=5").OK()
		setImage(ctx, hub, web, "app:2")
		got := Await(ctx, m1, ns, "web", runsImage("app:2"))
		Expect(*got.Spec.Replicas).To(BeEquivalentTo(5))
		Expect(got.Generation).To(BeEquivalentTo(3), "one for the creation, the scaling and the image")
		Expect(got.Annotations).To(HaveKeyWithValue(workv1alpha2.ResourceTemplateGenerationAnnotationKey, fmt.Sprint(web.Generation)))
	})

	It("merges a ServiceAccount's lists, and lets each member issue its own token", Label("skew"), func(ctx SpecContext) {
		account := &corev1.ServiceAccount{
			ObjectMeta: named(ns, "robot"), Secrets: []corev1.ObjectReference{{Name: "hubs"}}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "hubs"}},
		}
		hub.Make(ctx, newPolicy(ns, "all", on(m1), Selector{APIVersion: "v1", Kind: "ServiceAccount", Name: "robot"}, coreSelector("Secret")), account)
		m1.Merge(ctx, Await[corev1.ServiceAccount](ctx, m1, ns, "robot"),
			`{"secrets":[{"name":"hubs"},{"name":"local"}],"imagePullSecrets":[{"name":"hubs"},{"name":"local"}]}`)
		lists := func(names ...string) func(Gomega, *corev1.ServiceAccount) {
			return func(g Gomega, a *corev1.ServiceAccount) {
				var want []OmegaMatcher
				for _, name := range names {
					want = append(want, HaveField("Name", name))
				}
				g.Expect(a.Secrets).To(ConsistOf(want))
				g.Expect(a.ImagePullSecrets).To(ConsistOf(want))
			}
		}
		hub.Merge(ctx, account, `{"secrets":[{"name":"next"}],"imagePullSecrets":[{"name":"next"}]}`)
		Await(ctx, m1, ns, "robot", lists("next", "local"))
		hub.Merge(ctx, account, `{"secrets":null,"imagePullSecrets":null}`)
		Await(ctx, m1, ns, "robot", lists("local"))

		token := &corev1.Secret{ObjectMeta: named(ns, "token"), Type: corev1.SecretTypeServiceAccountToken}
		token.Annotations = map[string]string{corev1.ServiceAccountNameKey: "robot"}
		hub.Make(ctx, token)
		issued := func(g Gomega, s *corev1.Secret) { g.Expect(s.Data).To(HaveKey("token")) }
		hubs, own := Await(ctx, hub, ns, "token", issued), Await(ctx, m1, ns, "token", issued)
		Expect(own.Data["token"]).NotTo(Equal(hubs.Data["token"]))
		Expect(touchAndAwait(ctx, token, m1).Data).To(Equal(own.Data))
	})
})

func runsImage(image string) func(Gomega, *appsv1.Deployment) {
	return func(g Gomega, d *appsv1.Deployment) {
		g.Expect(d.Spec.Template.Spec.Containers).To(ContainElement(And(HaveField("Name", "main"), HaveField("Image", image))))
	}
}
