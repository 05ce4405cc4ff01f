package hub

import (
	"context"
	"errors"
	"fmt"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/equality"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/reservation"
)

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
