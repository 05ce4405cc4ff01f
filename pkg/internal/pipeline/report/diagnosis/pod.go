// Package diagnosis finds the cause of a copy's trouble in its Pods (pod.go) and in the member's events (warning.go).
//
// A cause is stored on the hub, where tenants read it. So it leaves out what changes from one try to the next, and never quotes a
// container, its runtime or a volume driver, whose text may hold secrets.
package diagnosis

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// slowAfter is how long a Pod may take over one step of starting or stopping before that is reported.
const slowAfter = time.Minute

// ReasonCrashLoop is the reason for a container that keeps exiting.
const ReasonCrashLoop = "CrashLoopBackOff"

const (
	reasonImagePull    = "ImagePullBackOff"
	reasonCreating     = "ContainerCreating"
	reasonNotScheduled = "NotScheduled"
)

// Trouble is why one Pod is not ready.
type Trouble struct {
	Cause interpreter.Cause
	// Due is zero for a failure. For a step that healthy Pods also go through, it is when the step has taken too long.
	Due time.Time

	name    string
	uid     types.UID
	created time.Time
	// revision tells the Pods of one version of a workload from those of another.
	revision string
	// claims are the PersistentVolumeClaims that the Pod may be waiting for.
	claims []string
}

// OfPod returns the trouble of an unfinished Pod of a revision, or nil if the Pod is ready.
func OfPod(pod *corev1.Pod, revision string) *Trouble {
	if conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
		return nil
	}
	t := &Trouble{name: pod.Name, uid: pod.UID, created: pod.CreationTimestamp.Time, revision: revision}
	t.Cause, t.Due = causeOf(pod)
	if t.Cause.Reason == reasonNotScheduled || t.Cause.Reason == corev1.PodReasonUnschedulable && strings.Contains(t.Cause.Message, "PersistentVolumeClaim") {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				t.claims = append(t.claims, volume.PersistentVolumeClaim.ClaimName)
			}
		}
	}
	return t
}

func causeOf(pod *corev1.Pod) (cause interpreter.Cause, due time.Time) {
	slow := func(since time.Time, reason, message string) (interpreter.Cause, time.Time) {
		if since.IsZero() {
			since = pod.CreationTimestamp.Time
		}
		return interpreter.NewCause(reason, message), since.Add(slowAfter)
	}
	if pod.DeletionTimestamp != nil {
		return slow(pod.DeletionTimestamp.Time, "Terminating", "a Pod has not stopped within its grace period")
	}
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, container := range containers {
		if cause := containerFailure(pod, container); cause.Reason != "" {
			return cause, time.Time{}
		}
	}
	scheduled, unreadySince := conditionOf(pod, corev1.PodScheduled), conditionOf(pod, corev1.PodReady).LastTransitionTime.Time
	switch {
	case scheduled.Status == corev1.ConditionFalse && scheduled.Reason == corev1.PodReasonUnschedulable:
		message, _, _ := strings.Cut(scheduled.Message, " preemption: ")
		return interpreter.NewCause(scheduled.Reason, strings.ReplaceAll(message, pod.Name+"-", "POD-")), time.Time{}
	case len(pod.Spec.SchedulingGates) > 0:
		return slow(time.Time{}, corev1.PodReasonSchedulingGated, "a Pod waits for the scheduling gate "+pod.Spec.SchedulingGates[0].Name)
	case pod.Spec.NodeName == "":
		return slow(time.Time{}, reasonNotScheduled, "the scheduler "+pod.Spec.SchedulerName+" has not given a Pod a Node")
	case !slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Running != nil || c.State.Terminated != nil }):
		return slow(scheduled.LastTransitionTime.Time, reasonCreating, "a Pod has not started its containers")
	}
	for i, container := range containers {
		switch running := container.State.Running; {
		case container.Ready || running == nil:
		case i < len(pod.Status.InitContainerStatuses):
			return slow(running.StartedAt.Time, "PodInitializing", "init container "+container.Name+" is still running")
		default:
			since := slices.MaxFunc([]time.Time{unreadySince, running.StartedAt.Add(startupTime(specOf(pod, container.Name))), pod.CreationTimestamp.Time}, time.Time.Compare)
			return slow(since, "ContainersNotReady", "container "+container.Name+" is running, but does not pass its probes")
		}
	}
	return slow(unreadySince, "PodNotReady", "a Pod is not ready, although none of its containers has failed: check its Node and its readiness gates")
}

