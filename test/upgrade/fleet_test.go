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

// Installation is a CLI and the sandbox that it has made. Only that CLI manages the sandbox, because it may be of the last release.
type Installation struct {
	harness.Shell
	dir      string
	clusters map[string]*harness.Cluster
}

// install installs a CLI, and starts a sandbox with it that lasts as long as the calling container.
func install(ctx context.Context, program string) *Installation {
	GinkgoHelper()
	home := GinkgoT().TempDir()
	f := &Installation{dir: filepath.Join(home, "sandbox"), clusters: map[string]*harness.Cluster{}}
	f.Shell = harness.Shell{
		Kubeconfig: filepath.Join(f.dir, "kubeconfig"), NavarchPath: filepath.Join(home, "navarch"), Timeout: 3 * time.Minute,
		Env: []string{"NAVARCH_SANDBOX=" + f.dir, "KUBECACHEDIR=" + filepath.Join(home, "kubectl")},
	}
	f.Install(program)
	DeferCleanup(func(ctx SpecContext) { f.Navarch(ctx, "sandbox", "down").OK() })
	// The first run downloads and builds the sandbox's programs.
	f.KubectlPath = strings.TrimSpace(f.Navarch(ctx, "sandbox", "which", "kubectl").Within(20 * time.Minute).OK())
	f.Navarch(ctx, up...).Within(20 * time.Minute).OK()
	for _, name := range append([]string{hub}, members...) {
		f.clusters[name] = f.Connect(name)
	}
	return f
}

// Install puts a CLI in the place of the last one. Processes that are running keep the old file.
func (f *Installation) Install(program string) {
	GinkgoHelper()
	content, err := os.ReadFile(program)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(f.NavarchPath+".new", content, 0o755)).To(Succeed())
	Expect(os.Rename(f.NavarchPath+".new", f.NavarchPath)).To(Succeed())
}

// Kubectl runs kubectl against a cluster, and expects success.
func (f *Installation) Kubectl(ctx context.Context, cluster string, args ...string) string {
	GinkgoHelper()
	return f.clusters[cluster].Kubectl(ctx, append([]string{"--namespace", namespace}, args...)...).OK()
}

type part struct {
	Name, State string
	PID         int
}

// Parts is what `sandbox status` says.
func (f *Installation) Parts(ctx context.Context) []part {
	GinkgoHelper()
	var status struct{ Parts []part }
	Expect(json.Unmarshal([]byte(f.Navarch(ctx, "sandbox", "status", "-o", "json").OK()), &status)).To(Succeed())
	return status.Parts
}

// Restart stops and starts a part, and checks that it then runs the installed program.
func (f *Installation) Restart(ctx context.Context, name string) {
	GinkgoHelper()
	f.Navarch(ctx, "sandbox", "stop", name).OK()
	f.Navarch(ctx, "sandbox", "start", name).OK()
	var started part
	Expect(f.Parts(ctx)).To(ContainElement(HaveField("Name", name), &started))
	// The link of a process whose file was replaced ends in " (deleted)".
	installed, err := filepath.EvalSymlinks(f.NavarchPath)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.Readlink(fmt.Sprintf("/proc/%d/exe", started.PID))).To(Equal(installed))
}

// Log is all that the manager and the agent have logged.
func (f *Installation) Log() string {
	manager, _ := os.ReadFile(filepath.Join(f.dir, "manager", "navarch-manager.log"))
	agent, _ := os.ReadFile(filepath.Join(f.dir, agent, "navarch-agent.log"))
	return string(manager) + string(agent)
}

// absent is what Field gives for an object that does not exist.
const absent = "(absent)"

// Field returns a function for Eventually, which reads an object with a JSONPath template.
func (f *Installation) Field(cluster, kind, name, template string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		u := &unstructured.Unstructured{}
		u.SetAPIVersion(apiVersions[kind])
		u.SetKind(kind)
		if err := f.clusters[cluster].Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, u); err != nil {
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
func (f *Installation) Await(ctx context.Context, cluster, kind, name, template, want string) {
	GinkgoHelper()
	Eventually(ctx, f.Field(cluster, kind, name, template)).Should(Equal(want), "%s of %s %s in %s", template, kind, name, cluster)
}
