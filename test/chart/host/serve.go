//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const nodeName = "node"

// ports are those of the API servers, by the names of their contexts.
var ports = map[string]int{"host": 6443, "member1": 6444, "member2": 6445}

func (h host) socket() string { return h.path("containerd", "socket") }

// serve is the first process of the host's namespaces.
func (h host) serve(ctx context.Context) error {
	starting, cancel := context.WithTimeout(ctx, 8*time.Minute)
	defer cancel()
	if err := h.isolateFiles(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{makeNetwork, h.writeFiles, h.startServers, h.loadStandIns, h.startNode} {
		if err := step(starting); err != nil {
			return err
		}
	}
	if err := h.write(readyFile, ""); err != nil {
		return err
	}
	// Orphaned processes, such as containerd's shims, become children of the first process.
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// spawn starts a server. If any server exits, the host stops, so that no spec waits on a broken host.
func (h host) spawn(name, program string, args ...string) error {
	log, err := os.Create(h.path("logs", name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(program, args...) //nolint:noctx // It ends with the namespace.
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	go func() {
		_ = command.Wait()
		said, _ := os.ReadFile(log.Name())
		fmt.Fprintf(os.Stderr, "%s exited. Its log ends:\n%s\n", name, said[max(0, len(said)-1500):])
		os.Exit(1)
	}()
	return nil
}

// startServers leaves the members bare: API servers alone, which share the host's etcd. Paths are relative to the host's folder.
func (h host) startServers(context.Context) error {
	errs := []error{
		h.spawn("containerd", "containerd", "--config=containerd.toml"),
		h.spawn("etcd", "etcd", "--data-dir=/run/etcd", "--unsafe-no-fsync", "--log-level=warn"),
	}
	for name, port := range ports {
		args := []string{
			fmt.Sprint("--secure-port=", port), "--advertise-address=" + nodeIP, "--tls-cert-file=server.crt", "--tls-private-key-file=server.key",
			"--etcd-servers=http://127.0.0.1:2379", "--etcd-prefix=/" + name, "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
			"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=" + name + ".key",
			"--service-account-signing-key-file=" + name + ".key", "--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
		}
		if name == "host" {
			args = append(args, "--admission-control-config-file=admission.yaml", "--kubelet-preferred-address-types=InternalIP")
		} else {
			args = append(args, "--disable-admission-plugins=ServiceAccount", "--endpoint-reconciler-type=none")
		}
		errs = append(errs, h.spawn(name+"-apiserver", "kube-apiserver", args...))
	}
	return errors.Join(errs...)
}

func (h host) startNode(ctx context.Context) error {
	for name := range ports {
		if err := h.await(ctx, name, "/readyz"); err != nil {
			return err
		}
	}
	const kubeconfig = "--kubeconfig=node.kubeconfig"
	err := errors.Join(
		h.spawn("kubelet", "kubelet", kubeconfig, "--config=kubelet.yaml", "--hostname-override="+nodeName, "--node-ip="+nodeIP),
		h.spawn("kube-scheduler", "kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0"),
		h.spawn("kube-controller-manager", "kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0",
			"--root-ca-file=server.crt", "--service-account-private-key-file=host.key", "--flex-volume-plugin-dir=/run/volume-plugins",
			"--kube-api-qps=200", "--kube-api-burst=200", "--node-monitor-grace-period=10m"),
		// Zero leaves the machine's connection tracking as it is.
		h.spawn("kube-proxy", "kube-proxy", append([]string{kubeconfig, "--hostname-override=" + nodeName, "--cluster-cidr=" + podRange},
			strings.Fields("--conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0")...)...),
	)
	if err != nil {
		return err
	}
	if _, err := output(ctx, "kubectl", "create", "--validate=false", "--filename=volumes.yaml"); err != nil {
		return err
	}
	for _, path := range []string{"/api/v1/nodes/" + nodeName, "/api/v1/namespaces/default/serviceaccounts/default"} {
		if err := h.await(ctx, "host", path); err != nil {
			return err
		}
	}
	_, err = output(ctx, "kubectl", "wait", "--for=condition=Ready", "--timeout=5m", "node/"+nodeName)
	return err
}

// await returns once a cluster serves a path.
func (h host) await(ctx context.Context, cluster, path string) error {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: h.path("kubeconfig")}, &clientcmd.ConfigOverrides{CurrentContext: cluster}).ClientConfig()
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+path, nil)
		if err != nil {
			return false, err
		}
		response, err := client.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s of %s: %w", path, cluster, err)
	}
	return nil
}
