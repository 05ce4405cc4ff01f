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

	"github.com/navarch-io/navarch/pkg/internal/enrol"
	"github.com/navarch-io/navarch/pkg/internal/version"
)

const (
	// redial is the time between heartbeats while they fail.
	redial = time.Second
	// dismissal is how long the hub must turn the agent away before it stops. An API server that has just started knows no roles.
	dismissal = 5 * time.Second
)

var errNotLeading = errors.New("the leader Lease in the member has lapsed, so another agent may be speaking for it")

// beat renews the Lease on the hub until ctx ends or the agent's rights do, and sets reach by how that goes.
func (s *session) beat(ctx context.Context) error {
	logger, accepted := log.FromContext(ctx), time.Now()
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
			accepted = time.Now()
		} else if s.reach.cutOff() && time.Since(accepted) > dismissal {
			return fmt.Errorf("the hub has withdrawn the agent's rights: %w", err)
		}
		changed, pause := s.reach.set(err == nil), s.Period
		if err != nil {
			pause = min(pause, redial)
		}
		if changed && err != nil {
			accepted = time.Now()
			logger.Error(err, "Cut off from the hub: repairing drift from what was last known, and deleting nothing")
		}
		if err != nil && !answered(err) {
			// Frees the watches and writes that wait on a dead connection.
			s.hub.hangUp()
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		case <-s.reach.doubt:
			rested(ctx, min(pause, redial)/4)
		}
	}
}

func (s *session) renewLease(ctx context.Context) error {
	host, _ := os.Hostname()
	lease := enrol.Lease(s.Cluster)
	patch := client.MergeFrom(lease.DeepCopy())
	lease.Spec.HolderIdentity = enrol.Holder(host, version.String())
	lease.Spec.LeaseDurationSeconds, lease.Spec.RenewTime = new(int32(math.Ceil(s.LeaseDuration.Seconds()))), new(metav1.NowMicro())
	return s.hub.Patch(ctx, lease, patch)
}
