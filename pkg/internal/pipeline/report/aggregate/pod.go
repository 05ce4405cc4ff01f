package aggregate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func pod(template *corev1.Pod, before corev1.PodStatus, members []member[corev1.PodStatus], totals Totals) corev1.PodStatus {
	status := corev1.PodStatus{QOSClass: before.QOSClass}
	status.Phase = worstPhase(members, func(s corev1.PodStatus) corev1.PodPhase { return s.Phase },
		corev1.PodPending, corev1.PodFailed, corev1.PodUnknown, corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded)
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(totals.Now)}
	if len(members) > 0 {
		ready.Status = corev1.ConditionTrue
	}
	for _, m := range members {
		status.ContainerStatuses = append(status.ContainerStatuses, containers(m.Cluster, m.Status.ContainerStatuses)...)
		status.InitContainerStatuses = append(status.InitContainerStatuses, containers(m.Cluster, m.Status.InitContainerStatuses)...)
		if !slices.ContainsFunc(m.Status.Conditions, isReady) {
			ready.Status = corev1.ConditionFalse
		}
		if m.Unknown && status.Phase != corev1.PodFailed {
			status.Phase = corev1.PodUnknown
		}
	}
	if template.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		status.ContainerStatuses = withoutRevived(status.ContainerStatuses, before.ContainerStatuses)
		status.InitContainerStatuses = withoutRevived(status.InitContainerStatuses, before.InitContainerStatuses)
	}
	for _, condition := range before.Conditions {
		if condition.Type == ready.Type && condition.Status == ready.Status {
			ready = condition
		}
	}
	status.Conditions = []corev1.PodCondition{ready}
	return status
}

// containers prefixes each name with its member, because the API server treats entries with the same name as one container.
func containers(cluster string, own []corev1.ContainerStatus) (statuses []corev1.ContainerStatus) {
	for _, container := range own {
		statuses = append(statuses, corev1.ContainerStatus{Name: cluster + "/" + container.Name, Ready: container.Ready, State: container.State})
	}
	return statuses
}

// withoutRevived handles a Pod that a member has created again. The API server does not let a terminated
// container run again, so its entry is removed in one write and added in the next.
func withoutRevived(after, before []corev1.ContainerStatus) []corev1.ContainerStatus {
	return slices.DeleteFunc(after, func(is corev1.ContainerStatus) bool {
		return is.State.Terminated == nil &&
			slices.ContainsFunc(before, func(was corev1.ContainerStatus) bool { return was.Name == is.Name && was.State.Terminated != nil })
	})
}
