// Package events records Kubernetes events without letting them become most of the hub's writes.
package events

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/reference"
	"k8s.io/utils/lru"
)

// MaxMessageBytes bounds a message in an event or a condition.
const MaxMessageBytes = 1024

// Recorder is safe for concurrent use.
type Recorder struct {
	scheme  *runtime.Scheme
	limiter *limiter
	send    func(object *corev1.ObjectReference, kind, reason, message string)
}

// Divert returns a Recorder that passes each event to send in place of writing it. send must not block.
func Divert(scheme *runtime.Scheme, send func(object *corev1.ObjectReference, kind, reason, message string)) *Recorder {
	return &Recorder{scheme: scheme, limiter: newLimiter(), send: send}
}

// New returns a Recorder that writes events until ctx ends.
func New(ctx context.Context, client typedcorev1.CoreV1Interface, scheme *runtime.Scheme) *Recorder {
	var mu sync.Mutex
	// A broadcaster writes one event at a time. Each reason for a warning has its own, so that a flood of one reason does not delay another.
	queues := map[string]record.EventRecorder{}
	return Divert(scheme, func(object *corev1.ObjectReference, kind, reason, message string) {
		queue := reason
		if kind == corev1.EventTypeNormal {
			queue = ""
		}
		mu.Lock()
		defer mu.Unlock()
		if queues[queue] == nil {
			queues[queue] = newBroadcaster(ctx, client).NewRecorder(scheme, corev1.EventSource{Component: "navarch"})
		}
		queues[queue].Event(object, kind, reason, message)
	})
}

func newBroadcaster(ctx context.Context, client typedcorev1.CoreV1Interface) record.EventBroadcaster {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		LRUCacheSize: 1024,
		// By default all events of an object share one budget, so many events of one reason would silence the others.
		SpamKeyFunc: func(event *corev1.Event) string { return subject(&event.InvolvedObject) + event.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.Events("")})
	return broadcaster
}

// Success reports that something went well. In a burst most of these are dropped, because the status says the same.
func (r *Recorder) Success(reason, message string, objects ...runtime.Object) {
	r.record(corev1.EventTypeNormal, reason, message, objects)
}

// Warning reports a failure.
func (r *Recorder) Warning(reason, message string, objects ...runtime.Object) {
	r.record(corev1.EventTypeWarning, reason, message, objects)
}

func (r *Recorder) record(kind, reason, message string, objects []runtime.Object) {
	message = Clip(message)
	for _, object := range objects {
		ref, err := reference.GetReference(r.scheme, object)
		if err != nil {
			panic(fmt.Sprintf("an event's subject must be in the scheme: %v", err))
		}
		if r.limiter.allow(time.Now(), ref, kind, reason, message) {
			r.send(ref, kind, reason, message)
		}
	}
}

// Clip shortens a long message. It keeps the end as well as the start, because API servers say what is wrong at the end.
func Clip(message string) string {
	if len(message) <= MaxMessageBytes {
		return message
	}
	const half = MaxMessageBytes/2 - 3
	return strings.ToValidUTF8(message[:half]+" … "+message[len(message)-half:], "")
}

// repeatAfter is how long a repeat of an event on the same object is dropped.
const repeatAfter = 5 * time.Minute

// The hub counts as busy while successes come faster than calmRate a second, once calmBurst of them have come.
// After a burst of any size, it is calm again within a second.
const calmRate, calmBurst = 20, 100

// limiter decides which events are worth a write. Each reason has its own budget, so that one cannot crowd out another.
// A success needs no budget while the hub is calm.
type limiter struct {
	mu      sync.Mutex
	recent  *lru.Cache
	budgets map[string]*rate.Limiter
	// load is a leaky bucket, as it was at loadAt. Successes fill it even if they are dropped, so that a long burst never looks calm.
	load   float64
	loadAt time.Time
}

func newLimiter() *limiter {
	return &limiter{recent: lru.New(4096), budgets: map[string]*rate.Limiter{}}
}

func (l *limiter) allow(now time.Time, object *corev1.ObjectReference, kind, reason, message string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := subject(object) + reason + message
	if last, ok := l.recent.Get(key); ok && now.Sub(last.(time.Time)) < repeatAfter {
		return false
	}
	budget := l.budgets[kind+reason]
	if budget == nil {
		budget = rate.NewLimiter(0.3, 8)
		if kind == corev1.EventTypeWarning {
			budget = rate.NewLimiter(20, 500)
		}
		l.budgets[kind+reason] = budget
	}
	calm := kind == corev1.EventTypeNormal && l.addLoad(now) <= calmBurst
	if !calm && !budget.AllowN(now, 1) {
		return false
	}
	l.recent.Add(key, now)
	return true
}

func (l *limiter) addLoad(now time.Time) float64 {
	drained := max(0, now.Sub(l.loadAt).Seconds()) * calmRate
	l.load, l.loadAt = min(max(0, l.load-drained)+1, calmBurst+calmRate), now
	return l.load
}

// subject identifies an object. A binding that was written by hand may name its template without a UID.
func subject(object *corev1.ObjectReference) string {
	return strings.Join([]string{string(object.UID), object.Kind, object.Namespace, object.Name, ""}, "/")
}
