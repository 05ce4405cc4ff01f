package scheduler

import (
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Peers are the other workloads of an affinity or anti-affinity group that have been placed.
type Peers struct {
	// Group reads "key=value".
	Group string
	// Workloads are sorted by name.
	Workloads []Peer
}

// Peer is one workload of a group.
type Peer struct {
	Name    string
	Members sets.Set[string]
}

// find returns the first workload that is, or is not, on a member.
func (p Peers) find(member string, present bool) (name string, found bool) {
	for _, peer := range p.Workloads {
		if peer.Members.Has(member) == present {
			return peer.Name, true
		}
	}
	return "", false
}

// filter says why a member cannot have the object, regardless of its capacity. It returns the zero Rejection if it can.
func (p *placer) filter(cluster *clusterv1alpha1.Cluster, affinity matcher) Rejection {
	if !cluster.DeletionTimestamp.IsZero() {
		return Rejection{Code: Leaving}
	}
	if part, err := affinity.miss(cluster); err != nil {
		return Rejection{Code: Failed, Reason: "the cluster affinity", Cause: err.Error()}
	} else if part != "" {
		return Rejection{Code: OutsideAffinity, Cause: part}
	}
	if reason, evicted := p.Evicted[cluster.Name]; evicted {
		return Rejection{Code: Evicted, Cause: reason}
	}
	if missing := p.spread.missing(cluster); missing != "" {
		return Rejection{Code: Ungrouped, Reason: missing}
	}
	// The remaining checks keep new objects away, but never remove an object that the member has.
	if _, holds := p.held[cluster.Name]; holds {
		return Rejection{}
	}
	for _, taint := range Taints(cluster) {
		if taint.Effect != corev1.TaintEffectNoExecute && p.Missed.Has(cluster.Name) {
			continue
		}
		if until, ends := ToleratedUntil(p.Placement.ClusterTolerations, taint, p.Now); ends && !p.Now.Before(until) {
			return Rejection{Code: Tainted, Reason: taint.ToString()}
		}
	}
	if code, avoided := p.Avoid[cluster.Name]; avoided {
		return Rejection{Code: code}
	}
	if cluster.APIEnablement(p.Kind) != clusterv1alpha1.APIEnabled {
		return Rejection{Code: LacksAPI, Reason: p.Kind.GroupVersion().String() + " " + p.Kind.Kind}
	}
	if peer, found := p.Together.find(cluster.Name, false); found {
		return Rejection{Code: WithoutPeer, Reason: p.Together.Group, Cause: peer}
	}
	if peer, found := p.Apart.find(cluster.Name, true); found {
		return Rejection{Code: WithRival, Reason: p.Apart.Group, Cause: peer}
	}
	return Rejection{}
}

// longestToleration, in seconds, keeps a deadline within what a Duration holds.
const longestToleration = 1 << 32

// ToleratedUntil returns when the first toleration that matches a taint ends, or the zero time if none matches.
// ends is false if it never does. A taint that has no timeAdded yet is counted from now.
func ToleratedUntil(tolerations []corev1.Toleration, taint corev1.Taint, now time.Time) (until time.Time, ends bool) {
	i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	switch {
	case taint.Effect == corev1.TaintEffectPreferNoSchedule:
		return until, false
	case i < 0 || Forces(taint) || Unjoins(taint):
		return until, true
	case taint.Effect != corev1.TaintEffectNoExecute || tolerations[i].TolerationSeconds == nil:
		return until, false
	case taint.TimeAdded != nil:
		now = taint.TimeAdded.Time
	}
	return now.Add(time.Duration(max(0, min(*tolerations[i].TolerationSeconds, longestToleration))) * time.Second), true
}

// Forces reports whether a taint is that of a forced drain.
func Forces(taint corev1.Taint) bool {
	return taint.Key == v1alpha1.DrainTaint && taint.Value == v1alpha1.DrainForce && taint.Effect == corev1.TaintEffectNoExecute
}

// Unjoins reports whether a taint is that of the drain with which an unjoin begins.
func Unjoins(taint corev1.Taint) bool {
	return taint.Key == v1alpha1.DrainTaint && taint.Value == v1alpha1.DrainUnjoin && taint.Effect == corev1.TaintEffectNoExecute
}

// FollowsHealth reports whether a taint is one of the two that the Ready condition alone decides.
func FollowsHealth(taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoSchedule &&
		(taint.Key == clusterv1alpha1.TaintClusterNotReady || taint.Key == clusterv1alpha1.TaintClusterUnreachable)
}

// Taints is a Cluster's taints with those for its health brought up to date with its Ready condition.
func Taints(cluster *clusterv1alpha1.Cluster) []corev1.Taint {
	health := clusterv1alpha1.TaintClusterNotReady
	if ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady); ready != nil {
		switch ready.Status {
		case metav1.ConditionTrue:
			health = ""
		case metav1.ConditionUnknown:
			health = clusterv1alpha1.TaintClusterUnreachable
		}
	}
	var taints []corev1.Taint
	for _, taint := range cluster.Spec.Taints {
		if !FollowsHealth(taint) || taint.Key == health {
			taints = append(taints, taint)
		}
	}
	wanted := corev1.Taint{Key: health, Effect: corev1.TaintEffectNoSchedule}
	if health != "" && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) }) {
		taints = append(taints, wanted)
	}
	return taints
}
