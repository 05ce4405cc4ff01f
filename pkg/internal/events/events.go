// Package events records Kubernetes events without letting them become most of the hub's writes.
package events

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/reference"
)

// MaxMessageBytes bounds a message in an event or a condition.
const MaxMessageBytes = 1024

// Recorder is safe for concurrent use.
type Recorder struct {
	scheme  *runtime.Scheme
	gate    *gate
	newLane func() record.EventRecorder

	mu sync.Mutex
	// A lane sends one event at a time. Each reason for a warning has its own, so that a flood of one delays no other.
	lanes map[string]record.EventRecorder
}

// New records until ctx ends.
func New(ctx context.Context, client typedcorev1.CoreV1Interface, scheme *runtime.Scheme) *Recorder {
	return &Recorder{scheme: scheme, gate: newGate(), lanes: map[string]record.EventRecorder{}, newLane: func() record.EventRecorder {
		return newBroadcaster(ctx, client).NewRecorder(scheme, corev1.EventSource{Component: "navarch"})
	}}
}

func newBroadcaster(ctx context.Context, client typedcorev1.CoreV1Interface) record.EventBroadcaster {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		LRUCacheSize: 1024,
		// By default an object's events share one budget, and chatter of one reason would silence the others.
		SpamKeyFunc: func(event *corev1.Event) string { return subject(&event.InvolvedObject) + event.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.Events("")})
	return broadcaster
}

func (r *Recorder) lane(kind, reason string) record.EventRecorder {
	if kind == corev1.EventTypeNormal {
		reason = ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lanes[reason] == nil {
		r.lanes[reason] = r.newLane()
	}
	return r.lanes[reason]
}

// Success reports that something went well. In a burst most are dropped: the status says the same.
func (r *Recorder) Success(reason, message string, objects ...runtime.Object) {
	r.record(corev1.EventTypeNormal, reason, message, objects)
}

// Warning reports a failure.
func (r *Recorder) Warning(reason, message string, objects ...runtime.Object) {
	r.record(corev1.EventTypeWarning, reason, message, objects)
}

func (r *Recorder) record(kind, reason, message string, objects []runtime.Object) {
	if r.gate.spent(time.Now(), kind, reason) {
		return
	}
	message = Clip(message)
	for _, object := range objects {
		ref, err := reference.GetReference(r.scheme, object)
		if err != nil {
			panic(fmt.Sprintf("an event's subject must be in the scheme: %v", err))
		}
		if r.gate.admit(time.Now(), ref, kind, reason, message) {
			r.lane(kind, reason).Event(ref, kind, reason, message)
		}
	}
}

// Clip shortens a message that quotes too much. It keeps the end too, where API servers say what is wrong.
func Clip(message string) string {
	if len(message) <= MaxMessageBytes {
		return message
	}
	const half = MaxMessageBytes/2 - 3
	return strings.ToValidUTF8(message[:half]+" … "+message[len(message)-half:], "")
}
