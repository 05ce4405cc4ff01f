package apply_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/test/harness"
)

var _ = Describe("The member's part: a field that the hub only defaulted", func() {
	BeforeEach(startWithWorks)

	const job = `activeDeadlineSeconds: 60, template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}`
	const queued = `{suspend: true, template: {spec: {schedulerName: gang, containers: [{imagePullPolicy: Always}]}}}`
	deployment := func(spec, pod string) string {
		return fmt.Sprintf(`%s selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {%s containers: [{name: main, image: "app:1"}]}}`, spec, pod)
	}
	// queueJobs makes the member's admission change each new Job, as a queue does.
	queueJobs := func(ctx context.Context) {
		GinkgoHelper()
		server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
			return admission.Patched("",
				webhook.JSONPatchOp{Operation: "add", Path: "/spec/suspend", Value: true},
				webhook.JSONPatchOp{Operation: "add", Path: "/spec/template/spec/schedulerName", Value: "gang"},
				webhook.JSONPatchOp{Operation: "add", Path: "/spec/template/spec/containers/0/imagePullPolicy", Value: "Always"})
		})})
		DeferCleanup(server.Close)
		member.Make(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: harness.Named("", ns), Webhooks: []admissionv1.MutatingWebhook{{
			Name: "queue.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: ns}},
			ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"batch"}, APIVersions: []string{"v1"}, Resources: []string{"jobs"}},
			}},
		}}})
		Eventually(ctx, func(g Gomega) *batchv1.Job {
			probe := harness.NewJob(ns, "probe")
			g.Expect(member.Create(ctx, probe, client.DryRunAll)).To(Succeed())
			return probe
		}).Should(HaveField("Spec.Suspend", HaveValue(BeTrue())))
	}
	tools := []string{byCreate, byClientSide, byServerSide}

	It("keeps what the member's admission and queue decide", func(ctx SpecContext) {
		queueJobs(ctx)
		for _, tool := range tools {
			By(tool)
			t := author(ctx, tool, "batch/v1", "Job", tool, job)
			t.relabel(ctx, "1")
			t.await(ctx, queued)

			t.operate(ctx, `{suspend: false}`)
			t.relabel(ctx, "2")
			t.operate(ctx, `{suspend: true, activeDeadlineSeconds: 5}`)
			t.await(ctx, `{activeDeadlineSeconds: 60}`)
			t.await(ctx, queued)
		}
	})

	It("follows an author who sets it and removes it, and is the member's again afterwards", func(ctx SpecContext) {
		for _, tool := range tools {
			By(tool)
			t := author(ctx, tool, "apps/v1", "Deployment", tool, deployment("", ""))
			t.operate(ctx, `{revisionHistoryLimit: 3, strategy: {type: Recreate, rollingUpdate: null}}`)
			for _, round := range []string{"1", "2"} {
				t.write(ctx, deployment("progressDeadlineSeconds: 30,", ""))
				t.await(ctx, `{progressDeadlineSeconds: 30}`)
				t.write(ctx, deployment("", ""))
				t.await(ctx, `{progressDeadlineSeconds: 600}`)
				t.operate(ctx, `{progressDeadlineSeconds: 90}`)
				t.relabel(ctx, round)
				t.await(ctx, `{progressDeadlineSeconds: 90, revisionHistoryLimit: 3, strategy: {type: Recreate}}`)
			}
			t.write(ctx, deployment("strategy: {rollingUpdate: {maxSurge: 3}},", ""))
			t.await(ctx, `{strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 3}}}`)
		}
	})

	It("is repaired once the author has applied the default's own value", func(ctx SpecContext) {
		for _, tool := range []string{byClientSide, byServerSide} {
			By(tool)
			t := author(ctx, tool, "apps/v1", "Deployment", tool, deployment("", ""))
			t.operate(ctx, `{replicas: 4, template: {spec: {dnsPolicy: Default, schedulerName: own}}}`)
			t.write(ctx, deployment("", "dnsPolicy: ClusterFirst,"))
			t.await(ctx, `{replicas: 4, template: {spec: {dnsPolicy: ClusterFirst, schedulerName: own}}}`)
			t.operate(ctx, `{template: {spec: {dnsPolicy: Default}}}`)
			t.await(ctx, `{template: {spec: {dnsPolicy: ClusterFirst}}}`)
		}
	})

	It("can come from a CRD's schema, also inside a list that is applied whole", func(ctx SpecContext) {
		defineEverywhere(ctx, "example.com", "v1", "Pool", `{type: object, properties: {spec: {type: object, properties: {
			size: {type: integer}, mode: {type: string, default: fast},
			zones: {type: array, items: {type: object, properties: {host: {type: string}, weight: {type: integer, default: 1}}}}}}}}`)
		for _, tool := range tools {
			By(tool)
			t := author(ctx, tool, "example.com/v1", "Pool", tool, `size: 1, zones: [{host: a}, {host: b, weight: 2}]`)
			t.operate(ctx, `{size: 9, mode: slow, zones: [{host: a, weight: 7}, {host: b, weight: 7}]}`)
			t.relabel(ctx, "1")
			t.await(ctx, `{size: 1, mode: slow, zones: [{host: a, weight: 7}, {host: b, weight: 2}]}`)
			t.write(ctx, `size: 1, zones: [{host: c}, {host: a}, {host: b}]`)
			t.await(ctx, `{mode: slow, zones: [{host: c, weight: 1}, {host: a, weight: 7}, {host: b, weight: 1}]}`)
		}
	})

	It("is recognised wherever the API server fills one in", func(ctx SpecContext) {
		const probe = `{httpGet: {path: /up, port: 1}}`
		const pod = `{metadata: {labels: {a: b}}, spec: {restartPolicy: RESTART, initContainers: [{name: i, image: "r:5000/i"}],
			containers: [{name: c, image: "c:1", readinessProbe: ` + probe + `, lifecycle: {preStop: ` + probe + `}}],
			volumes: [{name: a, secret: {secretName: a}}, {name: b, hostPath: {path: /b}}, {name: c, projected: {sources: [{serviceAccountToken: {path: t}}]}}]}}`
		lasting, batch := "{selector: {matchLabels: {a: b}}, template: "+strings.Replace(pod, "RESTART", "Always", 1)+"}", "{template: "+strings.Replace(pod, "RESTART", "Never", 1)+"}"
		// An empty map asserts nothing, Retain keeps a Job's completions, and the hub relies on the retention of claims.
		exempt := []string{"resources", "securityContext", "metadata", "completions", "whenDeleted", "whenScaled"}
		var misjudged []string
		for _, text := range []string{
			"apiVersion: apps/v1, kind: Deployment, spec: " + lasting,
			"apiVersion: apps/v1, kind: StatefulSet, spec: " + lasting,
			"apiVersion: apps/v1, kind: DaemonSet, spec: " + lasting,
			"apiVersion: batch/v1, kind: Job, spec: " + batch,
			"apiVersion: batch/v1, kind: CronJob, spec: {schedule: '@daily', jobTemplate: {spec: " + batch + "}}",
			"apiVersion: v1, kind: Service, spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80, protocol: TCP}]}",
			"apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
			"apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}",
			"apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, " +
				"webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}]",
		} {
			sent := &unstructured.Unstructured{}
			Expect(yaml.Unmarshal([]byte("{metadata: {name: a, namespace: "+ns+"}, "+text+"}"), sent)).To(Succeed())
			stored := sent.DeepCopy()
			Expect(env.Hub.Apply(ctx, client.ApplyConfigurationFromUnstructured(stored), client.DryRunAll, client.FieldOwner(byServerSide))).To(Succeed())
			content := interpreter.Prune(stored)
			var filled, found []string
			for _, field := range interpreter.Fields(content) {
				if !field.Path.In(sent.Object) && !slices.Contains(exempt, field.Path[len(field.Path)-1]) {
					filled = append(filled, field.Path.String())
				}
			}
			for _, field := range interpreter.BuiltIn(sent.GroupVersionKind().GroupKind()).Defaulted(stored, content) {
				found = append(found, field.Path.String())
			}
			for path := range sets.New(filled...).SymmetricDifference(sets.New(found...)) {
				misjudged = append(misjudged, sent.GetKind()+":"+path)
			}
		}
		Expect(misjudged).To(BeEmpty())
	})

	It("is kept at the first edit of a Work that an earlier release wrote", func(ctx SpecContext) {
		queueJobs(ctx)
		t := author(ctx, byCreate, "batch/v1", "Job", "old", "backoffLimit: 2, "+job)
		work := t.work(ctx)
		restart(ctx, func() {
			env.Hub.Merge(ctx, work, `{"metadata":{"annotations":{"navarch.io/defaults":null}}}`)
			member.Merge(ctx, t.inMember(ctx, Default), `{"metadata":{"annotations":{"navarch.io/members-part":null}}}`)
		})
		runWorks()
		t.write(ctx, job)
		t.await(ctx, `{backoffLimit: 6}`)
		t.await(ctx, queued)
	})
})
