package v1alpha1

const (
	// PhaseScriptAnnotation (on a ResourceInterpreterCustomization) is a Lua script that defines InterpretPhase.
	PhaseScriptAnnotation = "navarch.io/interpret-phase"
	// CompletionsAnnotation (on a binding) records, as JSON, which member runs how many of a Divided Job's completions.
	CompletionsAnnotation = "navarch.io/completions"
	// FinishedAnnotation (on a binding) is the UID of its template, once that batch workload has ended in all its members.
	FinishedAnnotation = "navarch.io/finished"
	// FinishedInAnnotation (on a binding) records, as JSON, the members in which a Duplicated batch workload with spread constraints has ended.
	FinishedInAnnotation = "navarch.io/finished-in"
	// CronMoveAnnotation (on a binding) records, as JSON, the members whose copies of a CronJob are suspended while it moves.
	CronMoveAnnotation = "navarch.io/cron-move"
)
