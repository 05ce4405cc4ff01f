package hub

import (
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/reservation"
)

// ReadWorld gathers what placements depend on. A reader who may not list the Members and every binding
// gets the bindings of one namespace, and no Reservations.
func ReadWorld(ctx context.Context, reader client.Reader, namespace string) (world place.World, err error) {
	var clusters clusterv1alpha1.ClusterList
	if err := reader.List(ctx, &clusters); err != nil {
		return world, fmt.Errorf("listing the Clusters: %w", err)
	}
	world.Clusters, world.Now, world.EvictionSettlePeriod = Pointers(clusters.Items), time.Now(), place.DefaultEvictionSettlePeriod

	var members v1alpha1.MemberList
	world.Bindings, err = ListBindings(ctx, reader)
	if err == nil {
		err = reader.List(ctx, &members)
	}
	switch {
	case err == nil:
		world.Members = Pointers(members.Items)
		world.Reservations = reservation.Of(world.Members, world.Bindings)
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
