package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// detain makes the cluster's admission hold each create of a resource in a namespace, until the spec ends or calls letIn.
// arriving signals that a request is being held. probe must make such a request as a dry run, to show when the rule is in force.
func detain(ctx context.Context, c *Cluster, namespace, resource string, probe func(context.Context) error) (arriving <-chan struct{}, letIn func()) {
	GinkgoHelper()
	held, open := make(chan struct{}, 1), make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var review reviewv1.AdmissionReview
		Expect(json.NewDecoder(r.Body).Decode(&review)).To(Succeed())
		review.Response = &reviewv1.AdmissionResponse{UID: review.Request.UID, Allowed: !*review.Request.DryRun, Result: &metav1.Status{Message: "detained"}}
		if review.Response.Allowed {
			select {
			case held <- struct{}{}:
			default:
			}
			<-open
		}
		_ = json.NewEncoder(w).Encode(review) // The server may have given up.
	}))
	letIn = sync.OnceFunc(func() { close(open) })
	DeferCleanup(server.Close)
	DeferCleanup(letIn)
	c.Make(ctx, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{GenerateName: "detain-"}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "detain.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
		ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}},
	}}})
	Eventually(ctx, probe).Should(MatchError(ContainSubstring("detained")))
	return held, letIn
}
