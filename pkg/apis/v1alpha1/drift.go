package v1alpha1

// OnDriftReport (as the value of OnDriftAnnotation) leaves the edit until the hub's next change.
const OnDriftReport = "Report"

// ConditionDrifted is True on a Work, and on its binding, while a member's copy is not kept as it was delivered. Otherwise it is absent.
const ConditionDrifted = "Drifted"

// The reasons of ConditionDrifted.
const (
	// DriftFight means that something undoes each repair, so repairs are slowed.
	DriftFight = "Fight"
	// DriftUnrepaired means that the member is paused, dispatching is suspended, or the repair fails.
	DriftUnrepaired = "Unrepaired"
	// DriftReported means that the edit stays, under OnDriftReport.
	DriftReported = "Reported"
)
