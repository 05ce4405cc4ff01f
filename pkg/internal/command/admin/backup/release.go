// Package backup is `navarch backup` and `navarch restore`. Both talk to the host cluster, so they work while the hub does not.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	kubectlexec "k8s.io/kubectl/pkg/cmd/exec"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/install/chart"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

const (
	upkeepContainer = "upkeep"
	managerProgram  = "/usr/local/bin/navarch-manager"
)

// release is an install of the chart that runs its own hub.
type release struct {
	*server.Server
	chart.Settings
	namespace string
}

func connect(ctx context.Context, flags command.Flags) (*release, error) {
	host, err := flags.Host(ctx)
	if err != nil {
		return nil, err
	}
	r := &release{Server: host, namespace: cmp.Or(*flags.Namespace, v1alpha1.SystemNamespace)}
	r.Settings, err = chart.ReadSettings(ctx, host, r.namespace)
	if err != nil {
		return nil, host.Explain(err)
	}
	if r.Hub != chart.Dedicated {
		return nil, fmt.Errorf("the chart does not run this hub (hub.mode is %s): back up and restore that API server with its own tools, and run `navarch pause --all --wait 0` before a manager starts on restored data", r.Hub)
	}
	return r, nil
}

func (r *release) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.namespace, Name: name}
}

func memberName(index int) string { return fmt.Sprintf("%s-%d", chart.Etcd, index) }

// ask runs `navarch-manager etcd` beside a member.
func (r *release) ask(ctx context.Context, member string, in io.Reader, out io.Writer, args ...string) error {
	var stderr strings.Builder
	err := r.stream(ctx, member, "exec",
		&corev1.PodExecOptions{Container: upkeepContainer, Command: append([]string{managerProgram, "etcd"}, args...), Stdin: in != nil, Stdout: true, Stderr: true},
		in, out, &stderr)
	if err == nil {
		return nil
	}
	if text := strings.TrimSpace(stderr.String()); text != "" {
		err = errors.New(printer.Plain(strings.TrimPrefix(text, "error: ")))
	}
	return fmt.Errorf("%s: %w", member, err)
}

// stream connects to a container as kubectl does: by WebSocket, or by SPDY where that is refused.
func (r *release) stream(ctx context.Context, pod, how string, options runtime.Object, in io.Reader, out, errOut io.Writer) error {
	config := rest.CopyConfig(r.Config)
	config.Timeout = 0
	url := r.Typed.CoreV1().RESTClient().Post().Timeout(0).Namespace(r.namespace).Resource("pods").Name(pod).SubResource(how).
		VersionedParams(options, scheme.ParameterCodec).URL()
	return new(kubectlexec.DefaultRemoteExecutor).ExecuteWithContext(ctx, url, config, in, out, errOut, false, nil)
}
