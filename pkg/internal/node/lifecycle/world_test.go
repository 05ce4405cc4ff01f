package lifecycle_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

var (
	exists    = provider.Verdict{State: provider.Exists}
	stopped   = provider.Verdict{State: provider.Stopped}
	suspended = provider.Verdict{State: provider.Stopped, MayResume: true}
	absent    = provider.Verdict{State: provider.Gone}
	deleted   = provider.Verdict{State: provider.Gone, Stated: true}
	failing   = provider.Verdict{Cause: "500"}
)

type account struct{}

func (account) Scope() string             { return "cloud/north/ours" }
func (account) Region() string            { return "north" }
func (account) Recognises(id string) bool { return strings.HasPrefix(id, "cloud://") }

// defaults are those of the CRD.
func defaults() v1alpha1.NodeLifecycleSpec {
	d := func(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }
	return v1alpha1.NodeLifecycleSpec{
		Action: v1alpha1.ActionDelete, NotReadyFor: d(5 * time.Minute), ConfirmFor: d(2 * time.Minute), Confirmations: 3, MinNodeAge: d(10 * time.Minute),
		LeaseQuietFor: d(time.Minute), PollInterval: d(30 * time.Second), RequestsPerSecond: 5, MaxAbsentPercent: 20, NotReadyPercent: 55,
		DeleteInterval: d(10 * time.Second), MaxDeletesPerHour: 10, OutOfServiceAfter: d(5 * time.Minute),
	}
}

// world is a member, its provider and a clock. Its Nodes are n0, n1 and so on; all start old, Ready and found.
type world struct {
	lifecycle.Input
	evaluator *lifecycle.Evaluator
	says      map[string]provider.Verdict
	// leases overrides the rule that a Ready Node's Lease is fresh and another's ended when it became unready.
	leases map[string]lifecycle.Lease
	asked  []string
	last   lifecycle.Plan
}

func newWorld(nodes int) *world {
	w := &world{evaluator: &lifecycle.Evaluator{Spec: defaults(), Account: account{}}, says: map[string]provider.Verdict{}, leases: map[string]lifecycle.Lease{}}
	w.Now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range nodes {
		name := fmt.Sprint("n", i)
		w.Nodes = append(w.Nodes, lifecycle.Node{
			Name: name, UID: types.UID(name), Ready: true, Created: w.Now.Add(-24 * time.Hour), Machine: provider.Machine{ProviderID: "cloud://" + name},
		})
		w.says[name] = exists
	}
	return w
}

func (w *world) node(name string) *lifecycle.Node {
	return &w.Nodes[slices.IndexFunc(w.Nodes, func(n lifecycle.Node) bool { return n.Name == name })]
}

// fail makes Nodes unready since an hour ago.
func (w *world) fail(verdict provider.Verdict, names ...string) {
	for _, name := range names {
		w.node(name).Ready, w.node(name).NotReadySince, w.says[name] = false, w.Now.Add(-time.Hour), verdict
	}
}

// run plays rounds, does what they decide but for deleting, and returns the Nodes whose deletion was due in any.
func (w *world) run(rounds int) (due []string) {
	for range rounds {
		w.Now = w.Now.Add(w.evaluator.Spec.PollInterval.Duration)
		w.evaluator.Poll(slices.Clone(w.Nodes), func(nodes []lifecycle.Node) (answers []lifecycle.Answer) {
			for _, node := range nodes {
				lease, overridden := w.leases[node.Name]
				if !overridden {
					if lease = (lifecycle.Lease{Known: true, Renewed: node.NotReadySince}); node.Ready {
						lease.Renewed = w.Now
					}
				}
				w.asked = append(w.asked, node.Name)
				answers = append(answers, lifecycle.Answer{Verdict: w.says[node.Name], At: w.Now, Lease: lease})
			}
			return answers
		})
		w.last = w.evaluator.Decide(w.Input)
		for _, node := range w.last.Scopes {
			w.node(node.Name).Scope = node.Scope
		}
		for _, decision := range w.last.Decisions {
			w.node(decision.Name).Taints = decision.WantTaints
			if decision.Due && !slices.Contains(due, decision.Name) {
				due = append(due, decision.Name)
			}
		}
	}
	return due
}
