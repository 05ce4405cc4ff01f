package simulate

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// staged adjusts one template's changes for its rollout policy, if it has one.
func (p *Plan) staged(ctx context.Context, before, after *Simulation, f *Result, changes []Change) ([]Change, error) {
	if f.Template == nil || f.Binding == nil {
		return changes, nil
	}
	policies, err := hub.RolloutPoliciesFor(ctx, after.Hub, f.Ref.Namespace)
	if after.excuse("some rollout policies", err) != nil {
		return nil, err
	}
	if policies = rollout.Select(f.Ref, f.Template.GetLabels(), policies); len(policies) == 0 {
		return p.onHold(ctx, before, after, f, changes)
	}
	for _, other := range policies[1:] {
		p.warn(f.Ref, "%s selects it too, but %s is in force", rollout.Name(other), rollout.Name(policies[0]))
	}
	staged, err := hub.FindRollout(ctx, before.Hub, f.Ref)
	if after.excuse("rollouts", err) != nil {
		return nil, err
	}
	switch revised, err := revised(ctx, before, after, f); {
	case err != nil:
		return nil, err
	case revised:
	case staged != nil && rollout.Stopped(&staged.Status):
		p.warn(f.Ref, "%s, until its next change", rollout.Outcome(&staged.Status))
		return scaleOnly(changes), nil
	case staged == nil || !rollout.Unfinished(&staged.Status):
		// What follows from new shares, such as the parts of a budget, is not staged.
		return changes, nil
	}
	for i := range changes {
		change := &changes[i]
		if change.Action != Edit || change.Before.Manifest == nil {
			continue
		}
		if alike, _ := render.Alike(change.Before.Manifest, change.After.Manifest, f.Rule); alike {
			continue
		}
		spec := &policies[0].Spec
		stage := rollout.StageNamed(spec, rollout.StageOf(spec, change.Member, after.Cluster(change.Member)))
		note := "staged: in stage " + stage.Name + " of " + rollout.Name(policies[0])
		if stage.Approval == v1alpha1.ApprovalManual {
			note += ", once approved"
		}
		if staged != nil && staged.Spec.Paused {
			note += ", once the rollout is resumed"
		}
		change.Note = strings.TrimPrefix(change.Note+", "+note, ", ")
	}
	return changes, nil
}

// onHold is staged for a template that no policy selects. An unfinished rollout still keeps its content from the members, unless it is edited.
func (p *Plan) onHold(ctx context.Context, before, after *Simulation, f *Result, changes []Change) ([]Change, error) {
	if f.Stored == nil || !meta.IsStatusConditionFalse(f.Stored.Status.Conditions, v1alpha1.ConditionRolledOut) {
		return changes, nil
	}
	staged, err := hub.FindRollout(ctx, before.Hub, f.Ref)
	if staged == nil || !rollout.Unfinished(&staged.Status) {
		return changes, after.excuse("rollouts", err)
	}
	last, in, err := revisions(ctx, before, after, f)
	if in == nil {
		return changes, err
	}
	// If the kind's rule fails, that counts as an edit. The failure has its own warning.
	if edited, _ := in.Revision.ChangesBeyondLabels(last, f.Rule); edited {
		p.warn(f.Ref, "%s; no rollout policy selects it, so this edit goes to every member at once", rollout.Outcome(&staged.Status))
		return changes, nil
	}
	p.warn(f.Ref, "%s; %s", rollout.Outcome(&staged.Status), rollout.HoldAdvice)
	return scaleOnly(changes), nil
}

// revisions returns the template's revision as it is now, and the input for the supposed one. in is nil if the template is new.
func revisions(ctx context.Context, before, after *Simulation, f *Result) (last render.Revision, in *render.Input, err error) {
	was, err := before.Claim(ctx, f.Ref)
	if err != nil || was.Template == nil {
		return last, nil, err
	}
	earlier, err := before.input(ctx, was, f.Binding, nil)
	if err != nil {
		return last, nil, err
	}
	if in, err = after.input(ctx, f, f.Binding, nil); err != nil {
		return last, nil, err
	}
	return earlier.Revision, in, nil
}

// revised reports whether the supposition makes a new revision of a template.
func revised(ctx context.Context, before, after *Simulation, f *Result) (bool, error) {
	last, in, err := revisions(ctx, before, after, f)
	if in == nil {
		return true, err
	}
	// If the kind's rule fails, that counts as a change. The failure has its own warning.
	change, ruleErr := in.ChangeSince(last)
	return change >= render.OverridesChanged || ruleErr != nil, nil
}

// scaleOnly is what is left of changes while a stopped rollout keeps the template's content from every member.
func scaleOnly(changes []Change) []Change {
	for i := range changes {
		if change := &changes[i]; change.After != nil {
			change.After.Manifest = nil
			if change.Before != nil {
				change.Before.Manifest = nil
			}
		}
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Action == Edit && ptr.Equal(c.Before.Replicas, c.After.Replicas) })
}
