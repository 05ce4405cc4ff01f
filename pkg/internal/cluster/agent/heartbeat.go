package agent

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/version"
)

const (
	// redial is the time between heartbeats while they fail.
	redial = time.Second
	// refusalGracePeriod is how long the hub must refuse the agent before it stops. An API server that has just started knows no roles.
	refusalGracePeriod = 5 * time.Second
)

var errNotLeading = errors.New("the leader Lease in the member has lapsed, so another agent may be speaking for it")

// heartbeat renews the Lease on the hub until ctx ends or the agent loses its rights. It switches reach on and off by the result.
func (s *session) heartbeat(ctx context.Context) error {
	logger, accepted := log.FromContext(ctx), s.Clock.Now()
	for {
		err := errNotLeading
		if s.leads() {
			// The manager makes a missing Lease again.
			err = client.IgnoreNotFound(s.renewLease(ctx))
		}
		if ctx.Err() != nil {
			return nil
		}
		if !refused(err) {
			accepted = s.Clock.Now()
		} else if s.reach.cutOff() && s.Clock.Since(accepted) > refusalGracePeriod {
			return fmt.Errorf("the hub has withdrawn the agent's rights: %w", err)
		}
		changed, delay := s.reach.set(err == nil), s.Period
		if err != nil {
			delay = min(delay, redial)
		}
		if changed && err != nil {
			accepted = s.Clock.Now()
			logger.Error(err, "Cut off from the hub: repairing drift from what was last known, and deleting nothing")
		}
		if err != nil && !answered(err) {
			// This frees the watches and writes that wait on a dead connection.
			s.hub.disconnect()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.Clock.After(delay):
		case <-s.reach.checkNow:
			loop.Sleep(ctx, s.Clock, min(delay, redial)/4)
		}
	}
}

func (s *session) renewLease(ctx context.Context) error {
	host, _ := os.Hostname()
	lease := bootstrap.Lease(s.Cluster)
	patch := client.MergeFrom(lease.DeepCopy())
	lease.Spec.HolderIdentity = bootstrap.Holder(host, version.String())
	lease.Spec.LeaseDurationSeconds, lease.Spec.RenewTime = new(int32(math.Ceil(s.LeaseDuration.Seconds()))), new(metav1.NewMicroTime(s.Clock.Now()))
	return s.hub.Patch(ctx, lease, patch)
}
