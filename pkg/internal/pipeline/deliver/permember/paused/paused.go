// Package paused tells the hub that a member's pause is in effect, and which changes it holds back.
package paused

import (
	"context"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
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
	m.OnProjection(func(e member.ProjectionEvent) {
		if e.Edited() {
			queue.Enqueue(m.Name)
		}
	})
	queue.Enqueue(m.Name)
	return queue.Run(ctx, (&reporter{member: m}).reconcile)
}

func (r *reporter) reconcile(ctx context.Context, _ string) (reconcile.Result, error) {
	projection, err := r.member.Projection(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	current := r.member.Pause()
	// The pause is not reported while a write may still be in flight.
	if current != nil && r.member.Writing() {
		return loop.RequeueAfter(100 * time.Millisecond), nil
	}
	if err := r.updateCluster(ctx, current); err != nil || projection == nil {
		return reconcile.Result{}, err
	}

	want := projection.DeepCopy()
	var result reconcile.Result
	var surveyErr error
	if projection.Spec.Pause == nil {
		want.Status.Pause = nil
	} else {
		if want.Status.Pause == nil || want.Status.Pause.ObservedGeneration != projection.Generation {
			want.Status.Pause = &v1alpha1.PauseReport{ObservedGeneration: projection.Generation}
		}
		report := want.Status.Pause
		if id := projection.Annotations[v1alpha1.SurveyAnnotation]; id != "" && (report.Survey == nil || report.Survey.ID != id) {
			report.Survey, surveyErr = r.survey(ctx, projection, id)
			if report.Survey == nil {
				result = loop.RequeueAfter(250 * time.Millisecond)
			}
		}
	}
	if !equality.Semantic.DeepEqual(projection.Status, want.Status) {
		if err := r.member.Hub.Client.Status().Patch(ctx, want, client.MergeFrom(projection)); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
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
