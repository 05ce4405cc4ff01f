// Package capacity writes a member's Node and resource summary to its Cluster.
package capacity

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/member"
)

// Options say how often the summary follows Pods. Nodes that come and go are followed within a second.
type Options struct {
	Period time.Duration
}

// Run is a member.Controller.
func (o Options) Run(ctx context.Context, m *member.Member) error {
	var nodesChanged atomic.Bool
	_, err := m.Nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { nodesChanged.Store(true) },
		DeleteFunc: func(any) { nodesChanged.Store(true) },
		UpdateFunc: func(before, after any) {
			if usable(before.(*corev1.Node)) != usable(after.(*corev1.Node)) {
				nodesChanged.Store(true)
			}
		},
	})
	if err != nil {
		return err
	}
	tick := time.NewTicker(min(o.Period, 500*time.Millisecond))
	defer tick.Stop()
	var published time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		if !m.Online() || !m.Nodes.HasSynced() || !m.Pods.HasSynced() || !nodesChanged.Swap(false) && time.Since(published) < o.Period {
			continue
		}
		published = time.Now()
		if err := publish(ctx, m); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Writing the Cluster's capacity")
		}
	}
}

func publish(ctx context.Context, m *member.Member) error {
	cluster, err := m.Cluster(ctx)
	if err != nil {
		return err
	}
	before := cluster.DeepCopy()
	cluster.Status.NodeSummary, cluster.Status.ResourceSummary = Summarize(
		contents[*corev1.Node](m.Nodes), contents[*member.Pod](m.Pods), cluster.Spec.ResourceModels)
	if equality.Semantic.DeepEqual(before.Status, cluster.Status) {
		return nil
	}
	return m.Hub.Client.Status().Patch(ctx, cluster, client.MergeFrom(before))
}

func contents[T any](informer cache.SharedIndexInformer) []T {
	stored := informer.GetStore().List()
	typed := make([]T, len(stored))
	for i, object := range stored {
		typed[i] = object.(T)
	}
	return typed
}
