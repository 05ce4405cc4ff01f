// Package v1alpha1 holds the navarch.io API: its types, and the label and annotation keys.
//
// +kubebuilder:object:generate=true
// +groupName=navarch.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group of Navarch's own kinds.
const Group = "navarch.io"

// SystemNamespace holds Navarch's own objects on the hub. No policy matches anything in it.
const SystemNamespace = "navarch-system"

// Install adds the kinds to a scheme.
func Install(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: Group, Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &Member{}, &MemberList{}, &NodeLifecyclePolicy{}, &NodeLifecyclePolicyList{}, &TolerationPolicy{}, &TolerationPolicyList{})
	scheme.AddKnownTypes(version, &RolloutPolicy{}, &RolloutPolicyList{}, &ClusterRolloutPolicy{}, &ClusterRolloutPolicyList{},
		&StagedRollout{}, &StagedRolloutList{}, &RolloutRevision{}, &RolloutRevisionList{}, &RolloutApproval{}, &RolloutApprovalList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}
