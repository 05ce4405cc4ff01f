package apply

import (
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// awaitCRDs makes a workload wait until each CRD's Work has had its turn. A CRD that fails, or waits for something else, delays nothing.
func (c *dependencyCheck) awaitCRDs(ref names.Ref) *blocked {
	if !order.RunsPods(ref.GroupKind()) {
		return nil
	}
	for _, crd := range c.graph(order.AnyCRD) {
		if crd.Work.Name == c.work.Name || !crd.Work.DeletionTimestamp.IsZero() {
			continue
		}
		outcome, current := c.outcome(crd)
		if stored := meta.FindStatusCondition(crd.Work.Status.Conditions, workv1alpha1.WorkApplied); !current && stored != nil {
			// After a restart, only the status has the outcome.
			outcome.Reason, current = stored.Reason, stored.ObservedGeneration == crd.Work.Generation
		}
		// Nothing is checked during a pause, so that reason is left over from one that has ended.
		if !current || outcome.Reason == string(reasonPaused) {
			return waitFor(crd.Ref, "to be applied")
		}
	}
	return nil
}
