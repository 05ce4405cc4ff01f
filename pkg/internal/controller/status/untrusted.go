package status

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/enrol"
)

// storeWarily is store, except that totals which the hub refuses are stored without the agent's report that spoils them.
func (c *Controller) storeWarily(ctx context.Context, template *subject, totals aggregate.Totals) error {
	refusal := c.store(ctx, template, totals)
	if !apierrors.IsInvalid(refusal) {
		return refusal
	}
	for i, report := range totals.Reports {
		if cluster, _ := c.Hub.Clusters.Get(ctx, report.Cluster); !enrol.Pulls(cluster) || report.Status == nil {
			continue
		}
		without := totals
		without.Reports = slices.Clone(totals.Reports)
		without.Reports[i] = report.Disregarded()
		if err := c.store(ctx, template, without); !apierrors.IsInvalid(err) {
			if err == nil {
				c.Events.Warning("ReportDisregarded", fmt.Sprintf("The report from %s is malformed, and left out of the totals: %v", report.Cluster, refusal), template.Unstructured)
			}
			return err
		}
	}
	return refusal
}
