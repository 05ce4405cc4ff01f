package view

import workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"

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
	case c.Health == string(workv1alpha2.ResourceUnhealthy):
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
