package scheduler

import (
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
