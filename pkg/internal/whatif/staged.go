package whatif

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/override"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
)

// staged says of one template's changes what its rollout policy, if it has one, makes of them.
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
	if staged != nil && rollout.Stopped(&staged.Status) {
		if revised, err := revised(ctx, before, after, f); err != nil {
			return nil, err
		} else if !revised {
			p.warn(f.Ref, "%s, until its next change", rollout.Outcome(&staged.Status))
			return scaleOnly(changes), nil
		}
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
	was, err := before.Claim(ctx, f.Ref)
	if err != nil || was.Template == nil {
		return changes, err
	}
	then, now, err := revisions(was, f)
	if err != nil {
		return nil, err
	}
	// What its rule cannot read has changed, and has its warning.
	if edited, _ := now.ChangesBeyondLabels(then, f.Rule); edited {
		p.warn(f.Ref, "%s; no rollout policy selects it, so this edit goes to every member at once", rollout.Outcome(&staged.Status))
		return changes, nil
	}
	p.warn(f.Ref, "%s; %s", rollout.Outcome(&staged.Status), rollout.HoldAdvice)
	return scaleOnly(changes), nil
}

// revisions returns a template as it is, and as it is supposed to become.
func revisions(was, f *Result) (then, now render.Revision, err error) {
	then, thenErr := render.NewRevision(was.Template)
	now, err = render.NewRevision(f.Template)
	return then, now, cmp.Or(thenErr, err)
}

// revised reports whether what is supposed makes a new revision of a template.
func revised(ctx context.Context, before, after *Simulation, f *Result) (bool, error) {
	was, err := before.Claim(ctx, f.Ref)
	if err != nil || was.Template == nil {
		return true, err
	}
	then, now, err := revisions(was, f)
	if err != nil {
		return false, err
	}
	// What its rule cannot read has changed, and has its warning.
	if template, _, err := now.Changes(then, f.Rule); template || err != nil {
		return true, nil
	}
	had, hadErr := before.Copies(ctx, was, f.Stored)
	has, err := after.Copies(ctx, f, f.Stored)
	for member, made := range has {
		if old := had[member]; old.Manifest == nil || made.Manifest == nil {
			if override.Hash(old.Overrides) != override.Hash(made.Overrides) {
				return true, nil
			}
		} else if alike, _ := render.Alike(old.Manifest, made.Manifest, f.Rule); !alike {
			return true, nil
		}
	}
	return false, cmp.Or(hadErr, err)
}

// scaleOnly is what is left of changes while a stopped rollout keeps the template's content from every member.
func scaleOnly(changes []Change) []Change {
	for i := range changes {
		if change := &changes[i]; change.After != nil {
			if change.After.Manifest = nil; change.Before != nil {
				change.Before.Manifest = nil
			}
		}
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Action == Edit && ptr.Equal(c.Before.Replicas, c.After.Replicas) })
}
