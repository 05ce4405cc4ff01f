package member

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/resource"
)

// Pod is what is kept of an unfinished Pod.
type Pod struct {
	metav1.ObjectMeta
	Node     string
	Requests corev1.ResourceList
	// Unscheduled, for a Pod that waits for a Node, has its UID, its owners and what limits where it may go.
	Unscheduled *corev1.Pod
}

func podInformer(client kubernetes.Interface) cache.SharedIndexInformer {
	informer := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
	})
	utilruntime.Must(informer.SetTransform(func(object any) (any, error) {
		pod, ok := object.(*corev1.Pod)
		if !ok {
			return object, nil
		}
		kept := &Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion},
			Node:       pod.Spec.NodeName, Requests: resource.PodRequests(pod, resource.PodResourcesOptions{}),
		}
		if pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && pod.DeletionTimestamp.IsZero() {
			kept.Unscheduled = &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, OwnerReferences: pod.OwnerReferences},
				Spec:       corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations},
			}
		}
		return kept, nil
	}))
	return informer
}

// AllPods is AllNodes for Pods.
func (m *Member) AllPods() []*Pod { return contents[*Pod](m.Pods) }

// OnPod is OnNode for Pods.
func (m *Member) OnPod(listener func(before, after *Pod)) error {
	_, err := onChange(m.Pods, listener)
	return err
}
