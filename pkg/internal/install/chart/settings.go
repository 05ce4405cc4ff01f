// Package chart is the Go code behind the chart. It maintains the keys, certificates and settings that a release keeps on its host
// cluster.
package chart

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// The components' names, which their workloads, Services and Secrets share. They are fixed, so a namespace holds one release.
const (
	Etcd              = "navarch-etcd"
	APIServer         = "navarch-apiserver"
	ControllerManager = "navarch-controller-manager"
	Manager           = "navarch-manager"
)

const (
	settingsName = "navarch-settings"
	// Dedicated is the value of Settings.Hub when the chart runs the hub.
	Dedicated = "dedicated"
)

// Settings are what the chart's values mean for the programs. They are read from the host, not from flags,
// so that the Pods of two revisions agree during an upgrade.
type Settings struct {
	// Hub is dedicated, existing or host.
	Hub string `json:"hub"`
	// EtcdMembers is 0 if the chart runs no etcd.
	EtcdMembers int32 `json:"etcdMembers"`
	// ExternalEtcd is the prefix of the data in an external etcd.
	ExternalEtcd string `json:"externalEtcd"`
	// Replicas is the number of replicas of each component other than etcd.
	Replicas int32 `json:"replicas"`
	// KeepData is false if the keys are to go with etcd's volumes at uninstall.
	KeepData   bool            `json:"keepData"`
	ExtraNames []string        `json:"extraNames"`
	Lifetime   metav1.Duration `json:"lifetime"`
	// CASecret names the user's own authority, if there is one.
	CASecret string `json:"caSecret"`
}

// ReadSettings reads the settings of the release in a namespace of the host.
func ReadSettings(ctx context.Context, host client.Reader, namespace string) (Settings, error) {
	var stored corev1.ConfigMap
	var settings Settings
	err := host.Get(ctx, client.ObjectKey{Namespace: namespace, Name: settingsName}, &stored)
	if apierrors.IsNotFound(err) {
		return settings, fmt.Errorf("the chart is not installed in the namespace %s (it has no ConfigMap %s): choose the host cluster with --kubeconfig and --context, and the namespace with -n", namespace, settingsName)
	}
	if err == nil {
		err = yaml.Unmarshal([]byte(stored.Data["settings.yaml"]), &settings)
	}
	if err != nil {
		return settings, fmt.Errorf("reading the ConfigMap %s/%s: %w", namespace, settingsName, err)
	}
	return settings, nil
}
