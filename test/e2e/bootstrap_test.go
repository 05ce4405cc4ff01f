package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/navarch-io/navarch/pkg/sandbox"
)

// runManagerFor runs a manager for a cluster of a sandbox that has none running.
func runManagerFor(ctx context.Context, f *Fleet, c *Cluster, flags ...string) {
	GinkgoHelper()
	Run(ctx, nil, programs.Manager, slices.Concat(quickManager, flags,
		[]string{"--kubeconfig", filepath.Join(f.Dir, c.Name, "kubeconfig"), "--metrics-bind-address=0", "--health-probe-bind-address=0"})...).Start()
}

var _ = Describe("A fresh member", Label("long"), Ordered, func() {
	const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"
	var own *Fleet
	var member *Cluster

	BeforeAll(func(ctx SpecContext) {
		own = StartFleet(ctx, sandbox.Options{Members: 1, Empty: true})
		member = own.Members[0]
		own.Navarch(ctx, "init").OK()
		runManagerFor(context.WithoutCancel(ctx), own, own.Hub)
	})

	It("gets a cloud controller, then an approver, then an application, and custom resources after their CRD, by joining alone", func(ctx SpecContext) {
		member.Kubectl(ctx, "taint", "nodes", "--all", uninitialized+"=true:NoSchedule").OK()
		own.Hub.Kubectl(ctx, "apply", "-f", "../../examples/bootstrap").OK()
		crd := newCRD("late.example.com", "Widget")
		widget := orderedWidget("late.example.com/v1", "storefront", "w")
		Expect(own.Hub.Create(ctx, crd)).To(Succeed())
		Expect(own.Hub.Create(ctx, newClusterPolicy("widgets", on(), Selector{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: crd.Name},
			Selector{APIVersion: "late.example.com/v1", Kind: "Widget"}))).To(Succeed())
		Eventually(ctx, func() error { return own.Hub.Create(ctx, widget) }).Should(Succeed())
		Await[Binding](ctx, own.Hub, "storefront", "storefront-deployment")

		own.Navarch(ctx, "join", member.Name, "--cluster-kubeconfig", own.Kubeconfig()).OK()
		approver := Await[appsv1.Deployment](ctx, member, "kube-system", "approver")
		controller := Get[appsv1.Deployment](ctx, Default, member, "kube-system", "cloud-controller")
		hasReady(1)(Default, controller)
		Expect(controller.Generation).To(BeEquivalentTo(1))
		Expect(controller.Spec.Template.Spec.Tolerations).To(ContainElement(HaveField("Key", uninitialized)))
		Expect(approver.Spec.Template.Spec.Tolerations).To(BeEmpty())
		Eventually(ctx, func() string { return own.Navarch(ctx, "status").OK() }).Should(
			MatchRegexp(`storefront/storefront +member1 +waiting for Deployment kube-system/approver to be healthy`))
		Expect(Exists[appsv1.Deployment](ctx, member, "storefront", "storefront")).To(BeFalse())

		By("doing what the cloud controller's Pod would, as the sandbox's Pods run no program")
		member.Kubectl(ctx, "taint", "nodes", "--all", uninitialized+"-").OK()
		Await[appsv1.Deployment](ctx, member, "storefront", "storefront")
		hasReady(1)(Default, Get[appsv1.Deployment](ctx, Default, member, "kube-system", "approver"))
		Await(ctx, own.Hub, "storefront", "storefront", hasReady(2))
		awaitWidgetIn(ctx, member, widget)
	})

	It("converges on a chart, CRDs with instances and a webhook configuration that are applied in any order, and then takes no writes", func(ctx SpecContext) {
		const ns = "second-hub"
		own.Navarch(ctx, "join", member.Name, "--cluster-kubeconfig", own.Kubeconfig()).OK()
		objects := []client.Object{&corev1.Namespace{ObjectMeta: named("", ns)}}
		helm := programs.Which(ctx, "helm")
		rendered := Run(ctx, nil, helm, "template", "navarch", "../../charts/navarch", "-n", ns, "--set", "highAvailability=true", "--kube-version", "1.34.0").OK()
		var manager string
		for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(rendered), 4096); ; {
			object := &unstructured.Unstructured{}
			err := decoder.Decode(&object.Object)
			if errors.Is(err, io.EOF) {
				break
			}
			Expect(err).NotTo(HaveOccurred())
			if object.GetKind() == "" {
				continue
			}
			// The chart marks its objects so that a hub on the same cluster leaves them alone. Here they are to be propagated.
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", "karmada.io/system")
			if objects = append(objects, object); object.GetKind() == "Deployment" && strings.HasSuffix(object.GetName(), "manager") {
				manager = "apps/namespaces/" + ns + "/Deployment/" + object.GetName()
			}
		}
		Expect(manager).NotTo(BeEmpty())
		for i := range 3 {
			crd := newCRD(fmt.Sprintf("set%d.example.com", i), "Widget")
			crd.Spec.Versions[0].Subresources = nil // No operator writes their status, so they would never be healthy.
			objects = append(objects, crd)
			for j := range 4 {
				widget := orderedWidget(crd.Spec.Group+"/v1", ns, fmt.Sprintf("w%d-%d", i, j))
				if j > 0 {
					dependingOn(widget, manager, fmt.Sprintf("%s/namespaces/%s/Widget/w%d-%d", crd.Spec.Group, ns, i, j-1))
				}
				objects = append(objects, widget)
			}
		}
		// It matches a kind that nobody writes, as no program answers behind its Service.
		objects = append(objects, dependingOn(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("", ns), Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "gadgets.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: ns, Name: "webhook"}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"example.com"}, APIVersions: []string{"v1"}, Resources: []string{"gadgets"}},
			}},
		}}}, manager))
		templates := slices.Clone(objects)
		for i, object := range templates[1:] {
			kind, err := apiutil.GVKForObject(object, own.Hub.Scheme())
			Expect(err).NotTo(HaveOccurred())
			objects = append(objects, newClusterPolicy(fmt.Sprint("set-", i), on(),
				Selector{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}))
		}

		// The hub itself refuses an object before its Namespace or CRD, so those are tried again, as a GitOps tool would.
		rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)).Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
		start := time.Now()
		Eventually(ctx, func() (err error) {
			objects = slices.DeleteFunc(objects, func(object client.Object) bool {
				refusal := own.Hub.Create(ctx, object)
				err = errors.Join(err, refusal)
				return refusal == nil
			})
			return err
		}).Should(Succeed())
		Eventually(ctx, func(g Gomega) {
			for _, template := range templates {
				g.Expect(member.Get(ctx, client.ObjectKeyFromObject(template), template.DeepCopyObject().(client.Object))).To(Succeed())
			}
			var works workv1alpha1.WorkList
			g.Expect(own.Hub.List(ctx, &works)).To(Succeed())
			for _, work := range works.Items {
				g.Expect(work.Status.Conditions).To(haveCondition("Applied", metav1.ConditionTrue, HaveField("ObservedGeneration", work.Generation)), work.Name)
			}
		}).Within(90 * time.Second).WithPolling(time.Second).Should(Succeed())
		AddReportEntry("Converged", fmt.Sprintf("%d objects in %s", len(templates), time.Since(start).Round(time.Second)))

		writes := func() map[string]int {
			all := map[string]int{}
			for _, c := range []*Cluster{own.Hub, member} {
				for resource, count := range c.Writes(ctx) {
					if resource != "leases" && resource != "events" {
						all[c.Name+" "+resource] = count
					}
				}
			}
			return all
		}
		// Status that was put off during the burst may still be on its way.
		Eventually(ctx, func(g Gomega) {
			settled := writes()
			g.Consistently(ctx, func() map[string]int {
				now := writes()
				maps.DeleteFunc(now, func(key string, count int) bool { return settled[key] == count })
				return now
			}).Within(12 * time.Second).WithPolling(2 * time.Second).Should(BeEmpty())
		}).Within(90 * time.Second).Should(Succeed())
	})
})
