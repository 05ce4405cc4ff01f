package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodDetailsAnnotation (on a binding) has what decides a replica's fit and has no place in spec.replicaRequirements.
const PodDetailsAnnotation = "navarch.io/pod-details"

// The bounds of a Capacity. The markers below repeat them.
const (
	MaxNodePools      = 32
	MaxNodeGroups     = 128
	MaxNodeCards      = 16
	MaxQuotas         = 256
	MaxOmittedQuotas  = 1024
	MaxWaitingPods    = 8
	MaxStuckWorkloads = 128
)

// Capacity is the bounded summary from which the scheduler judges a member. Where it loses detail it shows less room, never more.
type Capacity struct {
	// Problem is why the member cannot be summarised. With it there is nothing else.
	Problem string `json:"problem,omitempty"`
	// Labels are those that every Node has.
	Labels map[string]string `json:"labels,omitempty"`
	// NamesAreHostnames stands for a label kubernetes.io/hostname that repeats each Node's name.
	NamesAreHostnames bool `json:"namesAreHostnames,omitempty"`
	// +kubebuilder:validation:MaxItems=32
	Pools []NodePool `json:"pools,omitempty"`
	// Waiting are the member's own Pods that its scheduler has yet to look at, the commonest sizes first.
	// +kubebuilder:validation:MaxItems=8
	Waiting []WaitingPods `json:"waiting,omitempty"`
	// +kubebuilder:validation:MaxItems=256
	Quotas []Quota `json:"quotas,omitempty"`
	// QuotaProblem is why the quotas are not known.
	QuotaProblem string `json:"quotaProblem,omitempty"`
	// Counted says, for each binding, how many of its replicas the figures here allow for. The hub books the rest.
	// It is packed, at some seven bytes a binding.
	Counted []byte `json:"counted,omitempty"`
	// +kubebuilder:validation:MaxItems=128
	Stuck   []StuckWorkload `json:"stuck,omitempty"`
	Omitted Omissions       `json:"omitted,omitzero"`
}

// Omissions is what a Capacity had no room for.
type Omissions struct {
	Nodes     int32 `json:"nodes,omitempty"`
	Resources int32 `json:"resources,omitempty"`
	// Bindings are missing from Counted, so their replicas stay booked.
	Bindings int32 `json:"bindings,omitempty"`
	// Quotas names their namespaces. "*" stands for all that have no listed quota.
	// +kubebuilder:validation:MaxItems=1024
	Quotas []string `json:"quotas,omitempty"`
}

// NodePool is Nodes with the same taints, kinds of resource and cards, and as far as the bounds allow the same labels.
type NodePool struct {
	// Labels are those that all its Nodes have, beyond the member's.
	Labels map[string]string `json:"labels,omitempty"`
	// VaryingLabels are the keys on which its Nodes differ.
	VaryingLabels []string `json:"varyingLabels,omitempty"`
	// LabelsOmitted means that nothing is known of a key that is not listed.
	LabelsOmitted bool `json:"labelsOmitted,omitempty"`
	// Taints keep Pods away. A Node that is cordoned or not Ready has Kubernetes' taint for that here, whether or not it has been added yet.
	Taints []NodeTaint `json:"taints,omitempty"`
	// CardProblem is why its Nodes' shared GPUs cannot be judged. It names the first Node.
	CardProblem string `json:"cardProblem,omitempty"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=128
	Groups []NodeGroup `json:"groups"`
}

// NodeTaint is a taint without its time.
type NodeTaint struct {
	Key    string             `json:"key"`
	Value  string             `json:"value,omitempty"`
	Effect corev1.TaintEffect `json:"effect"`
}

// NodeGroup is Nodes of a pool with about the same room.
type NodeGroup struct {
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`
	// Names are left out in a large member.
	Names []string `json:"names,omitempty"`
	// Free is what each has at least.
	Free corev1.ResourceList `json:"free,omitempty"`
	// Most is what any has at most. It is set only if they differ, in resources or in cards.
	Most corev1.ResourceList `json:"most,omitempty"`
	// Cards are each Node's healthy shared GPUs, with what each has at least.
	// +kubebuilder:validation:MaxItems=16
	Cards []Card `json:"cards,omitempty"`
	// CardIDs has those of the first Node's cards, then the second's, and so on. They are left out in a large member.
	CardIDs []string `json:"cardIDs,omitempty"`
}

// Card is a GPU that Pods share. Memory is in MiB, and cores in percent.
type Card struct {
	Type       string `json:"type,omitempty"`
	Memory     int64  `json:"memory"`
	FreeMemory int64  `json:"freeMemory"`
	FreeCores  int64  `json:"freeCores"`
	FreeSlots  int64  `json:"freeSlots"`
	// Idle means that no Pod uses it.
	Idle bool `json:"idle,omitempty"`
}

// WaitingPods are Pods with the same requests.
type WaitingPods struct {
	Count    int32               `json:"count"`
	Requests corev1.ResourceList `json:"requests,omitempty"`
}

// Quota is what a ResourceQuota has left for Pods.
type Quota struct {
	Namespace string              `json:"namespace"`
	Name      string              `json:"name"`
	Free      corev1.ResourceList `json:"free"`
	// Scopes must all hold of a Pod for the quota to apply.
	Scopes []corev1.ScopedResourceSelectorRequirement `json:"scopes,omitempty"`
}

// StuckWorkload has replicas that the member has long been unable to run.
type StuckWorkload struct {
	// Namespace, Name and ID are the binding's.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	ID        string `json:"id"`
	// Keep is how many replicas are not stuck. Unlike the count of the others, it stays true once they have been moved.
	Keep int32 `json:"keep"`
	// Revision is that of its Work.
	Revision string `json:"revision,omitempty"`
	// MovedAt is set once the stuck ones have been taken away. The member then takes no more for a while.
	MovedAt *metav1.Time `json:"movedAt,omitempty"`
	// Cause is in the member's words.
	Cause string `json:"cause,omitempty"`
}
