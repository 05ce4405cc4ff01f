//go:build chart

package chart

import (
	"fmt"
	"net"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "github.com/navarch-io/navarch/test/harness"
)

// The other specs prove little unless the host is as strict with a chart as a real cluster is.
var _ = Describe("The host", Label("node"), func() {
	const pod = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {name: %[1]s}}
spec:
  restartPolicy: Never
  tolerations: [{operator: Exists}]
  securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]
  containers:
  - name: main
    image: %s
    command: %s
    volumeMounts: [{name: data, mountPath: /data}]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [%s]}}
`
	const apiserver, etcd = "registry.k8s.io/kube-apiserver:v1.34.3", "gcr.io/etcd-development/etcd:v3.6.17"
	start := func(ctx SpecContext, name, image, command, capability string) {
		host.Kubectl(ctx, "create", "-f", "-").Stdin(fmt.Sprintf(pod, name, image, command, capability)).OK()
		DeferCleanup(func(ctx SpecContext) { host.Kubectl(ctx, "delete", "pod", name, "--now", "--wait=false").OK() })
	}
	awaitPhase := func(ctx SpecContext, name string, phase corev1.PodPhase) {
		Await(ctx, host, "default", name, func(g Gomega, pod *corev1.Pod) { g.Expect(pod.Status.Phase).To(Equal(phase)) })
	}

	It("is tainted and restricted, and runs kube-apiserver only with NET_BIND_SERVICE", func(ctx SpecContext) {
		Expect(Get[corev1.Node](ctx, Default, host, "", "node").Spec.Taints).To(ConsistOf(HaveField("Key", "node-role.kubernetes.io/control-plane"),
			HaveField("Key", "node-role.kubernetes.io/master"), HaveField("Key", "node.cloudprovider.kubernetes.io/uninitialized")))
		Expect(host.Kubectl(ctx, "run", "plain", "--image", etcd).Fails()).To(ContainSubstring(`violates PodSecurity "restricted`))

		start(ctx, "with", apiserver, "[kube-apiserver, --version]", "NET_BIND_SERVICE")
		start(ctx, "without", apiserver, "[kube-apiserver, --version]", "")
		awaitPhase(ctx, "with", corev1.PodSucceeded)
		awaitPhase(ctx, "without", corev1.PodFailed)
		Expect(host.Kubectl(ctx, "logs", "without").OK()).To(ContainSubstring("operation not permitted"))
	})

	It("gives pods volumes and Services, no shell, and DNS only when asked", func(ctx SpecContext) {
		start(ctx, "store", etcd, "[etcd, --data-dir=/data/etcd, '--listen-client-urls=http://0.0.0.0:2379', '--advertise-client-urls=http://store:2379']", "")
		host.Kubectl(ctx, "expose", "pod", "store", "--port=2379").OK()
		DeferCleanup(func(ctx SpecContext) { host.Kubectl(ctx, "delete", "service", "store").OK() })
		awaitPhase(ctx, "store", corev1.PodRunning)
		put := func(address, patience string) *Command {
			return host.Kubectl(ctx, "exec", "store", "--", "etcdctl", "--command-timeout", patience, "--endpoints", net.JoinHostPort(address, "2379"), "put", "a", "b")
		}
		put(Get[corev1.Service](ctx, Default, host, "default", "store").Spec.ClusterIP, "1m").OK()
		Expect(filepath.Join(VolumeDir(ctx, "default", "store-data"), "etcd", "member")).To(BeADirectory())
		Expect(host.Kubectl(ctx, "exec", "store", "--", "sh").Fails()).To(ContainSubstring("not found"))

		put("store.default", "2s").Fails()
		StartDNS(ctx)
		put("store.default", "1m").OK()

		Kill(ctx, "default", "store")
		awaitPhase(ctx, "store", corev1.PodFailed)
	})
})
