package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
)

// Binding is what an object's binding says about it.
type Binding struct {
	Name string `json:"name"`
	// TrueConditions lists the conditions that are True.
	TrueConditions []string `json:"conditions"`
	Errors         []string `json:"errors,omitempty"`
	Members        []Copy   `json:"members"`

	// Drift sums up the drift in all members. It is nil if there is none.
	Drift *Drift `json:"-"`
	// RolloutReason says why a staged rollout is not complete. It is empty if none is under way or stopped.
	RolloutReason string `json:"-"`
	// Generation changes with the binding's spec.
	Generation int64 `json:"-"`
	key        client.ObjectKey
	// conditionOf has the type of the condition that each of the Errors came from.
	conditionOf map[string]string
}

// Copy is the status of an object in one member.
type Copy struct {
	Name string `json:"name"`
	// Work is empty if there is none, or the user may not see it.
	Work     string `json:"work,omitempty"`
	Replicas *int32 `json:"replicas,omitempty"`
	Ready    *int32 `json:"ready,omitempty"`
	Applied  bool   `json:"applied"`
	Health   string `json:"health"`
	Summary  string `json:"summary,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
	// Kept is set for a claim or volume that stays only for its data.
	Kept   bool     `json:"kept,omitempty"`
	Errors []string `json:"errors,omitempty"`

	// Drift is nil if there is none, and is the binding's summary if the copy's Work was not read.
	Drift                  *Drift `json:"-"`
	failed, memberNotReady bool
	// reason is that of the cause which the member gives for an applied copy.
	reason string
}

// Description is the health and the summary in a few words.
func (c Copy) Description() string {
	state := strings.TrimSuffix(c.Health+", "+c.Summary, ", ")
	if c.Paused {
		state += ", paused"
	}
	return state
}

// problem says what is wrong with a copy that is not OK.
func (c Copy) problem() string {
	if c.reason != "" && c.Health == string(workv1alpha2.ResourceUnhealthy) {
		return c.Description() + ": " + strings.Join(c.Errors, "; ")
	}
	return cmp.Or(strings.Join(c.Errors, "; "), c.Description())
}

func (b *Binding) addError(conditionType, message string) {
	if b.conditionOf == nil {
		b.conditionOf = map[string]string{}
	}
	b.Errors, b.conditionOf[message] = append(b.Errors, message), conditionType
}

func describeBinding(binding *hub.Binding) *Binding {
	node := &Binding{
		Name: "ClusterResourceBinding " + binding.Name, TrueConditions: []string{}, Members: []Copy{},
		Drift: driftIn(binding.Status.Conditions), Generation: binding.Generation, key: client.ObjectKeyFromObject(binding),
	}
	if binding.Namespace != "" {
		node.Name = "ResourceBinding " + binding.Namespace + "/" + binding.Name
	}
	for _, condition := range binding.Status.Conditions {
		if condition.Type == v1alpha1.ConditionVolumesBound {
			continue // It is neither good nor bad.
		}
		if condition.Status == metav1.ConditionTrue {
			node.TrueConditions = append(node.TrueConditions, condition.Type)
		}
		// FullyApplied is left out, because the reason is shown with the member that it concerns.
		failed := condition.Status != metav1.ConditionTrue && condition.Type != workv1alpha2.FullyApplied
		if condition.Type == v1alpha1.ConditionRolledOut && failed {
			node.RolloutReason = condition.Reason
			failed = condition.Reason != string(v1alpha1.RolloutProgressing)
		}
		if failed || condition.Type == v1alpha1.ConditionDrifted || condition.Type == workv1alpha2.Scheduled && place.HasObstacle(condition.Message) {
			node.addError(condition.Type, condition.Message)
		}
	}
	switch {
	case !binding.DeletionTimestamp.IsZero():
		node.Errors = append(node.Errors, fmt.Sprintf("it is being deleted, and waits for the finalizers %v", binding.Finalizers))
	case len(binding.Status.Conditions) == 0:
		node.Errors = append(node.Errors, "it has no status yet")
	}

	kind := names.TemplateOf(binding.Spec.Resource).GroupKind()
	for _, item := range binding.Status.AggregatedStatus {
		if aggregate.Kept(item) {
			node.Members = append(node.Members, Copy{Name: item.ClusterName, Health: "Kept", Summary: "for its data", Kept: true})
			continue
		}
		member := Copy{Name: item.ClusterName, Applied: item.Applied, Health: string(item.Health)}
		if interpreter.HasReplicas(kind) || binding.Spec.Replicas > 0 {
			member.Replicas = new(aggregate.Wanted(binding, item))
		}
		if node.Drift != nil && slices.Contains(aggregate.DriftedMembers(node.Drift.Message), member.Name) {
			member.Drift = node.Drift
		}
		switch {
		case aggregate.Awaited(item):
			member.wait(item.AppliedMessage)
		case item.AppliedMessage != "":
			member.fail(item.AppliedMessage)
		case !names.IsTarget(&binding.Spec, item.ClusterName):
			member.fail("it is no longer placed here, but its copy has not been removed yet")
		}
		if item.Status != nil {
			member.readStatus(kind, item.Status.Raw)
		} else if aggregate.LacksStatus(binding, item) {
			member.fail(interpreter.NoStatus)
		}
		node.Members = append(node.Members, member)
	}
	excuseIdleAutoscalers(node.Members)
	for _, target := range names.Targets(&binding.Spec) {
		if !slices.ContainsFunc(node.Members, func(m Copy) bool { return m.Name == target.Name }) {
			node.Members = append(node.Members, Copy{Name: target.Name, Health: string(workv1alpha2.ResourceUnknown), Summary: "no report yet"})
		}
	}
	return node
}

// excuseIdleAutoscalers clears the cause of the autoscalers that lack their workload, if another has it. A Divided workload need not be in every member.
func excuseIdleAutoscalers(copies []Copy) {
	idle := func(c Copy) bool { return c.reason == interpreter.ReasonNoScaleTarget }
	if !slices.ContainsFunc(copies, func(c Copy) bool { return c.Applied && !idle(c) }) {
		return
	}
	for i, c := range copies {
		if idle(c) {
			copies[i].reason, copies[i].Errors = "", c.Errors[:len(c.Errors)-1]
		}
	}
}

// AppliedMessage is the manager's reason why a member's copy is not as its binding wants it, or empty. The binding may be nil.
func AppliedMessage(binding *hub.Binding, member string) string {
	for _, item := range cmp.Or(binding, &hub.Binding{}).Status.AggregatedStatus {
		if item.ClusterName == member {
			return item.AppliedMessage
		}
	}
	return ""
}

// readStatus summarizes the status that the member reported.
func (c *Copy) readStatus(kind schema.GroupKind, raw []byte) {
	var status struct {
		ReadyReplicas, NumberReady, DesiredNumberScheduled, Succeeded, Failed int32
		Phase                                                                 string
		Conditions                                                            []metav1.Condition
	}
	// A field of another shape, as a CronJob's or a custom resource's may be, is left at zero.
	_ = json.Unmarshal(raw, &status)
	switch kind {
	case interpreter.Deployment, interpreter.StatefulSet, interpreter.ReplicaSet:
		c.Ready = &status.ReadyReplicas
	case interpreter.DaemonSet:
		c.Ready, c.Replicas = &status.NumberReady, &status.DesiredNumberScheduled
	case interpreter.Job:
		c.Summary = fmt.Sprintf("%d succeeded, %d failed", status.Succeeded, status.Failed)
	default:
		c.Summary = status.Phase
	}
	if c.Ready != nil && c.Replicas != nil {
		c.Summary = fmt.Sprintf("%d/%d ready", *c.Ready, *c.Replicas)
	}
	given := c.addCause(raw)
	for _, condition := range status.Conditions {
		failed := condition.Status == metav1.ConditionTrue && (condition.Type == "ReplicaFailure" || kind == interpreter.Job && condition.Type == "Failed")
		if failed || condition.Reason == "ProgressDeadlineExceeded" {
			c.failed = true
			// An agent of an earlier release gives no cause.
			if !given {
				c.Errors = append(c.Errors, condition.Reason+": "+condition.Message)
			}
		}
	}
}

// addCause adds the cause in a member's status, and reports whether there is one.
func (c *Copy) addCause(raw []byte) bool {
	cause := interpreter.ReflectedCause(raw)
	if cause.Reason == "" {
		return false
	}
	c.Errors = append(c.Errors, cause.String())
	if c.Applied {
		c.reason = cause.Reason
	}
	return true
}

// describeWork describes a copy from its Work, for when no binding has an entry for it.
func describeWork(work *workv1alpha1.Work) Copy {
	cluster, _ := names.ClusterOf(work.Namespace)
	member := Copy{Name: cluster, Work: work.Namespace + "/" + work.Name, Health: string(workv1alpha1.ResourceHealthy)}
	switch applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied); {
	case applied != nil && applied.ObservedGeneration == work.Generation && applied.Status != metav1.ConditionTrue:
		member.fail(applied.Message)
	case !work.DeletionTimestamp.IsZero():
		member.fail("it is being removed from the member")
	case applied == nil || applied.ObservedGeneration != work.Generation:
		member.wait(names.WaitingForMember)
	default:
		member.Applied = true
	}
	if len(work.Status.ManifestStatuses) == 0 && len(work.Spec.Workload.Manifests) > 0 {
		member.Health = string(workv1alpha1.ResourceUnknown)
	}
	for _, entry := range work.Status.ManifestStatuses {
		if entry.Health != workv1alpha1.ResourceHealthy && member.Health != string(workv1alpha1.ResourceUnhealthy) {
			member.Health = string(entry.Health)
			member.Summary = names.Ref{Kind: entry.Identifier.Kind, Namespace: entry.Identifier.Namespace, Name: entry.Identifier.Name}.String()
		}
		if entry.Status != nil && len(member.Errors) == 0 {
			member.addCause(entry.Status.Raw)
		}
	}
	return member
}

// State sums up how one copy is doing. The values are those that the dashboard's page knows.
type State string

const (
	// StateHealthy means that the copy is applied and healthy, or that it is kept only for its data.
	StateHealthy State = "healthy"
	// StateDrifted means that the copy is healthy, but someone has changed it in the member.
	StateDrifted State = "drifted"
	// StatePending means that the copy is not applied yet, and nothing has failed.
	StatePending State = "pending"
	// StateUnhealthy means that the copy is applied, and the member reports that it is not healthy.
	StateUnhealthy State = "unhealthy"
	// StateFailed means that the copy has an error that waiting alone is not expected to fix.
	StateFailed State = "failed"
	// StateUnknown means that the member is not ready, or has not reported the copy's health.
	StateUnknown State = "unknown"
)

// State returns the copy's state.
func (c Copy) State() State {
	switch {
	case c.OK() && c.Drift != nil:
		return StateDrifted
	case c.OK():
		return StateHealthy
	case c.memberNotReady:
		return StateUnknown
	case c.failed:
		return StateFailed
	case !c.Applied:
		return StatePending
	case c.Health == string(workv1alpha2.ResourceUnhealthy), c.reason != "":
		return StateUnhealthy
	}
	return StateUnknown
}

// OK reports whether the copy is applied and healthy, or is kept only for its data.
func (c Copy) OK() bool {
	return c.Kept || c.Applied && c.Health == string(workv1alpha2.ResourceHealthy) && len(c.Errors) == 0
}

// fail records an error that makes the copy Failed.
func (c *Copy) fail(message string) {
	c.Errors, c.failed = append(c.Errors, message), true
}

// wait records the step of delivery that a Pending copy is waiting for.
func (c *Copy) wait(message string) {
	c.Errors = append(c.Errors, message)
}

// Drift says how a copy has been changed in its member.
type Drift struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// driftIn returns the drift that the conditions of a binding or a Work report, or nil.
func driftIn(conditions []metav1.Condition) *Drift {
	condition := meta.FindStatusCondition(conditions, v1alpha1.ConditionDrifted)
	if condition == nil || condition.Status != metav1.ConditionTrue {
		return nil
	}
	return &Drift{Reason: condition.Reason, Message: condition.Message}
}

// AddDrift gives each copy the drift that its own Work reports. A FleetReader does not do this itself,
// because only a caller that watches the Works can afford to read all of them.
func (r *Fleet) AddDrift(works []*workv1alpha1.Work) {
	type copyKey struct {
		binding client.ObjectKey
		member  string
	}
	drifts := map[copyKey]*Drift{}
	for _, work := range works {
		if drift := driftIn(work.Status.Conditions); drift != nil {
			binding, _ := names.BindingOf(work)
			member, _ := names.ClusterOf(work.Namespace)
			drifts[copyKey{binding, member}] = drift
		}
	}
	for _, object := range r.Bound {
		for i := range object.Binding.Members {
			c := &object.Binding.Members[i]
			c.Drift = drifts[copyKey{object.Binding.key, c.Name}]
		}
	}
}
