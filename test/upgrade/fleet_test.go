//go:build upgrade

package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/test/harness"
)

const (
	namespace = "shop"
	hub       = "hub"
	push      = "member1"
	pull      = "member2"
	// tainted is a push member that a workload is leaving.
	tainted = "member3"
	agent   = pull + "-agent"
)

var (
	members = []string{push, pull, tainted}
	// up makes the sandbox. The short thresholds cut the time for which a new manager evicts nothing.
	up = []string{
		"sandbox", "up", "--members=3", "--pull=" + pull,
		"--manager-flag=--cluster-status-update-frequency=1s", "--manager-flag=--cluster-failure-threshold=9s",
		"--manager-flag=--cluster-success-threshold=1s", "--manager-flag=--leader-elect=false",
	}
)

// Fleet is a sandbox that is managed only through the installed CLI, as a user's is.
type Fleet struct {
	dir, installed, kubectl string
	clients                 map[string]client.Client
}

// startFleet installs a CLI, and starts a sandbox with it that lasts as long as the calling container.
func startFleet(ctx context.Context, program string) *Fleet {
	GinkgoHelper()
	home := GinkgoT().TempDir()
	f := &Fleet{dir: filepath.Join(home, "sandbox"), installed: filepath.Join(home, "navarch"), clients: map[string]client.Client{}}
	f.Install(program)
	DeferCleanup(func(ctx SpecContext) { f.Navarch(ctx, "sandbox", "down").OK() })
	// The first run downloads and builds the sandbox's programs.
	f.kubectl = strings.TrimSpace(f.Navarch(ctx, "sandbox", "which", "kubectl").Within(20 * time.Minute).OK())
	f.Navarch(ctx, up...).Within(20 * time.Minute).OK()
	for _, name := range append([]string{hub}, members...) {
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
			&clientcmd.ClientConfigLoadingRules{ExplicitPath: f.kubeconfig()}, &clientcmd.ConfigOverrides{CurrentContext: name}).ClientConfig()
		Expect(err).NotTo(HaveOccurred())
		config.QPS = -1
		f.clients[name], err = client.New(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
	}
	return f
}

func (f *Fleet) kubeconfig() string { return filepath.Join(f.dir, "kubeconfig") }

// Install puts a CLI in the place of the last one. Processes that are running keep the old file.
func (f *Fleet) Install(program string) {
	GinkgoHelper()
	content, err := os.ReadFile(program)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(f.installed+".new", content, 0o755)).To(Succeed())
	Expect(os.Rename(f.installed+".new", f.installed)).To(Succeed())
}

// Navarch prepares a run of the installed CLI.
func (f *Fleet) Navarch(ctx context.Context, args ...string) *harness.Command {
	return harness.Run(ctx, []string{"KUBECONFIG=" + f.kubeconfig(), "NAVARCH_SANDBOX=" + f.dir}, f.installed, args...).Within(3 * time.Minute)
}

// Kubectl runs kubectl against a cluster, and expects success.
func (f *Fleet) Kubectl(ctx context.Context, cluster string, args ...string) string {
	GinkgoHelper()
	env := []string{"KUBECONFIG=" + f.kubeconfig(), "KUBECACHEDIR=" + filepath.Join(filepath.Dir(f.dir), "kubectl")}
	return harness.Run(ctx, env, f.kubectl, append([]string{"--context", cluster, "--namespace", namespace}, args...)...).OK()
}

type part struct {
	Name, State string
	PID         int
}

// Parts is what `sandbox status` says.
func (f *Fleet) Parts(ctx context.Context) []part {
	GinkgoHelper()
	var status struct{ Parts []part }
	Expect(json.Unmarshal([]byte(f.Navarch(ctx, "sandbox", "status", "-o", "json").OK()), &status)).To(Succeed())
	return status.Parts
}

// Restart stops and starts a part, and checks that it then runs the installed program.
func (f *Fleet) Restart(ctx context.Context, name string) {
	GinkgoHelper()
	f.Navarch(ctx, "sandbox", "stop", name).OK()
	f.Navarch(ctx, "sandbox", "start", name).OK()
	var started part
	Expect(f.Parts(ctx)).To(ContainElement(HaveField("Name", name), &started))
	// The link of a process whose file was replaced ends in " (deleted)".
	installed, err := filepath.EvalSymlinks(f.installed)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.Readlink(fmt.Sprintf("/proc/%d/exe", started.PID))).To(Equal(installed))
}

// Log is all that the manager and the agent have logged.
func (f *Fleet) Log() string {
	manager, _ := os.ReadFile(filepath.Join(f.dir, "manager", "navarch-manager.log"))
	agent, _ := os.ReadFile(filepath.Join(f.dir, agent, "navarch-agent.log"))
	return string(manager) + string(agent)
}

// absent is what Field gives for an object that does not exist.
const absent = "(absent)"

// Field returns a function for Eventually, which reads an object with a JSONPath template.
func (f *Fleet) Field(cluster, kind, name, template string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		u := &unstructured.Unstructured{}
		u.SetAPIVersion(apiVersions[kind])
		u.SetKind(kind)
		if err := f.clients[cluster].Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, u); err != nil {
			return absent, client.IgnoreNotFound(err)
		}
		path := jsonpath.New(name).AllowMissingKeys(true)
		if err := path.Parse(template); err != nil {
			return "", err
		}
		var text strings.Builder
		err := path.Execute(&text, u.Object)
		return text.String(), err
	}
}

// Await waits until Field gives a value.
func (f *Fleet) Await(ctx context.Context, cluster, kind, name, template, want string) {
	GinkgoHelper()
	Eventually(ctx, f.Field(cluster, kind, name, template)).Should(Equal(want), "%s of %s %s in %s", template, kind, name, cluster)
}
