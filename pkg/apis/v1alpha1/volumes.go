package v1alpha1

const (
	// VolumesAnnotation (on a template or a policy and from there on its binding) says whether a workload with a bound claim
	// may be moved, and what becomes of the claim that it leaves behind.
	VolumesAnnotation = "navarch.io/volumes"
	// VolumesPinned lets only a policy edit or a forced drain move the workload. The claim is kept.
	VolumesPinned = "Pinned"
	// VolumesKeep lets the workload move. The claim is kept.
	VolumesKeep = "Keep"
	// VolumesDisposable lets the workload move. The claim is deleted.
	VolumesDisposable = "Disposable"

	// ClaimsAnnotation (on a workload's binding) lists the claims that its Pod template mounts.
	ClaimsAnnotation = "navarch.io/claims"
	// MountedByAnnotation (on a claim's Work) names the bindings of all the workloads that have needed it in that member.
	MountedByAnnotation = "navarch.io/mounted-by"
	// KeptAnnotation is "true" on the Work of a claim or volume that nothing is placed with any more. It stays for its data.
	KeptAnnotation = "navarch.io/kept"
	// KeptForAnnotation (on a claim that a member made for a workload) names that workload once it has moved away.
	KeptForAnnotation = "navarch.io/kept-for"

	// ConditionVolumesBound is True on the Work of a workload that has a bound claim, and on its binding, where the message lists the members.
	ConditionVolumesBound = "VolumesBound"
)

// The limits of MemberStatus.KeptClaims.
const (
	MaxKeptClaims         = 1000
	MaxKeptWorkloadLength = 400
)

// KeptClaim is a claim that a member made for a workload which has since moved away, such as a StatefulSet's.
type KeptClaim struct {
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Workload is the kind and the name of the workload.
	// +kubebuilder:validation:MaxLength=400
	Workload string `json:"workload"`
}
