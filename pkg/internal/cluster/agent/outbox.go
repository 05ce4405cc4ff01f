package agent

import (
	"context"
	"crypto/rand"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

const (
	// outboxSize bounds the events that wait for the hub. Successes may fill only half of it.
	outboxSize = 500
	// batchDelay is how long an event waits for others to share its write.
	batchDelay = time.Second
)

type outbox chan *v1alpha1.AgentEvent

func (o outbox) add(object *corev1.ObjectReference, kind, reason, message string) {
	if kind != corev1.EventTypeWarning && len(o) > outboxSize/2 {
		return
	}
	about := corev1.ObjectReference{APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
	select {
	case o <- &v1alpha1.AgentEvent{Object: about, Type: kind, Reason: reason, Message: message}:
	default:
	}
}

// sendEvents leaves events in the Member's status, for the manager to record.
func (s *session) sendEvents(ctx context.Context) error {
	for {
		batch := &v1alpha1.EventBatch{ID: rand.Text()}
		select {
		case <-ctx.Done():
			return nil
		case first := <-s.outbox:
			batch.Items = append(batch.Items, *first)
		}
		loop.Sleep(ctx, s.Clock, batchDelay)
		for len(s.outbox) > 0 && len(batch.Items) < v1alpha1.MaxAgentEvents {
			batch.Items = append(batch.Items, *<-s.outbox)
		}
		for s.link.await(ctx) == nil {
			err := s.report(ctx, v1alpha1.MemberStatus{Events: batch})
			if apierrors.IsInvalid(err) {
				log.FromContext(ctx).Error(err, "Sending events")
			}
			if err == nil || apierrors.IsInvalid(err) || !loop.Sleep(ctx, s.Clock, batchDelay) {
				break
			}
		}
	}
}
