package place

import (
	"cmp"
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

const (
	reasonFailback      = "Failback"
	applicationProducer = "resource-binding-application-failover-controller"
	// maxTaskMessage is the API's limit.
	maxTaskMessage = 1024
)

// departure is a member that the object has to leave.
type departure struct {
	member string
	// reason is the Reason of its task, and cause completes a sentence whose subject is the member.
	reason, cause string
	// forced is set if it leaves even with nowhere to go.
	forced bool
	// unjoin is set if the member is about to leave the fleet.
	unjoin bool
}

func unjoined(due []departure) bool {
	return !slices.ContainsFunc(due, func(d departure) bool { return !d.unjoin })
}

func (d departure) failure() bool { return d.reason == workv1alpha2.EvictionReasonApplicationFailure }

func (m *mover) divided() bool {
	return m.subject.Rule.HasReplicas() && names.Divided(&m.binding.Spec)
}

// clusterFailover returns the policy's settings for leaving a member when the member, and not the application, has failed.
func (m *mover) clusterFailover() policyv1alpha1.ClusterFailoverBehavior {
	if settings := m.binding.Spec.Failover; settings != nil && settings.Cluster != nil {
		return *settings.Cluster
	}
	return policyv1alpha1.ClusterFailoverBehavior{}
}

func (m *mover) purgesFirst(d departure) bool {
	if d.failure() {
		return names.PurgesFirst(task{PurgeMode: applicationFailover(m.binding).PurgeMode})
	}
	return names.PurgesFirst(task{PurgeMode: m.clusterFailover().PurgeMode})
}

// purgeIsPointless reports whether a member is down and no other takes over. A direct purge would then make way for nothing,
// and it could not run before the member returns.
func (m *mover) purgeIsPointless(d departure, before []scheduler.Share) bool {
	had := byMember(before)
	return m.outcome.Skipped == "" && !slices.ContainsFunc(m.binding.Spec.Clusters, func(share scheduler.Share) bool {
		replicas, held := had[share.Name]
		return !held || m.divided() && share.Replicas > replicas
	}) && m.cluster(d.member) != nil && !m.ready(d.member)
}

func (m *mover) taskFor(d departure, before []scheduler.Share) task {
	t := task{FromCluster: d.member, Reason: d.reason, Message: d.member + " " + d.cause, Producer: workv1alpha2.EvictionProducerTaintManager}
	mode, state := m.clusterFailover().PurgeMode, m.clusterFailover().StatePreservation
	switch application := applicationFailover(m.binding); {
	case d.reason == reasonFailback:
		t.Producer = v1alpha1.EvictionProducer
	case d.failure():
		mode, state, t.GracePeriodSeconds, t.Producer = application.PurgeMode, application.StatePreservation, application.GracePeriodSeconds, applicationProducer
		if m.binding.Namespace == "" {
			t.Producer = "cluster-" + t.Producer
		}
	case m.purgeIsPointless(d, before), m.awaitsRuns(d.member) && m.purgesFirst(d):
		mode = policyv1alpha1.PurgeModeGracefully
	}
	t.PurgeMode = cmp.Or(mode, policyv1alpha1.PurgeModeGracefully)
	if mode == policyv1alpha1.Never {
		t.SuppressDeletion = new(true)
	} else if d.failure() && t.GracePeriodSeconds == nil && !names.PurgesFirst(t) {
		t.GracePeriodSeconds = new(int32(defaultGraceSeconds))
	}
	for _, share := range before {
		if share.Name == d.member && share.Replicas > 0 {
			t.Replicas = &share.Replicas
		}
		// After a taint eviction with a direct purge, the list stays empty, because a member that is in it does not get the preserved state.
		if d.failure() || !names.PurgesFirst(t) {
			t.ClustersBeforeFailover = append(t.ClustersBeforeFailover, share.Name)
		}
	}
	if state != nil {
		m.preserve(&t, state.Rules)
	}
	if runes := []rune(t.Message); len(runes) > maxTaskMessage {
		t.Message = string(runes[:maxTaskMessage])
	}
	return t
}

// preserve reads the state to hand over. State that cannot be read is mentioned in the task's message, and does not delay the move.
func (m *mover) preserve(t *task, rules []policyv1alpha1.StatePreservationRule) {
	status := m.lastStatus(t.FromCluster)
	for _, rule := range rules {
		value, err := availability.ReadState(status, rule.JSONPath)
		if err != nil {
			// A replacement that failed before it had any state of its own passes on what it was given.
			for _, earlier := range m.binding.Spec.GracefulEvictionTasks {
				value = cmp.Or(earlier.PreservedLabelState[rule.AliasLabelName], value)
			}
		}
		if value == "" {
			t.Message += fmt.Sprintf("; %s is not preserved, as %v", rule.AliasLabelName, err)
			continue
		}
		if t.PreservedLabelState == nil {
			t.PreservedLabelState = map[string]string{}
		}
		t.PreservedLabelState[rule.AliasLabelName] = value
	}
}

// lastStatus is what a member last reported of the object, or nil.
func (m *mover) lastStatus(member string) []byte {
	if status := entryOf(m.binding, member).Status; status != nil {
		return status.Raw
	}
	if m.Reflected == nil {
		return nil
	}
	return m.Reflected(member)
}
