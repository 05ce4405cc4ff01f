// Package clusterprofile publishes each member as a SIG Multicluster ClusterProfile.
package clusterprofile

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	inventory "sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

func init() { utilruntime.Must(inventory.AddToScheme(hub.Scheme)) }

// Controller reconciles ClusterProfiles by their member's name.
type Controller struct {
	Hub *hub.View
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("profile", 2, c.Hub.Clock)
	err := loop.Watch(ctx, c.Hub.Cache, &inventory.ClusterProfile{}, func(e loop.Event[*inventory.ClusterProfile]) {
		if e.Object.Namespace == v1alpha1.SystemNamespace {
			queue.EnqueueEvent(e.Initial, e.Object.Name)
		}
	})
	// The CRD may be another program's, in a version that we do not know. That must not stop the manager.
	if meta.IsNoMatchError(err) {
		log.FromContext(ctx).Info("No ClusterProfiles are published, as the hub does not serve " + inventory.GroupVersion.String())
		return queue.Runner(c.reconcile), nil
	}
	return queue.Runner(c.reconcile), errors.Join(err,
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if e.Edited() || e.Old.Status.KubernetesVersion != e.New.Status.KubernetesVersion || health(e.Old) != health(e.New) {
				queue.EnqueueEvent(e.Initial, e.Object.Name)
			}
		}),
		c.Hub.Clusters.WatchSecrets(ctx, func(cluster string, initial bool) {
			if !initial {
				queue.Enqueue(cluster)
			}
		}))
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	stored := &inventory.ClusterProfile{}
	if err := c.Hub.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: name}, stored); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	exists := stored.UID != ""
	if exists && stored.Spec.ClusterManager.Name != manager {
		return reconcile.Result{}, nil
	}
	cluster, err := c.Hub.Clusters.Get(ctx, name)
	switch leaving := cluster == nil || !cluster.DeletionTimestamp.IsZero(); {
	case err != nil || leaving && !exists:
		return reconcile.Result{}, err
	case leaving:
		return reconcile.Result{}, client.IgnoreNotFound(c.Hub.Client.Delete(ctx, stored, client.Preconditions{UID: &stored.UID}))
	}
	secret, err := member.SecretOf(ctx, c.Hub.Live, cluster)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("reading the member's CA: %w", err)
	}

	wanted := publish(stored, cluster, []byte(member.SettingsOf(cluster, secret).CA))
	status := wanted.Status
	if !exists {
		err = c.Hub.Client.Create(ctx, wanted)
	} else if !equality.Semantic.DeepEqual(stored.ObjectMeta, wanted.ObjectMeta) || stored.Spec != wanted.Spec {
		err = c.Hub.Client.Update(ctx, wanted)
	}
	if err != nil || equality.Semantic.DeepEqual(stored.Status, status) {
		return reconcile.Result{}, err
	}
	wanted.Status = status
	return reconcile.Result{}, c.Hub.Client.Status().Update(ctx, wanted)
}

// manager is Navarch's name as a cluster manager and as an access provider.
const manager = "navarch"

// maxValue is the schema's limit on a property.
const maxValue = 1024

// publish returns what a stored profile, which may be empty, becomes. It holds nothing that changes while a member is
// well, such as its free capacity, and leaves other programs' conditions alone.
func publish(stored *inventory.ClusterProfile, cluster *clusterv1alpha1.Cluster, authority []byte) *inventory.ClusterProfile {
	p := stored.DeepCopy()
	p.Namespace, p.Name = v1alpha1.SystemNamespace, cluster.Name
	p.Labels = labels.Merge(cluster.Labels, labels.Set{inventory.LabelClusterManagerKey: manager})
	p.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: clusterv1alpha1.GroupVersion.String(), Kind: "Cluster", Name: cluster.Name, UID: cluster.UID, Controller: new(true),
	}}
	p.Spec = inventory.ClusterProfileSpec{DisplayName: cluster.Name, ClusterManager: inventory.ClusterManager{Name: manager}}

	p.Status.Version.Kubernetes = cluster.Status.KubernetesVersion
	meta.SetStatusCondition(&p.Status.Conditions, health(cluster))
	p.Status.Properties = nil
	for _, property := range []inventory.Property{
		{Name: "cluster.clusterset.k8s.io", Value: cluster.Spec.ID},
		{Name: corev1.LabelTopologyRegion, Value: cluster.Spec.Region},
		{Name: "navarch.io/zones", Value: strings.Join(cluster.Spec.Zones, ",")},
		{Name: "navarch.io/provider", Value: cluster.Spec.Provider},
		{Name: "navarch.io/sync-mode", Value: string(cluster.Spec.SyncMode)},
	} {
		if property.Value != "" && utf8.RuneCountInString(property.Value) <= maxValue {
			p.Status.Properties = append(p.Status.Properties, property)
		}
	}
	p.Status.AccessProviders = nil
	if cluster.Spec.APIEndpoint != "" && cluster.Spec.SyncMode != clusterv1alpha1.Pull {
		p.Status.AccessProviders = []inventory.AccessProvider{{Name: manager, Cluster: clientcmdv1.Cluster{
			Server: cluster.Spec.APIEndpoint, CertificateAuthorityData: certificates(authority),
		}}}
	}
	return p
}

// health leaves out the Cluster's message, which can change with every probe of a member that is down.
func health(cluster *clusterv1alpha1.Cluster) metav1.Condition {
	ready := cmp.Or(meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady),
		&metav1.Condition{Status: metav1.ConditionUnknown, Reason: "NotProbed"})
	return metav1.Condition{
		Type: inventory.ClusterConditionControlPlaneHealthy, Status: ready.Status, Reason: ready.Reason, Message: "as the Ready condition of the Cluster says",
	}
}

// certificates returns only the certificates of a bundle, because the bundle comes from a Secret and may contain a key by mistake.
func certificates(bundle []byte) (public []byte) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			public = append(public, pem.EncodeToMemory(block)...)
		}
	}
	return public
}
