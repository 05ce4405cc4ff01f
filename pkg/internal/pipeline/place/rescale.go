package place

import (
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Scaling is a change of the replicas of a Divided template whose members have autoscalers.
type Scaling struct {
	From int32
	By   managedfields.Scaler
}

// ScalingOf compares a binding as it is stored with what it is to become. Either may be nil. It returns nil if there is no Scaling.
// writers returns the template's managedFields.
func ScalingOf(stored, want *Binding, subject Subject, writers func() []metav1.ManagedFieldsEntry) *Scaling {
	if stored == nil || want == nil || stored.Spec.Replicas == want.Spec.Replicas || !names.Divided(&want.Spec) || subject.Labels[names.RetainReplicasLabel] != "true" {
		return nil
	}
	return &Scaling{From: stored.Spec.Replicas, By: managedfields.ScalerOf(writers())}
}

func (m *mover) scaledBy(scaler managedfields.Scaler) bool {
	return m.subject.Scaling != nil && m.subject.Scaling.By == scaler
}

// setsCounts reports whether a user's scaling replaces the total that the autoscalers have reached. An edit never lowers
// it, because tools apply the same manifest again and again, whatever the load is.
func (m *mover) setsCounts(running int32) bool {
	return m.scaledBy(managedfields.ScaleCommand) || m.scaledBy(managedfields.Author) && (m.binding.Spec.Replicas >= running || m.subject.Scaling.From == 0)
}

// rescale makes the scheduler scale from what the members run to what a user has asked for.
func (m *mover) rescale(want scheduler.Demand) scheduler.Demand {
	if m.autoscaled() && m.setsCounts(want.Replicas) {
		want.Replicas, want.Pinned = m.binding.Spec.Replicas, false
	}
	return want
}

// chooseMembers lets a new total decide which members have a copy, as it would without autoscalers.
// stay is the decision that starts from what the members run.
func (m *mover) chooseMembers(want scheduler.Demand, stay scheduler.Decision) scheduler.Decision {
	if m.subject.Scaling == nil || !m.autoscaled() || want.Edited || want.Afresh || len(want.Current) == 0 {
		return stay
	}
	spec, running := &m.binding.Spec, byMember(want.Current)
	trial := want
	trial.Current, trial.Pinned, trial.Stuck = goalOf(spec.Clusters, m.state.Shrinking), false, nil
	shares := byMember(trial.Current)
	// The Pods that an autoscaler has started beyond the share have taken their room already.
	trial.Estimate = func(member string) estimator.Result {
		estimate := want.Estimate(member)
		ready, _ := countsOf(entryOf(m.binding, member)).available(m.binding)
		estimate.Replicas = int32(min(math.MaxInt32, int64(estimate.Replicas)+int64(max(0, min(ready, running[member])-shares[member]))))
		return estimate
	}

	if m.scaledBy(managedfields.Author) && want.Pinned {
		trial.Replicas = spec.Replicas
		decision := m.placeAvoiding(trial)
		if !decision.Fits {
			return stay
		}
		decision.Shares = slices.Clone(decision.Shares)
		for i, share := range decision.Shares {
			if count, runs := running[share.Name]; runs {
				decision.Shares[i].Replicas = count
			}
		}
		return decision
	}
	// An autoscaler adds Pods only to its own member, so those that belong in a member with no copy have to be moved there.
	if spec.Replicas < m.subject.Scaling.From || len(m.state.Shrinking)+len(spec.GracefulEvictionTasks) > 0 {
		return stay
	}
	decision := m.placeAvoiding(trial)
	if decision.Fits && slices.ContainsFunc(decision.Shares, func(share scheduler.Share) bool { return !has(want.Current, share.Name) }) {
		return decision
	}
	return stay
}
