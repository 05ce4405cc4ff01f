package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/version"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

const (
	repository = "ghcr.io/navarch-io/navarch"
	// enrolmentAnnotation is on the agent's Pod template, so that a new enrolment starts new Pods.
	enrolmentAnnotation = "navarch.io/enrolment"
)

var imageTag = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// CheckDeploy fails if an agent of this name exists and does not belong to this hub.
func (a Account) CheckDeploy(ctx context.Context) error {
	deployment := &appsv1.Deployment{ObjectMeta: a.meta()}
	if err := a.Member.Get(ctx, client.ObjectKeyFromObject(deployment), deployment); err != nil {
		return a.Member.Explain(client.IgnoreNotFound(err))
	}
	if !slices.Contains(users(deployment), a.HubID) {
		return fmt.Errorf("the member has a Deployment %s/%s that this hub's join did not make: for an agent that a chart runs add --enrolment-out FILE, and beside another hub's choose another --cluster-namespace",
			a.Namespace, a.Name())
	}
	return nil
}

// Deploy runs the agent under the account, which Grant has made. charts/navarch-agent makes the same.
// If image is empty, it keeps an image that was chosen earlier, or else uses that of this release. It reports whether a new Pod starts.
func (a Account) Deploy(ctx context.Context, hubKubeconfig []byte, image string) (starts bool, err error) {
	var generation int64
	err = a.grantInNamespace(ctx, []rbacv1.PolicyRule{
		{Verbs: []string{"get", "update"}, APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{bootstrap.CredentialName(a.Cluster)}},
		{Verbs: []string{"get", "update"}, APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, ResourceNames: []string{a.Name()}},
		{Verbs: []string{"create"}, APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}},
	}, a.subjects(a.Name()))
	if err != nil {
		return false, err
	}
	enrolment, deployment := &corev1.Secret{ObjectMeta: a.meta()}, &appsv1.Deployment{ObjectMeta: a.meta()}
	for _, part := range []struct {
		object client.Object
		fill   func()
	}{
		// The Secrets are created here, so that a narrowed agent needs no right to create Secrets, and so that Revoke removes them.
		{a.credential(), func() {}},
		{&coordinationv1.Lease{ObjectMeta: a.meta()}, func() {}},
		{enrolment, func() { enrolment.Data = map[string][]byte{"kubeconfig": hubKubeconfig} }},
		{deployment, func() {
			if generation = deployment.Generation; deployment.ResourceVersion == "" {
				deployment.Spec = a.deploymentSpec()
			}
			// The rest is left as it is, with any changes that the member's owner has made.
			template := &deployment.Spec.Template
			names.Annotate(template, enrolmentAnnotation, fmt.Sprintf("%.8x", sha256.Sum256(hubKubeconfig)))
			for i := range template.Spec.Containers {
				if container := &template.Spec.Containers[i]; container.Name == "agent" {
					container.Image = chooseImage(image, container.Image, version.String())
				}
			}
		}},
	} {
		if err := a.ensure(ctx, part.object, part.fill); err != nil {
			return false, err
		}
	}
	return deployment.Generation != generation, nil
}

func (a Account) credential() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: bootstrap.CredentialName(a.Cluster)}}
}

func chooseImage(given, present, release string) string {
	switch {
	case given != "":
		return given
	case present != "" && !strings.HasPrefix(present, repository+":"):
		return present
	case imageTag.MatchString(release):
		return repository + ":" + release
	}
	return repository + ":latest"
}

func (a Account) podLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "navarch-agent", "app.kubernetes.io/instance": a.Cluster}
}

func (a Account) deploymentSpec() appsv1.DeploymentSpec {
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(8081)}},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures,
		}
	}
	// The agent may be what delivers the add-ons that remove these taints. It must still leave a Node that is being drained.
	tolerations := toleration.Offered(v1alpha1.TolerationSpec{WellKnown: []v1alpha1.TaintSet{
		v1alpha1.ControlPlane, v1alpha1.Uninitialized, v1alpha1.NotReady, v1alpha1.NetworkUnavailable, v1alpha1.Pressure,
	}})
	return appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: a.podLabels()},
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: a.podLabels()}, Spec: corev1.PodSpec{
			ServiceAccountName: a.Name(), EnableServiceLinks: new(false), Tolerations: tolerations,
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65532)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Volumes: []corev1.Volume{{Name: "hub", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: a.Name()}}}},
			Containers: []corev1.Container{{
				Name: "agent", Command: []string{"/usr/local/bin/navarch-manager", "agent"},
				Args: []string{
					"--cluster-name=" + a.Cluster, "--cluster-namespace=" + a.Namespace, "--hub-kubeconfig=/etc/navarch/hub/kubeconfig",
					"--metrics-bind-address=:8080", "--health-probe-bind-address=:8081",
				},
				// A million bytes for each MiB is 95% of the limit, which leaves room for memory outside Go's heap.
				Env: []corev1.EnvVar{
					{Name: "MEMORY_LIMIT_MIB", ValueFrom: &corev1.EnvVarSource{
						ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory", Divisor: resource.MustParse("1Mi")},
					}},
					{Name: "GOMEMLIMIT", Value: "$(MEMORY_LIMIT_MIB)000000"},
				},
				Ports:         []corev1.ContainerPort{{Name: "metrics", ContainerPort: 8080}},
				VolumeMounts:  []corev1.VolumeMount{{Name: "hub", MountPath: "/etc/navarch/hub", ReadOnly: true}},
				LivenessProbe: probe("/healthz", 10, 9), ReadinessProbe: probe("/readyz", 2, 3),
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
				}},
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		}},
	}
}

// Trouble returns the last message of an agent that has exited, or why its Pod does not start. It returns "" if nothing is known.
func (a Account) Trouble(ctx context.Context) string {
	var pods corev1.PodList
	if a.Member.List(ctx, &pods, client.InNamespace(a.Namespace), client.MatchingLabels(a.podLabels())) != nil {
		return ""
	}
	for _, pod := range slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return !p.DeletionTimestamp.IsZero() }) {
		for _, container := range pod.Status.ContainerStatuses {
			for _, exit := range []*corev1.ContainerStateTerminated{container.State.Terminated, container.LastTerminationState.Terminated} {
				if exit != nil {
					words := strings.TrimSpace(exit.Message)
					return words[strings.LastIndex(words, "\n")+1:]
				}
			}
			if waiting := container.State.Waiting; waiting != nil {
				return waiting.Message
			}
		}
	}
	return ""
}
