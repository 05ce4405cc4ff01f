package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// podsPerOwner is how many Pods each ReplicaSet has.
const podsPerOwner = 20

func nodeName(i int) string { return fmt.Sprintf("node-%05d.zone-%d.example", i, i%3) }

func uidOf(i int) types.UID { return types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", i)) }

func node(i int) *corev1.Node {
	name, room := nodeName(i), corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("32"), corev1.ResourceMemory: resource.MustParse("128Gi"), corev1.ResourcePods: resource.MustParse("110"),
		corev1.ResourceEphemeralStorage: resource.MustParse("200Gi"), "hugepages-1Gi": resource.MustParse("0"), "hugepages-2Mi": resource.MustParse("0"),
	}
	n := &corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: uidOf(i), ResourceVersion: "1", Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelInstanceTypeStable: "large",
			corev1.LabelTopologyRegion: "north", corev1.LabelTopologyZone: fmt.Sprint("zone-", i%3), "pool": fmt.Sprint("pool-", i%5),
		}},
		Spec:   corev1.NodeSpec{ProviderID: "example:///" + name},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for image := range 25 {
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("registry.example/image-%d@sha256:%064d", image, image)}})
	}
	return n
}

func pod(i, nodes int) *corev1.Pod {
	owner := i / podsPerOwner
	app, hash := fmt.Sprint("service-", owner), fmt.Sprintf("%010x", owner)
	container := corev1.Container{Name: "app", Image: "registry.example/" + app, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(fmt.Sprint(100*(1+owner%9), "m")), corev1.ResourceMemory: resource.MustParse(fmt.Sprint(256*(1+owner%7), "Mi")),
	}}}
	for variable := range 15 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", variable), Value: fmt.Sprintf("%040d", variable)})
	}
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: fmt.Sprint("team-", owner%100), Name: fmt.Sprintf("%s-%s-%06d", app, hash, i), UID: uidOf(i), ResourceVersion: "1",
			Labels:          map[string]string{"app": app, "pod-template-hash": hash},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: uidOf(owner), Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: nodeName(i % nodes), Containers: []corev1.Container{container}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

// churn replaces the oldest Pods.
func (s *standIn) churn(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range count {
		s.publish("pods", watch.Deleted, pod(s.oldestPod, s.nodes))
		s.publish("pods", watch.Added, pod(s.oldestPod+s.pods, s.nodes))
		s.oldestPod++
	}
}
