// Package metrics declares the manager's own Prometheus series.
package metrics

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const member = "member_cluster"

var factory = promauto.With(metrics.Registry)

var lagBuckets = []float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 300}

// The first three keep the names that Karmada's dashboards read.
var (
	ClusterReady = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cluster_ready_state", Help: "1 if the member's Ready condition is True, else 0.",
	}, []string{member})
	WorkSyncSeconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "work_sync_workload_duration_seconds", Help: "Time to apply one manifest to a member.",
		Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
	}, []string{"result"})
	ScheduleAttempts = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "karmada_scheduler_schedule_attempts_total", Help: "Placements that were changed (scheduled) or found no member (error).",
	}, []string{"result"})

	MemberWrites = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "navarch_member_writes_total", Help: "Objects written in a member, by action: apply, repair, release, delete or tolerate.",
	}, []string{member, "action"})
	PropagationLag = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "navarch_propagation_lag_seconds", Help: "Time from a Work's creation or change to the member having it, waits included.", Buckets: lagBuckets,
	}, []string{member})
	StatusLag = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "navarch_status_lag_seconds", Help: "Time from a change in the member to its Work's status showing it.", Buckets: lagBuckets,
	}, []string{member})
	ListedObjects = factory.NewCounter(prometheus.CounterOpts{
		Name: "navarch_listed_objects_total", Help: "Templates and delivered objects in whole lists, as are read at a start and after an outage.",
	})
	NodeDeletions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "navarch_node_deletions_total", Help: "Nodes deleted because their machines are gone.",
	}, []string{member})
	TokenExpiry = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "navarch_member_token_expiry_timestamp_seconds", Help: "When the hub's token for a member runs out.",
	}, []string{member})
	TokenLifetime = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "navarch_member_token_lifetime_seconds", Help: "The whole lifetime that the member gave the hub's token.",
	}, []string{member})
)

// Failover's metrics.
var (
	Evictions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "navarch_evictions_total", Help: "Copies that failover or failback has moved out of a member, by the task's reason.",
	}, []string{"reason"})
	EvictionsWaiting = factory.NewGauge(prometheus.GaugeOpts{
		Name: "navarch_evictions_waiting", Help: "Objects that the eviction rate holds back.",
	})
	FailoverStopped = factory.NewGauge(prometheus.GaugeOpts{
		Name: "navarch_failover_stopped", Help: "1 while most members look down, so that nothing is evicted from them, else 0.",
	})
)

// RemovalsHeld lets an alert reach someone before the brake releases the removals.
var RemovalsHeld = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_removals_held", Help: "Objects whose removal from the member the brake holds. Absent while it holds none.",
}, []string{member})

// MemberPaused lets an alert report a pause that someone has forgotten.
var MemberPaused = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_member_paused", Help: "1 while writes to the member are stopped, else 0.",
}, []string{member})

// Rollouts lets an alert report an object whose members do not run its current template.
var Rollouts = factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "navarch_rollouts", Help: "Staged objects, by the phase of their latest rollout.",
}, []string{"phase"})

// ForgetMember drops the series of a member that has left.
func ForgetMember(name string) {
	labels := prometheus.Labels{member: name}
	ClusterReady.DeletePartialMatch(labels)
	MemberWrites.DeletePartialMatch(labels)
	PropagationLag.DeletePartialMatch(labels)
	StatusLag.DeletePartialMatch(labels)
	NodeDeletions.DeletePartialMatch(labels)
	ForgetToken(name)
}

// ForgetToken drops the series of a member for which the hub has no expiring token.
func ForgetToken(name string) {
	TokenExpiry.DeleteLabelValues(name)
	TokenLifetime.DeleteLabelValues(name)
}

const (
	// maxDriftSeries limits the series of one member, because anyone who can write there chooses the fields and manager names.
	maxDriftSeries = 200
	maxLabelBytes  = 128
)

var (
	drifts = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "navarch_drift_total", Help: "Fields of delivered objects that were changed in a member, by the field manager that changed them.",
	}, []string{member, "kind", "field", "manager"})
	driftedWorks = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "navarch_drifted_works", Help: "Works with the Drifted condition, by its reason: Reported, Unrepaired or Fight.",
	}, []string{member, "reason"})

	listItem = regexp.MustCompile(`\[("(\\.|[^"\\])*"|[^\]"])*\]`)
)

// Drift is one member's drift series. It is safe for concurrent use.
type Drift struct {
	Member string

	mu     sync.Mutex
	series sets.Set[[3]string]
}

// Count counts one changed field. manager may be empty.
func (d *Drift) Count(kind, field, manager string) {
	clip := func(value string) string { return strings.ToValidUTF8(value[:min(len(value), maxLabelBytes)], "") }
	labels := [3]string{kind, clip(listItem.ReplaceAllString(field, "[]")), clip(cmp.Or(manager, "unknown"))}
	d.mu.Lock()
	if d.series == nil {
		d.series = sets.New[[3]string]()
	}
	if d.series.Len() < maxDriftSeries {
		d.series.Insert(labels)
	} else if !d.series.Has(labels) {
		labels = [3]string{"other", "other", "other"}
	}
	d.mu.Unlock()
	drifts.WithLabelValues(d.Member, labels[0], labels[1], labels[2]).Inc()
}

// Move counts a Work under another reason. An empty reason means no drift.
func (d *Drift) Move(from, to string) {
	if from != "" && from != to {
		driftedWorks.WithLabelValues(d.Member, from).Dec()
	}
	if to != "" && from != to {
		driftedWorks.WithLabelValues(d.Member, to).Inc()
	}
}

// Forget drops the series. Call it when the member's controllers stop.
func (d *Drift) Forget() {
	drifts.DeletePartialMatch(prometheus.Labels{member: d.Member})
	driftedWorks.DeletePartialMatch(prometheus.Labels{member: d.Member})
}
