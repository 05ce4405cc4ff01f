package apply_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/test/harness"
)

// sample returns a manifest as JSON. It has no namespace yet, because tables are built before a spec has one.
func sample(apiVersion, kind, rest string) string {
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{apiVersion: %s, kind: %s, metadata: {namespace: NAMESPACE, name: web}, %s}`, apiVersion, kind, rest))
	if err != nil {
		panic(err)
	}
	return string(text)
}

func inNamespace(manifest string) string { return strings.ReplaceAll(manifest, "NAMESPACE", ns) }

// workload takes further fields of the spec, of the Pod and of its container.
func workload(kind, spec, pod, container string) string {
	return sample("apps/v1", kind, fmt.Sprintf(`spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: app, %s}], %s}}, %s}`, container, pod, spec))
}

func withContainer(fields string) string { return workload("Deployment", "", "", fields) }

func withVolume(source string) string {
	return workload("Deployment", "", "volumes: [{name: v, "+source+"}]", "volumeMounts: [{name: v, mountPath: /v}]")
}

func service(spec string) string { return sample("v1", "Service", "spec: {"+spec+"}") }

func decoded(manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	var object unstructured.Unstructured
	Expect(object.UnmarshalJSON([]byte(inNamespace(manifest)))).To(Succeed())
	return &object
}

func copyOf(ctx context.Context, g Gomega, manifest string) *unstructured.Unstructured {
	object := decoded(manifest)
	g.Expect(member.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

// awaitAsCreated waits until the copy has the spec that the member would give a new object with this manifest.
func awaitAsCreated(ctx context.Context, manifest string) {
	GinkgoHelper()
	asCreated(ctx, manifest)()
}

// asCreated is awaitAsCreated in two steps. The first must come before the delivery if the manifest takes something unique, such as a node port.
func asCreated(ctx context.Context, manifest string) (await func()) {
	GinkgoHelper()
	spec := func(object *unstructured.Unstructured) any {
		for _, allocated := range []string{"clusterIP", "clusterIPs", "internalTrafficPolicy"} {
			unstructured.RemoveNestedField(object.Object, "spec", allocated)
		}
		return object.Object["spec"]
	}
	control := decoded(manifest)
	control.SetName("control")
	Expect(member.Create(ctx, control, client.DryRunAll)).To(Succeed())
	return func() {
		GinkgoHelper()
		Eventually(ctx, func(g Gomega) any { return spec(copyOf(ctx, g, manifest)) }).Should(Equal(spec(control)))
	}
}

// expectSettled restarts the controller, which must find nothing to write.
func expectSettled(ctx context.Context, work *Work, manifest string) {
	GinkgoHelper()
	awaitApplied(ctx, work)
	resource := strings.ToLower(decoded(manifest).GetKind()) + "s"
	before := harness.Applies(ctx, member.Config)[resource]
	restart(ctx, func() {})
	awaitApplied(ctx, makeWork(ctx, "later", configMap("later", "v")))
	Consistently(ctx, func() int { return harness.Applies(ctx, member.Config)[resource] }).Should(Equal(before))
}

func editCopy(ctx context.Context, manifest, path, value string) {
	GinkgoHelper()
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, `[{op: add, path: %s, value: %s}]`, path, value))
	Expect(err).NotTo(HaveOccurred())
	Expect(member.Patch(ctx, decoded(manifest), client.RawPatch(types.JSONPatchType, patch), client.FieldOwner("on-call"))).To(Succeed())
}

const (
	mainContainer = "/spec/template/spec/containers/0"
	repeatedEnv   = `env: [{name: MODE, value: a}, {name: FIRST, value: $(MODE)}, {name: MODE, value: b}, {name: EMPTY, value: ""}]`
	envFromField  = `env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`
)

var _ = Describe("What server-side apply alone cannot do", func() {
	BeforeEach(start)

	DescribeTable("a series of manifests ends as on one cluster", func(ctx SpecContext, manifests ...string) {
		var work *Work
		for i, manifest := range manifests {
			By(manifest)
			await := asCreated(ctx, manifest)
			if i == 0 {
				work = makeWork(ctx, "web", inNamespace(manifest))
			} else {
				rewrite(ctx, work, inNamespace(manifest))
			}
			await()
			Expect(copyOf(ctx, Default, manifest).GetGeneration()).To(BeNumerically("<=", i+1), "each manifest must be one change")
		}
		expectSettled(ctx, work, manifests[len(manifests)-1])
	},
		Entry("a variable that is repeated from the start", withContainer(repeatedEnv+", workingDir: /a"), withContainer(repeatedEnv),
			withContainer(`env: [{name: MODE, value: b}, {name: MODE, value: a}, {name: MODE, value: c}]`)),
		Entry("repeats that come and go", withContainer(`env: [{name: MODE, value: a}, {name: OLD, value: a}]`), withContainer(repeatedEnv+", workingDir: /a"),
			withContainer(`env: [{name: MODE, value: c}]`), withContainer(repeatedEnv), withContainer(""),
			withContainer(`ports: [{name: a, containerPort: 53}, {name: b, containerPort: 53, protocol: UDP}]`),
			withContainer(`ports: [{name: a, containerPort: 53}, {name: b, containerPort: 53, protocol: UDP}, {name: c, containerPort: 53}]`),
			workload("Deployment", "", `imagePullSecrets: [{name: a}, {name: a}], hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}]`, "")),
		Entry("a strategy whose defaults nobody owns, also with nulls", withContainer(""), workload("Deployment", "strategy: {type: Recreate}", "", ""),
			withContainer(""), workload("Deployment", "strategy: {type: Recreate, rollingUpdate: null}", "", "env: null, resources: null")),
		Entry("a volume's source, a probe's handler and the order of a list",
			withVolume(""), withVolume("configMap: {name: a}"), withVolume("secret: {secretName: a}"), withVolume("emptyDir: {}"),
			withContainer("livenessProbe: {httpGet: {port: 80}}"), withContainer("livenessProbe: {tcpSocket: {port: 80}}"),
			withContainer(`env: [{name: A}, {name: B}, {name: C}]`), withContainer(`env: [{name: C}, {name: D}, {name: A}]`)),
		Entry("a Service's type", service("type: NodePort, sessionAffinity: ClientIP, ports: [{port: 53, nodePort: 30053}]"),
			service("ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]"), service("type: ExternalName, externalName: example.com"), service("ports: [{port: 80}]")),
	)

	DescribeTable("an edit in the member is undone, and what else the member added stays", func(ctx SpecContext, manifest, path, value string) {
		work := makeWork(ctx, "web", inNamespace(manifest))
		awaitAsCreated(ctx, manifest)
		awaitApplied(ctx, work)
		editCopy(ctx, manifest, "/spec/template/spec/hostname", "local")
		editCopy(ctx, manifest, path, value)
		awaitAsCreated(ctx, strings.Replace(manifest, `"containers":`, `"hostname":"local","containers":`, 1))
		expectSettled(ctx, work, manifest)
	},
		Entry("a value in place of valueFrom", withContainer(envFromField), mainContainer+"/env", `[{name: POD, value: x}]`),
		Entry("the same beside repeats", withContainer(strings.Replace(repeatedEnv, "env: [", strings.TrimSuffix(envFromField, "]")+", ", 1)),
			mainContainer+"/env", `[{name: POD, value: x}]`),
		Entry("another source of a volume", withVolume("configMap: {name: a}"), "/spec/template/spec/volumes", `[{name: v, emptyDir: {}}]`),
		Entry("another handler of a probe", withContainer("livenessProbe: {httpGet: {port: 80}}"), mainContainer+"/livenessProbe", `{exec: {command: [ls]}}`),
		Entry("another number for a named port", withContainer("ports: [{name: http, containerPort: 80}]"), mainContainer+"/ports", `[{name: http, containerPort: 81}]`),
		Entry("a repeat of a variable", withContainer(`env: [{name: A, value: a}, {name: B, value: b}]`), mainContainer+"/env/-", `{name: A, value: x}`),
		Entry("a third repeat", withContainer(repeatedEnv), mainContainer+"/env/-", `{name: MODE, value: x}`),
	)

	It("undoes an edit that a custom kind's rule excludes, and empties a map and a list", func(ctx SpecContext) {
		group := ns + ".example.com"
		crd := harness.NewCRD(group, "Widget")
		Expect(yaml.Unmarshal([]byte(`{type: object, properties: {spec: {type: object,
			x-kubernetes-validations: [{rule: "!(has(self.a) && has(self.b))"}],
			properties: {a: {type: object, additionalProperties: {type: string}}, b: {type: string}, local: {type: string},
				tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}}`), crd.Spec.Versions[0].Schema.OpenAPIV3Schema)).To(Succeed())
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema.XPreserveUnknownFields = nil
		member.Make(ctx, crd)
		widget := func(spec string) string { return sample(group+"/v1", "Widget", "spec: "+spec) }
		awaitSpec := func(spec string) {
			GinkgoHelper()
			env.FastForward(ctx, 100*time.Millisecond, func(g Gomega) {
				g.Expect(copyOf(ctx, g, widget(spec)).Object["spec"]).To(Equal(decoded(widget(spec)).Object["spec"]))
			})
		}
		work := makeWork(ctx, "web", inNamespace(widget("{a: {key: v}}")))
		awaitSpec("{a: {key: v}}")
		rewrite(ctx, work, inNamespace(widget("{a: {}, tags: [own]}")))
		awaitSpec("{a: {}, tags: [own]}")
		rewrite(ctx, work, inNamespace(widget("{a: {}, tags: []}")))
		awaitSpec("{a: {}, tags: []}")
		rewrite(ctx, work, inNamespace(widget("{a: {}, tags: [own]}")))
		awaitSpec("{a: {}, tags: [own]}")
		rewrite(ctx, work, inNamespace(widget("{a: {}}")))
		awaitSpec("{a: {}}")
		editCopy(ctx, widget("{}"), "/spec", "{b: v, local: v}")
		awaitSpec("{a: {}, local: v}")
		expectSettled(ctx, work, widget("{}"))
	})

	It("reports a manifest that is invalid by itself, and removes nothing for it", func(ctx SpecContext) {
		valid := withContainer(repeatedEnv)
		work := makeWork(ctx, "web", inNamespace(valid))
		awaitAsCreated(ctx, valid)
		editCopy(ctx, valid, mainContainer+"/workingDir", "/local")
		before := copyOf(ctx, Default, valid)
		for fields, message := range map[string]string{"ports: [{containerPort: 70000}]": "must be between 1 and 65535", repeatedEnv + ", imagge: app": "imagge"} {
			rewrite(ctx, work, inNamespace(withContainer(fields)))
			awaitNotApplied(ctx, work, "AppliedFailed", message)
		}
		Expect(copyOf(ctx, Default, valid).Object["spec"]).To(Equal(before.Object["spec"]))
	})

	DescribeTable("adopts and then labels an object with repeats, and leaves its spec alone", func(ctx SpecContext, manifest string) {
		local := decoded(manifest)
		Expect(member.Create(ctx, local, client.FieldOwner("helm"))).To(Succeed())
		adopting := annotated(inNamespace(manifest), workv1alpha2.ResourceConflictResolutionAnnotation, "overwrite")
		work := makeWork(ctx, "web", adopting)
		awaitApplied(ctx, work)
		rewrite(ctx, work, strings.Replace(adopting, `"metadata":{`, `"metadata":{"labels":{"tier":"web"},`, 1))
		expectSettled(ctx, work, manifest)
		got := copyOf(ctx, Default, manifest)
		Expect(got.GetLabels()).To(HaveKey("tier"))
		Expect(got.Object["spec"]).To(Equal(local.Object["spec"]))
	},
		Entry("a Deployment", withContainer(repeatedEnv)),
		Entry("a Job", sample("batch/v1", "Job", `spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app, `+repeatedEnv+`}]}}}`)),
	)

	Describe("for a template that was deleted with orphaning and created again", func() {
		from := func(uid, manifest string) string {
			return annotated(inNamespace(manifest), workv1alpha2.ResourceTemplateUIDAnnotation, uid)
		}
		claim := func(size string) string {
			return "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}"
		}
		database := func(size, container string) string {
			return workload("StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}, "+claim(size)+"}]", "", container)
		}

		It("replaces the copy and orphans its Pods, but only for a new template that is valid", func(ctx SpecContext) {
			work := makeWork(ctx, "web", from("first", database("1Gi", "")))
			awaitApplied(ctx, work)
			rewrite(ctx, work, from("first", database("2Gi", "")))
			awaitNotApplied(ctx, work, "AppliedFailed", "updates to statefulset spec")
			rewrite(ctx, work, strings.Replace(from("second", database("2Gi", "")), `"spec":{`, `"spec":{"replicas":-1,`, 1))
			awaitNotApplied(ctx, work, "AppliedFailed", "spec.replicas")
			Expect(harness.Get[appsv1.StatefulSet](ctx, Default, member, ns, "web").DeletionTimestamp).To(BeNil())

			rewrite(ctx, work, from("second", database("2Gi", "")))
			awaitNotApplied(ctx, work, "DeleteWaiting", "created again")
			old := harness.Get[appsv1.StatefulSet](ctx, Default, member, ns, "web")
			Expect(old.Finalizers).To(ConsistOf(metav1.FinalizerOrphanDependents))
			// This is the last step of the garbage collector.
			member.Merge(ctx, old, `{"metadata":{"finalizers":null}}`)
			awaitAsCreated(ctx, database("2Gi", ""))
			awaitApplied(ctx, work)
			Expect(conditionsOf(ctx, Default, work)).NotTo(ContainElement(HaveField("Type", v1alpha1.ConditionDrifted)))
		})

		It("never replaces a claim", func(ctx SpecContext) {
			work := makeWork(ctx, "web", from("first", sample("v1", "PersistentVolumeClaim", claim("2Gi"))))
			awaitApplied(ctx, work)
			rewrite(ctx, work, from("second", sample("v1", "PersistentVolumeClaim", claim("1Gi"))))
			awaitNotApplied(ctx, work, "AppliedFailed", "immutable")
			Expect(harness.Get[corev1.PersistentVolumeClaim](ctx, Default, member, ns, "web").DeletionTimestamp).To(BeNil())
		})
	})
})
