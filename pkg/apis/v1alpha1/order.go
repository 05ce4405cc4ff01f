package v1alpha1

// Keys that order delivery in a member.
const (
	// DependsOnAnnotation, on a template, lists the objects that must be healthy in a member before it is delivered there.
	DependsOnAnnotation = "config.kubernetes.io/depends-on"
	// NeedsAnnotation, on a Work, lists in the same form the dependencies that are propagated with its object.
	NeedsAnnotation = "navarch.io/needs"
	// NeededAnnotation, on a Work, lists in the same form what only an earlier version needs, and the hub no longer has.
	NeededAnnotation = "navarch.io/needed"
	// OutlastsAnnotation, on a template, lists the other namespaces whose tenants may hold up its deletion by depending on it. "*" is any.
	OutlastsAnnotation = "navarch.io/outlasts"
	// TenantAnnotation, on a Work, says that a tenant may have written a depends-on that leaves their namespace.
	TenantAnnotation = "navarch.io/from-tenant"
	// RemoveNowAnnotation, set to "true" on a deleted Work, takes its objects out without waiting for their turn.
	RemoveNowAnnotation = "navarch.io/remove-now"
)
