package status

import (
	"slices"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"

	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// trailFor is how long, in a burst, a binding may be behind its template in saying that all is well.
// The template is what kubectl, Helm and GitOps tools wait on.
const trailFor = 20 * time.Second

// mayTrail reports whether a binding's new status has all its members healthy, which had the object already,
// with nothing else new but their counts, and whether no move waits to hear that.
func mayTrail(binding *hub.Binding, want workv1alpha2.ResourceBindingStatus) bool {
	rest := want
	rest.AggregatedStatus = binding.Status.AggregatedStatus
	return !bind.ReadsStatus(binding) && render.Same(binding.Status, rest) &&
		slices.EqualFunc(binding.Status.AggregatedStatus, want.AggregatedStatus, func(was, is workv1alpha2.AggregatedStatusItem) bool {
			return was.ClusterName == is.ClusterName && was.Applied && is.Applied && is.Health == workv1alpha2.ResourceHealthy
		})
}

func (c *Controller) busy() bool { return c.Hub.Pace.Busy() || c.totals.Busy() }
