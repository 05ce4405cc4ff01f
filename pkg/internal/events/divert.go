package events

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
)

// Divert returns a Recorder that passes each event to take in place of writing it. take must not block.
func Divert(scheme *runtime.Scheme, take func(object *corev1.ObjectReference, kind, reason, message string)) *Recorder {
	return &Recorder{scheme: scheme, limiter: newLimiter(), senders: map[string]record.EventRecorder{}, newSender: func() record.EventRecorder { return callbackRecorder{take: take} }}
}

// callbackRecorder implements only Event, which is the one method that a Recorder calls.
type callbackRecorder struct {
	record.EventRecorder
	take func(object *corev1.ObjectReference, kind, reason, message string)
}

func (d callbackRecorder) Event(object runtime.Object, kind, reason, message string) {
	d.take(object.(*corev1.ObjectReference), kind, reason, message)
}
