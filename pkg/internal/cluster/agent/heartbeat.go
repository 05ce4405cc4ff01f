package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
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

// greetAgain is how long the manager has to answer before the greeting is sent again.
const greetAgain = 5 * time.Second

// openLinkAfterGreeting switches the controllers' link on each time the hub is reachable and its manager has answered a greeting.
// A hub that comes back may have been restored from a backup. Its old Works must not arrive before the pause that the manager then sets.
func (s *session) openLinkAfterGreeting(ctx context.Context) error {
	for s.reach.await(ctx) == nil && ctx.Err() == nil {
		if up, epochCtx := s.reach.state(); up {
			s.holdLinkOpen(ctx, epochCtx)
		}
	}
	return nil
}

func (s *session) holdLinkOpen(ctx, epochCtx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(epochCtx, cancel)()
	if !s.greet(ctx) {
		return
	}
	s.link.set(true)
	defer s.link.set(false)
	if m := s.supervisor.Running(s.Cluster); m != nil {
		log.FromContext(ctx).Info("The hub answers again")
		m.HubReturned()
	}
	<-ctx.Done()
}

// greet reports whether the manager answered before ctx ended. The answer comes in the same write as any pause.
func (s *session) greet(ctx context.Context) bool {
	greeting, warned := rand.Text(), false
	var sent time.Time
	for ok := true; ok; ok = loop.Sleep(ctx, s.Clock, 100*time.Millisecond) {
		var memberObject v1alpha1.Member
		if s.cache.Get(ctx, s.memberObjectKey(), &memberObject, client.UnsafeDisableDeepCopy) != nil {
			continue
		}
		if memberObject.Annotations[v1alpha1.GreetedAnnotation] == greeting {
			return true
		}
		if s.Clock.Since(sent) < greetAgain {
			continue
		}
		err := s.report(ctx, v1alpha1.MemberStatus{Greeting: greeting})
		if !warned && (err != nil || !sent.IsZero()) {
			warned = true
			log.FromContext(ctx).Info("Waiting for navarch-manager before following the hub: check that it runs", "error", err)
		}
		sent = s.Clock.Now()
	}
	return false
}

// report writes the parts of the Member's status that are set.
func (s *session) report(ctx context.Context, status v1alpha1.MemberStatus) error {
	key := s.memberObjectKey()
	memberObject := &v1alpha1.Member{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	patch := client.MergeFrom(memberObject.DeepCopy())
	memberObject.Status = status
	return s.hub.Status().Patch(ctx, memberObject, patch)
}
