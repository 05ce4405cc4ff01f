// Package capacity reports what room a member has: the totals on its Cluster, and on its Member the summary that the scheduler reads.
package capacity

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

const (
	// DefaultStuckAfter leaves a cluster autoscaler time to add a Node.
	DefaultStuckAfter = 5 * time.Minute

	// gather lets changes that come together cost one write.
	gather = 500 * time.Millisecond
	// burst is how many writes may come early after a quiet time.
	burst = 5
)

// Options set the pace of reports.
type Options struct {
	// Period is the time between reports while Pods keep changing. Nodes and quotas are followed within a second.
	Period time.Duration
	// StuckAfter is how long replicas stay unschedulable before they are reported, and so moved. Zero means the default.
	StuckAfter time.Duration
}

// pace decides when to look again. There is a round every period even so, since replicas become stuck with time alone.
type pace struct {
	period       time.Duration
	urgent, soon atomic.Bool
	urgentRounds *rate.Limiter
	earlyRounds  *rate.Limiter
	last         time.Time
}

func newPace(period time.Duration) *pace {
	return &pace{period: period, urgentRounds: rate.NewLimiter(rate.Every(time.Second), burst), earlyRounds: rate.NewLimiter(rate.Every(period), burst)}
}

// due reports whether a round starts now, and whether an urgent change is among its causes.
func (p *pace) due(now time.Time) (due, urgent bool) {
	urgent = p.urgent.Load() && p.urgentRounds.AllowN(now, 1)
	if !urgent && (!p.soon.Load() || !p.earlyRounds.AllowN(now, 1)) {
		if now.Sub(p.last) < p.period {
			return false, false
		}
		if p.soon.Load() {
			// Charged like an early round, or both kinds would run in each period.
			p.earlyRounds.ReserveN(now, 1)
		}
	}
	p.soon.Store(false)
	p.last = now
	return true, p.urgent.Swap(false)
}

type reporter struct {
	*member.Member
	quotas    *quotaWatch
	workloads *workloads
}

// Run is a member.Controller.
func (o Options) Run(ctx context.Context, m *member.Member) error {
	pace := newPace(o.Period)
	quotas, err := watchQuotas(ctx, m, pace)
	if err := errors.Join(err, follow(m, pace)); err != nil {
		return err
	}
	r := &reporter{Member: m, quotas: quotas, workloads: &workloads{Member: m, stuckAfter: cmp.Or(o.StuckAfter, DefaultStuckAfter)}}
	tick := time.NewTicker(min(o.Period, gather))
	defer tick.Stop()
	var totalled time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		problem := r.unreadable()
		if !m.Online() || problem == "" && (!m.Nodes.HasSynced() || !m.Pods.HasSynced()) {
			continue
		}
		now := time.Now()
		due, urgent := pace.due(now)
		if !due {
			continue
		}
		var totalsErr error
		// Nothing is decided from the totals, so they need no early rounds.
		if problem == "" && (urgent || now.Sub(totalled) >= o.Period-gather/2) {
			totalled, totalsErr = now, r.publishTotals(ctx)
		}
		err := r.publishSummary(ctx, problem)
		if rulebook.IsTransient(err) {
			pace.urgent.Store(true)
			err = nil
		}
		if err := errors.Join(client.IgnoreNotFound(totalsErr), client.IgnoreNotFound(err)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Reporting the member's capacity")
		}
	}
}

func follow(m *member.Member, pace *pace) error {
	m.OnProjection(func(e member.ProjectionEvent) {
		if !e.Deleted && e.Object.Status.Capacity == nil {
			pace.urgent.Store(true)
		}
	})
	return errors.Join(
		m.OnNode(func(before, after *corev1.Node) {
			if before == nil || after == nil || !sameNode(before, after) {
				pace.urgent.Store(true)
			}
		}),
		m.OnPod(func(before, after *member.Pod) {
			if before == nil || after == nil || before.Node != after.Node || before.Kin != after.Kin || before.Cards != after.Cards ||
				(before.Refusal == nil) != (after.Refusal == nil) {
				pace.soon.Store(true)
			}
		}))
}

func sameNode(a, b *corev1.Node) bool {
	return usable(a) == usable(b) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(a, b corev1.Taint) bool { return a.ToString() == b.ToString() }) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}

func (r *reporter) publishTotals(ctx context.Context) error {
	cluster, err := r.Cluster(ctx)
	if err != nil {
		return err
	}
	before := cluster.DeepCopy()
	cluster.Status.NodeSummary, cluster.Status.ResourceSummary = Summarize(r.AllNodes(), r.AllPods(), cluster.Spec.ResourceModels)
	if equality.Semantic.DeepEqual(before.Status, cluster.Status) {
		return nil
	}
	return r.Hub.Client.Status().Patch(ctx, cluster, client.MergeFrom(before))
}

// unreadable says why the member's Nodes and Pods are not known, if they will not be until someone acts.
func (r *reporter) unreadable() string {
	switch {
	case r.NodesForbidden():
		return mayNotList("nodes")
	case r.PodsForbidden():
		return mayNotList("pods")
	}
	return ""
}

func mayNotList(resource string) string {
	return "Navarch may not list and watch " + resource + " in the member: run `navarch join` again, or add that to its role"
}

// publishSummary replaces a summary that cannot be renewed with the reason, since the hub would go on believing it.
func (r *reporter) publishSummary(ctx context.Context, problem string) error {
	projection, err := r.Projection(ctx)
	if projection == nil {
		return err
	}
	if problem != "" {
		return r.write(ctx, projection, &v1alpha1.Capacity{Problem: problem})
	}
	// One list of Pods for both, so that a replica is either in the Nodes' figures or still booked.
	pods := r.AllPods()
	report, err := r.workloads.count(ctx, pods, time.Now())
	if err != nil {
		return err
	}
	summary := summarizeNodes(r.AllNodes(), pods)
	report.addTo(summary)
	report.rememberMoved(summary, projection.Status.Capacity, time.Now())
	// After the Pods, since a quota is charged before its Pod exists.
	if err := r.quotas.addTo(summary); err != nil {
		return err
	}
	err = r.write(ctx, projection, summary)
	if apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) {
		refused := &v1alpha1.Capacity{Problem: "the hub refuses the member's summary: see the manager's log"}
		return errors.Join(err, r.write(ctx, projection, refused))
	}
	return err
}

func (r *reporter) write(ctx context.Context, projection *v1alpha1.Member, summary *v1alpha1.Capacity) error {
	if equality.Semantic.DeepEqual(projection.Status.Capacity, summary) {
		return nil
	}
	want := projection.DeepCopy()
	want.Status.Capacity = summary
	return r.Hub.Client.Status().Patch(ctx, want, client.MergeFrom(projection))
}
