package hub

import (
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/booking"
	"github.com/navarch-io/navarch/pkg/internal/claim"
)

// ReadWorld gathers what placements depend on. A reader who may not list the Members and every binding
// gets the bindings of one namespace, and no Book.
func ReadWorld(ctx context.Context, reader client.Reader, namespace string) (world bind.World, err error) {
	var clusters clusterv1alpha1.ClusterList
	if err := reader.List(ctx, &clusters); err != nil {
		return world, fmt.Errorf("listing the Clusters: %w", err)
	}
	world.Clusters, world.Now = Pointers(clusters.Items), time.Now()

	var members v1alpha1.MemberList
	if world.Bindings, err = ListBindings(ctx, reader); err == nil {
		err = reader.List(ctx, &members)
	}
	switch {
	case err == nil:
		world.Members = Pointers(members.Items)
		world.Reservations = booking.Of(world.Members, world.Bindings)
	case !apierrors.IsForbidden(err):
		return world, fmt.Errorf("listing the bindings and Members: %w", err)
	case world.Bindings == nil && namespace != "":
		var own workv1alpha2.ResourceBindingList
		if err := reader.List(ctx, &own, client.InNamespace(namespace)); err != nil {
			return world, fmt.Errorf("listing the bindings: %w", err)
		}
		world.Bindings = Pointers(own.Items)
	}
	return world, nil
}

// MissingPriorityError says that a policy names a PriorityClass that the hub does not have.
type MissingPriorityError struct{ Class string }

func (e MissingPriorityError) Error() string {
	return fmt.Sprintf("its policy's schedulePriority names the PriorityClass %q, which the hub does not have: create it there", e.Class)
}

// Priority is the value of the PriorityClass that a policy names, or 0 if it names none.
func Priority(ctx context.Context, reader client.Reader, policy *claim.Policy) (int32, error) {
	named := policy.Spec.SchedulePriority
	if named == nil {
		return 0, nil
	}
	var class schedulingv1.PriorityClass
	err := reader.Get(ctx, client.ObjectKey{Name: named.PriorityClassName}, &class)
	if apierrors.IsNotFound(err) {
		err = MissingPriorityError{Class: named.PriorityClassName}
	}
	return class.Value, err
}
