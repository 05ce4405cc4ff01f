package works

import (
	"context"
	"slices"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
)

// unseen has, by binding, the Works that it is being given and that the cache may not list under it yet. The zero value is ready.
type unseen struct {
	mu    sync.Mutex
	works map[client.ObjectKey][]client.ObjectKey
}

func (u *unseen) expect(binding, work client.ObjectKey) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.works == nil {
		u.works = map[client.ObjectKey][]client.ObjectKey{}
	}
	if !slices.Contains(u.works[binding], work) {
		u.works[binding] = append(u.works[binding], work)
	}
}

func (u *unseen) of(binding client.ObjectKey) []client.ObjectKey {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.works[binding])
}

func (u *unseen) forget(binding client.ObjectKey, works ...client.ObjectKey) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if rest := slices.DeleteFunc(u.works[binding], func(work client.ObjectKey) bool { return slices.Contains(works, work) }); len(rest) > 0 {
		u.works[binding] = rest
	} else {
		delete(u.works, binding)
	}
}

// worksOf returns a binding's Works, once the cache has our writes to them.
// A list through the client would wait for every Work that is being written, and so put each binding behind all the others.
func (c *Controller) worksOf(ctx context.Context, binding client.ObjectKey) (map[string]*workv1alpha1.Work, error) {
	keys := c.unseen.of(binding)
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
	c.unseen.forget(binding, keys...)
	return hub.WorksOf(ctx, c.Hub.Cache, binding)
}
