package v1alpha1

import corev1 "k8s.io/api/core/v1"

const (
	// AgentUserAnnotation (on a pull Cluster) is the hub user that has its agent's rights. Changing it revokes the last one's.
	AgentUserAnnotation = "navarch.io/agent-user"
	// FormerAgentAnnotation (on an agent's ClusterRole) is a user that has lost its rights, until its open watches have been ended.
	FormerAgentAnnotation = "navarch.io/former-agent-user"
	// AgentNamespaceAnnotation (on a pull Cluster) is the member's namespace in which its agent keeps its credential.
	AgentNamespaceAnnotation = "navarch.io/agent-namespace"
	// HubAddressAnnotation (on a pull Cluster) is the --hub-address that a repeat of join keeps.
	HubAddressAnnotation = "navarch.io/hub-address"
	// GreetedAnnotation (on a pull member's Member) is the last status.greeting that the manager saw before it wrote the spec.
	GreetedAnnotation = "navarch.io/greeted"
	// AgentOfLabel (on what the hub holds for an agent) names its Cluster.
	AgentOfLabel = "navarch.io/agent-of"
	// ClusterIDAnnotation (on an agent's certificate request) is the UID of its member's kube-system namespace.
	ClusterIDAnnotation = "navarch.io/cluster-id"
)

// MaxAgentEvents bounds an EventBatch. The marker below repeats it.
const MaxAgentEvents = 50

// EventBatch is the last events of an agent, which may create none. The hub records those that are about the member's own objects.
type EventBatch struct {
	// ID differs from one batch to the next.
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id"`
	// +kubebuilder:validation:MaxItems=50
	Items []AgentEvent `json:"items"`
}

// AgentEvent is about the member's Cluster, one of its Works, or the template of one.
type AgentEvent struct {
	Object corev1.ObjectReference `json:"object"`
	// +kubebuilder:validation:Enum=Normal;Warning
	Type string `json:"type"`
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]{1,64}$`
	Reason string `json:"reason"`
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}
