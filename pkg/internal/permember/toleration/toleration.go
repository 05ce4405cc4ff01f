// Package toleration follows a member's taints, gives its own workloads the tolerations that policies ask for,
// and finds the delivered ones that a taint keeps Pending. Delivered workloads get theirs as they are applied.
package toleration

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/tolerate"
)

const (
	// gather lets many workloads' results cost one write.
	gather = time.Second
	// warmUp is how long after a start the stored counts stand, while every workload is looked at again.
	warmUp = 5 * time.Second
	// maxProblems is the CRD's limit.
	maxProblems = 10
)

type reporter struct {
	*member.Member
	unmanaged *unmanaged
	started   time.Time
}

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	group, ctx := errgroup.WithContext(ctx)
	r := &reporter{Member: m, unmanaged: newUnmanaged(ctx, m)}
	reports := loop.New[string]("toleration", 1, m.Clock)
	soon := func() { reports.Enqueue(m.Name) }
	m.OnOnline(soon)
	m.OnTaints(soon)
	m.OnProjection(func(e member.ProjectionEvent) {
		if e.Edited() {
			soon()
		}
	})
	m.Tolerated.Listen(func(names.Ref) { reports.EnqueueAfter(gather, m.Name) })
	forget := func(change mirror.Change) {
		if _, known := m.Tolerated.Get(change.Object().Ref); known && change.New == nil {
			m.Tolerated.Delete(change.Old.Ref)
			reports.EnqueueAfter(gather, m.Name)
		}
	}
	m.Objects.Listen(forget)
	r.unmanaged.objects.Listen(forget)

	group.Go(func() error { return reports.Run(ctx, r.reconcile) })
	group.Go(func() error { return r.unmanaged.queue.Run(ctx, r.unmanaged.reconcile) })
	group.Go(func() error { return watchPending(ctx, m) })
	return group.Wait()
}

func (r *reporter) reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	projection, err := r.Projection(ctx)
	if projection == nil || !r.Online() {
		return reconcile.Result{}, err
	}
	if r.started.IsZero() {
		r.started = time.Now()
	}
	policies := projection.Spec.Tolerations
	taints, known := r.SeenTaints(projection)
	// Policies that do not wait for a taint need not wait for the Nodes either.
	offers := make([]member.Offer, len(policies))
	for i, policy := range policies {
		offers[i] = member.Offer{Spec: policy.Spec, Due: tolerate.Due(policy, taints)}
	}
	r.Offers.Set(r.Name, offers)
	if !known {
		return loop.RequeueAfter(500 * time.Millisecond), nil
	}

	before := projection.Status.Tolerations
	report := &v1alpha1.TolerationReport{ObservedGeneration: projection.Generation, Taints: taints, Policies: r.results(policies)}
	var again time.Duration
	if before != nil {
		report.UnmanagedKinds = before.UnmanagedKinds
		if left := warmUp - time.Since(r.started); left > 0 && before.ObservedGeneration == projection.Generation && len(policies) > 0 {
			report.Policies, again = before.Policies, left
		}
	}
	var settled bool
	if report.UnmanagedKinds, settled = r.unmanaged.kinds(ctx, policies, report.UnmanagedKinds); !settled {
		again = 2 * time.Second
	}
	if !equality.Semantic.DeepEqual(before, report) {
		want := projection.DeepCopy()
		want.Status.Tolerations = report
		if err := r.Hub.Client.Status().Patch(ctx, want, client.MergeFrom(projection)); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	// Only now that the kinds are on record, so that what is added is taken off again even after a restart.
	r.unmanaged.watch(report.UnmanagedKinds)
	if _, listed := r.Taints(); !listed {
		again = 500 * time.Millisecond
	}
	if again > 0 {
		return loop.RequeueAfter(again), nil
	}
	return reconcile.Result{}, nil
}

func (r *reporter) results(policies []tolerate.Policy) []v1alpha1.TolerationResult {
	if len(policies) == 0 {
		return nil
	}
	workloads := map[string]tolerate.Result{}
	for _, ref := range r.Tolerated.Keys(func(tolerate.Result) bool { return true }) {
		workloads[ref.String()], _ = r.Tolerated.Get(ref)
	}
	sorted := slices.Sorted(maps.Keys(workloads))
	results := make([]v1alpha1.TolerationResult, len(policies))
	for i, policy := range policies {
		sum := v1alpha1.TolerationResult{Name: policy.Policy, Problems: r.unmanaged.problems(policy)}
		for _, name := range sorted {
			if slices.Contains(workloads[name].Applied, policy.Policy) {
				sum.Workloads++
			}
			if slices.Contains(workloads[name].Skipped, policy.Policy) {
				sum.Skipped++
				sum.Problems = append(sum.Problems, events.Clip(name+": "+workloads[name].Why))
			}
		}
		sum.Problems = sum.Problems[:min(len(sum.Problems), maxProblems)]
		results[i] = sum
	}
	return results
}
