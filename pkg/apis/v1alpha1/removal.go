package v1alpha1

const (
	// WithdrawAnnotation (on a Work) allows its deletion to take its objects out of the member, and says why they go.
	// On a leaving Cluster it allows that for all its Works. On an execution namespace it allows the namespace to be deleted.
	WithdrawAnnotation = "navarch.io/withdraw"
	// WithdrawDeleted says that the owner has deleted the template, or a Work that was written by hand.
	WithdrawDeleted = "Deleted"
	// WithdrawMoved says that the template stands, so that bound claims stay.
	WithdrawMoved = "Moved"
	// WithdrawDisposed says that the template stands, and that its claims are disposable.
	WithdrawDisposed = "Disposed"

	// UnboundAnnotation is "true" on a Work whose binding was deleted while its template stood. The next binding takes it up.
	UnboundAnnotation = "navarch.io/unbound"
	// VacatedAnnotation is "true" on a dependency's binding that no workload needs any more. It is deleted after its Works.
	VacatedAnnotation = "navarch.io/vacated"

	// DroppedAnnotation (on a binding) says when an edit of a Cluster or a policy took it from each member, as JSON.
	DroppedAnnotation = "navarch.io/dropped"
	// ReleaseBrakeAnnotation (on a Cluster) is a time in RFC 3339. The brake lets go of the removals that were due by then.
	ReleaseBrakeAnnotation = "navarch.io/release-brake"
	// ConditionRemovalsHeld is True on a Cluster while the brake holds removals from its member, and otherwise absent.
	ConditionRemovalsHeld = "RemovalsHeld"
)
