package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/sandbox"
	"github.com/navarch-io/navarch/test/harness"
	"github.com/navarch-io/navarch/test/harness/testfleet"
)

// Short names for the harness.
type (
	Cluster  = harness.Cluster
	Command  = harness.Command
	Fleet    = testfleet.Fleet
	Link     = harness.Link
	LinkMode = harness.LinkMode
)

const (
	Open     = harness.Open
	Refusing = harness.Refusing
	Hanging  = harness.Hanging
)

var (
	Run     = harness.Run
	NewLink = harness.NewLink

	deployments, configMaps, jobs = harness.Deployments, harness.ConfigMaps, harness.Jobs

	named            = harness.Named
	newPolicy        = harness.NewPolicy
	newClusterPolicy = harness.NewClusterPolicy
	podTemplate      = harness.PodTemplate
	newDeployment    = harness.NewDeployment
	newJob           = harness.NewJob
	newConfigMap     = harness.NewConfigMap
	newCRD           = harness.NewCRD
	setImage         = harness.SetImage
	shares           = harness.Shares
	haveCondition    = harness.HaveCondition
)

func Get[T any, P harness.Object[T]](ctx context.Context, g Gomega, c *Cluster, namespace, name string) *T {
	GinkgoHelper()
	return harness.Get[T, P](ctx, g, c, namespace, name)
}

func Await[T any, P harness.Object[T]](ctx context.Context, c *Cluster, namespace, name string, checks ...func(Gomega, *T)) *T {
	GinkgoHelper()
	return harness.Await[T, P](ctx, c, namespace, name, checks...)
}

func Exists[T any, P harness.Object[T]](ctx context.Context, c *Cluster, namespace, name string) (bool, error) {
	return harness.Exists[T, P](ctx, c, namespace, name)
}

func AwaitGone[T any, P harness.Object[T]](ctx context.Context, c *Cluster, namespace, name string) {
	GinkgoHelper()
	harness.AwaitGone[T, P](ctx, c, namespace, name)
}

// beforeAnyTimeout is shorter than the manager's timeout for a member. What arrives within it did not wait for a member that hangs.
const beforeAnyTimeout = 9 * time.Second

// quickManager shortens the health thresholds, so that an outage takes seconds to show.
var quickManager = []string{
	"--cluster-status-update-frequency=1s", "--cluster-failure-threshold=2s", "--cluster-success-threshold=1s", "--leader-elect=false",
}

// patientLease makes an agent's Lease last eight seconds, so that it does not run out on a busy machine.
const patientLease = "--cluster-failure-threshold=7s"

// StartFleet starts a sandbox that lasts as long as the calling spec, container or suite.
// Unless it is Empty, the manager or the agent reaches each member through its Link. With E2E_MODE=pull every member has an agent.
func StartFleet(ctx context.Context, o sandbox.Options) *Fleet {
	GinkgoHelper()
	if os.Getenv("E2E_MODE") == "pull" && o.Pull == nil && !o.Empty {
		for i := range o.Members {
			o.Pull = append(o.Pull, fmt.Sprintf("member%d", i+1))
		}
	}
	if o.Manager == nil {
		o.Manager = append([]string{programs.Manager}, quickManager...)
		if o.Pull != nil {
			o.Manager = append(o.Manager, patientLease)
		}
	}
	f := testfleet.Start(ctx, programs, o)
	for _, member := range f.Members {
		member.Link = NewLink(strings.TrimPrefix(member.Config.Host, "https://"))
		if !o.Empty {
			f.UseLink(ctx, member)
		}
	}
	return f
}

func lastLines(log string) string {
	lines := strings.Split(log, "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
