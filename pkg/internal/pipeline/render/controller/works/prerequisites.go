package works

import (
	"errors"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// prerequisite is a template as the hub has it now. It is zero if there is none.
type prerequisite struct {
	hash  string
	after []names.Ref
}

func (l *lookups) await(ref names.Ref) {
	l.c.awaited.Add(client.ObjectKeyFromObject(l.in.Binding), ref)
}

// delayingWork says why a member's Work may not become want yet, or is nil. New content waits for the Works of the objects that it
// depends on. A member sees only its own Works, so it would mistake a prerequisite's old version for the current one.
func (l *lookups) delayingWork(member string, stored, want *workv1alpha1.Work) (*names.Blocked, error) {
	if stored.Annotations[v1alpha1.RevisionAnnotation] == want.Annotations[v1alpha1.RevisionAnnotation] {
		return nil, nil
	}
	if why, err := l.delayingCRDs(member); why != nil || err != nil {
		return why, err
	}
	if why, err := l.delayingPodSecurity(member); why != nil || err != nil || order.Free(want) {
		return why, err
	}
	for _, node := range order.Nodes(want) {
		for _, ref := range slices.Concat(node.After, node.Needs) {
			work, err := l.workOf(ref, member)
			if err != nil {
				return nil, err
			}
			explicit := slices.Contains(node.After, ref)
			if work == nil || !explicit && l.usableAsItIs(work, member) {
				continue
			}
			// A new member must not wait for a rollout. A staged object has already waited for it, before its turn began.
			if explicit && rollout.HeldBack(work) && stored.ResourceVersion != "" && l.in.Rollout == nil {
				return &names.Blocked{Reason: render.ReasonPrerequisiteRollout, Message: fmt.Sprintf("waiting for the rollout of %s to reach the member", ref)}, nil
			}
			outdated, err := l.outdated(ref, work)
			if err != nil {
				return nil, fmt.Errorf("reading its prerequisite %s: %w", ref, err)
			}
			if outdated && !l.inCycle(node) {
				return &names.Blocked{Reason: render.ReasonPrerequisite, Message: fmt.Sprintf("waiting for the Work of %s to have its current version", ref)}, nil
			}
		}
	}
	return nil, nil
}

// delayingRollout says why a member's turn in the object's rollout may not begin yet, or is empty.
// If the turn began and the Work then waited, its scaling would wait too, and its deadline would run out.
func (l *lookups) delayingRollout(member string) (string, error) {
	after, _ := order.DependsOn(l.in.Template.GetAnnotations())
	node := order.Node{Ref: l.in.Ref(), After: after, Needs: l.needs}
	if own := l.in.Members[member].Work; own != nil {
		node.Needs = slices.Concat(node.Needs, order.Needs(own))
	}
	for _, ref := range slices.Concat(node.After, node.Needs) {
		behind, err := l.rolloutBehind(ref, member, slices.Contains(after, ref))
		if err != nil {
			return "", err
		}
		if behind && !l.inCycle(node) {
			l.delaysRollout = true
			return fmt.Sprintf("the rollout of %s, which it depends on, has not reached the member", ref), nil
		}
	}
	return "", nil
}

// rolloutBehind reports whether a staged prerequisite has a version that has yet to reach a member.
// Unless depends-on names it explicitly, that counts only while the version is still on its way.
func (l *lookups) rolloutBehind(ref names.Ref, member string, explicit bool) (bool, error) {
	work, err := l.workOf(ref, member)
	if work == nil || rollout.NumberOf(work) == 0 || !explicit && l.usableAsItIs(work, member) {
		return false, err
	}
	// The two objects may have changed together, and the prerequisite's rollout may not have begun.
	if outdated, err := l.outdated(ref, work); outdated || err != nil {
		return outdated, err
	}
	if !rollout.HeldBack(work) || explicit {
		return rollout.HeldBack(work), nil
	}
	binding, _ := names.BindingOf(work)
	other, err := hub.GetRollout(l.ctx, l.c.Hub.Client, binding)
	return other != nil && other.Status.Phase == v1alpha1.RolloutProgressing, err
}

// usableAsItIs reports whether a workload should go ahead with the present version of a dependency. That is so if the dependency's
// Work cannot be written, and if it has needs of its own, because two objects that need each other must not wait for each other.
func (l *lookups) usableAsItIs(work *workv1alpha1.Work, member string) bool {
	binding, _ := names.BindingOf(work)
	unwritten, _ := l.c.Outcomes.Unwritten.Get(binding)
	return unwritten.Reasons[member] != "" || len(order.Needs(work)) > 0
}

// inCycle reports whether an object depends on itself. The member reports a cycle, so it must be given the Works.
func (l *lookups) inCycle(node order.Node) bool {
	return order.Path(node.Ref, node.Ref, func(ref names.Ref) []names.Ref {
		if ref == node.Ref {
			return slices.Concat(node.After, node.Needs)
		}
		template, _ := l.template(ref)
		return template.after
	}) != nil
}

// workOf returns a template's Work in a member, unless there is none or it is about to be removed.
func (l *lookups) workOf(ref names.Ref, member string) (*workv1alpha1.Work, error) {
	l.await(ref)
	bindings, err := l.c.Hub.Bindings.OfTemplate(l.ctx, ref)
	for _, binding := range bindings {
		key := client.ObjectKeyFromObject(binding)
		l.await(progressOf(key))
		works, readErr := hub.WorksOf(l.ctx, l.c.Hub.Cache, key)
		if work := works[member]; work != nil && work.DeletionTimestamp.IsZero() && names.IsTarget(&binding.Spec, member) {
			return work, nil
		}
		err = errors.Join(err, readErr)
	}
	return nil, err
}

// outdated reports whether a template has changed since its Work was written.
func (l *lookups) outdated(ref names.Ref, work *workv1alpha1.Work) (bool, error) {
	template, err := l.template(ref)
	return template.hash != "" && template.hash != work.Annotations[v1alpha1.TemplateHashAnnotation], err
}

// template reads the hub and not a cache. Each kind has its own watch, so the cache of another kind may be behind this template's.
func (l *lookups) template(ref names.Ref) (prerequisite, error) {
	if known, ok := l.templates[ref]; ok {
		return known, nil
	}
	if bindings, err := l.c.Hub.Bindings.OfTemplate(l.ctx, ref); len(bindings) == 0 {
		return prerequisite{}, err
	}
	kind, err := l.c.Templates.Kind(ref.GroupKind())
	if err != nil {
		return prerequisite{}, err
	}
	template, err := kind.Fetch(l.ctx, ref.Namespace, ref.Name)
	if template == nil {
		return prerequisite{}, err
	}
	content, err := claim.ContentOf(template.Unpack())
	if err != nil {
		return prerequisite{}, err
	}
	after, _ := order.DependsOn(template.Annotations)
	l.templates[ref] = prerequisite{hash: content.TemplateHash, after: after}
	return l.templates[ref], nil
}

// delayingPodSecurity makes a workload's new content wait until the Work of its Namespace has the hub's Pod Security labels.
// The member then applies the two in the right order.
func (l *lookups) delayingPodSecurity(member string) (*names.Blocked, error) {
	if l.in.Ref().Namespace == "" || !order.MayMakePods(l.in.Ref().GroupKind()) {
		return nil, nil
	}
	namespace, err := l.c.Hub.Namespaces.Since(l.ctx, l.in.Ref().Namespace, l.in.Template.GetResourceVersion())
	if err != nil {
		return nil, fmt.Errorf("reading its Namespace: %w", err)
	}
	wanted := order.PodSecurity(namespace.Labels)
	if wanted == nil {
		return nil, nil
	}
	ref := names.NewRef(interpreter.Namespace, "", namespace.Name)
	if sent, err := l.sendsNamespace(namespace, ref, member); !sent {
		return nil, err
	}
	l.await(ref)
	for _, name := range names.Work(ref) {
		l.await(workRef(names.ExecutionNamespace(member), name))
	}
	work, err := hub.FindWork(l.ctx, l.c.Hub.Cache, ref, member, names.Work(ref))
	if err != nil {
		return nil, err
	}
	if nodes := order.Nodes(work); len(nodes) == 1 && work.DeletionTimestamp.IsZero() {
		if order.Secured(wanted, nodes[0].PodSecurity, false) {
			return nil, nil
		}
		// An administrator's override may give the member other labels.
		if _, revision, err := render.OfNamespace(namespace); err != nil || revision.TemplateHash == work.Annotations[v1alpha1.TemplateHashAnnotation] {
			return nil, err
		}
	}
	return &names.Blocked{Reason: render.ReasonPrerequisite, Message: fmt.Sprintf("waiting for the Work of %s to have its Pod Security labels", ref)}, nil
}

// sendsNamespace reports whether a member gets a Namespace from the hub, or is about to. If not, the hub does not set its labels there.
func (l *lookups) sendsNamespace(namespace *corev1.Namespace, ref names.Ref, member string) (bool, error) {
	if claim.AutoPropagated(namespace, l.c.Hub.RunsWorkloads()) {
		return true, nil
	}
	cluster, err := l.c.Hub.Clusters.Get(l.ctx, member)
	if err != nil {
		return false, err
	}
	bindings, err := l.c.Hub.Bindings.OfTemplate(l.ctx, ref)
	for _, binding := range bindings {
		if names.IsTarget(&binding.Spec, member) || meantFor(binding.Spec.Placement, cluster) {
			return true, nil
		}
	}
	if err != nil || claim.Ineligible(ref, namespace, l.c.Hub.RunsWorkloads()) != "" {
		return false, err
	}
	// The binding may be behind its policy, or may not exist yet. A Lazy policy is left out, because it may never take effect.
	policies, err := l.c.Hub.Policies.For(l.ctx, ref)
	policy := claim.Decide(claim.Template{Ref: ref, Versions: []string{"v1"}, Labels: namespace.Labels}, claim.MarkOn(namespace).Policy, policies)
	return policy != nil && !claim.Lazy(policy) && meantFor(&policy.Spec.Placement, cluster), err
}

// meantFor reports whether a placement selects a member regardless of the other members. Either argument may be nil.
func meantFor(placement *policyv1alpha1.Placement, cluster *clusterv1alpha1.Cluster) bool {
	return placement != nil && cluster != nil && len(placement.ClusterAffinities)+len(placement.SpreadConstraints) == 0 &&
		scheduler.Chooses(ptr.Deref(placement.ClusterAffinity, policyv1alpha1.ClusterAffinity{}), cluster)
}
