// Package capacity writes a member's Node and resource summary to its Cluster.
package capacity

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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
	err := m.OnNode(func(before, after *corev1.Node) {
		if before == nil || after == nil || usable(before) != usable(after) {
			nodesChanged.Store(true)
		}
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
	cluster.Status.NodeSummary, cluster.Status.ResourceSummary = Summarize(m.AllNodes(), m.AllPods(), cluster.Spec.ResourceModels)
	if equality.Semantic.DeepEqual(before.Status, cluster.Status) {
		return nil
	}
	return m.Hub.Client.Status().Patch(ctx, cluster, client.MergeFrom(before))
}
