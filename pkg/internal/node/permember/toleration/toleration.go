// Package toleration tracks a member's taints, adds tolerations to the member's own workloads, and reports delivered
// workloads that a taint keeps Pending. Delivered workloads get their tolerations when they are applied, not here.
package toleration

import (
	"context"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

const (
	// debounce lets the results of many workloads share one status write.
	debounce = time.Second
	// startupGrace is how long the stored counts are kept after a start, while every workload is checked again.
	startupGrace = 5 * time.Second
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
	r := &reporter{Member: m, unmanaged: newUnmanaged(ctx, m)}
	reports := loop.New[string]("toleration", 1, m.Clock)
	enqueue := func() { reports.Enqueue(m.Name) }
	m.OnOnline(enqueue)
	m.OnTaints(enqueue)
	m.OnMemberObject(func(e member.ObjectEvent) {
		if e.Edited() {
			enqueue()
		}
	})
	m.Tolerated.Listen(func(names.Ref) { reports.EnqueueAfter(debounce, m.Name) })
	forget := func(change dynamiccache.Change) {
		if _, known := m.Tolerated.Get(change.Object().Ref); known && change.New == nil {
			m.Tolerated.Delete(change.Old.Ref)
			reports.EnqueueAfter(debounce, m.Name)
		}
	}
	m.Objects.Listen(forget)
	r.unmanaged.objects.Listen(forget)

	pending := func(ctx context.Context) error { return watchPending(ctx, m) }
	return loop.Together(reports.Runner(r.reconcile), r.unmanaged.queue.Runner(r.unmanaged.reconcile), pending)(ctx)
}

func (r *reporter) reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	memberObject, err := r.MemberObject(ctx)
	if memberObject == nil || !r.Online() {
		return reconcile.Result{}, err
	}
	if r.started.IsZero() {
		r.started = r.Clock.Now()
	}
	policies := memberObject.Spec.Tolerations
	taints, known := r.SeenTaints(memberObject)
	// Policies that do not wait for a taint need not wait for the Nodes either.
	offers := make([]member.Offer, len(policies))
	for i, policy := range policies {
		offers[i] = member.Offer{Spec: policy.Spec, Due: toleration.Due(policy, taints)}
	}
	r.Offers.Set(r.Name, offers)
	if !known {
		return loop.RequeueAfter(500 * time.Millisecond), nil
	}

	before := memberObject.Status.Tolerations
	report := &v1alpha1.TolerationReport{ObservedGeneration: memberObject.Generation, Taints: taints, Policies: r.results(policies)}
	var requeueAfter time.Duration
	if before != nil {
		report.UnmanagedKinds = before.UnmanagedKinds
		if left := startupGrace - r.Clock.Since(r.started); left > 0 && before.ObservedGeneration == memberObject.Generation && len(policies) > 0 {
			report.Policies, requeueAfter = before.Policies, left
		}
	}
	var stable bool
	report.UnmanagedKinds, stable = r.unmanaged.kinds(ctx, policies, report.UnmanagedKinds)
	if !stable {
		requeueAfter = 2 * time.Second
	}
	if err := r.PatchStatus(ctx, memberObject, func(status *v1alpha1.MemberStatus) { status.Tolerations = report }); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// Start watching only after the kinds are stored in the status, so that added tolerations can be removed even after a restart.
	r.unmanaged.watch(report.UnmanagedKinds)
	if _, listed := r.Taints(); !listed {
		requeueAfter = 500 * time.Millisecond
	}
	return reconcile.Result{RequeueAfter: requeueAfter}, nil
}

func (r *reporter) results(policies []toleration.Policy) []v1alpha1.TolerationResult {
	if len(policies) == 0 {
		return nil
	}
	workloads := map[string]toleration.Result{}
	for _, ref := range r.Tolerated.Keys(func(toleration.Result) bool { return true }) {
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