// startupTime is how long the author expects a container to take before it is ready.
func startupTime(container corev1.Container) time.Duration {
	var seconds int64
	if probe := container.StartupProbe; probe != nil {
		seconds = int64(probe.InitialDelaySeconds) + int64(probe.FailureThreshold)*int64(probe.PeriodSeconds)
	}
	if probe := container.ReadinessProbe; probe != nil {
		seconds += int64(probe.InitialDelaySeconds)
	}
	return min(time.Duration(seconds), 24*60*60) * time.Second
}

// missingConfig matches the parts of the kubelet's messages that name a missing ConfigMap, Secret or key, or a wrong user. They hold no values.
var missingConfig = regexp.MustCompile(`(configmap|secret|storageclass\.storage\.k8s\.io) "[\w.-]+" not found|couldn't find key [\w.-]+ in (ConfigMap|Secret) [\w./-]+|` +
	`references non-existent (config|secret) key: [\w.-]+|has runAsNonRoot and image (will run as root|has non-numeric user)`)

// pullErrors put a registry's answer in our own words. The answer itself may hold a signed URL.
var pullErrors = []struct {
	answer *regexp.Regexp
	words  string
}{
	{regexp.MustCompile(`(?i)unauthorized|denied|forbidden|no basic auth`), ": the registry refuses access"},
	{regexp.MustCompile(`(?i)not found|manifest unknown`), ": it is not found"},
	{regexp.MustCompile(`(?i)too ?many ?requests`), ": the registry limits the rate of pulls"},
	{regexp.MustCompile(`(?i)no such host|i/o timeout|connection refused|x509:`), ": the registry cannot be reached"},
}

func containerFailure(pod *corev1.Pod, container corev1.ContainerStatus) interpreter.Cause {
	var waiting corev1.ContainerStateWaiting
	if container.State.Waiting != nil {
		waiting = *container.State.Waiting
	}
	subject := "container " + container.Name
	switch image := cmp.Or(specOf(pod, container.Name).Image, container.Image); waiting.Reason {
	case "", reasonCreating, "PodInitializing", ReasonCrashLoop:
	// The kubelet switches between these with each try.
	case reasonImagePull, "ErrImagePull", "RegistryUnavailable":
		message := fmt.Sprintf("%s cannot pull the image %q", subject, image)
		for _, known := range pullErrors {
			if known.answer.MatchString(strings.ReplaceAll(waiting.Message, image, "")) {
				return interpreter.NewCause(reasonImagePull, message+known.words)
			}
		}
		return interpreter.NewCause(reasonImagePull, message)
	case "InvalidImageName", "ErrImageNeverPull":
		return interpreter.NewCause(waiting.Reason, fmt.Sprintf("%s cannot use the image %q", subject, image))
	case "RunContainerError", "PostStartHookError":
		waiting.Reason = ReasonCrashLoop
	default:
		return interpreter.NewCause(waiting.Reason, withDetail(subject+" cannot be started", waiting.Message))
	}
	exit := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	if waiting.Reason != ReasonCrashLoop && !betweenCrashes(pod, container) {
		return interpreter.Cause{}
	}
	message := subject + " keeps exiting"
	if exit != nil {
		message += fmt.Sprintf(" with code %d", exit.ExitCode)
		if slices.Contains([]string{"OOMKilled", "StartError", "ContainerCannotRun"}, exit.Reason) {
			message += " (" + exit.Reason + ")"
		}
	}
	return interpreter.NewCause(ReasonCrashLoop, message)
}

// betweenCrashes recognises a crash loop in the moments when the kubelet does not call it one: the container runs again, or has just exited.
func betweenCrashes(pod *corev1.Pod, container corev1.ContainerStatus) bool {
	if container.Ready {
		return false
	}
	if exit := container.State.Terminated; exit != nil {
		return container.RestartCount > 0 && (exit.ExitCode != 0 || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && pod.Status.Phase == corev1.PodRunning)
	}
	// If the Pod became unready long after the last exit, the exit is not why.
	last := container.LastTerminationState.Terminated
	return last != nil && container.RestartCount > 1 && !conditionOf(pod, corev1.PodReady).LastTransitionTime.After(last.FinishedAt.Add(slowAfter))
}

// withDetail adds to our own words the part of a member's message that is safe to quote, if it has one.
func withDetail(words, message string) string {
	if detail := missingConfig.FindString(message); detail != "" {
		return words + ": " + detail
	}
	return words
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return &corev1.PodCondition{}
}

func specOf(pod *corev1.Pod, name string) corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return containers[i]
		}
	}
	return corev1.Container{}
}
