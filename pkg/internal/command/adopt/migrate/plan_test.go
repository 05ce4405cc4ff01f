package migrate

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/manifest"
)

// planOf plans an export of one pull member and some documents.
func planOf(documents ...string) *plan {
	GinkgoHelper()
	const east = `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: east}, spec: {syncMode: Pull, secretRef: {namespace: a, name: b}}}`
	objects, err := manifest.Read(strings.NewReader(strings.Join(append(documents, east), "\n---\n")))
	Expect(err).NotTo(HaveOccurred())
	p, err := newPlan(objects, &discovery.Snapshot{Kinds: map[schema.GroupKind][]discovery.Resource{
		{Group: "policy.karmada.io", Kind: "ClusterTaintPolicy"}: {{}}, {Group: "policy.karmada.io", Kind: "ClusterPropagationPolicy"}: {{}},
	}})
	Expect(err).NotTo(HaveOccurred())
	p.link()
	return p
}

var _ = Describe("A plan", func() {
	DescribeTable("copies", func(document string, copied bool) {
		Expect(planOf(document).items).To(HaveLen(map[bool]int{true: 1}[copied]))
	},
		Entry("an object that no policy has", `{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: a}}`, true),
		Entry("no API server's own account", `{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: default}}`, false),
		Entry("no token of Karmada's API server", `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {namespace: shop, name: a}}`, false),
		Entry("nothing of Karmada's own namespace", `{apiVersion: v1, kind: Secret, metadata: {namespace: karmada-system, name: a}}`, false),
		Entry("no bootstrap token", `{apiVersion: v1, kind: Secret, metadata: {namespace: kube-system, name: bootstrap-token-a}}`, false),
		Entry("no webhook of Karmada's", `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a}}`, false),
		Entry("no CRD of Karmada's", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {group: work.karmada.io}}`, false),
		Entry("a user's PriorityClass", `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}}`, true),
		Entry("a hand-written Work", `{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {namespace: karmada-es-east, name: a, labels: {work.karmada.io/permanent-id: x}}}`, true),
		Entry("no Work of a quota", `{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {namespace: karmada-es-east, name: a, labels: {federatedresourcequota.karmada.io/name: x}}}`, false),
		Entry("no Work of a binding", `{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {namespace: karmada-es-east, name: a, annotations: {resourcebinding.karmada.io/name: x}}}`, false),
		Entry("nothing that is being deleted", `{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: a, deletionTimestamp: "2026-01-01T00:00:00Z"}}`, false),
	)

	It("leaves taint policies until the members have reported, and gives a pull member no credential", func() {
		p := planOf(`{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterTaintPolicy, metadata: {name: down}}`)
		Expect(p.sorted(func(i *item) bool { return i.step == last })).To(HaveLen(1))
		Expect(p.members[0].Spec.SecretRef).To(BeNil())
	})

	It("keeps the node port that members have, and a Job's time to live", func() {
		p := planOf(`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: a, managedFields: [{manager: kubectl}]}, spec: {clusterIP: 10.0.0.1, ports: [{port: 80, nodePort: 30080}]}}`,
			`{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: a}, spec: {ttlSecondsAfterFinished: 5, selector: {}}}`)
		Expect(p.items[names.Ref{Kind: "Service", Namespace: "shop", Name: "a"}].Object["spec"]).To(Equal(map[string]any{"ports": []any{map[string]any{"port": int64(80), "nodePort": int64(30080)}}}))
		Expect(p.items[names.Ref{Group: "batch", Kind: "Job", Namespace: "shop", Name: "a"}].Object["spec"]).To(Equal(map[string]any{"ttlSecondsAfterFinished": int64(5)}))
	})

	It("leaves out what a workload that is left out depends on", func() {
		p := planOf(`{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: login}}`,
			`{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: shop, name: login-secret},
				spec: {resource: {apiVersion: v1, kind: Secret, namespace: shop, name: login}, requiredBy: [{namespace: shop, name: web-deployment, clusters: [{name: east}]}]}}`,
			`{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: shop, name: web-deployment},
				spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}, clusters: [{name: east}]}}`)
		Expect(p.items).To(BeEmpty())
		Expect(p.unsupported).To(ContainElement(HaveField("Message", HavePrefix("Deployment shop/web needs it"))))
	})

	It("does not take a passing failure of the hub for a refusal", func() {
		Expect(refusal(apierrors.NewBadRequest("unknown field"), &unstructured.Unstructured{})).To(ContainSubstring("unknown field"))
		Expect(refusal(apierrors.NewServiceUnavailable("restarting"), &unstructured.Unstructured{})).Error().To(MatchError("restarting"))
	})

	It("names the field that is malformed", func() {
		objects, err := manifest.Read(strings.NewReader(`{apiVersion: v1, kind: Secret, metadata: {name: a, generation: "4"}}`))
		Expect(err).NotTo(HaveOccurred())
		Expect(newPlan(objects, &discovery.Snapshot{})).Error().To(MatchError(MatchRegexp(`^Secret a is malformed: .*metadata.generation`)))
	})

	const (
		policy   = `{apiVersion: policy.karmada.io/v1alpha1, kind: ClusterPropagationPolicy, metadata: {name: all}}`
		template = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: a,
			labels: {clusterpropagationpolicy.karmada.io/permanent-id: x}, annotations: {clusterpropagationpolicy.karmada.io/name: all}}}`
		binding = `{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: shop, name: a-configmap},
			spec: {resource: {apiVersion: v1, kind: ConfigMap, namespace: shop, name: a}, clusters: [{name: east}]}}`
	)
	DescribeTable("reports once a template that it cannot keep in place, as the export", func(message string, documents ...string) {
		Expect(planOf(documents...).unsupported).To(ConsistOf(And(HaveField("Object", "ConfigMap shop/a"), HaveField("Message", ContainSubstring(message)))))
	},
		Entry("lacks its policy", "its ClusterPropagationPolicy all", template, binding),
		Entry("lacks its binding", "its binding is not in the export", policy, template),
		Entry("lacks the template", "export the templates too", policy, binding),
		Entry("has it in mid-move", "still moving out of west", policy, template, strings.Replace(binding, "clusters:", "gracefulEvictionTasks: [{fromCluster: west}], clusters:", 1)),
	)
})
