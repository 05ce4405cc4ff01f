package view

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pause"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// pauses is the hub's pause, as far as the user may read it.
type pauses struct {
	all    *v1alpha1.Pause
	unread bool
}

func readPauses(ctx context.Context, api *server.Server) pauses {
	all, err := pause.OfHub(ctx, api)
	return pauses{all: all, unread: err != nil}
}

// of describes a member's pause, or is empty. A tenant learns of the hub's from the Cluster's condition.
func (p pauses) of(cluster *clusterv1alpha1.Cluster) string {
	if stop := pause.Of(cluster, p.all); stop != nil {
		return pause.Describe(stop)
	}
	if condition := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionPaused); condition != nil && p.unread {
		return condition.Message
	}
	return ""
}

// markPaused says which of an object's members are paused, as one that has nothing to change would not show it.
func markPaused(ctx context.Context, api *server.Server, members []Copy) error {
	var clusters clusterv1alpha1.ClusterList
	if err := api.List(ctx, &clusters); err != nil {
		return ignoreForbidden(err)
	}
	stops, paused := readPauses(ctx, api), map[string]bool{}
	for i := range clusters.Items {
		paused[clusters.Items[i].Name] = stops.of(&clusters.Items[i]) != ""
	}
	for i := range members {
		members[i].Paused = paused[members[i].Name]
	}
	return nil
}
