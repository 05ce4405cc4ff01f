package v1alpha1

const (
	// DivisionAnnotation (on a Work) records which numbers in its manifest are the member's part of a number for the
	// whole fleet, and which ordinals each member of a StatefulSet has been given.
	DivisionAnnotation = "navarch.io/division"
	// OrdinalOffsetAnnotation (on a member's copy of a StatefulSet) is how much has been added to its spec.ordinals.start.
	OrdinalOffsetAnnotation = "navarch.io/ordinal-offset"
	// OrdinalsOverridden is the value of OrdinalOffsetAnnotation if an override has set the first ordinal.
	OrdinalsOverridden = "overridden"
	// UndividedAnnotation (on a binding) is the hash of a template that another control plane has delivered.
	// The numbers that count Pods stay whole in that version, so that taking the copies over does not change them.
	UndividedAnnotation = "navarch.io/undivided"
)
