package v1alpha1

// Pause stops all writes to a member.
type Pause struct{}
