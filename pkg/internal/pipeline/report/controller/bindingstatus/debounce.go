package bindingstatus

import (
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// reportDebounce is the wait for reports that are on their way. While nothing is queued it is ten idle periods, which is one second by default.
func reportDebounce(options loop.DebounceOptions) loop.DebounceOptions {
	return loop.DebounceOptions{Idle: min(10*options.Idle, options.Max), Max: options.Max}
}

// delay returns how long the status of a binding and its template waits, or zero. The aim is one write, when all members have reported.
func (c *Controller) delay(binding *hub.Binding, fleet aggregate.Fleet, reports []aggregate.Report) time.Duration {
	key := client.ObjectKeyFromObject(binding)
	mayWait := !c.queue.IsUrgent(key)
	reportsQueued := mayWait && c.Hub.Reports.Queued(key.Namespace) > 0
	queued := reportsQueued || mayWait && c.Hub.Deliveries.Queued(key.Namespace) > 0
	awaited := slices.ContainsFunc(reports, func(r aggregate.Report) bool { return r.Awaited })
	heard := slices.ContainsFunc(reports, func(r aggregate.Report) bool { return !r.Awaited || r.Status != nil })
	isNew := len(binding.Status.AggregatedStatus) == 0
	if isNew && queued && awaited && !heard {
		// A new binding that is still in the queues has nothing to show, so its wait has not begun. The first report will enqueue it.
		c.endWait(key)
		return 2 * c.Hub.Debounce.Max
	}
	// A Work's first report that waits for deliveries is in no queue, and members notice at different times that the queues are empty.
	// So a new binding treats such a report as queued. An older binding does not, as under steady edits it would always have one.
	reporting := mayWait && c.reporting(fleet)
	wait, waitForReports := c.debouncer.Delay(key, false), c.reportDebouncer.Delay(key, queued || isNew && awaited && reporting)
	if awaited || reportsQueued || reporting {
		return waitForReports
	}
	return wait
}

// reporting reports whether the status of any of the Works is about to be replaced. It cannot see what agents are about to write.
func (c *Controller) reporting(fleet aggregate.Fleet) bool {
	for _, work := range fleet.Works {
		if version, _ := c.Hub.Reporting.Get(work.UID); version == work.ResourceVersion {
			return true
		}
	}
	return false
}

func (c *Controller) endWait(key client.ObjectKey) {
	c.debouncer.Done(key)
	c.reportDebouncer.Done(key)
}
