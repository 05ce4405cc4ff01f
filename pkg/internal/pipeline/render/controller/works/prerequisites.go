package works

import (
	"context"
	"errors"
	"fmt"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// prerequisites makes one binding's new content wait for the Works of the objects that it depends on.
// A member sees only its own Works, so it would mistake a prerequisite's old version for the current one.
type prerequisites struct {
	c  *Controller
	in *render.Input
	// templates are read once for all the members.
	templates map[names.Ref]prerequisite
	// delaysRollout is set once a member's turn in the rollout has had to wait.
	delaysRollout bool
}

// prerequisite is a template as the hub has it now. It is zero if there is none.
type prerequisite struct {
	hash  string
	after []names.Ref
}

func (p *prerequisites) await(ref names.Ref) {
	p.c.awaited.Add(client.ObjectKeyFromObject(p.in.Binding), ref)
}

// delayingWork says why a member's Work may not become want yet, or is nil.
func (p *prerequisites) delayingWork(ctx context.Context, member string, stored, want *workv1alpha1.Work) (*names.Blocked, error) {
	if stored.Annotations[v1alpha1.RevisionAnnotation] == want.Annotations[v1alpha1.RevisionAnnotation] {
		return nil, nil
	}
	if why, err := p.delayingPodSecurity(ctx, member); why != nil || err != nil || order.Free(want) {
		return why, err
	}
	for _, node := range order.Nodes(want) {
		for _, ref := range slices.Concat(node.After, node.Needs) {
			work, err := p.workOf(ctx, ref, member)
			if err != nil {
				return nil, err
			}
			explicit := slices.Contains(node.After, ref)
			if work == nil || !explicit && p.usableAsItIs(work, member) {
				continue
			}
			// A new member must not wait for a rollout. A staged object has already waited for it, before its turn began.
			if explicit && rollout.HeldBack(work) && stored.ResourceVersion != "" && p.in.Rollout == nil {
				return &names.Blocked{Reason: render.ReasonPrerequisiteRollout, Message: fmt.Sprintf("waiting for the rollout of %s to reach the member", ref)}, nil
			}
			outdated, err := p.outdated(ctx, ref, work)
			if err != nil {
				return nil, fmt.Errorf("reading its prerequisite %s: %w", ref, err)
			}
			if outdated && !p.inCycle(ctx, node) {
				return &names.Blocked{Reason: render.ReasonPrerequisite, Message: fmt.Sprintf("waiting for the Work of %s to have its current version", ref)}, nil
			}
		}
	}
	return nil, nil
}

// delayingRollout says why a member's turn in the object's rollout may not begin yet, or is empty. needs are the template's dependencies.
// If the turn began and the Work then waited, its scaling would wait too, and its deadline would run out.
func (p *prerequisites) delayingRollout(ctx context.Context, member string, needs []names.Ref) (string, error) {
	after, _ := order.DependsOn(p.in.Template.GetAnnotations())
	node := order.Node{Ref: p.in.Ref(), After: after, Needs: needs}
	if own := p.in.Members[member].Work; own != nil {
		node.Needs = slices.Concat(node.Needs, order.Needs(own))
	}
	for _, ref := range slices.Concat(node.After, node.Needs) {
		behind, err := p.rolloutBehind(ctx, ref, member, slices.Contains(after, ref))
		if err != nil {
			return "", err
		}
		if behind && !p.inCycle(ctx, node) {
			p.delaysRollout = true
			return fmt.Sprintf("the rollout of %s, which it depends on, has not reached the member", ref), nil
		}
	}
	return "", nil
}

// rolloutBehind reports whether a staged prerequisite has a version that has yet to reach a member.
// Unless depends-on names it explicitly, that counts only while the version is still on its way.
func (p *prerequisites) rolloutBehind(ctx context.Context, ref names.Ref, member string, explicit bool) (bool, error) {
	work, err := p.workOf(ctx, ref, member)
	if work == nil || rollout.NumberOf(work) == 0 || !explicit && p.usableAsItIs(work, member) {
		return false, err
	}
	// The two objects may have changed together, and the prerequisite's rollout may not have begun.
	if outdated, err := p.outdated(ctx, ref, work); outdated || err != nil {
		return outdated, err
	}
	if !rollout.HeldBack(work) || explicit {
		return rollout.HeldBack(work), nil
	}
	binding, _ := names.BindingOf(work)
	other, err := hub.GetRollout(ctx, p.c.Hub.Client, binding)
	return other != nil && other.Status.Phase == v1alpha1.RolloutProgressing, err
}

// usableAsItIs reports whether a workload should go ahead with the present version of a dependency. That is so if the dependency's
// Work cannot be written, and if it has needs of its own, because two objects that need each other must not wait for each other.
func (p *prerequisites) usableAsItIs(work *workv1alpha1.Work, member string) bool {
	binding, _ := names.BindingOf(work)
	unwritten, _ := p.c.Outcomes.Unwritten.Get(binding)
	return unwritten.Reasons[member] != "" || len(order.Needs(work)) > 0
}

// inCycle reports whether an object depends on itself. The member reports a cycle, so it must be given the Works.
func (p *prerequisites) inCycle(ctx context.Context, node order.Node) bool {
	return order.Path(node.Ref, node.Ref, func(ref names.Ref) []names.Ref {
		if ref == node.Ref {
			return slices.Concat(node.After, node.Needs)
		}
		template, _ := p.template(ctx, ref)
		return template.after
	}) != nil
}

// workOf returns a template's Work in a member, unless there is none or it is about to be removed.
func (p *prerequisites) workOf(ctx context.Context, ref names.Ref, member string) (*workv1alpha1.Work, error) {
	p.await(ref)
	bindings, err := p.c.Hub.Bindings.OfTemplate(ctx, ref)
	for _, binding := range bindings {
		key := client.ObjectKeyFromObject(binding)
		p.await(progressOf(key))
		works, readErr := hub.WorksOf(ctx, p.c.Hub.Cache, key)
		if work := works[member]; work != nil && work.DeletionTimestamp.IsZero() && names.IsTarget(&binding.Spec, member) {
			return work, nil
		}
		err = errors.Join(err, readErr)
	}
	return nil, err
}

// outdated reports whether a template has changed since its Work was written.
func (p *prerequisites) outdated(ctx context.Context, ref names.Ref, work *workv1alpha1.Work) (bool, error) {
	template, err := p.template(ctx, ref)
	return template.hash != "" && template.hash != work.Annotations[v1alpha1.TemplateHashAnnotation], err
}

// template reads the hub and not a cache. Each kind has its own watch, so the cache of another kind may be behind this template's.
func (p *prerequisites) template(ctx context.Context, ref names.Ref) (prerequisite, error) {
	if known, ok := p.templates[ref]; ok {
		return known, nil
	}
	if bindings, err := p.c.Hub.Bindings.OfTemplate(ctx, ref); len(bindings) == 0 {
		return prerequisite{}, err
	}
	kind, err := p.c.Templates.Kind(ref.GroupKind())
	if err != nil {
		return prerequisite{}, err
	}
	template, err := kind.Fetch(ctx, ref.Namespace, ref.Name)
	if template == nil {
		return prerequisite{}, err
	}
	content, err := claim.ContentOf(template.Unpack())
	if err != nil {
		return prerequisite{}, err
	}
	after, _ := order.DependsOn(template.Annotations)
	p.templates[ref] = prerequisite{hash: content.TemplateHash, after: after}
	return p.templates[ref], nil
}
