package interpreter_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// manifestOf is an object of a kind, from the inside of a YAML flow mapping.
func manifestOf(kind schema.GroupKind, body string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte("{"+body+"}"), &object.Object)).To(Succeed())
	object.SetGroupVersionKind(kind.WithVersion("v1"))
	return object
}

// appliedBy gives an object one manager, unless set is empty.
func appliedBy(object *unstructured.Unstructured, manager, set string) *unstructured.Unstructured {
	GinkgoHelper()
	if set != "" {
		raw, err := yaml.ToJSON([]byte("--- {" + set + "}"))
		Expect(err).NotTo(HaveOccurred())
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(string(raw))}})
	}
	return object
}

var _ = Describe("Prune", func() {
	DescribeTable("leaves what the user wrote",
		func(kind schema.GroupKind, stored, written, want string) {
			object := appliedBy(manifestOf(kind, stored), "kubectl", written)
			before := object.DeepCopy()
			Expect(interpreter.Prune(object)).To(Equal(manifestOf(kind, want)))
			Expect(object).To(Equal(before))
			if interpreter.BuiltIn(kind).Plain() {
				Expect(interpreter.Prune(appliedBy(manifestOf(kind, stored), "kubectl", `"f:nothing": {}`))).To(Equal(interpreter.Prune(manifestOf(kind, stored))))
			}
		},
		Entry("any kind", schema.GroupKind{Kind: "Thing"},
			`metadata: {name: a, uid: b, resourceVersion: "1", finalizers: [c], ownerReferences: [{}], labels: {d: e},
			annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}, spec: {f: 1}, status: {g: 1}`, "",
			`metadata: {name: a, labels: {d: e}}, spec: {f: 1}`),
		Entry("a Deployment", interpreter.Deployment,
			`metadata: {annotations: {deployment.kubernetes.io/revision: "2", a: b}}, spec: {template: {metadata: {creationTimestamp: null}}}`, "",
			`metadata: {annotations: {a: b}}, spec: {template: {metadata: {}}}`),
		Entry("a Service", interpreter.Service,
			`spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], healthCheckNodePort: 3,
			ports: [{port: 53, protocol: TCP, nodePort: 1}, {port: 53, protocol: UDP, nodePort: 2}]}`,
			`f:spec: {f:ports: {'k:{"port":53,"protocol":"UDP"}': {f:nodePort: {}}}}`,
			`spec: {ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP, nodePort: 2}]}`),
		Entry("a Service that prefers two IP families", interpreter.Service,
			`spec: {clusterIP: 10.0.0.1, ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4, IPv6]}`, `f:spec: {f:ipFamilyPolicy: {}, f:ipFamilies: {}}`,
			`spec: {ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4]}`),
		Entry("such a Service with no address and no selector", interpreter.Service,
			`spec: {clusterIP: None, ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4, IPv6]}`, `f:spec: {f:ipFamilyPolicy: {}, f:ipFamilies: {}}`,
			`spec: {clusterIP: None, ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4, IPv6]}`),
		Entry("a Service that requires two IP families", interpreter.Service,
			`spec: {ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6, IPv4]}`, `f:spec: {f:ipFamilyPolicy: {}, f:ipFamilies: {}}`,
			`spec: {ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6, IPv4]}`),
		Entry("a hand-written headless Service", interpreter.Service,
			`spec: {clusterIP: None, ports: [{port: 80, nodePort: 1}]}`, "", `spec: {clusterIP: None, ports: [{port: 80, nodePort: 1}]}`),
		Entry("a Job", interpreter.Job,
			`spec: {ttlSecondsAfterFinished: 5, selector: {}, template: {metadata: {labels: {job-name: a, batch.kubernetes.io/controller-uid: b, app: c}}}}`, "",
			`spec: {template: {metadata: {labels: {app: c}}}}`),
		Entry("a Job with its own selector", interpreter.Job,
			`spec: {manualSelector: true, selector: {matchLabels: {job-name: a}}}`, "", `spec: {manualSelector: true, selector: {matchLabels: {job-name: a}}}`),
		Entry("a Pod", interpreter.Pod,
			`spec: {nodeName: a, priority: 0, volumes: [{name: kube-api-access-x}, {name: b}], containers: [{volumeMounts: [{name: kube-api-access-x}]}]}`,
			`f:spec: {f:containers: {}}`, `spec: {volumes: [{name: b}], containers: [{}]}`),
		Entry("a ServiceAccount", interpreter.ServiceAccount,
			`metadata: {name: a}, secrets: [{name: a-token-x}, {name: b}]`, "", `metadata: {name: a}, secrets: [{name: b}]`),
		Entry("a token Secret", interpreter.Secret,
			`metadata: {name: a, annotations: {kubernetes.io/service-account.uid: b}}, type: kubernetes.io/service-account-token, data: {token: c}`, "",
			`metadata: {name: a}, type: kubernetes.io/service-account-token`),
		Entry("a Secret's stringData, as it will be stored", interpreter.Secret, `data: {a: eA==, b: eA==}, stringData: {b: z}`, "", `data: {a: eA==, b: eg==}`),
		Entry("a Secret's stringData that the member will refuse", interpreter.Secret, `stringData: {b: 1}`, "", `stringData: {b: 1}`),
		Entry("a claim", interpreter.PersistentVolumeClaim,
			`metadata: {name: a, annotations: {volume.kubernetes.io/selected-node: b}}, spec: {volumeName: c, storageClassName: d}`,
			`f:spec: {f:storageClassName: {}}`, `metadata: {name: a}, spec: {storageClassName: d}`),
		Entry("a volume that the hub bound", interpreter.PersistentVolume, `spec: {claimRef: {name: a, uid: b}}`, `f:spec: {}`, `spec: {}`),
		Entry("a volume that the user reserved", interpreter.PersistentVolume,
			`spec: {claimRef: {name: a, uid: b}}`, `f:spec: {f:claimRef: {f:name: {}}}`, `spec: {claimRef: {name: a}}`),
		Entry("an aggregated role", interpreter.ClusterRole, `aggregationRule: {}, rules: [{}]`, "", `aggregationRule: {}`),
		Entry("a Namespace", interpreter.Namespace, `spec: {finalizers: [kubernetes]}`, "", ``),
	)

	It("takes any shape, as Retain does, and has nothing to do the second time", func() {
		keys := rapid.SampledFrom([]string{"spec", "metadata", "annotations", "labels", "template", "ports", "port", "name", "secrets",
			"imagePullSecrets", "containers", "volumes", "tolerations", "schedulingGates", "claimRef", "data", "stringData"})
		var shape func(depth int) *rapid.Generator[any]
		shape = func(depth int) *rapid.Generator[any] {
			scalar := rapid.SampledFrom([]any{nil, "x", int64(1), true})
			if depth == 0 {
				return scalar
			}
			below := shape(depth - 1)
			return rapid.OneOf(scalar, rapid.SliceOfN(below, 0, 2).AsAny(), rapid.MapOfN(keys, below, 0, 5).AsAny())
		}
		objects := rapid.MapOfN(keys, shape(3), 1, 8)
		kinds := rapid.SampledFrom([]schema.GroupKind{interpreter.Service, interpreter.Job, interpreter.Pod, interpreter.ServiceAccount, interpreter.Secret, interpreter.PersistentVolume})
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			object, live := &unstructured.Unstructured{Object: objects.Draw(t, "object")}, &unstructured.Unstructured{Object: objects.Draw(t, "live")}
			object.SetGroupVersionKind(kinds.Draw(t, "kind").WithVersion("v1"))
			pruned := interpreter.Prune(object)
			NewWithT(t).Expect(interpreter.Prune(pruned)).To(Equal(pruned))
			NewWithT(t).Expect(interpreter.BuiltIn(pruned.GroupVersionKind().GroupKind()).Retain(pruned, live)).To(Succeed())
		})
	})
})
