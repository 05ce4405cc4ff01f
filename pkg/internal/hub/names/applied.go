package names

// These are the reasons of a Work's Applied condition that more than one stage reads. Users see them, so they cannot change.
const (
	ReasonAppliedSuccessful  = "AppliedSuccessful"
	ReasonReCreateSuccessful = "ReCreateSuccessful"
	ReasonAppliedFailed      = "AppliedFailed"
	ReasonReCreateFailed     = "ReCreateFailed"
	ReasonDeleteFailed       = "DeleteFailed"
	ReasonSuspendDispatching = "SuspendDispatching"
	ReasonDependencyWaiting  = "DependencyWaiting"
	ReasonDependencyMissing  = "DependencyMissing"
	ReasonDependencyCycle    = "DependencyCycle"
	ReasonDeleteWaiting      = "DeleteWaiting"
)
