package place

import (
	"slices"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// ceilingDuration is how long a member that could not schedule some replicas gets no more of them.
const ceilingDuration = time.Hour

// ceilings are the shares that members were left with when their stuck replicas were moved. Those members' summaries
// still show capacity, so without this record the replicas would move back and forth.
type ceilings struct {
	Template string           `json:"template"`
	Until    time.Time        `json:"until"`
	Shares   map[string]int32 `json:"shares"`
}

// ceilingsOf returns the ceilings that still apply. They end after ceilingDuration, or when the template is edited.
func ceilingsOf(binding *Binding, now time.Time) map[string]int32 {
	c := names.Record[ceilings](binding, v1alpha1.CeilingsAnnotation)
	if c.Template != binding.Annotations[v1alpha1.TemplateHashAnnotation] || !now.Before(c.Until) {
		return nil
	}
	return c.Shares
}

// recordCeilings adds a ceiling for each stuck member that has just lost replicas.
func recordCeilings(binding *Binding, before []scheduler.Share, holding map[string]int32, stuck []string, now time.Time) {
	if len(holding) == 0 {
		delete(binding.Annotations, v1alpha1.CeilingsAnnotation)
		holding = map[string]int32{}
	}
	for _, share := range before {
		if !slices.Contains(stuck, share.Name) {
			continue
		}
		if left, _ := Goal(binding, share.Name); left < share.Replicas {
			holding[share.Name] = left
			names.SetRecord(binding, v1alpha1.CeilingsAnnotation, ceilings{Template: binding.Annotations[v1alpha1.TemplateHashAnnotation], Until: now.Add(ceilingDuration).UTC().Truncate(time.Second), Shares: holding})
		}
	}
}
