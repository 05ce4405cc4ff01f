package clusterprofile

import (
	"cmp"
	"encoding/pem"
	"strings"
	"unicode/utf8"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	inventory "sigs.k8s.io/cluster-inventory-api/apis/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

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
