package place

import (
	"maps"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// failoverState is what failover, failback and shifts store on a binding, so that a restart loses nothing. Its maps are keyed by member.
type failoverState struct {
	// Revision is the hash of the template's content that Barred applies to.
	Revision string `json:"revision,omitempty"`
	// Proven is the largest share with which each copy has been healthy.
	Proven    map[string]int32          `json:"proven,omitempty"`
	Unhealthy map[string]unhealthyTimer `json:"unhealthy,omitempty"`
	Barred    map[string]clusterBackoff `json:"barred,omitempty"`
	// Home are the members that the object had before a taint moved it, until it has them all again. Only failback uses them.
	Home []string `json:"home,omitempty"`
	// Displaced are the members that the object had before an edit took it from one of them, for as long as that edit can be undone.
	Displaced []string `json:"displaced,omitempty"`
	// Shrinking has the shares that members will be left with at the end of a shift.
	Shrinking map[string]int32 `json:"shrinking,omitempty"`
	// Growing are the members whose Pods that shift waits for. If it is empty, the shift waits for all members.
	Growing []string `json:"growing,omitempty"`
}

// unhealthyTimer measures how long a copy has been unhealthy since it last made progress.
type unhealthyTimer struct {
	Since    time.Time `json:"since"`
	Progress int64     `json:"progress,omitempty"`
}

// clusterBackoff keeps an object away from a member in which it has failed.
type clusterBackoff struct {
	Until time.Time `json:"until"`
	Times int       `json:"times"`
}

func loadState(binding *Binding) failoverState {
	return names.Record[failoverState](binding, v1alpha1.FailoverAnnotation)
}

func (m failoverState) store(binding *Binding) {
	names.SetRecord(binding, v1alpha1.FailoverAnnotation, m)
}

// pruneState drops the state of members that no longer matter.
func (m *mover) pruneState() {
	kept := &m.state
	if applicationFailover(m.binding) == nil {
		*kept = failoverState{Home: kept.Home, Displaced: kept.Displaced, Shrinking: kept.Shrinking, Growing: kept.Growing}
	}
	if len(kept.Proven)+len(kept.Unhealthy)+len(kept.Barred)+len(kept.Home) == 0 {
		return
	}
	left := func(member string) bool { return !m.binding.Spec.TargetContains(member) }
	maps.DeleteFunc(kept.Proven, func(member string, _ int32) bool { return left(member) })
	maps.DeleteFunc(kept.Unhealthy, func(member string, _ unhealthyTimer) bool { return left(member) })
	maps.DeleteFunc(kept.Barred, func(member string, _ clusterBackoff) bool { return m.cluster(member) == nil })
	away := slices.ContainsFunc(kept.Home, func(member string) bool { return left(member) && m.cluster(member) != nil })
	if !away || m.binding.Annotations[v1alpha1.FailbackAfterAnnotation] == "" {
		kept.Home = nil
	}
}

// noteRevision ends the back-offs when the template's content changes, because the change may fix the failure.
func noteRevision(binding *Binding, hash string) {
	if hash == "" || applicationFailover(binding) == nil {
		return
	}
	if m := loadState(binding); m.Revision != hash {
		m.Revision, m.Barred = hash, nil
		m.store(binding)
	}
}

func applicationFailover(binding *Binding) *policyv1alpha1.ApplicationFailoverBehavior {
	if binding.Spec.Failover == nil {
		return nil
	}
	return binding.Spec.Failover.Application
}

// ReadsStatus reports whether a change of a binding's status alone can change what Place does with it.
func ReadsStatus(binding *Binding) bool {
	return volume.Reported(binding) || len(binding.Spec.GracefulEvictionTasks) > 0 || applicationFailover(binding) != nil || reportsPhase(binding) ||
		binding.Annotations[v1alpha1.CeilingsAnnotation] != "" || binding.Annotations[v1alpha1.FailoverAnnotation] != "" ||
		binding.Annotations[v1alpha1.HandoverAnnotation] != ""
}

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
