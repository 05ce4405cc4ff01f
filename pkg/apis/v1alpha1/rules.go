package v1alpha1

// MemberRule is what a member's controllers need of one kind's rule.
type MemberRule struct{}
