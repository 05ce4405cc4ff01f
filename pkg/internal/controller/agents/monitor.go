package agents

import (
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/enrol"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

const (
	lookEvery = time.Second
	// firstRenewal is how long an agent has to start.
	firstRenewal = time.Minute
	// An agent says how long its Lease lasts, within these bounds.
	shortestLease, longestLease = 3 * time.Second, 5 * time.Minute
	// skew is how far an agent's date for a change may be from when the hub first sees it.
	skew = 5 * time.Second
)

// sighting is a version of a Lease, and when the manager first saw it. An agent's own clock counts for nothing.
type sighting struct {
	version string
	at      time.Time
}

// monitor marks a member Unknown once its agent's Lease has run out. It asks the hub each time, as a stale watch would look like silence.
type monitor struct {
	hub  *hub.View
	seen map[string]sighting
	// dates has the last time of each member's Ready condition that was found sound.
	dates map[string]time.Time
}

func (m *monitor) run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := m.look(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Reading the agents' Leases")
		}
	}, lookEvery)
	return nil
}

func (m *monitor) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// After a failure every clock starts again: while the hub is down, no agent can renew.
	last, dates := m.seen, m.dates
	m.seen, m.dates = map[string]sighting{}, map[string]time.Time{}
	clusters, err := m.hub.Clusters(ctx)
	if err != nil {
		return err
	}
	var leases map[string]coordinationv1.Lease
	now := time.Now()
	for _, cluster := range clusters {
		if !enrol.Pulls(cluster) {
			continue
		}
		if leases == nil {
			if leases, err = m.leases(ctx); err != nil {
				return err
			}
		}
		export(cluster)
		ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
		if ready != nil {
			sound := dates[string(cluster.UID)]
			if misdated(ready.LastTransitionTime.Time, sound, time.Now()) {
				m.mark(ctx, cluster.DeepCopy(), *ready)
			} else {
				sound = ready.LastTransitionTime.Time
			}
			m.dates[string(cluster.UID)] = sound
		}
		if ready != nil && ready.Status == metav1.ConditionUnknown {
			continue // Only its agent ends that.
		}
		lease := leases[cluster.Name]
		seen, known := last[string(cluster.UID)]
		if !known || seen.version != lease.ResourceVersion {
			seen = sighting{lease.ResourceVersion, time.Now()}
		}
		m.seen[string(cluster.UID)] = seen
		if verdict := lapsed(lease.Spec, ready != nil, now.Sub(seen.at)); verdict != nil {
			m.mark(ctx, cluster.DeepCopy(), *verdict)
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

// lapsed is the Ready condition of a member whose Lease has not changed for a while, or nil if the Lease still holds.
func lapsed(lease coordinationv1.LeaseSpec, reported bool, silent time.Duration) *metav1.Condition {
	verdict := &metav1.Condition{
		Type: clusterv1alpha1.ClusterConditionReady, Status: metav1.ConditionUnknown, Reason: "ClusterStatusUnknown",
		Message: "its agent has not called since the member was joined in pull mode: check that it runs, and read its log",
	}
	limit := firstRenewal
	if lease.LeaseDurationSeconds != nil {
		limit = min(max(time.Duration(*lease.LeaseDurationSeconds)*time.Second, shortestLease), longestLease)
		verdict.Message = fmt.Sprintf("its agent has not renewed its Lease for %s: check that it runs and can reach the hub", limit)
	}
	if !reported {
		verdict.Reason = "ClusterStatusNeverUpdated"
	}
	if silent < limit {
		return nil
	}
	return verdict
}

// misdated reports whether a change of Ready has a time that the hub's clock does not bear out. Failover compares it with other members'.
// sound is the time that the condition had before, or zero if this is the first look.
func misdated(date, sound, now time.Time) bool {
	return date.Sub(now) > skew || !sound.IsZero() && !date.Equal(sound) && now.Sub(date) > skew
}

// mark writes the Ready condition, dated now.
func (m *monitor) mark(ctx context.Context, cluster *clusterv1alpha1.Cluster, verdict metav1.Condition) {
	meta.SetStatusCondition(&cluster.Status.Conditions, verdict)
	meta.FindStatusCondition(cluster.Status.Conditions, verdict.Type).LastTransitionTime = metav1.Now()
	if err := m.hub.Client.Status().Update(ctx, cluster); client.IgnoreNotFound(err) != nil && !loop.IsConflict(err) {
		log.FromContext(ctx).Error(err, "Writing a pull member's readiness", "member", cluster.Name)
	}
}

// export keeps up the series that a push member's own controllers do.
func export(cluster *clusterv1alpha1.Cluster) {
	holds := func(condition string) float64 {
		if meta.IsStatusConditionTrue(cluster.Status.Conditions, condition) {
			return 1
		}
		return 0
	}
	metrics.ClusterReady.WithLabelValues(cluster.Name).Set(holds(clusterv1alpha1.ClusterConditionReady))
	metrics.MemberPaused.WithLabelValues(cluster.Name).Set(holds(v1alpha1.ConditionPaused))
}
