package interpreter

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A custom kind may give a condition any meaning, and many are False while all is well. So only types and words in common use are judged.
var (
	// requiredType must be True, and fatalType must not be.
	requiredType = regexp.MustCompile(`^(Ready|Available|Healthy|Accepted|Programmed|ResolvedRefs|Synced|Reconciled|Established|Admitted|Valid)$`)
	fatalType    = regexp.MustCompile(`^(Stalled|Degraded|Failed|Failure|Failing|Error|Invalid|Conflicted)$`)
	// partType is about one part of an object, and should not be False.
	partType = regexp.MustCompile(`(Ready|Healthy|Accepted|Programmed|Synced|Reconciled|Provisioned|Valid|Succeeded)$`)

	troubleWord = regexp.MustCompile(`Stalled|Degraded|Fail(ed|ure|ing)|Error|Invalid|Conflict|Pressure|Rejected|Denied|DeadlineExceeded|Unhealthy|Unavailable|Unready|NotReady`)
	negatedWord = regexp.MustCompile(`^(No|Not|Non)[A-Z]|Free$`)
	pendingType = regexp.MustCompile(`^(Reconciling|Paused|Suspended|Terminating)$`)

	stateField     = regexp.MustCompile(`(?i)(phase|state|status|health)$`)
	pastField      = regexp.MustCompile(`^(last|prev|desired)`)
	failedState    = regexp.MustCompile(`(?i)^(\w*failed|failure|error|errored|degraded|unhealthy)$`)
	succeededState = regexp.MustCompile(`(?i)^(succeeded|complete|completed)$`)
)

func namesTrouble(word string) bool {
	return troubleWord.MatchString(word) && (!negatedWord.MatchString(word) || strings.HasPrefix(word, "NotReady"))
}

// NegativePolarity reports whether a type of condition is True when something is wrong or unfinished.
func NegativePolarity(conditionType string) bool {
	return pendingType.MatchString(conditionType) || namesTrouble(conditionType)
}

// IsConditions reports whether a field of a status is named as a list of conditions.
func IsConditions(key string) bool {
	return key == "conditions" || strings.HasSuffix(key, "Conditions")
}

// failure is a condition or a state that says that an object is not well.
type failure struct {
	reason string
	// what names the condition or state, and message is its controller's own text.
	what, message string
}

// HasFailure reports whether a status, or an item of a list in one, has a condition or a state that says that something is wrong.
func HasFailure(status map[string]any) bool { return failureIn(status, 0) != nil }

// HasSucceeded reports whether a custom resource's status says that its work is done.
func HasSucceeded(status map[string]any) bool {
	return customPhase(status) == Succeeded || !isServing(status) && stateIn(status, succeededState, 1) != nil
}

func isServing(status map[string]any) bool {
	return holds(status, "Ready") || holds(status, "Available")
}

// failureIn returns the first failure in the status of an object of that generation, or nil.
func failureIn(status map[string]any, generation int64) *failure {
	var state *failure
	if !isServing(status) {
		state = stateIn(status, failedState, 1)
	}
	// The parts of finished work are often shut down, and so are not ready.
	if state == nil && HasSucceeded(status) {
		return nil
	}
	return cmp.Or(conditionSearch{generation: generation}.in(status), state)
}

// stateIn finds a field such as phase or jobStatus whose value matches. It looks depth levels further down, as in state.phase.
func stateIn(fields map[string]any, value *regexp.Regexp, depth int) *failure {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !stateField.MatchString(key) || pastField.MatchString(key) {
			continue
		}
		if state := at[string](fields, key); value.MatchString(state) {
			return &failure{
				reason: cmp.Or(at[string](fields, "reason"), state), what: fmt.Sprintf("its %s is %s", key, state),
				message: cmp.Or(at[string](fields, "message"), at[string](fields, "errorMessage")),
			}
		}
		if depth > 0 {
			if found := stateIn(at[map[string]any](fields, key), value, depth-1); found != nil {
				return found
			}
		}
	}
	return nil
}

// conditionSearch looks for a failing condition at every depth of a status.
type conditionSearch struct {
	generation int64
	// where is the way to the fields being searched, such as " in listeners https".
	where string
	// serving is set at and below a True Ready or Available. The controller has then weighed the lesser conditions itself.
	serving bool
}

func (s conditionSearch) in(fields map[string]any) *failure {
	s.serving = s.serving || isServing(fields)
	keys := slices.Sorted(maps.Keys(fields))
	for _, key := range keys {
		if !IsConditions(key) {
			continue
		}
		for _, condition := range items(fields, key) {
			if found := s.judge(condition); found != nil {
				return found
			}
		}
	}
	for _, key := range keys {
		if IsConditions(key) || pastField.MatchString(key) || strings.HasSuffix(strings.ToLower(key), "history") {
			continue
		}
		parts := items(fields, key)
		if part := at[map[string]any](fields, key); part != nil {
			parts = append(parts, part)
		}
		for _, part := range parts {
			below := s
			below.where = strings.TrimSuffix(cmp.Or(s.where, " in")+" "+key+" "+nameOf(part), " ")
			if found := below.in(part); found != nil {
				return found
			}
		}
	}
	return nil
}

func (s conditionSearch) judge(condition map[string]any) *failure {
	kind, status, reason := at[string](condition, "type"), at[string](condition, "status"), at[string](condition, "reason")
	var fails bool
	switch {
	case requiredType.MatchString(kind):
		fails = status == "False" || status == "Unknown"
	case fatalType.MatchString(kind):
		fails = status == "True"
	case s.serving:
	case NegativePolarity(kind):
		fails = status == "True" && namesTrouble(kind)
	default:
		fails = status == "False" && (partType.MatchString(kind) || namesTrouble(reason))
	}
	if fails {
		if status != "True" {
			reason = cmp.Or(reason, "Not"+kind)
		}
		return &failure{reason: cmp.Or(reason, kind), what: kind + " is " + status + s.where, message: at[string](condition, "message")}
	}
	// The Gateway API requires its controllers to keep these up to date. Those of other kinds may be left as they are.
	if observed, ok := Generation(condition[ObservedKey]); ok && observed < s.generation && (kind == "Accepted" || kind == "Programmed") {
		return &failure{reason: reasonNotObserved, what: kind + s.where + " describes an earlier version"}
	}
	return nil
}

// nameOf returns the name of a list's item, or that of the object to which it refers.
func nameOf(item map[string]any) string {
	name := at[string](item, "name")
	for _, key := range slices.Sorted(maps.Keys(item)) {
		if strings.HasSuffix(key, "Ref") {
			name = cmp.Or(name, at[string](item, key, "name"))
		}
	}
	return name
}
