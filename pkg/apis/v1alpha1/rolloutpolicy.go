package v1alpha1

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RolloutPolicy sends the changes of objects in its namespace to members stage by stage.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rop
// +kubebuilder:subresource:status
type RolloutPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              RolloutSpec         `json:"spec"`
	Status            RolloutPolicyStatus `json:"status,omitzero"`
}

// RolloutPolicyList is a list of them.
//
// +kubebuilder:object:root=true
type RolloutPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RolloutPolicy `json:"items"`
}

// ClusterRolloutPolicy is a RolloutPolicy for objects in any namespace, or in none.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=crop
// +kubebuilder:subresource:status
type ClusterRolloutPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              RolloutSpec         `json:"spec"`
	Status            RolloutPolicyStatus `json:"status,omitzero"`
}

// ClusterRolloutPolicyList is a list of them.
//
// +kubebuilder:object:root=true
type ClusterRolloutPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterRolloutPolicy `json:"items"`
}

// The values of a RolloutSpec's and a Stage's choices.
const (
	ApprovalAutomatic = "Automatic"
	ApprovalManual    = "Manual"
	OnFailureRollback = "Rollback"
	OnFailurePause    = "Pause"
	OnUnreachableWait = "Wait"
	OnUnreachableSkip = "Skip"
)

// RolloutSpec says which objects are staged, and how.
type RolloutSpec struct {
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors"`
	// Stages go in order. A member belongs to the first that matches it, and the others go last.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Stages []Stage `json:"stages"`
	// ProgressDeadline is how long each member has to become healthy.
	// +kubebuilder:default="10m"
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`
	// +kubebuilder:validation:Enum=Rollback;Pause
	// +kubebuilder:default=Rollback
	OnFailure string `json:"onFailure,omitempty"`
	// +kubebuilder:validation:Enum=Wait;Skip
	// +kubebuilder:default=Wait
	OnUnreachable string `json:"onUnreachable,omitempty"`
	// RevisionHistoryLimit is how many revisions are kept. Those in use are kept whatever it is.
	// +kubebuilder:validation:Minimum=2
	// +kubebuilder:validation:Maximum=50
	// +kubebuilder:default=10
	RevisionHistoryLimit int32 `json:"revisionHistoryLimit,omitempty"`
}

// Stage is some members that get a change together.
type Stage struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Clusters chooses the members. Empty means all that no earlier stage has.
	// +optional
	Clusters policyv1alpha1.ClusterAffinity `json:"clusters,omitzero"`
	// Soak is how long each member must stay healthy.
	Soak *metav1.Duration `json:"soak,omitempty"`
	// MaxConcurrent is a count, or a percentage of the stage's members. With none, all go at once.
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`
	// +kubebuilder:validation:Enum=Automatic;Manual
	// +kubebuilder:default=Automatic
	Approval string `json:"approval,omitempty"`
}

// RolloutPolicyStatus is how the policy fares.
type RolloutPolicyStatus struct {
	// Conditions has Ready, which is False if a stage has no member, or another policy selects one of its objects.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Objects counts those that it stages.
	// +optional
	Objects int32 `json:"objects"`
}
