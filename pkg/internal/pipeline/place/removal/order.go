package removal

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
)

// rank is an object's place in the order of leaving a member. Lower ranks go first.
type rank int

const (
	// movable is a workload that another member takes over.
	movable rank = iota
	// perMember is a workload of which every member has a copy.
	perMember
	// infrastructure is such a workload that serves the others: a DaemonSet, or one that a cluster-wide policy places.
	infrastructure
	// support is anything that runs no Pods, such as a Service, an RBAC object or a quota.
	support
	// container is a Namespace or a CRD.
	container
)

var podKinds = []schema.GroupKind{
	interpreter.Pod, interpreter.Deployment, interpreter.ReplicaSet, interpreter.StatefulSet, interpreter.DaemonSet, interpreter.Job, interpreter.CronJob,
}

func kindOf(binding *Binding) schema.GroupKind {
	return names.TemplateOf(binding.Spec.Resource).GroupKind()
}

func rankOf(binding *Binding) rank {
	spec, kind := &binding.Spec, kindOf(binding)
	runsPods := slices.Contains(podKinds, kind) || spec.Replicas > 0 || len(spec.Components) > 0 || volume.Reported(binding)
	switch {
	case interpreter.HoldsOthers(kind):
		return container
	case !runsPods:
		return support
	case spec.Placement == nil || names.Divided(spec) && kind != interpreter.DaemonSet || len(spec.Placement.SpreadConstraints)+len(spec.Placement.ClusterAffinities) > 0:
		return movable
	case kind == interpreter.DaemonSet || claim.MarkOn(binding).Held() && claim.MarkOn(binding).Policy.Namespace == "":
		return infrastructure
	}
	return perMember
}

// Ordered reports whether an object may have to outlast others. One that is only a dependency follows its own workloads instead.
func Ordered(binding *Binding) bool {
	return binding.Spec.Placement != nil && rankOf(binding) > movable
}

// traits are all that the order of leaving needs to know about an object. Many objects have the same traits.
type traits struct {
	rank      rank
	kind      schema.GroupKind
	namespace string
	policy    claim.Mark
}

func traitsOf(binding *Binding) traits {
	return traits{rank: rankOf(binding), kind: kindOf(binding), namespace: binding.Namespace, policy: claim.MarkOn(binding)}
}

// Outlasts reports whether an object stays in a member until another one, which is leaving, has gone.
// Across namespaces that is so only if they leave for the same cause, so that no tenant can delay another's edit.
func Outlasts(object, other *Binding, cluster *clusterv1alpha1.Cluster) bool {
	return Ordered(object) && outlasts(traitsOf(object), object.Spec.Resource.Name, traitsOf(other), emptying(cluster))
}

func outlasts(own traits, name string, other traits, memberEmptying bool) bool {
	switch {
	case other.rank >= own.rank || volume.Stores(other.kind):
		return false
	case own.rank == support && own.namespace != "":
		return own.namespace == other.namespace
	case own.kind == interpreter.Namespace && name != other.namespace:
		return false
	case own.kind == interpreter.CRD && other.rank == support && schema.ParseGroupResource(name).Group != other.kind.Group:
		return false
	}
	return memberEmptying || own.policy.Held() && own.policy == other.policy
}

// emptying reports whether everything is being taken from a member.
func emptying(cluster *clusterv1alpha1.Cluster) bool {
	return !cluster.DeletionTimestamp.IsZero() || availability.Evicts(cluster)
}

// Leaving lists the copies that are on their way out of a member, or would be if they could move. Others may have to outlast them.
func Leaving(works []*workv1alpha1.Work, copies Copies, cluster *clusterv1alpha1.Cluster, now time.Time) (leaving []Copy) {
	ready, _ := availability.Readiness(cluster)
	awaiting := prerequisites(works)
	for _, c := range copies {
		_, _, evicted := place.EvictingTaint(c.Binding, cluster, now)
		switch {
		case !c.Work.DeletionTimestamp.IsZero() && !ready:
			// It is removed when the member returns. Nothing else can be removed before then either, so nothing waits for it.
		case !c.Work.DeletionTimestamp.IsZero() && awaiting.Has(names.TemplateOf(c.Binding.Spec.Resource)):
			// It is removed after its dependents. If other objects waited for it, and the dependents for those, none would ever go.
		case phaseOf(c).Finished():
		case !names.IsTarget(&c.Binding.Spec, cluster.Name), evicted && c.Binding.Spec.TargetContains(cluster.Name):
			leaving = append(leaving, c)
		}
	}
	return leaving
}

// prerequisites are the objects that a member does not delete yet because of the depends-on of a Work that is not deleted, directly or not.
func prerequisites(works []*workv1alpha1.Work) sets.Set[names.Ref] {
	after, found := map[names.Ref][]names.Ref{}, sets.New[names.Ref]()
	var queue []names.Ref
	for _, work := range works {
		if order.Free(work) && work.Annotations[v1alpha1.RevisionAnnotation] != "" {
			continue
		}
		for _, node := range order.Nodes(work) {
			after[node.Ref] = node.After
			if work.DeletionTimestamp.IsZero() {
				queue = append(queue, node.After...)
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if !found.Has(queue[0]) {
			found.Insert(queue[0])
			queue = append(queue, after[queue[0]]...)
		}
	}
	return found
}

func phaseOf(c Copy) interpreter.Phase {
	reports := c.Work.Status.ManifestStatuses
	if len(reports) == 0 || reports[0].Status == nil {
		return ""
	}
	return interpreter.ReflectedPhase(kindOf(c.Binding), reports[0].Status.Raw)
}

// Unreplaced reports whether a healthy workload in a Cluster that was deleted with kubectl has yet to be healthy elsewhere.
// Such a member gets no eviction task, and nobody has waited for the replacement as `navarch unjoin` does.
func Unreplaced(c Copy, cluster *clusterv1alpha1.Cluster) bool {
	reports := c.Work.Status.ManifestStatuses
	return !cluster.DeletionTimestamp.IsZero() && !order.Dismissed(cluster) && rankOf(c.Binding) == movable && !phaseOf(c).Finished() &&
		len(reports) > 0 && reports[0].Health == workv1alpha1.ResourceHealthy && len(c.Binding.Spec.Clusters) > 0 && !place.Healthy(c.Binding)
}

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
