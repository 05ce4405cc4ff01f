package diagnosis

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// Warning is the part of a member's warning event that a cache keeps.
type Warning struct {
	namespace, name, resourceVersion string

	About names.Ref
	// Cause is zero for an event that explains nothing. The fields below it and About are then empty too.
	Cause interpreter.Cause
	uid   types.UID
	last  time.Time
}

var volumeName = regexp.MustCompile(`for volume ("[a-z0-9.-]+")`)

// OfEvent reads a warning event.
func OfEvent(event *corev1.Event) *Warning {
	w := &Warning{namespace: event.Namespace, name: event.Name, resourceVersion: event.ResourceVersion}
	about, volume := event.InvolvedObject, "a volume"
	if match := volumeName.FindStringSubmatch(event.Message); match != nil {
		volume = "the volume " + match[1]
	}
	switch reason := event.Reason; {
	case reason == interpreter.ReasonFailedCreate:
		w.Cause = interpreter.RefusalCause(event.Message)
	// A timeout only repeats another warning, or is a passing delay of the kubelet's cache.
	case reason == "FailedMount" && !strings.Contains(event.Message, "timed out waiting for the condition"):
		w.Cause = interpreter.NewCause(reason, withDetail(volume+" cannot be mounted", event.Message))
	case reason == "FailedAttachVolume":
		w.Cause = interpreter.NewCause(reason, volume+" cannot be attached to the Pod's Node")
	case reason == "FailedCreatePodSandBox":
		w.Cause = interpreter.NewCause(reason, "the Node cannot set up a Pod's sandbox or network")
	case reason == "ProvisioningFailed":
		w.Cause = interpreter.NewCause(reason, withDetail("no volume can be made for the claim "+about.Name, event.Message))
	default:
		return w
	}
	// An event may claim to be about an object in another namespace, which its author may have no rights in.
	w.About, w.uid = names.NewRef(about.GroupVersionKind().GroupKind(), event.Namespace, about.Name), about.UID
	times := []time.Time{event.CreationTimestamp.Time, event.LastTimestamp.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	w.last = slices.MaxFunc(times, time.Time.Compare)
	return w
}

// GetObjectMeta builds the metadata that an informer needs.
func (w *Warning) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: w.namespace, Name: w.name, ResourceVersion: w.resourceVersion}
}

// GetObjectKind implements runtime.Object.
func (*Warning) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. A Warning is never changed, so it is its own copy.
func (w *Warning) DeepCopyObject() runtime.Object { return w }
