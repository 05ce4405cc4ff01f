// Package paused tells the hub that a member's pause is in effect, and which changes it holds back.
package paused

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// reporter needs no lock, because it has one worker.
type reporter struct {
	member *member.Member
	// surveyID identifies the survey that is being answered, and surveyStart is when we first saw it.
	surveyID    string
	surveyStart time.Time
}

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	defer metrics.MemberPaused.DeleteLabelValues(m.Name)
	queue := loop.New[string]("paused", 1, m.Clock)
	m.OnPause(func() { queue.Enqueue(m.Name) })
	m.OnMemberObject(func(e member.ObjectEvent) {
		if e.Edited() {
			queue.Enqueue(m.Name)
		}
	})
	queue.Enqueue(m.Name)
	return queue.Run(ctx, (&reporter{member: m}).reconcile)
}

func (r *reporter) reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	memberObject, err := r.member.MemberObject(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	current := r.member.Pause()
	// The pause is not reported while a write may still be in flight.
	if current != nil && r.member.Writing() {
		return loop.RequeueAfter(100 * time.Millisecond), nil
	}
	if err := r.updateCluster(ctx, current); err != nil || memberObject == nil {
		return reconcile.Result{}, err
	}

	var result reconcile.Result
	var surveyErr error
	err = r.member.PatchStatus(ctx, memberObject, func(status *v1alpha1.MemberStatus) {
		if memberObject.Spec.Pause == nil {
			status.Pause = nil
			return
		}
		if status.Pause == nil || status.Pause.ObservedGeneration != memberObject.Generation {
			status.Pause = &v1alpha1.PauseReport{ObservedGeneration: memberObject.Generation}
		}
		report := status.Pause
		if id := memberObject.Annotations[v1alpha1.SurveyAnnotation]; id != "" && (report.Survey == nil || report.Survey.ID != id) {
			report.Survey, surveyErr = r.survey(ctx, memberObject, id)
			if report.Survey == nil {
				result = loop.RequeueAfter(250 * time.Millisecond)
			}
		}
	})
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return result, surveyErr
}

// updateCluster sets the Paused condition on the Cluster, where tenants can read it.
func (r *reporter) updateCluster(ctx context.Context, current *v1alpha1.Pause) error {
	cluster, err := r.member.Cluster(ctx)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	before := cluster.DeepCopy()
	if !setCondition(cluster, current) {
		return nil
	}
	// Other controllers write the same list of conditions, so the patch needs the optimistic lock.
	return client.IgnoreNotFound(r.member.Hub.Client.Status().Patch(ctx, cluster, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

func setCondition(cluster *clusterv1alpha1.Cluster, current *v1alpha1.Pause) (changed bool) {
	gauge := metrics.MemberPaused.WithLabelValues(cluster.Name)
	if current == nil {
		gauge.Set(0)
		return meta.RemoveStatusCondition(&cluster.Status.Conditions, v1alpha1.ConditionPaused)
	}
	gauge.Set(1)
	return meta.SetStatusCondition(&cluster.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionPaused, Status: metav1.ConditionTrue, Reason: "Paused", Message: pause.Describe(current),
	})
}

const (
	// minSurveyWait gives an edit that was made just before the request time to reach its Work.
	minSurveyWait = time.Second
	// maxSurveyWait is how long we wait for a complete answer before we give an incomplete one.
	maxSurveyWait = 15 * time.Second
)

// actionOrder is the order in which changes are listed, the most disruptive first.
var actionOrder = []string{"delete", "release", "adopt", "update", "repair", "create", "retry"}

// survey returns an answer, or else when to try again.
func (r *reporter) survey(ctx context.Context, memberObject *v1alpha1.Member, id string) (*v1alpha1.Survey, error) {
	if r.surveyID != id {
		r.surveyID, r.surveyStart = id, r.member.Clock.Now()
	}
	works, err := r.member.Works(ctx)
	if err != nil {
		return nil, err
	}
	// This reads the outcomes and not the Works' status, because after a restore that status is as old as the backup.
	var changes []v1alpha1.HeldChange
	var unchecked int
	for i := range works {
		switch outcome, _ := r.member.Outcomes.Get(works[i].Name); {
		case !outcome.Of(&works[i]):
			unchecked++
		case outcome.Reason == names.ReasonAppliedFailed || outcome.Reason == names.ReasonReCreateFailed || outcome.Reason == names.ReasonDeleteFailed:
			changes = append(changes, v1alpha1.HeldChange{Action: "retry", Object: "Work " + works[i].Name, Detail: "it fails at present: see `navarch status`"})
			fallthrough
		default:
			changes = append(changes, outcome.Held...)
		}
	}
	for _, source := range r.member.Held.Keys(func([]v1alpha1.HeldChange) bool { return true }) {
		held, _ := r.member.Held.Get(source)
		changes = append(changes, held...)
	}

	survey := &v1alpha1.Survey{ID: id, Incomplete: r.whyIncomplete(memberObject, unchecked)}
	if waited := r.member.Clock.Since(r.surveyStart); waited < minSurveyWait || survey.Incomplete != "" && waited < maxSurveyWait {
		return nil, nil
	}
	slices.SortFunc(changes, func(a, b v1alpha1.HeldChange) int {
		return cmp.Or(cmp.Compare(slices.Index(actionOrder, a.Action), slices.Index(actionOrder, b.Action)), cmp.Compare(a.Object, b.Object))
	})
	survey.Changes, survey.Counts = changes[:min(len(changes), v1alpha1.MaxHeldChanges)], map[string]int32{}
	for _, change := range changes {
		survey.Counts[change.Action]++
	}
	return survey, nil
}

// whyIncomplete says what has not been checked yet. It is empty if the survey is complete.
func (r *reporter) whyIncomplete(memberObject *v1alpha1.Member, unchecked int) string {
	nodes, tolerations := memberObject.Status.NodeLifecycle, memberObject.Status.Tolerations
	_, nodesSeen := r.member.Held.Get(member.HeldNodes)
	switch {
	case !r.member.Online():
		return "the member cannot be reached"
	case unchecked > 0:
		return fmt.Sprintf("%d of its Works have not been compared with the member yet", unchecked)
	case r.member.Hub.Deliveries.Total() > 0:
		return "the hub is still busy with other changes"
	case memberObject.Spec.NodeLifecycle != nil && (!nodesSeen || nodes == nil || nodes.ObservedGeneration != memberObject.Generation):
		return "its Nodes have not been judged yet"
	case len(memberObject.Spec.Tolerations) > 0 && (tolerations == nil || tolerations.ObservedGeneration != memberObject.Generation):
		return "its own workloads have not been checked for tolerations yet"
	}
	return ""
}
