// Package deliver makes a member hold what its Works say.
package deliver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

const (
	// workers bounds the requests in flight to one member.
	workers = 8
	// requestTimeout bounds the work on one object.
	requestTimeout = 45 * time.Second
)

var errSuspended = errors.New("dispatching is suspended, and the member does not have this version")

type deliverer struct{ *member.Member }

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	queue := loop.New[string]("deliver", workers)
	m.Objects.Listen(func(change mirror.Change) {
		if name := member.WorkName(change.Object()); name != "" && mayHaveDrifted(change) {
			queue.Notice(change.Initial, name)
		}
		// What failed for want of a Namespace or a CRD need not wait out its back-off.
		if interpret.HoldsOthers(change.Object().Ref.GroupKind()) && change.New != nil && !change.Initial {
			queue.Add(m.Outcomes.Keys(func(o member.Outcome) bool { return !o.Applied })...)
		}
	})
	m.Follow(ctx, queue, member.WorkEvent.Edited)
	return queue.Run(ctx, deliverer{m}.reconcile)
}

func mayHaveDrifted(change mirror.Change) bool {
	if change.Old == nil {
		return change.Initial
	}
	return change.New == nil || change.Old == change.New || change.Old.Owned != change.New.Owned || !loop.SameMetadata(change.Old, change.New)
}

func (d deliverer) reconcile(ctx context.Context, name string) error {
	work, err := d.Work(ctx, name)
	if err != nil {
		return err
	}
	if work == nil {
		d.Outcomes.Forget(name)
		return nil
	}
	if !d.Online() {
		return nil // Coming online queues every Work.
	}
	cluster, err := d.Cluster(ctx)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if !work.DeletionTimestamp.IsZero() {
		return d.withdraw(ctx, work, cluster)
	}
	if !cluster.DeletionTimestamp.IsZero() {
		return nil
	}
	if err := d.admit(ctx, work); err != nil {
		return err
	}

	var problems []error
	var recreated bool
	wanted, understood := sets.New[names.Ref](), true
	for i, raw := range work.Spec.Workload.Manifests {
		manifest, err := render.Parse(raw)
		if err != nil {
			problems, understood = append(problems, fmt.Errorf("manifest %d: %w", i, err)), false
			continue
		}
		created, err := d.deliver(ctx, work, manifest, wanted)
		recreated = recreated || created && wasApplied(work)
		if err != nil {
			problems = append(problems, err)
		}
	}
	// A manifest that cannot be read may be one whose object is still wanted.
	if understood && !suspended(work) {
		if err := d.removeDropped(ctx, work, cluster, wanted); err != nil {
			problems = append(problems, err)
		}
	}
	return d.report(ctx, work, recreated, problems)
}

// admit gives a hand-written Work its ID and finalizer, before anything is done for it.
func (d deliverer) admit(ctx context.Context, work *workv1alpha1.Work) error {
	changed := controllerutil.AddFinalizer(work, names.WorkFinalizer)
	if work.Labels[workv1alpha2.WorkPermanentIDLabel] == "" {
		render.Label(work, workv1alpha2.WorkPermanentIDLabel, string(work.UID))
		changed = true
	}
	if !changed {
		return nil
	}
	return d.Hub.Client.Update(ctx, work)
}

func (d deliverer) report(ctx context.Context, work *workv1alpha1.Work, recreated bool, problems []error) error {
	outcome := member.Outcome{UID: work.UID, Generation: work.Generation, Applied: true, Reason: "AppliedSuccessful", Message: "applied in the member"}
	err := errors.Join(problems...)
	switch {
	case err == nil && recreated:
		outcome.Reason = "ReCreateSuccessful"
	case err == nil:
	case d.inconclusive(ctx, err):
		return loop.After(time.Second)
	case errors.Is(err, errSuspended):
		outcome.Applied, outcome.Reason, outcome.Message = false, "SuspendDispatching", errSuspended.Error()
		err = nil
	default:
		outcome.Applied, outcome.Reason, outcome.Message = false, "AppliedFailed", oneLine(err)
		if recreated {
			outcome.Reason = "ReCreateFailed"
		}
		// Flattened, so that the member's Conflict is retried with back-off and not as a race on the hub.
		err = errors.New(outcome.Message)
	}
	d.Outcomes.Post(work.Name, outcome)
	return err
}

// inconclusive reports whether an error says nothing about the Work, and so should not replace its last outcome.
func (d deliverer) inconclusive(ctx context.Context, err error) bool {
	return errors.Is(err, mirror.ErrNotFilled) || !d.Online() || errors.Is(ctx.Err(), context.Canceled)
}

func oneLine(err error) string { return events.Clip(strings.ReplaceAll(err.Error(), "\n", "; ")) }

func suspended(work *workv1alpha1.Work) bool { return ptr.Deref(work.Spec.SuspendDispatching, false) }

// wasApplied reports whether this generation has been in the member before.
func wasApplied(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	return applied != nil && applied.ObservedGeneration == work.Generation &&
		(applied.Status == metav1.ConditionTrue || applied.Reason == "ReCreateFailed")
}
