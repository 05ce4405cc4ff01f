package v1alpha1

const (
	// HandoverAnnotation (on a binding) has the replica counts that a move sets in members whose autoscalers otherwise decide them.
	// An entry is removed once its member has applied it.
	HandoverAnnotation = "navarch.io/handover"
	// SetReplicasAnnotation (on a member's copy) identifies one such count. Each new value sets the replicas once.
	SetReplicasAnnotation = "navarch.io/set-replicas"
)
