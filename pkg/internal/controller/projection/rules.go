package projection

import (
	"context"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// watchRules calls changed when members' rules may have.
func (c *Controller) watchRules(context.Context, func()) error { return nil }

// rules are the interpreter rules that a member's controllers need.
func (c *Controller) rules(context.Context, string) ([]v1alpha1.MemberRule, error) { return nil, nil }
