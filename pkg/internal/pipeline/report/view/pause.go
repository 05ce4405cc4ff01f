package view

import (
	"context"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// pauses holds the pause of the whole hub. unread is true if the user may not read it.
type pauses struct {
	all    *v1alpha1.Pause
	unread bool
}

func readPauses(ctx context.Context, api *server.Server) pauses {
	all, err := pause.OfHub(ctx, api)
	return pauses{all: all, unread: err != nil}
}

// of describes a member's pause, or is empty. For a user who may not read the hub's pause, it uses the Cluster's condition.
func (p pauses) of(cluster *clusterv1alpha1.Cluster) string {
	if stop := pause.Of(cluster, p.all); stop != nil {
		return pause.Describe(stop)
	}
	if condition := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionPaused); condition != nil && p.unread {
		return condition.Message
	}
	return ""
}

// markMembers notes on each copy whether its member is paused or not ready. A copy with nothing to change would not show either.
func markMembers(ctx context.Context, api *server.Server, copies []Copy) error {
	var clusters clusterv1alpha1.ClusterList
	if err := api.List(ctx, &clusters); err != nil {
		return ignoreForbidden(err)
	}
	paused := readPauses(ctx, api)
	for _, cluster := range hub.Pointers(clusters.Items) {
		if i := slices.IndexFunc(copies, func(c Copy) bool { return c.Name == cluster.Name }); i >= 0 {
			copies[i].Paused, copies[i].memberNotReady = paused.of(cluster) != "", !isReady(cluster)
		}
	}
	return nil
}
