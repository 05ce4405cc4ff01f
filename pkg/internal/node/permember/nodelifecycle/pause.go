package nodelifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/node/lifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

// holdChanges replaces act while the member is paused. It lists what act would have done, and notes the pause in those decisions.
func holdChanges(plan lifecycle.Plan) (held []v1alpha1.HeldChange) {
	for i := range plan.Decisions {
		decision := &plan.Decisions[i]
		change := v1alpha1.HeldChange{Object: "Node " + decision.Name}
		switch {
		case decision.Due:
			change.Action, change.Detail = "delete", "its machine is gone: "+decision.Cause
		case decision.State == provider.Gone && !decision.At.IsZero():
			change.Action, change.Detail = "delete", "not before "+decision.At.UTC().Format(time.RFC3339)+", if its machine is still gone: "+decision.Cause
		case len(decision.WantTaints) == 0 && len(decision.Taints) > 0:
			change.Action, change.Detail = "update", "lift the taints "+strings.Join(decision.Taints, ", ")
		case slices.ContainsFunc(decision.WantTaints, func(key string) bool { return !slices.Contains(decision.Taints, key) }):
			change.Action, change.Detail = "update", "taint it "+strings.Join(decision.WantTaints, ", ")
		default:
			continue
		}
		change.Detail = events.Clip(change.Detail)
		held = append(held, change)
		decision.Next, decision.At = "nothing while the member is paused; then "+decision.Next, time.Time{}
	}
	if count := len(plan.Scopes); count > 0 {
		held = append(held, v1alpha1.HeldChange{Action: "update", Object: fmt.Sprintf("Nodes (%d)", count), Detail: "the annotation " + v1alpha1.MachineScopeAnnotation})
	}
	return held
}

// publishHeld records the changes that a pause holds back, including the taints that removeTaints would remove.
func (c *controller) publishHeld(held []v1alpha1.HeldChange) {
	if c.Paused() {
		for _, node := range c.nodes() {
			if node.Ready && len(node.Taints) > 0 {
				held = append(held, v1alpha1.HeldChange{Action: "update", Object: "Node " + node.Name, Detail: "lift the taints " + strings.Join(node.Taints, ", ")})
			}
		}
	}
	c.Held.Set(member.HeldNodes, held)
}
