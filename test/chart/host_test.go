//go:build chart

package chart

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "github.com/navarch-io/navarch/test/harness"
)

var hostDir = os.Getenv("NAVARCH_CHART_HOST")

// Helm prepares a run of helm against the host.
func Helm(ctx context.Context, args ...string) *Command { return shell.Run(ctx, "helm", args...) }

// Navarch prepares a run of navarch against the host.
func Navarch(ctx context.Context, args ...string) *Command { return host.Navarch(ctx, args...) }

// NodeIP is where NodePorts and the three API servers listen.
func NodeIP(ctx context.Context) string {
	GinkgoHelper()
	return Get[corev1.Node](ctx, Default, host, "", "node").Status.Addresses[0].Address
}

// LoadImage builds our image and loads it under a tag, which is also its version. The flags are for `go build`.
func LoadImage(ctx context.Context, tag string, flags ...string) {
	GinkgoHelper()
	shell.Run(ctx, "env", "GOFLAGS="+strings.Join(flags, " "), "host", "load", tag).OK()
}

// TagImage gives a loaded image another name, as a mirror would.
func TagImage(ctx context.Context, name, alias string) {
	GinkgoHelper()
	shell.Run(ctx, "ctr", "images", "tag", "--force", name, alias).OK()
}

// StartDNS gives pods cluster DNS until the spec ends, or its container if called in BeforeAll.
func StartDNS(ctx context.Context) {
	GinkgoHelper()
	shell.Run(context.WithoutCancel(ctx), "host", "dns").Start()
	server := net.JoinHostPort(NodeIP(ctx), "53")
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}}
	Eventually(ctx, resolver.LookupHost).WithArguments("kubernetes.default.svc.cluster.local.").ShouldNot(BeEmpty())
}

// Kill sends SIGKILL to a pod's running containers, which leaves them no time to give up a lease.
func Kill(ctx context.Context, namespace, name string) {
	GinkgoHelper()
	for _, container := range Get[corev1.Pod](ctx, Default, host, namespace, name).Status.ContainerStatuses {
		Expect(container.State.Running).NotTo(BeNil(), "%s of %s is not running", container.Name, name)
		shell.Run(ctx, "ctr", "tasks", "kill", "--signal=SIGKILL", strings.TrimPrefix(container.ContainerID, "containerd://")).OK()
	}
}

// VolumeDir is the folder behind a bound claim.
func VolumeDir(ctx context.Context, namespace, claim string) string {
	GinkgoHelper()
	volume := Get[corev1.PersistentVolumeClaim](ctx, Default, host, namespace, claim).Spec.VolumeName
	return Get[corev1.PersistentVolume](ctx, Default, host, "", volume).Spec.Local.Path
}

// describeHost lists the pods, the warnings, and the end of each container's log.
func describeHost(ctx context.Context) string {
	var text strings.Builder
	show := func(args ...string) {
		out, _ := exec.CommandContext(ctx, "kubectl", args...).CombinedOutput()
		fmt.Fprintf(&text, "$ kubectl %s\n%s\n", strings.Join(args, " "), out)
	}
	show("get", "pods,pvc", "--all-namespaces")
	show("events", "--all-namespaces", "--types=Warning")
	var pods corev1.PodList
	if err := host.List(ctx, &pods); err != nil {
		fmt.Fprintln(&text, err)
	}
	for _, pod := range pods.Items {
		show("logs", "--namespace", pod.Namespace, pod.Name, "--all-containers", "--prefix", "--ignore-errors", "--tail=12")
	}
	return text.String()
}
