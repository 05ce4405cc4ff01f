package works

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// behindPodSecurity keeps new content out of a member's Work until its Namespace's Work has the hub's Pod Security labels.
// From there on, the member sees to the order.
func (b *batch) behindPodSecurity(ctx context.Context, cluster string) error {
	if b.ref.Namespace == "" || !order.MayMakePods(b.ref.GroupKind()) {
		return nil
	}
	var namespace corev1.Namespace
	if err := b.Hub.Cache.Get(ctx, client.ObjectKey{Name: b.ref.Namespace}, &namespace, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("reading its Namespace: %w", err)
	}
	wanted := order.PodSecurity(namespace.Labels)
	if wanted == nil {
		return nil
	}
	ref := names.NewRef(interpret.Namespace, "", namespace.Name)
	if sent, err := b.sendsNamespace(ctx, &namespace, ref, cluster); !sent {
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
		if _, revision, err := render.OfNamespace(&namespace); err != nil || revision.TemplateHash == work.Annotations[v1alpha1.TemplateHashAnnotation] {
			return err
		}
	}
	b.later(500*time.Millisecond, client.ObjectKeyFromObject(b.binding))
	return waiting(fmt.Sprintf("waiting for the Work of %s to have its Pod Security labels", ref))
}

// sendsNamespace reports whether a member gets a Namespace from the hub. If not, its labels there are the member's own affair.
func (b *batch) sendsNamespace(ctx context.Context, namespace *corev1.Namespace, ref names.Ref, cluster string) (bool, error) {
	bindings, err := b.Hub.BindingsOf(ctx, ref)
	for _, binding := range bindings {
		if render.IsTarget(&binding.Spec, cluster) {
			return true, nil
		}
	}
	return err == nil && claim.AutoPropagated(namespace, b.Hub.RunsWorkloads()), err
}
