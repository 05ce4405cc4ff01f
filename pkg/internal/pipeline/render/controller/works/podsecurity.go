package works

import (
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// delayingPodSecurity makes a workload's new content wait until the Work of its Namespace has the hub's Pod Security labels.
// The member then applies the two in the right order.
func (p *prerequisites) delayingPodSecurity(ctx context.Context, member string) (*names.Blocked, error) {
	if p.in.Ref().Namespace == "" || !order.MayMakePods(p.in.Ref().GroupKind()) {
		return nil, nil
	}
	namespace, err := p.c.Hub.Namespaces.Since(ctx, p.in.Ref().Namespace, p.in.Template.GetResourceVersion())
	if err != nil {
		return nil, fmt.Errorf("reading its Namespace: %w", err)
	}
	wanted := order.PodSecurity(namespace.Labels)
	if wanted == nil {
		return nil, nil
	}
	ref := names.NewRef(interpreter.Namespace, "", namespace.Name)
	if sent, err := p.sendsNamespace(ctx, namespace, ref, member); !sent {
		return nil, err
	}
	p.await(ref)
	for _, name := range names.Work(ref) {
		p.await(workRef(names.ExecutionNamespace(member), name))
	}
	work, err := hub.FindWork(ctx, p.c.Hub.Cache, ref, member, names.Work(ref))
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
func (p *prerequisites) sendsNamespace(ctx context.Context, namespace *corev1.Namespace, ref names.Ref, member string) (bool, error) {
	if claim.AutoPropagated(namespace, p.c.Hub.RunsWorkloads()) {
		return true, nil
	}
	cluster, err := p.c.Hub.Clusters.Get(ctx, member)
	if err != nil {
		return false, err
	}
	bindings, err := p.c.Hub.Bindings.OfTemplate(ctx, ref)
	for _, binding := range bindings {
		if names.IsTarget(&binding.Spec, member) || meantFor(binding.Spec.Placement, cluster) {
			return true, nil
		}
	}
	if err != nil || claim.Ineligible(ref, namespace, p.c.Hub.RunsWorkloads()) != "" {
		return false, err
	}
	// The binding may be behind its policy, or may not exist yet. A Lazy policy is left out, because it may never take effect.
	policies, err := p.c.Hub.Policies.For(ctx, ref)
	policy := claim.Decide(claim.Template{Ref: ref, Versions: []string{"v1"}, Labels: namespace.Labels}, claim.MarkOn(namespace).Policy, policies)
	return policy != nil && !claim.Lazy(policy) && meantFor(&policy.Spec.Placement, cluster), err
}

// meantFor reports whether a placement selects a member regardless of the other members. Either argument may be nil.
func meantFor(placement *policyv1alpha1.Placement, cluster *clusterv1alpha1.Cluster) bool {
	return placement != nil && cluster != nil && len(placement.ClusterAffinities)+len(placement.SpreadConstraints) == 0 &&
		scheduler.Chooses(ptr.Deref(placement.ClusterAffinity, policyv1alpha1.ClusterAffinity{}), cluster)
}
