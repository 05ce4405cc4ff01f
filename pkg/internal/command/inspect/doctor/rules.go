package doctor

import (
	"context"
	"fmt"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
)

// checkRules compiles every script, as the manager does.
func (e *examiner) checkRules(ctx context.Context, c *check) error {
	var list configv1alpha1.ResourceInterpreterCustomizationList
	if err := e.hub.List(ctx, &list); err != nil {
		return err
	}
	c.Summary = fmt.Sprintf("%d ResourceInterpreterCustomizations", len(list.Items))
	if len(list.Items) == 0 {
		return nil
	}
	sources, err := registry.New(e.hub).Sources(ctx)
	if err != nil {
		return err
	}
	for _, customization := range hub.Pointers(list.Items) {
		subject := "ResourceInterpreterCustomization " + customization.Name
		for _, script := range interpreter.Scripts(customization) {
			if err := registry.Check(ctx, script); err != nil {
				c.add(failure, subject, err.Error(), "Correct the script. You can test it with `navarch interpret` before you apply it.")
			}
		}
		for _, problem := range sources.Unused(customization.Name) {
			c.add(warning, subject, problem.Error(), "Keep one script for each operation on a kind.")
		}
		target := registry.Target(customization)
		if versions := e.versions(target.GroupKind()); len(versions) == 0 || sources.EffectiveTarget(target.GroupKind().WithVersion(versions[0])) != target {
			c.add(warning, subject, fmt.Sprintf("no template is read as %s %s, so no template uses this rule", target.GroupVersion(), target.Kind),
				"Install the kind's CRD on the hub, and name its preferred version in spec.target.")
		}
	}
	return nil
}
