package member

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/diagnosis"
)

// maxShapes bounds the table of shared shapes. When it is cleared, later Pods only share less memory.
const maxShapes = 4096

// Pod is the part of an unfinished Pod that the cache keeps.
type Pod struct {
	Namespace, Name, ResourceVersion string

	Node string
	*PodShape
	Terminating bool
	// Cards lists the shared GPUs that the Pod was given.
	Cards string
	// Unscheduled is set for a Pod that waits for a Node. It has the Pod's UID, owners and scheduling constraints.
	Unscheduled *corev1.Pod
	// Refusal is set while the scheduler has no Node for it.
	Refusal *Refusal
	// Trouble is set while the Pod is not ready.
	Trouble *diagnosis.Trouble
}

// PodShape is what the Pods of one owner usually have in common. Pods with the same shape share one value, to save memory.
type PodShape struct {
	Requests corev1.ResourceList
	Asks     []vgpu.Ask
	// Owner is the controller, or nil.
	Owner *metav1.OwnerReference
	// Deployment is the name of the owning ReplicaSet's Deployment, if the ReplicaSet's name shows it.
	Deployment string
	// Revision is the hash of the Pod template of its Deployment or StatefulSet.
	Revision string
}

// Refusal says why the scheduler found no Node for a Pod, and since when.
type Refusal struct {
	Since   time.Time
	Message string
}

// GetObjectMeta builds the metadata that an informer needs, so that each Pod does not have to store a whole ObjectMeta.
func (p *Pod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, ResourceVersion: p.ResourceVersion}
}

// GetObjectKind implements runtime.Object.
func (*Pod) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. A Pod is never changed, so it is its own copy.
func (p *Pod) DeepCopyObject() runtime.Object { return p }

type podTrimmer struct {
	mu     sync.Mutex
	shapes map[string]*PodShape
}

func (k *podTrimmer) trim(pod *corev1.Pod) *Pod {
	kept := &Pod{
		Namespace: unique.Make(pod.Namespace).Value(), Name: pod.Name, ResourceVersion: pod.ResourceVersion, Node: unique.Make(pod.Spec.NodeName).Value(),
		PodShape: k.shapeOf(pod), Terminating: !pod.DeletionTimestamp.IsZero(), Cards: pod.Annotations[vgpu.PodAnnotation],
	}
	kept.Trouble = diagnosis.OfPod(pod, kept.Revision)
	if pod.Spec.NodeName != "" || len(pod.Spec.SchedulingGates) > 0 || kept.Terminating {
		return kept
	}
	kept.Unscheduled = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, OwnerReferences: pod.OwnerReferences},
		Spec:       corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations},
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			kept.Refusal = &Refusal{Since: c.LastTransitionTime.Time, Message: unique.Make(c.Message).Value()}
			if kept.Refusal.Since.IsZero() {
				kept.Refusal.Since = pod.CreationTimestamp.Time
			}
		}
	}
	return kept
}

func (k *podTrimmer) shapeOf(pod *corev1.Pod) *PodShape {
	// A Pod that is being resized holds the larger of its two sizes.
	options := resource.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}
	shape := &PodShape{Requests: resource.PodRequests(pod, options), Asks: vgpu.AsksOf(&pod.Spec), Owner: metav1.GetControllerOf(pod)}
	shape.Revision = pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] + pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	key := []string{shape.Revision}
	if owner := shape.Owner; owner != nil {
		name, cut := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		if cut && owner.Kind == "ReplicaSet" {
			shape.Deployment = name
		}
		key = append(key, string(owner.UID), owner.Kind, owner.Name, shape.Deployment)
	}
	for _, name := range slices.Sorted(maps.Keys(shape.Requests)) {
		quantity := shape.Requests[name]
		key = append(key, string(name), quantity.String())
	}
	joined := strings.Join(key, " ")

	k.mu.Lock()
	defer k.mu.Unlock()
	if known := k.shapes[joined]; known != nil && slices.Equal(known.Asks, shape.Asks) {
		return known
	}
	if k.shapes == nil || len(k.shapes) >= maxShapes {
		k.shapes = map[string]*PodShape{}
	}
	k.shapes[joined] = shape
	return shape
}

// MaxOwners is how many owner references are followed from a Pod to find its workload.
const MaxOwners = 4

// Owners finds the controllers of the objects between Pods and their workloads, which no cache holds.
// It caches the answers of this round and the previous one. The zero value is ready, and is not safe for concurrent use.
type Owners struct {
	now, last map[types.UID]*metav1.OwnerReference
}

// NextRound starts a new round, and drops the answers that the last round did not use.
func (o *Owners) NextRound() { o.now, o.last = nil, o.now }

// Of returns an object's controller, or nil if it has none.
func (o *Owners) Of(ctx context.Context, m *Member, namespace string, object *metav1.OwnerReference) (*metav1.OwnerReference, error) {
	owner, known := o.now[object.UID]
	if !known {
		owner, known = o.last[object.UID]
	}
	versions := m.Catalog.Latest().Kinds[schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()]
	if !known {
		if len(versions) == 0 || !versions[0].Namespaced {
			return nil, nil
		}
		live, err := m.Metadata.Resource(versions[0].GroupVersionResource).Namespace(namespace).Get(ctx, object.Name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			owner = metav1.GetControllerOf(live)
		}
	}
	if o.now == nil {
		o.now = map[types.UID]*metav1.OwnerReference{}
	}
	o.now[object.UID] = owner
	return owner, nil
}
