package pullagent

import (
	"context"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

const (
	checkEvery = time.Second
	// firstRenewal is how long an agent has to start.
	firstRenewal = time.Minute
	// An agent sets the duration of its Lease, within these bounds.
	shortestLease, longestLease = 3 * time.Second, 5 * time.Minute
	// skew is how far an agent's timestamp for a change may be from when the hub first sees the change.
	skew = 5 * time.Second
)

// observation is a version of a Lease, and when the manager first saw it. The agent's own clock is not trusted.
type observation struct {
	version string
	at      time.Time
}

// monitor marks a member Unknown once its agent's Lease has expired. It reads Leases without a cache, as a stale watch would look like a dead agent.
type monitor struct {
	hub  *hub.View
	seen map[string]observation
	// dates has the last trusted transition time of each member's Ready condition.
	dates map[string]time.Time
}

func (m *monitor) run(ctx context.Context) error {
	for ok := true; ok; ok = loop.Sleep(ctx, m.hub.Clock, checkEvery) {
		if err := m.check(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Reading the agents' Leases")
		}
	}
	return nil
}

func (m *monitor) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// After a failure all timers start again, because no agent can renew its Lease while the hub is down.
	last, dates := m.seen, m.dates
	m.seen, m.dates = map[string]observation{}, map[string]time.Time{}
	clusters, err := m.hub.Clusters.List(ctx)
	clusters = slices.DeleteFunc(clusters, func(cluster *clusterv1alpha1.Cluster) bool { return !bootstrap.Pulls(cluster) })
	if err != nil || len(clusters) == 0 {
		return err
	}
	now := m.hub.Clock.Now()
	leases, err := m.leases(ctx)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		exportMetrics(cluster)
		ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
		if ready != nil {
			trusted := dates[string(cluster.UID)]
			if misdated(ready.LastTransitionTime.Time, trusted, m.hub.Clock.Now()) {
				m.setReady(ctx, cluster.DeepCopy(), *ready)
			} else {
				trusted = ready.LastTransitionTime.Time
			}
			m.dates[string(cluster.UID)] = trusted
		}
		if ready != nil && ready.Status == metav1.ConditionUnknown {
			continue // Only its agent ends that.
		}
		lease := leases[cluster.Name]
		seen, known := last[string(cluster.UID)]
		if !known || seen.version != lease.ResourceVersion {
			seen = observation{lease.ResourceVersion, m.hub.Clock.Now()}
		}
		m.seen[string(cluster.UID)] = seen
		if condition := expiredCondition(lease.Spec, ready != nil, now.Sub(seen.at)); condition != nil {
			m.setReady(ctx, cluster.DeepCopy(), *condition)
		}
	}
	return nil
}

func (m *monitor) leases(ctx context.Context) (map[string]coordinationv1.Lease, error) {
	var list coordinationv1.LeaseList
	err := m.hub.Live.List(ctx, &list, client.InNamespace(names.DefaultClusterNamespace), client.HasLabels{v1alpha1.AgentOfLabel})
	leases := map[string]coordinationv1.Lease{}
	for _, lease := range list.Items {
		leases[lease.Name] = lease
	}
	return leases, err
}

// expiredCondition is the Ready condition of a member whose Lease has not changed for a while, or nil if the Lease still holds.
func expiredCondition(lease coordinationv1.LeaseSpec, reported bool, silent time.Duration) *metav1.Condition {
	condition := &metav1.Condition{
		Type: clusterv1alpha1.ClusterConditionReady, Status: metav1.ConditionUnknown, Reason: "ClusterStatusUnknown",
		Message: "its agent has not called since the member was joined in pull mode: check that it runs, and read its log",
	}
	limit := firstRenewal
	if lease.LeaseDurationSeconds != nil {
		limit = min(max(time.Duration(*lease.LeaseDurationSeconds)*time.Second, shortestLease), longestLease)
		condition.Message = fmt.Sprintf("its agent has not renewed its Lease for %s: check that it runs and can reach the hub", limit)
	}
	if !reported {
		condition.Reason = "ClusterStatusNeverUpdated"
	}
	if silent < limit {
		return nil
	}
	return condition
}

// misdated reports whether a change of Ready has a time that disagrees with the hub's clock. This matters because failover compares members' times.
// trusted is the time that the condition had before, or zero if this is the first check.
func misdated(date, trusted, now time.Time) bool {
	return date.Sub(now) > skew || !trusted.IsZero() && !date.Equal(trusted) && now.Sub(date) > skew
}

// setReady writes the Ready condition, dated now.
func (m *monitor) setReady(ctx context.Context, cluster *clusterv1alpha1.Cluster, condition metav1.Condition) {
	meta.SetStatusCondition(&cluster.Status.Conditions, condition)
	meta.FindStatusCondition(cluster.Status.Conditions, condition.Type).LastTransitionTime = metav1.NewTime(m.hub.Clock.Now())
	if err := m.hub.Client.Status().Update(ctx, cluster); client.IgnoreNotFound(err) != nil && !loop.IsConflict(err) {
		log.FromContext(ctx).Error(err, "Writing a pull member's readiness", "member", cluster.Name)
	}
}

// exportMetrics sets, for a pull member, the metrics that a push member's own controllers set.
func exportMetrics(cluster *clusterv1alpha1.Cluster) {
	holds := func(condition string) float64 {
		if meta.IsStatusConditionTrue(cluster.Status.Conditions, condition) {
			return 1
		}
		return 0
	}
	metrics.ClusterReady.WithLabelValues(cluster.Name).Set(holds(clusterv1alpha1.ClusterConditionReady))
	metrics.MemberPaused.WithLabelValues(cluster.Name).Set(holds(v1alpha1.ConditionPaused))
}
