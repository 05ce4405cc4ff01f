package events

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/navarch-io/navarch/pkg/internal/loop"
)

// tardy lets a change reach its members before the hub is told how well its first steps went.
type tardy struct {
	record.EventSink
	stopped <-chan struct{}
}

func (t *tardy) Create(event *corev1.Event) (*corev1.Event, error) {
	t.wait(event)
	return t.EventSink.Create(event)
}

func (t *tardy) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	t.wait(event)
	return t.EventSink.Patch(event, patch)
}

func (t *tardy) wait(event *corev1.Event) {
	if event.Type == corev1.EventTypeNormal {
		select {
		case <-t.stopped:
		case <-time.After(min(loop.Transit, time.Until(event.LastTimestamp.Add(loop.Transit)))):
		}
	}
}
