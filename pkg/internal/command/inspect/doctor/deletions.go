package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// metadata lists the objects of a kind without their content, so that Works stay small and no Secret's data is read.
func (e *examiner) metadata(ctx context.Context, resource discovery.Resource) ([]*metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(resource.GroupVersion().WithKind(resource.Kind + "List"))
	err := e.hub.List(ctx, list)
	return hub.Pointers(list.Items), err
}

// checkDeletions covers Namespaces and the control plane's own kinds.
func (e *examiner) checkDeletions(ctx context.Context, c *check) error {
	c.Summary = "looked for any that have taken longer than " + e.stuckAfter.String()
	for _, kind := range e.sortedKinds() {
		served := e.kinds.Kinds[kind][0]
		own := !claim.EligibleKind(kind) && (strings.HasSuffix(kind.Group, "karmada.io") || strings.HasSuffix(kind.Group, "navarch.io"))
		if !served.Manageable || !own && kind != interpreter.Namespace {
			continue
		}
		objects, err := e.metadata(ctx, served)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if since := object.DeletionTimestamp; since != nil && time.Since(since.Time) >= e.stuckAfter {
				why, remedy := e.whyStuck(ctx, kind, object)
				c.add(warning, names.NewRef(kind, object.Namespace, object.Name).String(),
					fmt.Sprintf("its deletion began %s ago, and waits for %s", duration.HumanDuration(time.Since(since.Time)), why), remedy)
			}
		}
	}
	return nil
}

// whyStuck says what a deletion waits for. It names the finalizers if the object gives no better reason, or has gone meanwhile.
func (e *examiner) whyStuck(ctx context.Context, kind schema.GroupKind, object *metav1.PartialObjectMetadata) (why, remedy string) {
	key := client.ObjectKeyFromObject(object)
	why = fmt.Sprintf("the finalizers %v", object.Finalizers)
	remedy = "Check that the manager runs, and see the object's events. Remove a finalizer only if its controller is permanently gone."
	switch {
	case kind == interpreter.Namespace:
		var namespace corev1.Namespace
		_ = e.hub.Get(ctx, key, &namespace)
		for _, condition := range namespace.Status.Conditions {
			if condition.Status == corev1.ConditionTrue {
				return "its content: " + condition.Message, "Find what is left with `kubectl get KIND -n " + key.Name + "`, and check its finalizers."
			}
		}
	case kind.Group == clusterv1alpha1.GroupName:
		var cluster clusterv1alpha1.Cluster
		if e.hub.Get(ctx, key, &cluster) == nil && view.HeldRemovals(&cluster) != "" {
			return "the brake to release its objects", fmt.Sprintf("To keep the member, join it again. To let the deletion go ahead, run `navarch resume %s`.", key.Name)
		}
		return "its Works to leave the member", fmt.Sprintf("Bring the member back, or leave its objects there with `navarch unjoin %s --force`.", key.Name)
	case kind.Group == workv1alpha1.GroupName && kind.Kind == "Work":
		member, _ := names.ClusterOf(key.Namespace)
		var work workv1alpha1.Work
		_ = e.hub.Get(ctx, key, &work)
		if applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied); applied != nil && applied.Status != metav1.ConditionTrue {
			why += ": " + applied.Message
		}
		return why, fmt.Sprintf("Check that %s is ready and not paused, and that no finalizer holds the object there. If the member is permanently gone, run `navarch unjoin %[1]s --force`.", member)
	}
	return why, remedy
}
