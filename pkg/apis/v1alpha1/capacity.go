package v1alpha1

// Capacity is the bounded summary from which the scheduler judges a member.
type Capacity struct{}
