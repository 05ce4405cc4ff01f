package chart

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
)

// podOf returns nil unless the object is a workload.
func podOf(object *unstructured.Unstructured) *corev1.Pod {
	GinkgoHelper()
	fields, found, _ := unstructured.NestedMap(object.Object, "spec", "template")
	if !found {
		return nil
	}
	var pod corev1.Pod
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod)).To(Succeed())
	pod.Namespace, pod.Name = object.GetNamespace(), object.GetName()
	claims, _, _ := unstructured.NestedSlice(object.Object, "spec", "volumeClaimTemplates")
	for _, claim := range claims {
		name, _, _ := unstructured.NestedString(claim.(map[string]any), "metadata", "name")
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
		}})
	}
	return &pod
}

var _ = Describe("The chart", func() {
	all := []string{Etcd, APIServer, ControllerManager, Manager}

	DescribeTable("renders what an API server accepts, with Pods that are restricted and tolerate the three taints",
		func(ctx SpecContext, values string, components []string, texts ...string) {
			var rendered strings.Builder
			var running []string
			for _, object := range render(ctx, restrictedNamespace(ctx), strings.Fields(values)...) {
				text, err := yaml.Marshal(object)
				Expect(err).NotTo(HaveOccurred())
				rendered.Write(text)
				Expect(object.GetAnnotations()).NotTo(HaveKey("helm.sh/hook"))
				if pod := podOf(object); pod != nil {
					running = append(running, pod.Name)
					for _, key := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node.cloudprovider.kubernetes.io/uninitialized"} {
						Expect(pod.Spec.Tolerations).To(ContainElement(corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists}))
					}
					pod.Spec.PriorityClassName = "" // The host has none.
					Expect(host.Create(ctx, pod, client.DryRunAll)).To(Succeed())
				}
				if object.GetKind() != "ServiceMonitor" {
					Expect(host.Create(ctx, object, client.DryRunAll, client.FieldValidation("Strict"))).To(Succeed())
				}
			}
			Expect(running).To(ConsistOf(components))
			for _, text := range texts {
				text, absent := strings.CutPrefix(text, "!")
				Expect(strings.Contains(rendered.String(), text)).To(Equal(!absent), "whether it holds %q", text)
			}
		},
		Entry("by default", "", all, "kind: NetworkPolicy", "navarch:0.1.0", "kube-apiserver:v"+binaries.KubernetesVersion, "NET_BIND_SERVICE",
			"ValidatingAdmissionWebhook", "--quota-backend-bytes=2147483648", "whenDeleted: Retain",
			"    port: 2379\n  publishNotReadyAddresses: true", "!cluster-admin", "!PodDisruptionBudget", "!ServiceMonitor", "!kind: Secret", "$(MEMORY_LIMIT_MIB)000000"),
		Entry("with a memory limit for Go", "manager.env[0].name=GOMEMLIMIT manager.env[0].value=1GiB", all, "value: 1GiB", "!MEMORY_LIMIT_MIB"),
		Entry("highly available", "highAvailability=true", all, "replicas: 3", "replicas: 2", "PodDisruptionBudget", "topologySpreadConstraints", "!replicas: 1"),
		Entry("with the host as the hub", "hub.mode=host highAvailability=true", []string{Manager}, "--hub-mode=shared", "ClusterRoleBinding", "kind: FlowSchema", "replicas: 2"),
		Entry("with an existing hub", "hub.mode=existing hub.kubeconfigSecret=ours hub.id=north", []string{Manager}, "secretName: ours", "--hub-id=north", "!serviceAccountToken", "!RoleBinding"),
		Entry("with an external etcd", "etcd.external.endpoints={https://a:2379,https://b:2379} etcd.external.secret=ours etcd.external.prefix=/p", all[1:],
			"--etcd-servers=https://a:2379,https://b:2379", "--etcd-prefix=/p", "secretName: ours"),
		Entry("with a NodePort", "apiServer.service.type=NodePort apiServer.service.nodePort=30443 networkPolicy.enabled=false", all, "nodePort: 30443", "!NetworkPolicy"),
		Entry("with a mirror", "images.mirror=m.test:5000/cache/ images.manager=localhost:5000/ours images.etcd=coreos/etcd:v3", all,
			"m.test:5000/cache/ours:0.1.0", "m.test:5000/cache/coreos/etcd:v3", "m.test:5000/cache/kube-apiserver:", "!registry.k8s.io"),
		Entry("with users that the cluster assigns", "pods.runAsUser=null pods.fsGroup=null", all, "!65532"),
		Entry("with the other options", `images.manager=r.test/ours@sha256:0 images.pullPolicy=Always images.pullSecrets={pull}
			pods.labels.team=a pods.annotations.note=b pods.nodeSelector.pool=c pods.tolerations[0].key=mine pods.priorityClassName=high
			manager.extraArgs={--zap-log-level=debug} manager.env[0].name=HTTPS_PROXY manager.resources.limits.memory=3Gi
			networkPolicy.apiServerFrom[0].ipBlock.cidr=10.1.0.0/16 networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus
			serviceMonitor.enabled=true serviceMonitor.labels.release=watch serviceMonitor.interval=7s certificates.lifetime=10m certificates.caSecret=our-ca
			apiServer.service.type=LoadBalancer apiServer.service.annotations.lb=inner apiServer.service.loadBalancerSourceRanges={10.2.0.0/16}
			apiServer.extraNames={hub.example.com,fd00::1} apiServer.oidc.issuerURL=https://id.test apiServer.oidc.clientID=navarch apiServer.oidc.usernameClaim=email
			apiServer.auditPolicy.rules[0].level=Metadata apiServer.webhooks=true apiServer.extraArgs={--v=3}
			apiServer.extraVolumes[0].name=more apiServer.extraVolumeMounts[0].name=more apiServer.extraVolumeMounts[0].mountPath=/more
			controllerManager.extraArgs={--v=4} etcd.keepData=false etcd.storageClass=fast etcd.size=20Gi etcd.snapshotsSize=50Gi etcd.quotaGiB=4
			etcd.defragmentEvery=12h etcd.snapshotEvery=0s etcd.snapshotsKept=9 etcd.extraArgs={--log-level=warn}`, all,
			"ours@sha256:0\n", "imagePullPolicy: Always", "name: pull", "team: a", "note: b", "pool: c", "key: mine", "priorityClassName: high",
			"--zap-log-level=debug", "HTTPS_PROXY", "memory: 3Gi", "cidr: 10.1.0.0/16", "app: prometheus", "release: watch", "interval: 7s", "lifetime: 10m", "- our-ca",
			"lb: inner", "10.2.0.0/16", "fd00::1", "https://id.test", "startsWith('navarch:')", `claim: "email"`, "level: Metadata", "--audit-log-path", "!AdmissionWebhook", "--v=3", "mountPath: /more",
			"--v=4", "whenDeleted: Delete", "storageClassName: fast", "storage: 20Gi", "storage: 50Gi", "bytes=4294967296",
			"--defragment-every=12h", "--snapshot-every=0s", "--keep=9", "--log-level=warn"),
	)

	DescribeTable("refuses",
		func(ctx SpecContext, values, message string) {
			Expect(template(ctx, "navarch-system", strings.Fields(values)...)).Error().To(MatchError(ContainSubstring(message)))
		},
		Entry(nil, "highAvailabilty=true", "highAvailabilty"),
		Entry(nil, "apiServer.service.tpye=NodePort", "tpye"),
		Entry(nil, "manager.resources.limit.cpu=1", "limit"),
		Entry(nil, "hub.mode=shared", "/hub/mode"),
		Entry(nil, "certificates.lifetime=9m", "/certificates/lifetime"),
		Entry(nil, "etcd.snapshotEvery=1d", "/etcd/snapshotEvery"),
		Entry(nil, "apiServer.extraNames={hub.example.com:443}", "/apiServer/extraNames"),
		Entry(nil, "etcd.external.endpoints={http://a} etcd.external.secret=s", "/etcd/external/endpoints"),
		Entry(nil, "etcd.quotaGiB=3", "etcd.size must be at least 4 times"),
		Entry(nil, "etcd.snapshotsSize=900Mi", "etcd.snapshotsSize must be"),
		Entry(nil, "etcd.external.endpoints={https://a} etcd.external.secret=s etcd.snapshotEvery=1h", "etcd.snapshotEvery is for an etcd that the chart runs"),
		Entry(nil, "networkPolicy.enabled=false networkPolicy.apiServerFrom[0].ipBlock.cidr=10.0.0.0/8", "need networkPolicy.enabled"),
		Entry(nil, "hub.mode=existing", "go together"),
		Entry(nil, "etcd.external.secret=s", "go together"),
		Entry(nil, "apiServer.oidc.clientID=navarch", "go together"),
		Entry(nil, "hub.mode=host apiServer.service.type=NodePort", "is for a hub that the chart runs"),
		Entry(nil, "apiServer.service.nodePort=30443", "needs apiServer.service.type"),
		Entry(nil, "apiServer.extraArgs={--oidc-client-id=a}", "use apiServer.oidc"),
		Entry(nil, "certificates.caSecret=navarch-keys", "another name"),
	)

	It("renders the same each time, and asks the cluster nothing", func(ctx SpecContext) {
		first, err := template(ctx, "navarch-system", "highAvailability=true")
		Expect(err).NotTo(HaveOccurred())
		Expect(template(ctx, "navarch-system", "highAvailability=true")).To(Equal(first))
		files, err := filepath.Glob(chart + "/templates/*")
		Expect(err).NotTo(HaveOccurred())
		Expect(slices.DeleteFunc(files, func(file string) bool {
			text, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			return !bytes.Contains(text, []byte("lookup ")) && !bytes.Contains(text, []byte(".Capabilities.APIVersions"))
		})).To(BeEmpty())
	})

	It("has at most 200 lines of values", func() {
		text, err := os.ReadFile(chart + "/values.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(bytes.Count(text, []byte("\n"))).To(BeNumerically("<=", 200))
	})
})
