package projection

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// watchRules calls changed when the interpreter rules for members may have changed.
func (c *Controller) watchRules(changed func()) {
	c.Hub.Rules.Listen(func(schema.GroupKind) { changed() })
}

// rules are the interpreter rules that a member's controllers need.
func (c *Controller) rules(ctx context.Context, _ string) ([]v1alpha1.MemberRule, error) {
	sources, err := c.Hub.Rules.Sources(ctx)
	return sources.ForMembers(), err
}
