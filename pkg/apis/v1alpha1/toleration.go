package v1alpha1

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TolerationPolicy adds tolerations to the Pod templates of workloads in members.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=tolp
// +kubebuilder:subresource:status
type TolerationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              TolerationSpec         `json:"spec"`
	Status            TolerationPolicyStatus `json:"status,omitzero"`
}

// TolerationPolicyList is a list of them.
//
// +kubebuilder:object:root=true
type TolerationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TolerationPolicy `json:"items"`
}

// TaintSet names some well-known taints.
//
// +kubebuilder:validation:Enum=ControlPlane;Uninitialized;NotReady;NetworkUnavailable;Pressure;Unschedulable
type TaintSet string

// The sets. Each tolerates NoSchedule only, so that Pods still leave a Node that fails.
const (
	ControlPlane       TaintSet = "ControlPlane"
	Uninitialized      TaintSet = "Uninitialized"
	NotReady           TaintSet = "NotReady"
	NetworkUnavailable TaintSet = "NetworkUnavailable"
	Pressure           TaintSet = "Pressure"
	Unschedulable      TaintSet = "Unschedulable"
)

// When says in which members a toleration is added.
//
// +kubebuilder:validation:Enum=Always;TaintPresent
type When string

const (
	// Always adds it in every member that the policy chooses.
	Always When = "Always"
	// TaintPresent adds it where a Node has the taint, and keeps it from then on.
	TaintPresent When = "TaintPresent"
)

// TolerationSpec says which workloads get which tolerations.
type TolerationSpec struct {
	// Clusters chooses the members. Empty means all.
	// +optional
	Clusters policyv1alpha1.ClusterAffinity `json:"clusters,omitzero"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors"`
	// +kubebuilder:validation:MaxItems=16
	WellKnown []TaintSet `json:"wellKnown,omitempty"`
	// +kubebuilder:validation:MaxItems=32
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// +kubebuilder:default=Always
	When When `json:"when,omitempty"`
	// IncludeUnmanaged also covers the members' own workloads that match.
	IncludeUnmanaged bool `json:"includeUnmanaged,omitempty"`
}

// TolerationPolicyStatus is how the policy fares.
type TolerationPolicyStatus struct {
	// Conditions has Ready, which is True while no member is down and no workload is skipped.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// +listType=map
	// +listMapKey=name
	Members []TolerationResult `json:"members,omitempty"`
}

// TolerationResult is what one policy has done in one member.
type TolerationResult struct {
	// Name is the member's in a policy's status, and the policy's in a Member's.
	Name string `json:"name"`
	// Workloads counts those that have a toleration from the policy.
	Workloads int32 `json:"workloads"`
	// Skipped counts those that lack one and cannot be given it.
	Skipped int32 `json:"skipped"`
	// Problems names the first ten of those, and says why.
	// +kubebuilder:validation:MaxItems=10
	Problems []string `json:"problems,omitempty"`
}

// ConditionTaintsTolerated is False, on a Work and its binding, while Pods are Pending on a taint. Otherwise it is absent.
const ConditionTaintsTolerated = "TaintsTolerated"
