package member

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/resource"
)

func nodeInformer(client kubernetes.Interface) cache.SharedIndexInformer {
	informer := coreinformers.NewNodeInformer(client, 0, nil)
	utilruntime.Must(informer.SetTransform(func(object any) (any, error) {
		node, ok := object.(*corev1.Node)
		if !ok {
			return object, nil
		}
		stripped := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion},
			Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable},
			Status:     corev1.NodeStatus{Allocatable: node.Status.Allocatable},
		}
		if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
			stripped.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: node.Status.Conditions[i].Status}}
		}
		return stripped, nil
	}))
	return informer
}

// NodeReady reports whether a Node's Ready condition is True.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Pod is what is kept of an unfinished Pod.
type Pod struct {
	metav1.ObjectMeta
	Node     string
	Requests corev1.ResourceList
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
		return &Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion},
			Node:       pod.Spec.NodeName, Requests: resource.PodRequests(pod, resource.PodResourcesOptions{}),
		}, nil
	}))
	return informer
}
