package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/install/etcd"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

const (
	restoreSuffix    = "-restore"
	receiveContainer = "receive"
)

// restorePods returns one Pod for each etcd member, which reads a snapshot from standard input and restores the member's data from it. The
// Pods are based on etcd's own Pod, so they have its images, user, tolerations and volumes.
func restorePods(set *appsv1.StatefulSet, snapshot etcd.Snapshot, now time.Time) ([]*corev1.Pod, error) {
	containers := map[string]corev1.Container{}
	for _, container := range set.Spec.Template.Spec.Containers {
		containers[container.Name] = container
	}
	server, upkeep := containers["etcd"], containers[upkeepContainer]
	var cluster string
	for _, arg := range server.Args {
		if value, found := strings.CutPrefix(arg, "--initial-cluster="); found {
			cluster = value
		}
	}
	if cluster == "" || upkeep.Image == "" {
		return nil, fmt.Errorf("the StatefulSet %s differs from the one that the chart makes: use the same release of navarch as the chart", set.Name)
	}
	mounts := slices.DeleteFunc(slices.Concat(server.VolumeMounts, upkeep.VolumeMounts), func(mount corev1.VolumeMount) bool {
		return mount.MountPath != etcd.DataVolume && mount.MountPath != etcd.SnapshotVolume
	})
	step := func(name string, like corev1.Container, command ...string) corev1.Container {
		return corev1.Container{
			Name: name, Command: command, VolumeMounts: mounts, Resources: server.Resources, Stdin: name == receiveContainer, StdinOnce: name == receiveContainer,
			Image: like.Image, ImagePullPolicy: like.ImagePullPolicy, SecurityContext: like.SecurityContext, TerminationMessagePolicy: like.TerminationMessagePolicy,
		}
	}

	var pods []*corev1.Pod
	for peer := range strings.SplitSeq(cluster, ",") {
		member, url, _ := strings.Cut(peer, "=")
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: set.Namespace, Name: member + restoreSuffix, Labels: maps.Clone(set.Spec.Template.Labels), Annotations: set.Spec.Template.Annotations,
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: set.Name, UID: set.UID}},
			},
			Spec: *set.Spec.Template.Spec.DeepCopy(),
		}
		pod.Labels[componentLabel] = "restore"
		pod.Spec.RestartPolicy, pod.Spec.TopologySpreadConstraints, pod.Spec.Volumes = corev1.RestartPolicyNever, nil, nil
		pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
		for _, claim := range set.Spec.VolumeClaimTemplates {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + member},
			}})
		}
		pod.Spec.InitContainers = []corev1.Container{
			step(receiveContainer, upkeep, managerProgram, "etcd", "receive"),
			step("etcdutl", server, "/usr/local/bin/etcdutl", "snapshot", "restore", path.Join(etcd.SnapshotVolume, etcd.Incoming),
				"--data-dir="+path.Join(etcd.DataVolume, etcd.Restored), "--name="+member, "--initial-cluster="+cluster, "--initial-advertise-peer-urls="+url,
				// A new token makes a new cluster, which a member that was left out cannot join.
				fmt.Sprintf("--initial-cluster-token=restored-%d", now.Unix()),
				fmt.Sprintf("--bump-revision=%d", snapshot.Bump(now)), "--mark-compacted"),
		}
		pod.Spec.Containers = []corev1.Container{step("swap", upkeep, managerProgram, "etcd", "swap")}
		pods = append(pods, pod)
	}
	return pods, nil
}

// claims returns the volume claims of a restore Pod, as the StatefulSet would create them.
func (r *restoring) claims(pod *corev1.Pod) (all []*corev1.PersistentVolumeClaim) {
	for _, template := range r.etcd.Spec.VolumeClaimTemplates {
		all = append(all, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: template.Name + "-" + strings.TrimSuffix(pod.Name, restoreSuffix), Labels: maps.Clone(r.etcd.Spec.Selector.MatchLabels)},
			Spec:       *template.Spec.DeepCopy(),
		})
	}
	return all
}

// restoreMember runs one restore Pod. If the Pod fails, it is kept so that the user can read its logs.
func (r *restoring) restoreMember(ctx context.Context, pod *corev1.Pod) error {
	if err := r.remove(ctx, pod); err != nil {
		return err
	}
	// A StatefulSet without replicas does not replace a claim that was deleted.
	for _, claim := range r.claims(pod) {
		if err := client.IgnoreAlreadyExists(r.Create(ctx, claim)); err != nil {
			return err
		}
	}
	if err := r.Create(ctx, pod); err != nil {
		return err
	}
	err := r.follow(ctx, pod, "it to start", func() bool {
		return slices.ContainsFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == receiveContainer && s.State.Running != nil })
	})
	if err != nil {
		return err
	}
	snapshot, err := r.backup.Open(snapshotFile)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	// Asking for output keeps the connection open until the container has read everything.
	err = r.stream(ctx, pod.Name, "attach", &corev1.PodAttachOptions{Container: receiveContainer, Stdin: true, Stdout: true},
		snapshot, io.Discard, nil)
	if err != nil {
		return fmt.Errorf("sending the snapshot: %w", err)
	}
	if err := r.follow(ctx, pod, "it to finish", func() bool { return pod.Status.Phase == corev1.PodSucceeded }); err != nil {
		return err
	}
	return r.remove(ctx, pod)
}

// follow keeps pod up to date until done, and says what holds it up.
func (r *restoring) follow(ctx context.Context, pod *corev1.Pod, what string, done func() bool) error {
	var printed string
	return await(ctx, what, func(ctx context.Context) (bool, error) {
		if err := r.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil {
			return false, err
		}
		trouble := printer.Plain(podProblem(pod))
		if pod.Status.Phase == corev1.PodFailed {
			return false, errors.New(trouble)
		}
		if trouble != "" && trouble != printed {
			printed = trouble
			fmt.Fprintln(r.out, " ", trouble)
		}
		return done(), nil
	})
}

func podProblem(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if end := status.State.Terminated; end != nil && end.ExitCode != 0 {
			return fmt.Sprintf("%s failed (%s): %s", status.Name, end.Reason, end.Message)
		}
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Message
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return condition.Message
		}
	}
	return pod.Status.Message
}

func (r *restoring) remove(ctx context.Context, pod *corev1.Pod) error {
	if err := r.Delete(ctx, pod); err != nil {
		return client.IgnoreNotFound(err)
	}
	return await(ctx, "it to go", func(ctx context.Context) (bool, error) {
		err := r.Get(ctx, client.ObjectKeyFromObject(pod), &corev1.Pod{})
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
