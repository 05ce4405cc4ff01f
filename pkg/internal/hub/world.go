package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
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

// WatchReservations returns a cache that follows the Members and the bindings.
// It returns only once the cache has them all, because an earlier decision could overcommit.
func WatchReservations(ctx context.Context, informers cache.Informers) (*reservation.Cache, error) {
	reservations := &reservation.Cache{}
	members := func(e loop.Event[*v1alpha1.Member]) {
		switch {
		case e.Object.Namespace != names.ExecutionNamespace(e.Object.Name):
		case e.Deleted:
			reservations.SetMember(e.Object.Name, nil)
		case e.Created || !equality.Semantic.DeepEqual(e.Old.Spec.Tolerations, e.New.Spec.Tolerations) ||
			!equality.Semantic.DeepEqual(e.Old.Status.Capacity, e.New.Status.Capacity):
			reservations.SetMember(e.Object.Name, e.New)
		}
	}
	bindings := func(e loop.Event[client.Object]) {
		if e.Deleted || !e.Created && e.Old.GetUID() != e.New.GetUID() {
			reservations.Forget(bindingKinds.convert(e.Old))
		}
		if !e.Deleted && e.Edited() {
			reservations.Observe(bindingKinds.convert(e.New))
		}
	}
	return reservations, errors.Join(watchSynced(ctx, informers, &v1alpha1.Member{}, loop.Handler(members)),
		watchSynced(ctx, informers, &Binding{}, loop.Handler(bindings)),
		watchSynced(ctx, informers, &workv1alpha2.ClusterResourceBinding{}, loop.Handler(bindings)))
}

// watchSynced is like loop.Watch, but returns only once the handler has been called for every object.
func watchSynced(ctx context.Context, informers cache.Informers, kind client.Object, handler toolscache.ResourceEventHandler) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	registration, err := informer.AddEventHandler(handler)
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		err = ctx.Err()
	}
	return err
}
