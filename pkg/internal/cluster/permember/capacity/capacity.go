// Package capacity reports a member's available capacity: the totals on its Cluster, and on its Member the summary that the scheduler reads.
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
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
)

const (
	// DefaultStuckAfter leaves a cluster autoscaler time to add a Node.
	DefaultStuckAfter = 5 * time.Minute

	// debounce lets changes that come together share one write.
	debounce = 500 * time.Millisecond
	// burst is how many reports may come early after a time without changes.
	burst = 5
)

// Options set how often capacity is reported.
type Options struct {
	// Period is the time between reports while Pods keep changing. Nodes and quotas are followed within a second.
	Period time.Duration
	// StuckAfter is how long replicas stay unschedulable before they are reported, and so moved. Zero means the default.
	StuckAfter time.Duration
}

// throttle decides when to report again. Changes to Nodes and quotas are urgent, and changes to Pods are not.
// A report is also due once in every period, because a replica becomes stuck just by waiting.
type throttle struct {
	period          time.Duration
	urgent, changed atomic.Bool
	urgentRounds    *rate.Limiter
	earlyRounds     *rate.Limiter
	last            time.Time
}

func newThrottle(period time.Duration) *throttle {
	return &throttle{period: period, urgentRounds: rate.NewLimiter(rate.Every(time.Second), burst), earlyRounds: rate.NewLimiter(rate.Every(period), burst)}
}

// due reports whether a round starts now, and whether an urgent change is among its causes.
func (p *throttle) due(now time.Time) (due, urgent bool) {
	urgent = p.urgent.Load() && p.urgentRounds.AllowN(now, 1)
	if !urgent && (!p.changed.Load() || !p.earlyRounds.AllowN(now, 1)) {
		if now.Sub(p.last) < p.period {
			return false, false
		}
		if p.changed.Load() {
			// Count this as an early round. Otherwise each period would have both an early round and a periodic one.
			p.earlyRounds.ReserveN(now, 1)
		}
	}
	p.changed.Store(false)
	p.last = now
	return true, p.urgent.Swap(false)
}

type reporter struct {
	*member.Member
	quotas    *member.Informer[*corev1.ResourceQuota]
	workloads *workloads
}

// Run is a member.Controller.
func (o Options) Run(ctx context.Context, m *member.Member) error {
	throttle := newThrottle(o.Period)
	quotas := member.NewInformer(ctx, m.Connection, &corev1.ResourceQuota{}, "resourcequotas", fields.Everything(), trimQuota)
	r := &reporter{Member: m, quotas: quotas, workloads: &workloads{Member: m, stuckAfter: cmp.Or(o.StuckAfter, DefaultStuckAfter)}}
	r.watch(throttle)
	tick := m.Clock.NewTicker(min(o.Period, debounce))
	defer tick.Stop()
	var totalsWritten time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C():
		}
		problem := r.unreadable()
		if !m.Online() || problem == "" && (!m.Nodes.HasSynced() || !m.Pods.HasSynced()) {
			continue
		}
		now := m.Clock.Now()
		due, urgent := throttle.due(now)
		if !due {
			continue
		}
		var totalsErr error
		// The scheduler does not read the totals, so they are not written early for changes to Pods.
		if problem == "" && (urgent || now.Sub(totalsWritten) >= o.Period-debounce/2) {
			totalsWritten, totalsErr = now, r.publishTotals(ctx)
		}
		err := r.publishSummary(ctx, problem)
		if registry.IsTransient(err) {
			throttle.urgent.Store(true)
			err = nil
		}
		if err := errors.Join(client.IgnoreNotFound(totalsErr), client.IgnoreNotFound(err)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Reporting the member's capacity")
		}
	}
}

// watch tells throttle about the changes that need a new report.
func (r *reporter) watch(throttle *throttle) {
	r.OnMemberObject(func(e member.ObjectEvent) {
		if !e.Deleted && e.Object.Status.Capacity == nil {
			throttle.urgent.Store(true)
		}
	})
	r.Nodes.OnChange(func(before, after *corev1.Node) {
		if before == nil || after == nil || !sameNode(before, after) {
			throttle.urgent.Store(true)
		}
	})
	r.Pods.OnChange(func(before, after *member.Pod) {
		if before == nil || after == nil || before.Node != after.Node || before.PodShape != after.PodShape || before.Cards != after.Cards ||
			(before.Refusal == nil) != (after.Refusal == nil) {
			throttle.changed.Store(true)
		}
	})
	r.quotas.OnChange(func(before, after *corev1.ResourceQuota) {
		// The usage changes with every Pod, so only a change of the spec is urgent.
		throttle.changed.Store(true)
		if before == nil || after == nil || !equality.Semantic.DeepEqual(before.Spec, after.Spec) {
			throttle.urgent.Store(true)
		}
	})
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
	cluster.Status.NodeSummary, cluster.Status.ResourceSummary = Summarize(r.Nodes.All(), r.Pods.All(), cluster.Spec.ResourceModels)
	if equality.Semantic.DeepEqual(before.Status, cluster.Status) {
		return nil
	}
	return r.Hub.Client.Status().Patch(ctx, cluster, client.MergeFrom(before))
}

// unreadable says why the member's Nodes or Pods cannot be listed, if only a person can fix that.
func (r *reporter) unreadable() string {
	switch {
	case r.Nodes.Forbidden():
		return mayNotList("nodes")
	case r.Pods.Forbidden():
		return mayNotList("pods")
	}
	return ""
}

func mayNotList(resource string) string {
	return "Navarch may not list and watch " + resource + " in the member: run `navarch join` again, or add that to its role"
}

// publishSummary writes the summary. If none can be made, it writes the reason instead, so that the hub does not use an old one.
func (r *reporter) publishSummary(ctx context.Context, problem string) error {
	memberObject, err := r.MemberObject(ctx)
	if memberObject == nil {
		return err
	}
	if problem != "" {
		return r.write(ctx, memberObject, &v1alpha1.Capacity{Problem: problem})
	}
	// Both steps use the same list of Pods, so that each replica is either counted on a Node or still reserved.
	pods := r.Pods.All()
	report, err := r.workloads.count(ctx, pods, r.Clock.Now())
	if err != nil {
		return err
	}
	summary := summarizeNodes(r.Nodes.All(), pods)
	report.addTo(summary)
	report.keepMoved(summary, memberObject.Status.Capacity, r.Clock.Now())
	// Read the quotas after the Pods, because a quota is charged before its Pod exists.
	if err := r.addQuotas(summary); err != nil {
		return err
	}
	err = r.write(ctx, memberObject, summary)
	if apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) {
		refused := &v1alpha1.Capacity{Problem: "the hub refuses the member's summary: see the manager's log"}
		return errors.Join(err, r.write(ctx, memberObject, refused))
	}
	return err
}

func (r *reporter) write(ctx context.Context, memberObject *v1alpha1.Member, summary *v1alpha1.Capacity) error {
	return r.PatchStatus(ctx, memberObject, func(status *v1alpha1.MemberStatus) { status.Capacity = summary })
}
