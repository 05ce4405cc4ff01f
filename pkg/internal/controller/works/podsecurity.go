package works

import (
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// behindPodSecurity keeps new content out of a member's Work until its Namespace's Work has the hub's Pod Security labels.
// From there on, the member sees to the order.
func (b *batch) behindPodSecurity(ctx context.Context, cluster string) error {
	if b.ref.Namespace == "" || !order.MayMakePods(b.ref.GroupKind()) {
		return nil
	}
	namespace, err := b.Hub.Namespaces.Since(ctx, b.ref.Namespace, b.template.GetResourceVersion())
	if err != nil {
		return fmt.Errorf("reading its Namespace: %w", err)
	}
	wanted := order.PodSecurity(namespace.Labels)
	if wanted == nil {
		return nil
	}
	ref := names.NewRef(interpret.Namespace, "", namespace.Name)
	if sent, err := b.sendsNamespace(ctx, namespace, ref, cluster); !sent {
		return err
	}
	work, err := hub.FindWork(ctx, b.Hub.Cache, ref, cluster, names.Work(ref))
	if err != nil {
		return err
	}
	if nodes := order.Nodes(work); len(nodes) == 1 && work.DeletionTimestamp.IsZero() {
		if order.Secured(wanted, nodes[0].PodSecurity, false) {
			return nil
		}
		// An administrator's override may give the member other labels.
		if _, revision, err := render.OfNamespace(namespace); err != nil || revision.TemplateHash == work.Annotations[v1alpha1.TemplateHashAnnotation] {
			return err
		}
	}
	b.queue.EnqueueAfter(500*time.Millisecond, client.ObjectKeyFromObject(b.binding))
	return waiting(fmt.Sprintf("waiting for the Work of %s to have its Pod Security labels", ref))
}

// sendsNamespace reports whether a member gets a Namespace from the hub, or is about to. If not, its labels there are the member's own affair.
func (b *batch) sendsNamespace(ctx context.Context, namespace *corev1.Namespace, ref names.Ref, member string) (bool, error) {
	if claim.AutoPropagated(namespace, b.Hub.RunsWorkloads()) {
		return true, nil
	}
	cluster, err := b.Hub.Clusters.Get(ctx, member)
	if err != nil {
		return false, err
	}
	bindings, err := b.Hub.Bindings.OfTemplate(ctx, ref)
	for _, binding := range bindings {
		if names.IsTarget(&binding.Spec, member) || meantFor(binding.Spec.Placement, cluster) {
			return true, nil
		}
	}
	if err != nil || claim.Ineligible(ref, namespace, b.Hub.RunsWorkloads()) != "" {
		return false, err
	}
	// The binding may be behind its policy, or not made yet. A Lazy one may never catch up.
	policies, err := b.Hub.Policies.For(ctx, ref)
	policy := claim.Decide(claim.Template{Ref: ref, Versions: []string{"v1"}, Labels: namespace.Labels}, claim.MarkOn(namespace).Policy, policies)
	return policy != nil && !claim.Lazy(policy) && meantFor(&policy.Spec.Placement, cluster), err
}

// meantFor reports whether a placement wants a member whatever the others get. Either may be nil.
func meantFor(placement *policyv1alpha1.Placement, cluster *clusterv1alpha1.Cluster) bool {
	return placement != nil && cluster != nil && len(placement.ClusterAffinities)+len(placement.SpreadConstraints) == 0 &&
		schedule.Chooses(ptr.Deref(placement.ClusterAffinity, policyv1alpha1.ClusterAffinity{}), cluster)
}
