package binding

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// report hands the Scheduled condition of a binding that has been written to the status controller, and records what is new as events.
func (p *placer) report(stored, binding *hub.Binding, subject place.Subject, outcome place.Outcome) {
	key, about := client.ObjectKeyFromObject(binding), subjectsOf(binding)
	if outcome.Skipped != "" {
		// The condition may be another scheduler's to write.
		p.Outcomes.Scheduled.Delete(key)
		return
	}
	condition := outcome.Condition(binding)
	condition.Message = events.Clip(condition.Message)
	last, _ := p.Outcomes.Scheduled.Get(key)
	p.Outcomes.Scheduled.Set(key, hub.Scheduled{UID: binding.UID, Condition: condition, Affinity: outcome.Affinity})
	moved := outcome.Fits && (stored == nil || !slices.Equal(stored.Spec.Clusters, binding.Spec.Clusters))
	if !moved && last.Condition == condition {
		return
	}

	for _, failure := range outcome.Failed {
		p.Events.Warning("ScheduleBindingFailed", failure.String(), about...)
	}
	if !outcome.Fits {
		metrics.ScheduleAttempts.WithLabelValues("error").Inc()
		if len(outcome.Failed) == 0 {
			p.Events.Warning("ScheduleBindingFailed", condition.Message, about...)
		}
		return
	}
	if broken := outcome.Errors(); broken != "" {
		p.Events.Warning("FitCheckFailed", "It is placed, but "+broken, about...)
	}
	if moved {
		metrics.ScheduleAttempts.WithLabelValues("scheduled").Inc()
		p.Events.Success("ScheduleBindingSucceed", "Placed on "+scheduler.Describe(outcome.Shares, subject.Rule.HasReplicas()), about...)
	}
	for _, member := range outcome.Stuck {
		had, _ := place.Goal(stored, member)
		left, _ := place.Goal(binding, member)
		if taken := had - left; taken > 0 {
			p.Events.Success("DescheduleBindingSucceed", fmt.Sprintf("Moved %d of its replicas from %s, which could not schedule them", taken, member), about...)
		} else {
			p.Events.Warning("DescheduleBindingFailed", member+" cannot schedule some of its replicas, and no other member can take them", about...)
		}
	}
}

// reportEvictions announces the tasks that have begun or ended, and warns of moves that are blocked or outlast their grace period.
// It returns the time at which the next grace period ends, or zero.
func (p *placer) reportEvictions(binding *hub.Binding, outcome place.Outcome, now time.Time) (next time.Time) {
	about := subjectsOf(binding)
	for _, task := range outcome.Begun {
		metrics.Evictions.WithLabelValues(task.Reason).Inc()
		if task.Producer == v1alpha1.EvictionProducer {
			p.Events.Success("FailbackStarted", task.Message, about...)
		} else {
			p.Events.Warning("FailoverStarted", task.Message, about...)
		}
	}
	for _, member := range outcome.Abandoned {
		p.Events.Warning("RemovedByDrain", "A forced drain removes it from "+member+", with no replacement", about...)
	}
	for _, delay := range outcome.Delays {
		if delay.Kind == place.Blocked {
			p.Events.Warning("EvictWorkloadFromClusterFailed", delay.String(), about...)
		}
	}
	for _, task := range outcome.Ended {
		p.Events.Success("EvictWorkloadFromClusterSucceed", fmt.Sprintf("Requested the deletion of the old copy in %s (%s)", task.FromCluster, task.Reason), about...)
	}
	for _, task := range binding.Spec.GracefulEvictionTasks {
		switch at, ever := place.GraceEnds(task); {
		case !ever:
		case at.After(now):
			next = earliest(next, at)
		default:
			message := fmt.Sprintf("The old copy stays in %s, since its grace period has ended with no healthy replacement. To remove it anyway, set its task's suppressDeletion to false", task.FromCluster)
			p.Events.Warning("EvictWorkloadFromClusterFailed", message, about...)
		}
	}
	return next
}

// subjectsOf lists the objects that get the events about a binding.
func subjectsOf(binding *hub.Binding) []runtime.Object {
	return []runtime.Object{hub.BindingObject(binding), hub.TemplateSubject(binding)}
}
