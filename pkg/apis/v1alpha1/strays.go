package v1alpha1

// The limits of a StrayReport.
const (
	MaxStrays          = 200
	MaxStrayNameLength = 253
)

// StrayReport lists the objects in a member that have this hub's marks but no Work, as after a restore. Navarch never deletes them.
type StrayReport struct {
	// Count includes the objects that do not fit in the list.
	Count int32 `json:"count"`
	// Objects are sorted by namespace, kind and name.
	// +kubebuilder:validation:MaxItems=200
	Objects []StrayObject `json:"objects,omitempty"`
}

// StrayObject names an object in a member.
type StrayObject struct {
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Deleting is set if the object was deleted minutes ago, and the member has not finished that.
	Deleting bool `json:"deleting,omitempty"`
}
