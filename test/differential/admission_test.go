//go:build differential

package differential

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/navarch-io/navarch/test/harness"
)

const admittedAnnotation = "example.com/admitted"

// mutate does what common webhooks do: it injects a sidecar, rewrites images, queues Jobs, and fills in a cluster's own defaults.
func mutate(_ context.Context, request admission.Request) admission.Response {
	creates := request.Operation == admissionv1.Create
	switch request.Kind.Kind {
	case "Deployment":
		return edit(request, func(d *appsv1.Deployment) {
			pod := &d.Spec.Template.Spec
			pod.Containers[0].Image = strings.Replace(pod.Containers[0].Image, "mirrored/", "mirror.example.com/", 1)
			if !slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "proxy" }) {
				pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
			}
		})
	case "StatefulSet":
		return edit(request, func(s *appsv1.StatefulSet) {
			if pod := &s.Spec.Template.Spec; creates && pod.SchedulerName == corev1.DefaultSchedulerName {
				pod.SchedulerName = "storage-aware"
			}
		})
	case "Job":
		return edit(request, func(j *batchv1.Job) { j.Spec.Suspend = new(creates || *j.Spec.Suspend) })
	}
	return edit(request, func(object *unstructured.Unstructured) {
		if !creates {
			return
		}
		Expect(unstructured.SetNestedField(object.Object, "true", "metadata", "annotations", admittedAnnotation)).To(Succeed())
		if tier, _, _ := unstructured.NestedString(object.Object, "spec", "tier"); tier == "standard" {
			Expect(unstructured.SetNestedField(object.Object, "local", "spec", "tier")).To(Succeed())
		}
	})
}

func edit[T any](request admission.Request, change func(*T)) admission.Response {
	defer GinkgoRecover()
	object := new(T)
	Expect(json.Unmarshal(request.Object.Raw, object)).To(Succeed())
	before, err := json.Marshal(object)
	Expect(err).NotTo(HaveOccurred())
	change(object)
	after, err := json.Marshal(object)
	Expect(err).NotTo(HaveOccurred())
	return admission.PatchResponseFromRaw(before, after)
}

// admitWithWebhook makes clusters call mutate for the objects of every sequence, and waits until they do.
func admitWithWebhook(ctx context.Context, clusters []*harness.Cluster) {
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(mutate)})
	DeferCleanup(server.Close)
	all := []string{"*"}
	for _, cluster := range clusters {
		Expect(cluster.Create(ctx, &registrationv1.MutatingWebhookConfiguration{
			ObjectMeta: harness.Named("", "neighbours"),
			Webhooks: []registrationv1.MutatingWebhook{{
				Name: "neighbours.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
				ClientConfig: registrationv1.WebhookClientConfig{
					URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
				},
				ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: memberLabel, Operator: metav1.LabelSelectorOpExists}}},
				Rules: []registrationv1.RuleWithOperations{{
					Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
					Rule:       registrationv1.Rule{APIGroups: all, APIVersions: all, Resources: all},
				}},
			}},
		})).To(Succeed())
		Eventually(ctx, func() (map[string]string, error) {
			probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe", Labels: map[string]string{memberLabel: ""}}}
			err := cluster.Create(ctx, probe, client.DryRunAll)
			return probe.Annotations, err
		}).Should(HaveKey(admittedAnnotation))
	}
}
