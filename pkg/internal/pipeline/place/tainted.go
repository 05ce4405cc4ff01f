package place

import (
	"slices"
	"strings"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// EvictingTaint finds the NoExecute taint that first evicts a binding from a member, and the time of that eviction.
// taint is nil if the member has none, and ever is false if all of them are tolerated forever.
func EvictingTaint(binding *Binding, cluster *clusterv1alpha1.Cluster, now time.Time) (taint *corev1.Taint, at time.Time, ever bool) {
	for i := range cluster.Spec.Taints {
		candidate := &cluster.Spec.Taints[i]
		if candidate.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		until, ends := scheduler.ToleratedUntil(tolerationsOf(binding), *candidate, now)
		// A drain comes before any other taint, because a person has asked for it.
		if ends && candidate.Key == v1alpha1.DrainTaint && !until.After(now) {
			return candidate, until, true
		}
		if taint == nil || ends && (!ever || until.Before(at)) {
			taint, at, ever = candidate, until, ends
		}
	}
	return taint, at, ever
}

func tolerationsOf(binding *Binding) []corev1.Toleration {
	if binding.Spec.Placement == nil {
		return nil
	}
	return binding.Spec.Placement.ClusterTolerations
}

// tainted lists the members of a placement whose taints evict the object now.
func (m *mover) tainted(shares []scheduler.Share) (due []departure) {
	if len(m.binding.Spec.Clusters) == 0 {
		return nil
	}
	outage := sync.OnceValue(func() availability.Outage { return availability.OutageOf(m.Clusters, m.Now) })
	for _, cluster := range m.Clusters {
		taint, at, ever := EvictingTaint(m.binding, cluster, m.Now)
		if taint == nil || !has(shares, cluster.Name) {
			continue
		}
		// A drain has no settle period, and neither has a taint that a member got after it became ready.
		// Both times are in whole seconds, so if they are equal the order is unknown, and the settle period applies.
		ready, since := availability.Readiness(cluster)
		asked := taint.Key == v1alpha1.DrainTaint
		if !asked && (!ready || taint.TimeAdded != nil && !taint.TimeAdded.After(since)) {
			at = later(at, m.settledAt(since))
		}
		d := departure{member: cluster.Name, reason: workv1alpha2.EvictionReasonTaintUntolerated, cause: "is tainted " + taint.ToString(), forced: scheduler.Forces(*taint)}
		d.unjoin = scheduler.Unjoins(*taint)
		switch {
		case d.unjoin && (ptr.Deref(m.binding.Spec.PreserveResourcesOnDeletion, false) || interpreter.HoldsOthers(kindOf(m.binding))):
			// An unjoin leaves these in the member, and a move would delete them.
		case !ever:
			m.delay(d.member, Exempt, d.cause+", which the policy tolerates")
		case !d.forced && m.phaseIn(d.member).Finished():
			m.delay(d.member, Finished, d.cause+but+"keeps it, as "+hasFinished)
		case !d.forced && m.runsIn(d.member):
			m.delay(d.member, Running, d.cause+but+"keeps it, as "+wouldRestart)
		case !asked && availability.RejectsCredential(cluster):
			m.delay(d.member, Blocked, d.cause+but+"keeps it, as it only rejects Navarch's credential: run `navarch join` for it again, or `navarch drain` if it is lost")
		case !asked && !ready && outage().Suspect():
			m.pending(outage().Until)
			m.delay(d.member, Blocked, d.cause+but+outage().String())
		case m.pending(at):
			m.delay(d.member, Pending, d.cause+", and keeps it until "+stamp(at))
		default:
			due = append(due, d)
		}
	}
	slices.SortFunc(due, func(a, b departure) int { return strings.Compare(a.member, b.member) })
	slices.SortFunc(m.outcome.Delays, func(a, b Delay) int { return strings.Compare(a.Member, b.Member) })
	return due
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// evictedToo reports whether a taint will take another binding from one of the same members.
func (m *mover) evictedToo(other *Binding, due []departure) bool {
	return slices.ContainsFunc(m.Clusters, func(cluster *clusterv1alpha1.Cluster) bool {
		_, _, ever := EvictingTaint(other, cluster, m.Now)
		return ever && leaves(due, cluster.Name) && other.Spec.TargetContains(cluster.Name)
	})
}

// FailingOver reports whether a failover or a drain is moving a binding. A move for an edit, a rebalance or a failback does not count.
func FailingOver(binding *Binding) bool {
	return slices.ContainsFunc(binding.Spec.GracefulEvictionTasks, func(t task) bool { return t.Producer != v1alpha1.EvictionProducer })
}

// AboutToFailOver reports whether a taint or an unhealthy copy is going to move a binding. cluster returns nil for a member that is not joined.
func AboutToFailOver(binding *Binding, cluster func(name string) *clusterv1alpha1.Cluster, now time.Time) bool {
	for _, share := range binding.Spec.Clusters {
		if member := cluster(share.Name); member != nil {
			if _, _, ever := EvictingTaint(binding, member, now); ever {
				return true
			}
		}
	}
	return len(loadState(binding).Unhealthy) > 0
}
