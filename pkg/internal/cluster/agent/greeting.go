package agent

import (
	"context"
	"crypto/rand"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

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
		var projection v1alpha1.Member
		if s.cache.Get(ctx, s.projectionKey(), &projection, client.UnsafeDisableDeepCopy) != nil {
			continue
		}
		if projection.Annotations[v1alpha1.GreetedAnnotation] == greeting {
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
	key := s.projectionKey()
	projection := &v1alpha1.Member{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	patch := client.MergeFrom(projection.DeepCopy())
	projection.Status = status
	return s.hub.Status().Patch(ctx, projection, patch)
}
