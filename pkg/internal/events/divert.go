package events

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
)

// Divert returns a Recorder that hands each event worth a write to take, which must not block.
func Divert(scheme *runtime.Scheme, take func(object *corev1.ObjectReference, kind, reason, message string)) *Recorder {
	return &Recorder{scheme: scheme, gate: newGate(), lanes: map[string]record.EventRecorder{}, newLane: func() record.EventRecorder { return diversion{take: take} }}
}

// diversion has the one method that a Recorder calls.
type diversion struct {
	record.EventRecorder
	take func(object *corev1.ObjectReference, kind, reason, message string)
}

func (d diversion) Event(object runtime.Object, kind, reason, message string) {
	d.take(object.(*corev1.ObjectReference), kind, reason, message)
}
