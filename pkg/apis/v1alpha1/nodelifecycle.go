package v1alpha1

import (
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeLifecyclePolicy has members' unready Nodes checked against the provider of their machines.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=nlp
// +kubebuilder:subresource:status
type NodeLifecyclePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              NodeLifecycleSpec         `json:"spec"`
	Status            NodeLifecyclePolicyStatus `json:"status,omitzero"`
}

// NodeLifecyclePolicyList is a list of them.
//
// +kubebuilder:object:root=true
type NodeLifecyclePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeLifecyclePolicy `json:"items"`
}

// NodeAction is what a policy may do.
//
// +kubebuilder:validation:Enum=Report;Delete
type NodeAction string

const (
	// ActionReport gives the same verdicts and events as ActionDelete, and changes no Node.
	ActionReport NodeAction = "Report"
	// ActionDelete deletes the Nodes of machines that are gone, and taints those of stopped ones.
	ActionDelete NodeAction = "Delete"
)

// NodeLifecycleSpec is a provider and the safety rules. The API server fills in what is left out.
type NodeLifecycleSpec struct {
	// Clusters chooses the members. Empty means all.
	// +optional
	Clusters policyv1alpha1.ClusterAffinity `json:"clusters,omitzero"`
	// +kubebuilder:default=Report
	Action   NodeAction      `json:"action,omitempty"`
	Provider MachineProvider `json:"provider"`

	// NotReadyFor is how long a Node must have been unready before it may be deleted.
	// +kubebuilder:default="5m"
	NotReadyFor *metav1.Duration `json:"notReadyFor,omitempty"`
	// ConfirmFor is the least time from the first to the last of the answers that say gone.
	// +kubebuilder:default="2m"
	ConfirmFor *metav1.Duration `json:"confirmFor,omitempty"`
	// Confirmations is how many answers in a row must say gone.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Confirmations int32 `json:"confirmations,omitempty"`
	// MinNodeAge spares new Nodes, whose machines a provider may not list yet.
	// +kubebuilder:default="10m"
	MinNodeAge *metav1.Duration `json:"minNodeAge,omitempty"`
	// LeaseQuietFor is how long a Node's Lease must have gone unrenewed.
	// +kubebuilder:default="60s"
	LeaseQuietFor *metav1.Duration `json:"leaseQuietFor,omitempty"`
	// IncludeControlPlane lets control-plane Nodes be deleted and tainted too.
	IncludeControlPlane bool `json:"includeControlPlane,omitempty"`

	// +kubebuilder:default="30s"
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`
	// +kubebuilder:default="10s"
	RequestTimeout *metav1.Duration `json:"requestTimeout,omitempty"`
	// RequestsPerSecond is shared by all members that use one account.
	// +kubebuilder:default=5
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	RequestsPerSecond int32 `json:"requestsPerSecond,omitempty"`

	// MaxAbsentPercent of a member's Nodes, rounded up, may be absent before the breaker holds deletions.
	// +kubebuilder:default=20
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MaxAbsentPercent int32 `json:"maxAbsentPercent,omitempty"`
	// NotReadyPercent is the share of unready Nodes from which the breaker holds deletions.
	// +kubebuilder:default=55
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	NotReadyPercent int32 `json:"notReadyPercent,omitempty"`
	// DeleteInterval is the least time between two deletions in a member.
	// +kubebuilder:default="10s"
	DeleteInterval *metav1.Duration `json:"deleteInterval,omitempty"`
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	MaxDeletesPerHour int32 `json:"maxDeletesPerHour,omitempty"`

	// OutOfService also gives a stopped machine's Node the out-of-service taint, which frees its Pods and volumes.
	OutOfService bool `json:"outOfService,omitempty"`
	// +kubebuilder:default="5m"
	OutOfServiceAfter *metav1.Duration `json:"outOfServiceAfter,omitempty"`
}

// MachineProvider has exactly one field set.
type MachineProvider struct {
	Huawei     *HuaweiProvider     `json:"huawei,omitempty"`
	ClusterAPI *ClusterAPIProvider `json:"clusterAPI,omitempty"`
	HTTP       *HTTPProvider       `json:"http,omitempty"`
}

// HuaweiProvider asks Huawei Cloud ECS.
type HuaweiProvider struct {
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	Region string `json:"region"`
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_]{0,63}$`
	ProjectID string `json:"projectID"`
	// Endpoint replaces the region's public one.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://[^/?#@ ]+/?$`
	Endpoint string `json:"endpoint,omitempty"`
	// SecretRef names a hub Secret with the keys accessKey and secretKey.
	SecretRef SecretReference `json:"secretRef"`
}

// ClusterAPIProvider looks for Machines in a management cluster.
type ClusterAPIProvider struct {
	// Namespace holds the Cluster API Cluster and its Machines.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	Namespace string `json:"namespace"`
	// ClusterName is that Cluster's. Empty means the member's name.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$`
	ClusterName string `json:"clusterName,omitempty"`
	// SecretRef names a hub Secret with the key kubeconfig. Without it the member is its own management cluster.
	SecretRef *SecretReference `json:"secretRef,omitempty"`
}

// HTTPProvider asks GET url?providerID=…&cluster=…, and believes only a 200 with {"state": "Exists" | "Stopped" | "Gone"}.
type HTTPProvider struct {
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://[^/?#@ ]+([/?][^# ]*)?$`
	URL string `json:"url"`
	// SecretRef names a hub Secret with the key token, sent as a bearer token, or caBundle, or both.
	SecretRef *SecretReference `json:"secretRef,omitempty"`
}

// SecretReference names a Secret on the hub.
type SecretReference struct {
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$`
	Name string `json:"name"`
}

// NodeLifecyclePolicyStatus is how the policy fares.
type NodeLifecyclePolicyStatus struct {
	// Conditions has Ready, which is True while every member's are.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// +listType=map
	// +listMapKey=name
	Members []NodeLifecycleMember `json:"members,omitempty"`
}

// NodeLifecycleMember is how it fares in one member.
type NodeLifecycleMember struct {
	Name       string `json:"name"`
	NodeCounts `json:",inline"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodeCounts counts a member's Nodes. Exists, Stopped, Gone and Unknown divide those that are NotReady.
type NodeCounts struct {
	Nodes    int32 `json:"nodes"`
	NotReady int32 `json:"notReady"`
	Exists   int32 `json:"exists"`
	Stopped  int32 `json:"stopped"`
	Gone     int32 `json:"gone"`
	Unknown  int32 `json:"unknown"`
	// Deleted counts since the member joined.
	Deleted int32 `json:"deleted"`
}

// Conditions of a policy, and of a policy in one member. Each is True when all is well.
const (
	// ConditionReady sums up a policy.
	ConditionReady = "Ready"
	// ConditionActive is False while the policy cannot work in the member: it overlaps, lacks its Secret, or the member is down.
	ConditionActive = "Active"
	// ConditionProviderAnswering is False when the provider's last round gave no verdict at all.
	ConditionProviderAnswering = "ProviderAnswering"
	// ConditionScopeVerified is False when the provider does not find the machine of a Ready Node.
	ConditionScopeVerified = "ScopeVerified"
	// ConditionDeletionsAllowed is False while the breaker holds deletions.
	ConditionDeletionsAllowed = "DeletionsAllowed"
)
