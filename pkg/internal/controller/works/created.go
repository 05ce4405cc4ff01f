package works

import (
	"context"
	"slices"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
)

// createdWorks has, by binding, the Works that are being created for it. The cache's index may not list them yet. The zero value is ready.
type createdWorks struct {
	mu    sync.Mutex
	works map[client.ObjectKey][]client.ObjectKey
}

func (w *createdWorks) add(binding, work client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.works == nil {
		w.works = map[client.ObjectKey][]client.ObjectKey{}
	}
	if !slices.Contains(w.works[binding], work) {
		w.works[binding] = append(w.works[binding], work)
	}
}

func (w *createdWorks) of(binding client.ObjectKey) []client.ObjectKey {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.works[binding])
}

func (w *createdWorks) forget(binding client.ObjectKey, works ...client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if rest := slices.DeleteFunc(w.works[binding], func(work client.ObjectKey) bool { return slices.Contains(works, work) }); len(rest) > 0 {
		w.works[binding] = rest
	} else {
		delete(w.works, binding)
	}
}

// worksOf returns a binding's Works, once the cache shows this process's writes to them. It gets each Work through the
// client, because a list through the client would wait for the writes of all other bindings too.
func (c *Controller) worksOf(ctx context.Context, binding client.ObjectKey) (map[string]*workv1alpha1.Work, error) {
	keys := c.created.of(binding)
	listed, err := hub.WorksOf(ctx, c.Hub.Cache, binding)
	if err != nil || len(keys)+len(listed) == 0 {
		return listed, err
	}
	for _, work := range listed {
		keys = append(keys, client.ObjectKeyFromObject(work))
	}
	var work workv1alpha1.Work
	for _, key := range keys {
		if err := c.Hub.Client.Get(ctx, key, &work, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	c.created.forget(binding, keys...)
	return hub.WorksOf(ctx, c.Hub.Cache, binding)
}
