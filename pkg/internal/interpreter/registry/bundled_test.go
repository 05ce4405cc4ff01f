package registry_test

import (
	"encoding/json"
	"fmt"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// totalOf takes members' objects through reflection, health and aggregation. nil is a member with no report.
func totalOf(template *unstructured.Unstructured, members ...*unstructured.Unstructured) map[string]any {
	GinkgoHelper()
	rule := ruleFor(template)
	var items []workv1alpha2.AggregatedStatusItem
	for i, live := range members {
		item := workv1alpha2.AggregatedStatusItem{ClusterName: fmt.Sprint("m", i+1), Applied: live != nil, Health: workv1alpha2.ResourceUnknown}
		if live != nil {
			healthy, err := rule.Healthy(live)
			Expect(err).NotTo(HaveOccurred())
			item.Health = workv1alpha2.ResourceUnhealthy
			if healthy {
				item.Health = workv1alpha2.ResourceHealthy
			}
			status, err := rule.Reflect(live)
			Expect(err).NotTo(HaveOccurred())
			item.Status = &runtime.RawExtension{}
			item.Status.Raw, err = json.Marshal(status)
			Expect(err).NotTo(HaveOccurred())
		}
		items = append(items, item)
	}
	status, err := aggregate.Template(template, aggregate.Totals{Reports: aggregate.Reports(items), BindingCurrent: true, Rule: rule})
	Expect(err).NotTo(HaveOccurred())
	return status
}

func dependenciesOf(subject *unstructured.Unstructured) (all []string) {
	GinkgoHelper()
	found, err := ruleFor(subject).Dependencies(subject)
	Expect(err).NotTo(HaveOccurred())
	Expect(append(found, configv1alpha1.DependentObjectReference{Namespace: "shop"})).To(HaveEach(HaveField("Namespace", "shop")))
	for _, dependency := range found {
		all = append(all, dependency.Kind+"/"+dependency.Name)
	}
	return all
}

func maker(apiVersion, kind string) func(rest string) *unstructured.Unstructured {
	return func(rest string) *unstructured.Unstructured {
		GinkgoHelper()
		return object(`{apiVersion: %s, kind: %s, metadata: {name: x, namespace: shop, generation: 2}, %s}`, apiVersion, kind, rest)
	}
}

var _ = Describe("The rule for a Volcano Job", func() {
	job := maker("batch.volcano.sh/v1alpha1", "Job")
	in := func(phase string, running int) *unstructured.Unstructured {
		return job(fmt.Sprintf(`status: {state: {phase: %s}, version: 1, running: %d, taskStatusCount: {worker: {phase: {Running: %[2]d}}}}`, phase, running))
	}

	It("has a component for each task, and the dependencies of all", func() {
		subject := job(`spec: {volumes: [{mountPath: /a, volumeClaimName: data}, {mountPath: /b, volumeClaim: {}}], tasks: [
			{name: ps, replicas: 1, template: {spec: {serviceAccountName: robot, containers: [{resources: {requests: {cpu: 2}}}]}}},
			{replicas: 4, template: {spec: {serviceAccountName: robot}}}]}`)
		Expect(ruleFor(subject).Needs(subject)).To(HaveField("Components",
			beYAML(`[{name: ps, replicas: 1, replicaRequirements: {resourceRequest: {cpu: "2"}}}, {name: default1, replicas: 4}]`)))
		Expect(dependenciesOf(subject)).To(ConsistOf("ServiceAccount/robot", "PersistentVolumeClaim/data"))
		Expect(ruleFor(subject).Needs(job(""))).To(BeZero())
	})

	It("gives way to a customization's replicas", func() {
		Expect(ruleFor(job(""), customization("c", job(""), "replicaResource", `function GetReplicas() return 5 end`)).Needs(job(""))).To(HaveField("Replicas", int32(5)))
	})

	It("keeps what Volcano filled in, and has no time to live in a member", func() {
		desired := interpreter.Prune(job(`spec: {ttlSecondsAfterFinished: 5, volumes: [{mountPath: /b, volumeClaim: {}}], tasks: [{replicas: 2, template: {spec: {volumes: [{emptyDir: {}}]}}}]}`))
		live := job(`spec: {volumes: [{mountPath: /b, volumeClaimName: x-pvc-1}], tasks: [{name: default0, replicas: 4, minAvailable: 4, maxRetry: 3}]}`)
		Expect(ruleFor(live).Retain(desired, live)).To(Succeed())
		Expect(desired.Object["spec"]).To(beYAML(`{volumes: [{mountPath: /b, volumeClaim: {}, volumeClaimName: x-pvc-1}],
  tasks: [{name: default0, replicas: 2, minAvailable: 2, maxRetry: 3, template: {spec: {volumes: [{emptyDir: {}}]}}}]}`))
	})

	It("is healthy while it runs and once it has completed", func() {
		for phase, want := range map[string]bool{"Running": true, "Completed": true, "Pending": false, "Failed": false, "null": false} {
			Expect(ruleFor(job("")).Healthy(in(phase, 0))).To(Equal(want), phase)
		}
	})

	It("adds up the counts, and is complete only when every member is", func() {
		Expect(totalOf(job(""), in("Completed", 1), in("Running", 2))).To(beYAML(`{state: {phase: Running}, version: 1, running: 3, taskStatusCount: {worker: {phase: {Running: 3}}}}`))
		Expect(totalOf(job(""), in("Completed", 0), nil)).To(HaveKeyWithValue("state", HaveKeyWithValue("phase", "Pending")))
		Expect(totalOf(job(""), in("Pending", 0), in("Failed", 0))).To(HaveKeyWithValue("state", HaveKeyWithValue("phase", "Failed")))
		Expect(totalOf(job(""), in("Completed", 0), in("Completed", 0))).To(HaveKeyWithValue("state", HaveKeyWithValue("phase", "Completed")))
	})
})

var _ = Describe("The rule for a CloneSet", func() {
	set := maker("apps.kruise.io/v1alpha1", "CloneSet")

	DescribeTable("judges health", func(spec, status string, want bool) {
		Expect(ruleFor(set("")).Healthy(set("spec: " + spec + ", status: " + status))).To(Equal(want))
	},
		Entry("with no status", `{}`, `null`, false),
		Entry("when rolled out", `{replicas: 3}`, `{observedGeneration: 2, expectedUpdatedReplicas: 3, updatedReadyReplicas: 3, availableReplicas: 3}`, true),
		Entry("when behind", `{replicas: 3}`, `{observedGeneration: 1, updatedReadyReplicas: 3, availableReplicas: 3}`, false),
		Entry("while rolling", `{replicas: 3}`, `{observedGeneration: 2, updatedReadyReplicas: 2, availableReplicas: 3}`, false),
		Entry("with a Pod missing", `{replicas: 3}`, `{observedGeneration: 2, updatedReadyReplicas: 3, availableReplicas: 2}`, false),
		Entry("at its partition", `{replicas: 3, updateStrategy: {partition: 3}}`, `{observedGeneration: 2, availableReplicas: 3}`, true),
		Entry("at a partition in percent", `{replicas: 3, updateStrategy: {partition: 50%}}`, `{observedGeneration: 2, updatedReadyReplicas: 1, availableReplicas: 3}`, true),
		Entry("at zero", `{replicas: 0}`, `{observedGeneration: 2}`, true),
	)

	It("depends on what its Pods name, less their own claims", func() {
		Expect(dependenciesOf(set(`spec: {volumeClaimTemplates: [{metadata: {name: own}}], template: {spec: {volumes: [
			{persistentVolumeClaim: {claimName: own}}, {persistentVolumeClaim: {claimName: shared}}, {configMap: {name: own}}]}}}`))).
			To(ConsistOf("PersistentVolumeClaim/shared", "ConfigMap/own"))
	})

	It("is added up by the general rule", func() {
		Expect(totalOf(set(""), set(`status: {observedGeneration: 2, updatedReadyReplicas: 1, updateRevision: a}`),
			set(`status: {observedGeneration: 2, updatedReadyReplicas: 2, updateRevision: a}`))).To(beYAML(`{observedGeneration: 2, updatedReadyReplicas: 3, updateRevision: a}`))
	})
})

var _ = Describe("The rule for an Argo Rollout", func() {
	rollout := maker("argoproj.io/v1alpha1", "Rollout")
	in := func(phase string, observed int) *unstructured.Unstructured {
		return rollout(fmt.Sprintf(`status: {phase: %s, message: why, observedGeneration: "%d", HPAReplicas: 2, currentStepIndex: 3}`, phase, observed))
	}

	It("is healthy when its phase says so of the present generation", func() {
		rule := ruleFor(rollout(""))
		Expect(rule.Healthy(in("Healthy", 2))).To(BeTrue())
		for _, live := range []*unstructured.Unstructured{in("Healthy", 1), in("Paused", 2), rollout("")} {
			Expect(rule.Healthy(live)).To(BeFalse())
		}
	})

	It("shows the worst phase, and its generation as a string", func() {
		Expect(totalOf(rollout(""), in("Paused", 2), in("Degraded", 2))).
			To(beYAML(`{phase: Degraded, message: "m2: why", observedGeneration: "2", HPAReplicas: 4, currentStepIndex: 3}`))
		Expect(totalOf(rollout(""), in("Healthy", 2), in("Healthy", 2))).To(HaveKeyWithValue("phase", "Healthy"))
		for _, other := range []*unstructured.Unstructured{in("Healthy", 1), nil} {
			Expect(totalOf(rollout(""), in("Healthy", 2), other)).To(And(HaveKeyWithValue("phase", "Progressing"), HaveKeyWithValue("observedGeneration", "1")))
		}
	})

	It("depends on its workload, Services and analysis templates", func() {
		Expect(dependenciesOf(rollout(`spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}, strategy: {canary: {stableService: stable, steps: [
			{pause: {}}, {analysis: {templates: [{templateName: errors}, {templateName: global, clusterScope: true}]}}]}}}`))).
			To(ConsistOf("Deployment/web", "Service/stable", "AnalysisTemplate/errors"))
		Expect(dependenciesOf(rollout(`spec: {template: {spec: {imagePullSecrets: [{name: pull}]}}, strategy: {blueGreen: {activeService: active}}}`))).
			To(ConsistOf("Secret/pull", "Service/active"))
	})

	It("leaves a Service pointing at the Pods that Argo chose", func() {
		service := maker("v1", "Service")
		desired := service(`spec: {selector: {app: web}}`)
		Expect(ruleFor(desired).Retain(desired, service(`spec: {selector: {app: old, rollouts-pod-template-hash: abc}}`))).To(Succeed())
		Expect(desired.Object["spec"]).To(beYAML(`selector: {app: web, rollouts-pod-template-hash: abc}`))
	})
})
