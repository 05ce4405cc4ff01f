package v1alpha1

const (
	// PhaseScriptAnnotation (on a ResourceInterpreterCustomization) is a Lua script that defines InterpretPhase.
	PhaseScriptAnnotation = "navarch.io/interpret-phase"
	// CompletionsAnnotation (on a binding) records, as JSON, which member runs how many of a Divided Job's completions.
	CompletionsAnnotation = "navarch.io/completions"
	// FinishedAnnotation (on a binding) is the UID of its template, once that batch workload has ended in all its members.
	FinishedAnnotation = "navarch.io/finished"
)
