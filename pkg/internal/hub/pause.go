package hub

import (
	"context"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/pause"
)

// Pause returns what stops writes to a member, or nil.
func (v *View) Pause(ctx context.Context, name string) (*v1alpha1.Pause, error) {
	cluster, err := v.Cluster(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case cluster == nil:
		// It may have been forced out to keep it from being written, and its controllers take a moment to stop.
		return &v1alpha1.Pause{Reason: "it has left the fleet"}, nil
	}
	return pause.OfMember(ctx, v.Cache, cluster)
}
