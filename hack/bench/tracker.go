package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
)

// sighting is what the tracker keeps of a Deployment.
type sighting struct {
	image string
	ready int32
	// readyAt is when ready last changed.
	readyAt time.Time
}

// tracker follows one namespace's Deployments in one server.
type tracker struct {
	mu      sync.Mutex
	changed *sync.Cond
	held    map[string]sighting
}

func track(ctx context.Context, c *cluster, namespace string) *tracker {
	t := &tracker{held: map[string]sighting{}}
	t.changed = sync.NewCond(&t.mu)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.AppsV1().RESTClient(), "deployments", namespace, fields.Everything()),
		ObjectType:    &appsv1.Deployment{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { t.see(object.(*appsv1.Deployment)) },
			UpdateFunc: func(_, object any) { t.see(object.(*appsv1.Deployment)) },
			DeleteFunc: func(object any) {
				if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
					t.update(func() { delete(t.held, name.Name) })
				}
			},
		},
	})
	go informer.RunWithContext(ctx)
	return t
}

func (t *tracker) see(d *appsv1.Deployment) {
	t.update(func() {
		now := sighting{image: d.Spec.Template.Spec.Containers[0].Image, ready: d.Status.ReadyReplicas, readyAt: time.Now()}
		if before := t.held[d.Name]; before.ready == now.ready {
			now.readyAt = before.readyAt
		}
		t.held[d.Name] = now
	})
}

func (t *tracker) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	t.changed.Broadcast()
}

// await calls done at every change, so it must be quick.
func (t *tracker) await(ctx context.Context, done func(map[string]sighting) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { t.update(func() {}) })()
	t.mu.Lock()
	defer t.mu.Unlock()
	for !done(t.held) {
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for Deployments, with %d there: %w", len(t.held), ctx.Err())
		}
		t.changed.Wait()
	}
	return nil
}
