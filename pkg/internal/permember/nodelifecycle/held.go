package nodelifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/nodefate"
	"github.com/navarch-io/navarch/pkg/internal/provider"
)

// hold stands in for act while the member is paused. It says so in each fate that would have been carried out.
func hold(decision nodefate.Decision) (held []v1alpha1.HeldChange) {
	for i := range decision.Fates {
		fate := &decision.Fates[i]
		change := v1alpha1.HeldChange{Object: "Node " + fate.Name}
		switch {
		case fate.Due:
			change.Action, change.Detail = "delete", "its machine is gone: "+fate.Cause
		case fate.State == provider.Gone && !fate.At.IsZero():
			change.Action, change.Detail = "delete", "not before "+fate.At.UTC().Format(time.RFC3339)+", if its machine is still gone: "+fate.Cause
		case len(fate.WantTaints) == 0 && len(fate.Taints) > 0:
			change.Action, change.Detail = "update", "lift the taints "+strings.Join(fate.Taints, ", ")
		case slices.ContainsFunc(fate.WantTaints, func(key string) bool { return !slices.Contains(fate.Taints, key) }):
			change.Action, change.Detail = "update", "taint it "+strings.Join(fate.WantTaints, ", ")
		default:
			continue
		}
		change.Detail = events.Clip(change.Detail)
		held = append(held, change)
		fate.Next, fate.At = "nothing while the member is paused; then "+fate.Next, time.Time{}
	}
	if count := len(decision.Scopes); count > 0 {
		held = append(held, v1alpha1.HeldChange{Action: "update", Object: fmt.Sprintf("Nodes (%d)", count), Detail: "the annotation " + v1alpha1.MachineScopeAnnotation})
	}
	return held
}

// noteHeld records what a pause holds back, with the taints that liftTaints would take off.
func (c *controller) noteHeld(held []v1alpha1.HeldChange) {
	if c.Paused() {
		for _, node := range c.nodes() {
			if node.Ready && len(node.Taints) > 0 {
				held = append(held, v1alpha1.HeldChange{Action: "update", Object: "Node " + node.Name, Detail: "lift the taints " + strings.Join(node.Taints, ", ")})
			}
		}
	}
	c.Held.Set(member.HeldNodes, held)
}
