package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Member is where the hub and one member's controllers meet. It has its Cluster's name, and lives in the
// execution namespace. The hub writes the spec and the member's controllers the status; users only read it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Member struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// +optional
	Spec   MemberSpec   `json:"spec"`
	Status MemberStatus `json:"status,omitzero"`
}

// MemberList is a list of them.
//
// +kubebuilder:object:root=true
type MemberList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Member `json:"items"`
}

// MemberSpec is what the hub's policies mean for one member.
type MemberSpec struct {
	// NodeLifecycle is nil if no policy chooses the member.
	NodeLifecycle *MemberNodeLifecycle `json:"nodeLifecycle,omitempty"`
	// Tolerations are sorted by name.
	Tolerations []MemberToleration `json:"tolerations,omitempty"`
	// Pause is nil unless writes to the member are stopped.
	Pause *Pause `json:"pause,omitempty"`
	// Rules are for the kinds that are not built in, or are customised.
	Rules []MemberRule `json:"rules,omitempty"`
}

// MemberNodeLifecycle has either Spec or Blocked.
type MemberNodeLifecycle struct {
	Policy string             `json:"policy"`
	Spec   *NodeLifecycleSpec `json:"spec,omitempty"`
	// SecretVersion is the resourceVersion of the Secret ProviderSecretName beside the Member, if there is one.
	SecretVersion string `json:"secretVersion,omitempty"`
	// ReleasedAt is when someone last released the breaker.
	ReleasedAt *metav1.Time `json:"releasedAt,omitempty"`
	Blocked    *Blocked     `json:"blocked,omitempty"`
}

// ProviderSecretName is that of the copy of a provider's Secret in an execution namespace.
const ProviderSecretName = "navarch-machine-provider"

// Blocked is why a policy is not in force.
type Blocked struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// MemberToleration is one TolerationPolicy.
type MemberToleration struct {
	Policy string `json:"policy"`
	// Since is when the policy was created. Taints that had gone by then do not count.
	Since metav1.Time    `json:"since"`
	Spec  TolerationSpec `json:"spec"`
}

// MemberStatus has one part for each controller. Each is nil until that has reported.
type MemberStatus struct {
	NodeLifecycle *NodeLifecycleReport `json:"nodeLifecycle,omitempty"`
	Tolerations   *TolerationReport    `json:"tolerations,omitempty"`
	Capacity      *Capacity            `json:"capacity,omitempty"`
	Pause         *PauseReport         `json:"pause,omitempty"`
	// KeptClaims are sorted by namespace and name.
	// +kubebuilder:validation:MaxItems=1000
	KeptClaims []KeptClaim `json:"keptClaims,omitempty"`
	// Strays is nil if there are none.
	Strays *StrayReport `json:"strays,omitempty"`
	// Greeting is new each time an agent reaches the hub. The agent reads no Works until the manager has repeated it in an annotation.
	// +kubebuilder:validation:MaxLength=64
	Greeting string `json:"greeting,omitempty"`
	// Events are written by agents only.
	Events *EventBatch `json:"events,omitempty"`
}

// NodeLifecycleReport is the state of a member's Nodes.
type NodeLifecycleReport struct {
	// ObservedGeneration is that of the Member whose policy this is a report on.
	ObservedGeneration int64 `json:"observedGeneration"`
	NodeCounts         `json:",inline"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Unhealthy lists the Nodes that are not Ready, the worst first.
	// +kubebuilder:validation:MaxItems=200
	Unhealthy []UnhealthyNode `json:"unhealthy,omitempty"`
	// Deletions are the times of the last hour's, each stored before it is made, so that a restart resets no limit.
	// +kubebuilder:validation:MaxItems=1000
	Deletions []metav1.MicroTime `json:"deletions,omitempty"`
}

// UnhealthyNode is a Node that is not Ready, and what will become of it.
type UnhealthyNode struct {
	Name          string      `json:"name"`
	UID           types.UID   `json:"uid"`
	NotReadySince metav1.Time `json:"notReadySince"`
	// Verdict is Exists, Stopped, Gone or Unknown.
	Verdict string `json:"verdict"`
	// Cause is what the provider said, or why there is no verdict.
	Cause string `json:"cause,omitempty"`
	// Next is what happens next, or why nothing does.
	Next string `json:"next"`
	// At is the earliest time for that.
	At *metav1.Time `json:"at,omitempty"`
}

// TolerationReport is a member's taints, and what the policies have done there.
type TolerationReport struct {
	// ObservedGeneration is that of the Member whose policies this is a report on.
	ObservedGeneration int64 `json:"observedGeneration"`
	// +kubebuilder:validation:MaxItems=256
	Taints   []SeenTaint        `json:"taints,omitempty"`
	Policies []TolerationResult `json:"policies,omitempty"`
	// UnmanagedKinds, as Kind.group, are those in which the member's own workloads may hold added tolerations.
	UnmanagedKinds []string `json:"unmanagedKinds,omitempty"`
}

// SeenTaint is a taint that a Node has, or had.
type SeenTaint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value,omitempty"`
	Effect corev1.TaintEffect `json:"effect"`
	// GoneAt is nil while a Node has it.
	GoneAt *metav1.Time `json:"goneAt,omitempty"`
}
