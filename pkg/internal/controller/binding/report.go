package binding

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// report posts the verdict on s.want, which has been stored, for the status controller, and records what is new as events.
func (c *Controller) report(s *subject, outcome bind.Outcome) {
	binding, key := s.want, client.ObjectKeyFromObject(s.want)
	about := []runtime.Object{hub.BindingObject(binding), hub.TemplateSubject(binding)}
	c.reportEvictions(s, outcome, about)
	if outcome.Skipped != "" {
		// The condition may be another scheduler's to write.
		c.Outcomes.Scheduled.Delete(key)
		return
	}
	condition := outcome.Condition(binding)
	condition.Message = events.Clip(condition.Message)
	last, _ := c.Outcomes.Scheduled.Get(key)
	c.Outcomes.Scheduled.Set(key, hub.Scheduled{UID: binding.UID, Condition: condition, Affinity: outcome.Affinity})
	moved := outcome.Fits && (s.stored == nil || !slices.Equal(s.stored.Spec.Clusters, binding.Spec.Clusters))
	if !moved && last.Condition == condition {
		return
	}

	for _, failure := range outcome.Failed {
		c.Events.Warning("ScheduleBindingFailed", failure.String(), about...)
	}
	if !outcome.Fits {
		metrics.ScheduleAttempts.WithLabelValues("error").Inc()
		if len(outcome.Failed) == 0 {
			c.Events.Warning("ScheduleBindingFailed", condition.Message, about...)
		}
		return
	}
	if broken := outcome.Errors(); broken != "" {
		c.Events.Warning("FitCheckFailed", "It is placed, but "+broken, about...)
	}
	if moved {
		metrics.ScheduleAttempts.WithLabelValues("scheduled").Inc()
		c.Events.Success("ScheduleBindingSucceed", "Placed on "+schedule.Describe(outcome.Shares, s.Rule.HasReplicas()), about...)
	}
	for _, member := range outcome.Stuck {
		had, _ := bind.Goal(s.stored, member)
		left, _ := bind.Goal(binding, member)
		if taken := had - left; taken > 0 {
			c.Events.Success("DescheduleBindingSucceed", fmt.Sprintf("Moved %d of its replicas from %s, which could not schedule them", taken, member), about...)
		} else {
			c.Events.Warning("DescheduleBindingFailed", member+" cannot schedule some of its replicas, and no other member can take them", about...)
		}
	}
}

// reportEvictions announces the tasks that have begun or ended, and warns of moves that cannot be made or outlast their grace period.
func (c *Controller) reportEvictions(s *subject, outcome bind.Outcome, about []runtime.Object) {
	for _, task := range outcome.Begun {
		metrics.Evictions.WithLabelValues(task.Reason).Inc()
		if task.Producer == v1alpha1.EvictionProducer {
			c.Events.Success("FailbackStarted", task.Message, about...)
		} else {
			c.Events.Warning("FailoverStarted", task.Message, about...)
		}
	}
	for _, member := range outcome.Abandoned {
		c.Events.Warning("RemovedByDrain", "A forced drain removes it from "+member+", with no replacement", about...)
	}
	for _, delay := range outcome.Delays {
		if delay.Kind == bind.Blocked {
			c.Events.Warning("EvictWorkloadFromClusterFailed", delay.String(), about...)
		}
	}
	for _, task := range outcome.Ended {
		c.Events.Success("EvictWorkloadFromClusterSucceed", fmt.Sprintf("Removed the old copy from %s (%s)", task.FromCluster, task.Reason), about...)
	}
	for _, task := range s.want.Spec.GracefulEvictionTasks {
		switch at, ever := bind.GraceEnds(task); {
		case !ever:
		case time.Until(at) > 0:
			c.queue.EnqueueAfter(time.Until(at), s.ref)
		default:
			message := fmt.Sprintf("The old copy stays in %s, since its grace period has ended with no healthy replacement. To remove it anyway, set its task's suppressDeletion to false", task.FromCluster)
			c.Events.Warning("EvictWorkloadFromClusterFailed", message, about...)
		}
	}
}
