package interpreter_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

var _ = DescribeTable("Dependencies",
	func(apiVersion, kind, spec string, want ...string) {
		workload := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: %s, kind: %s, metadata: {namespace: shop, name: web}, spec: {%s}}`, apiVersion, kind, spec), &workload.Object)).To(Succeed())
		references := interpreter.Dependencies(workload)
		var got []string
		for _, reference := range references {
			Expect(reference.Namespace).To(Equal("shop"))
			if reference.Name == "" {
				reference.Name = metav1.FormatLabelSelector(reference.LabelSelector)
			}
			got = append(got, reference.Kind+" "+reference.Name)
		}
		Expect(got).To(HaveExactElements(want))
	},
	Entry("of a Pod's volumes", "v1", "Pod", `volumes: [{configMap: {name: a}}, {secret: {secretName: b}}, {persistentVolumeClaim: {claimName: c}}, {emptyDir: {}},
		{projected: {sources: [{configMap: {name: d}}, {secret: {name: e}}]}}, {csi: {nodePublishSecretRef: {name: f}}}, {rbd: {secretRef: {name: g}}}, {azureFile: {secretName: h}}]`,
		"ConfigMap a", "ConfigMap d", "PersistentVolumeClaim c", "Secret b", "Secret e", "Secret f", "Secret g", "Secret h"),
	Entry("of every container, each once", "apps/v1", "Deployment", `template: {spec: {imagePullSecrets: [{name: b}], serviceAccountName: runner,
		containers: [{env: [{valueFrom: {configMapKeyRef: {name: a}}}, {valueFrom: {secretKeyRef: {name: b}}}, {value: plain}]}],
		initContainers: [{envFrom: [{configMapRef: {name: c}}, {secretRef: {name: d}}]}]}}`,
		"ConfigMap a", "ConfigMap c", "Secret b", "Secret d", "ServiceAccount runner"),
	Entry("leave out the default account", "batch/v1", "Job", "template: {spec: {serviceAccountName: default}}"),
	Entry("of a CronJob", "batch/v1", "CronJob", "jobTemplate: {spec: {template: {spec: {serviceAccount: old}}}}", "ServiceAccount old"),
	Entry("leave out a StatefulSet's own claims", "apps/v1", "StatefulSet", `volumeClaimTemplates: [{metadata: {name: own}}],
		template: {spec: {volumes: [{persistentVolumeClaim: {claimName: own}}, {persistentVolumeClaim: {claimName: shared}}, {configMap: {name: own}}]}}`,
		"ConfigMap own", "PersistentVolumeClaim shared"),
	Entry("of an Ingress", "networking.k8s.io/v1", "Ingress", "tls: [{secretName: a}, {hosts: [b]}]", "Secret a"),
	Entry("of a ServiceImport", "multicluster.x-k8s.io/v1alpha1", "ServiceImport", "", "Service derived-web", "EndpointSlice kubernetes.io/service-name=derived-web"),
	Entry("of another kind", "v1", "Service", ""),
)
