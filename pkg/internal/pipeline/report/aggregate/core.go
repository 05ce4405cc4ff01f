package aggregate

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func service(template *corev1.Service, _ corev1.ServiceStatus, members []member[corev1.ServiceStatus], _ Totals) corev1.ServiceStatus {
	var status corev1.ServiceStatus
	if template.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return status
	}
	for _, m := range members {
		for _, entry := range m.Status.LoadBalancer.Ingress {
			// An old member leaves this empty. The hub would default it, and we would then rewrite the status for ever.
			if entry.IP != "" && entry.IPMode == nil {
				entry.IPMode = new(corev1.LoadBalancerIPModeVIP)
			}
			status.LoadBalancer.Ingress = append(status.LoadBalancer.Ingress, entry)
		}
	}
	status.LoadBalancer.Ingress = distinct(status.LoadBalancer.Ingress, func(e corev1.LoadBalancerIngress) string { return e.Hostname + "/" + e.IP })
	return status
}

func ingress(_ *networkingv1.Ingress, _ networkingv1.IngressStatus, members []member[networkingv1.IngressStatus], _ Totals) networkingv1.IngressStatus {
	var entries []networkingv1.IngressLoadBalancerIngress
	for _, m := range members {
		entries = append(entries, m.Status.LoadBalancer.Ingress...)
	}
	entries = distinct(entries, func(e networkingv1.IngressLoadBalancerIngress) string { return e.Hostname + "/" + e.IP })
	return networkingv1.IngressStatus{LoadBalancer: networkingv1.IngressLoadBalancerStatus{Ingress: entries}}
}

func distinct[E any](entries []E, key func(E) string) []E {
	slices.SortStableFunc(entries, func(a, b E) int { return cmp.Compare(key(a), key(b)) })
	return slices.CompactFunc(entries, func(a, b E) bool { return key(a) == key(b) })
}

// worstPhase returns the first phase in order that any member is in. A member with no report counts as pending, and so does having no member.
func worstPhase[S any, P ~string](members []member[S], phase func(S) P, pending P, order ...P) P {
	for _, candidate := range order {
		if slices.ContainsFunc(members, func(m member[S]) bool { return cmp.Or(phase(m.Status), pending) == candidate }) {
			return candidate
		}
	}
	return pending
}

func persistentVolume(_ *corev1.PersistentVolume, before corev1.PersistentVolumeStatus, members []member[corev1.PersistentVolumeStatus], _ Totals) corev1.PersistentVolumeStatus {
	phase := worstPhase(members, func(s corev1.PersistentVolumeStatus) corev1.PersistentVolumePhase { return s.Phase },
		corev1.VolumePending, corev1.VolumeFailed, corev1.VolumePending, corev1.VolumeAvailable, corev1.VolumeBound, corev1.VolumeReleased)
	if phase == before.Phase {
		return before
	}
	return corev1.PersistentVolumeStatus{Phase: phase}
}

func volumeClaim(_ *corev1.PersistentVolumeClaim, _ corev1.PersistentVolumeClaimStatus, members []member[corev1.PersistentVolumeClaimStatus], _ Totals) corev1.PersistentVolumeClaimStatus {
	return corev1.PersistentVolumeClaimStatus{
		Phase: worstPhase(members, func(s corev1.PersistentVolumeClaimStatus) corev1.PersistentVolumeClaimPhase { return s.Phase },
			corev1.ClaimPending, corev1.ClaimLost, corev1.ClaimPending, corev1.ClaimBound),
	}
}

func disruptionBudget(budget *policyv1.PodDisruptionBudget, before policyv1.PodDisruptionBudgetStatus, members []member[policyv1.PodDisruptionBudgetStatus], totals Totals) policyv1.PodDisruptionBudgetStatus {
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: before.ObservedGeneration, DisruptedPods: map[string]metav1.Time{}}
	for _, m := range members {
		status.CurrentHealthy += m.Status.CurrentHealthy
		status.DesiredHealthy += m.Status.DesiredHealthy
		status.ExpectedPods += m.Status.ExpectedPods
		status.DisruptionsAllowed += m.Status.DisruptionsAllowed
		for name, at := range m.Status.DisruptedPods {
			status.DisruptedPods[m.Cluster+"/"+name] = at
		}
	}
	if observedByAll(members, totals) {
		status.ObservedGeneration = budget.Generation
	}
	return status
}

func autoscaler(_ *autoscalingv2.HorizontalPodAutoscaler, _ autoscalingv2.HorizontalPodAutoscalerStatus, members []member[autoscalingv2.HorizontalPodAutoscalerStatus], _ Totals) autoscalingv2.HorizontalPodAutoscalerStatus {
	var status autoscalingv2.HorizontalPodAutoscalerStatus
	for _, m := range members {
		status.CurrentReplicas += m.Status.CurrentReplicas
		status.DesiredReplicas += m.Status.DesiredReplicas
	}
	return status
}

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
