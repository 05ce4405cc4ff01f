// Package bootstrap defines who a member's agent is on the hub, what it may do there, and how it gets its certificate.
package bootstrap

import (
	"crypto/rand"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// crds/admission/agents.yaml repeats these names, so change both together.
const (
	userPrefix  = "navarch:agent:"
	groupPrefix = "system:bootstrappers:"
)

// Pulls reports whether a Cluster, which may be nil, is served by an agent.
func Pulls(cluster *clusterv1alpha1.Cluster) bool {
	return cluster != nil && cluster.Spec.SyncMode == clusterv1alpha1.Pull
}

// NewUser generates a user name for a member's agent. A certificate cannot be revoked, so no name is used twice.
func NewUser(cluster string) string { return userPrefix + cluster + ":" + randomText(10) }

// User returns the user that has the rights of a Cluster's agent.
func User(cluster *clusterv1alpha1.Cluster) string {
	if user := cluster.Annotations[v1alpha1.AgentUserAnnotation]; user != "" {
		return user
	}
	return userPrefix + cluster.Name + ":" + string(cluster.UID)
}

// Enrols reports whether the hub issues the agent's certificate. If it does not, the agent uses a kubeconfig that a person supplied.
func Enrols(cluster *clusterv1alpha1.Cluster) bool {
	name, ok := ClusterOf(User(cluster))
	return ok && name == cluster.Name
}

// ClusterOf is the Cluster that an agent's user was made for.
func ClusterOf(user string) (cluster string, ok bool) {
	rest, ours := strings.CutPrefix(user, userPrefix)
	cluster, _, whole := strings.Cut(rest, ":")
	return cluster, ours && whole
}

// Applicant returns the agent user that the holder of a certificate or an enrolment token acts for, or "" if there is none.
func Applicant(username string, groups []string) string {
	if strings.HasPrefix(username, userPrefix) {
		return username
	}
	for _, group := range groups {
		if strings.HasPrefix(group, groupPrefix+userPrefix) {
			return strings.TrimPrefix(group, groupPrefix)
		}
	}
	return ""
}

// Namespace returns the member namespace that a Cluster was joined with, or "" if the Cluster does not record it.
func Namespace(cluster *clusterv1alpha1.Cluster) string {
	if ref := cluster.Spec.SecretRef; ref != nil {
		return ref.Namespace
	}
	return cluster.Annotations[v1alpha1.AgentNamespaceAnnotation]
}

// ObjectName is the name of an agent's certificate request, and of its Deployment and ServiceAccount in the member.
func ObjectName(cluster string) string { return "navarch-agent-" + cluster }

// CredentialName is the name of the Secret in the member in which the agent keeps its certificate.
func CredentialName(cluster string) string { return ObjectName(cluster) + "-credential" }

func labels(cluster string) map[string]string {
	return map[string]string{names.SystemLabel: "true", v1alpha1.AgentOfLabel: cluster}
}

// own marks a hub object as the agent's, so that it is deleted with the Cluster.
func own(object metav1.Object, cluster *clusterv1alpha1.Cluster) {
	object.SetLabels(labels(cluster.Name))
	object.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: schema.GroupVersion(clusterv1alpha1.GroupVersion).String(), Kind: clusterv1alpha1.ResourceKindCluster, Name: cluster.Name, UID: cluster.UID,
	}})
}

func randomText(length int) string { return strings.ToLower(rand.Text()[:length]) }
