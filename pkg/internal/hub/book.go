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
	"github.com/navarch-io/navarch/pkg/internal/booking"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// Book returns a book that follows the Members and bindings. It waits until that has them all: a decision before then would oversell.
func Book(ctx context.Context, informers cache.Informers) (*booking.Cache, error) {
	book := &booking.Cache{}
	members := func(before, after client.Object) {
		old, _ := before.(*v1alpha1.Member)
		object, _ := after.(*v1alpha1.Member)
		switch {
		case object == nil && isOwnMember(old):
			book.SetMember(old.Name, nil)
		case object == nil || !isOwnMember(object):
		case old == nil || !equality.Semantic.DeepEqual(old.Spec.Tolerations, object.Spec.Tolerations) ||
			!equality.Semantic.DeepEqual(old.Status.Capacity, object.Status.Capacity):
			book.SetMember(object.Name, object)
		}
	}
	bindings := func(before, after client.Object) {
		if before != nil && (after == nil || before.GetUID() != after.GetUID()) {
			book.Forget(bindingKinds.convert(before))
			before = nil
		}
		if after != nil && (before == nil || before.GetGeneration() != after.GetGeneration() || !loop.SameMetadata(before, after)) {
			book.Observe(bindingKinds.convert(after))
		}
	}
	return book, errors.Join(follow(ctx, informers, &v1alpha1.Member{}, members),
		follow(ctx, informers, &Binding{}, bindings), follow(ctx, informers, &workv1alpha2.ClusterResourceBinding{}, bindings))
}

func isOwnMember(object *v1alpha1.Member) bool {
	return object.Namespace == names.ExecutionNamespace(object.Name)
}

// follow is loop.Watch that returns only once listener has been told of every object.
func follow(ctx context.Context, informers cache.Informers, kind client.Object, listener func(before, after client.Object)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	told, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { listener(nil, object.(client.Object)) },
		UpdateFunc: func(before, after any) { listener(before.(client.Object), after.(client.Object)) },
		DeleteFunc: func(object any) {
			if last, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = last.Obj
			}
			listener(object.(client.Object), nil)
		},
	})
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), told.HasSynced) {
		err = ctx.Err()
	}
	return err
}
