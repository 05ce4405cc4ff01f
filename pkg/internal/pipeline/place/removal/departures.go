package removal

import (
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
)

// The reasons why a copy stays in a member that it is no longer placed on.
const (
	ReasonBrake names.BlockedReason = "Brake"
	// ReasonReplacementUnhealthy is for a workload in a Cluster that was deleted with kubectl.
	ReasonReplacementUnhealthy names.BlockedReason = "ReplacementUnhealthy"
	// ReasonWorkloadsFirst is for an object that has to outlast workloads.
	ReasonWorkloadsFirst names.BlockedReason = "WorkloadsFirst"
)

// Departures is a summary of what is leaving one member and what is staying there, made once for the review of all its removals.
type Departures struct {
	cluster *clusterv1alpha1.Cluster
	// leaving has the distinct traits of the copies that are leaving, by namespace.
	leaving map[string]sets.Set[traits]
	// staying has, by namespace, the policies of the workloads that do not move: those that volumes pin, and running batch work.
	staying map[string]sets.Set[claim.Mark]
}

// DeparturesFrom summarizes a member's Works, and those Works paired with their bindings.
func DeparturesFrom(cluster *clusterv1alpha1.Cluster, works []*workv1alpha1.Work, copies Copies, now time.Time) *Departures {
	d := &Departures{cluster: cluster, leaving: map[string]sets.Set[traits]{}, staying: map[string]sets.Set[claim.Mark]{}}
	for _, c := range Leaving(works, copies, cluster, now) {
		insert(d.leaving, c.Binding.Namespace, traitsOf(c.Binding))
	}
	for _, c := range copies {
		if c.Binding.Spec.TargetContains(cluster.Name) && (volume.Pins(c.Binding, cluster.Name) || phaseOf(c) == interpreter.Running) {
			insert(d.staying, c.Binding.Namespace, claim.MarkOn(c.Binding))
		}
	}
	return d
}

func insert[T comparable](byNamespace map[string]sets.Set[T], namespace string, item T) {
	if byNamespace[namespace] == nil {
		byNamespace[namespace] = sets.New[T]()
	}
	byNamespace[namespace].Insert(item)
}

// Delays says why a copy that is no longer placed in the member must stay for now, or is nil.
func (d *Departures) Delays(c Copy) *names.Blocked {
	switch {
	case Unreplaced(c, d.cluster):
		return &names.Blocked{Reason: ReasonReplacementUnhealthy, Message: "its member is leaving, and it stays until its replacement is healthy"}
	case Ordered(c.Binding) && d.neededByWorkloads(c.Binding):
		return &names.Blocked{Reason: ReasonWorkloadsFirst, Message: "it is no longer placed here, and stays until the workloads that may need it have left"}
	}
	return nil
}

func (d *Departures) neededByWorkloads(binding *Binding) bool {
	own, leaving, memberEmptying := traitsOf(binding), d.leaving, emptying(d.cluster)
	if own.rank == support && own.namespace != "" {
		// It stays for the workloads of its namespace that do not move. An edit of its own policy does remove it,
		// unless that is the policy of such a workload too.
		_, edited := Dropped(binding)[d.cluster.Name]
		if staying := d.staying[own.namespace]; len(staying) > 0 && (!edited || staying.Has(own.policy)) {
			return true
		}
		leaving = map[string]sets.Set[traits]{own.namespace: d.leaving[own.namespace]}
	}
	for _, inNamespace := range leaving {
		for other := range inNamespace {
			if outlasts(own, binding.Spec.Resource.Name, other, memberEmptying) {
				return true
			}
		}
	}
	return false
}
