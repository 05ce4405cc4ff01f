package interpreter

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Phase is how far a batch workload has come in one member. It is empty for an object that is no batch workload.
type Phase string

// The phases, named after a Pod's.
const (
	// Pending means that the workload has done no work yet, so moving it loses nothing.
	Pending   Phase = "Pending"
	Running   Phase = "Running"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
)

// PhaseKey holds the Phase in a reflected status, so that the hub needs no script to read it. A Job's phase comes from its conditions.
const PhaseKey = "navarch.io/phase"

// Finished reports whether the workload has ended, so that creating it again would repeat its work.
func (p Phase) Finished() bool { return p == Succeeded || p == Failed }

// IsBatch reports whether the rule can tell that a workload is running, and not only that it has finished.
func (r Rule) IsBatch() bool {
	return r.kind == Job || r.kind == CronJob || r.kind == Pod || r.has(InterpretPhase)
}

// CanFinish reports whether objects of the kind can have a Phase.
func (r Rule) CanFinish() bool { return r.IsBatch() || IsCustom(r.kind) }

// Phase returns the phase of a member's object.
func (r Rule) Phase(live *unstructured.Unstructured) (phase Phase, err error) {
	status := at[map[string]any](live.Object, "status")
	switch script, scripted := r.Script(InterpretPhase); {
	case scripted:
		err = r.call(script, phase.read, live)
	case r.kind == Job:
		return jobPhase(status), nil
	// Removing a CronJob removes its Jobs, and no other member would repeat that run.
	case r.kind == CronJob && len(items(status, "active")) > 0:
		phase = Running
	case r.kind == Pod:
		phase = podPhase(live)
	case IsCustom(r.kind):
		phase = customPhase(status)
	}
	// Deleting a running Pod makes it fail or succeed, which says nothing about its work.
	if phase.Finished() && live.GetDeletionTimestamp() != nil {
		phase = Running
	}
	return phase, err
}

func (p *Phase) read(result, _ any) error {
	const wanted = `"Pending", "Running", "Succeeded", "Failed" or nil`
	text, isText := result.(string)
	switch {
	case result == nil:
	case !isText:
		return unexpected(result, wanted)
	case !slices.Contains([]Phase{Pending, Running, Succeeded, Failed}, Phase(text)):
		return errors.New("it must return " + wanted)
	}
	*p = Phase(text)
	return nil
}

func jobPhase(status map[string]any) Phase {
	switch {
	case holds(status, "Complete"):
		return Succeeded
	case holds(status, "Failed"):
		return Failed
	// The Job controller writes startTime together with the count of its first Pods. A startTime with no Pods means that it failed to create any.
	case !hadPods(status) && (holds(status, "Suspended") || at[string](status, "startTime") != ""):
		return Pending
	}
	return Running
}

func hadPods(job map[string]any) bool {
	uncounted := len(at[[]any](job, "uncountedTerminatedPods", "succeeded")) + len(at[[]any](job, "uncountedTerminatedPods", "failed"))
	return uncounted > 0 || at[int64](job, "active")+at[int64](job, "succeeded")+at[int64](job, "failed")+at[int64](job, "terminating") > 0
}

// RefusedSince returns when a Job first failed to create a Pod, from its reflected status. It is zero for any other object.
func RefusedSince(kind schema.GroupKind, reflected []byte) (since time.Time) {
	var status map[string]any
	if kind == Job && utiljson.Unmarshal(reflected, &status) == nil && jobPhase(status) == Pending && !holds(status, "Suspended") {
		since, _ = time.Parse(time.RFC3339, at[string](status, "startTime"))
	}
	return since
}

func podPhase(pod *unstructured.Unstructured) Phase {
	switch phase, policy := Phase(at[string](pod.Object, "status", "phase")), at[string](pod.Object, "spec", "restartPolicy"); {
	case policy != "Never" && policy != "OnFailure":
		return ""
	case phase.Finished():
		return phase
	case at[string](pod.Object, "spec", "nodeName") == "":
		return Pending
	}
	return Running
}

// customPhase recognises the usual ways in which a custom resource says that it has ended.
func customPhase(status map[string]any) Phase {
	var outcomeIsFalse bool
	for _, condition := range items(status, "conditions") {
		// Long-running services have these conditions. For them, Failed or Complete describes one step, such as an upgrade.
		if condition["type"] == "Ready" || condition["type"] == "Available" {
			return ""
		}
		outcomeIsFalse = outcomeIsFalse || condition["type"] == "Succeeded" && condition["status"] == "False"
	}
	phase := at[string](status, "phase")
	ended := at[string](status, "completionTime") != "" || at[string](status, "finishedAt") != ""
	switch {
	case holds(status, "Failed"), ended && (outcomeIsFalse || phase == "Failed" || phase == "Error"):
		return Failed
	case holds(status, "Complete"), holds(status, "Completed"), holds(status, "Succeeded"), ended && (phase == "Succeeded" || phase == "Completed"):
		return Succeeded
	}
	return ""
}

// WithPhase adds a phase to the status that is reflected for a kind. status may be nil, and is not changed.
func WithPhase(kind schema.GroupKind, status map[string]any, phase Phase) map[string]any {
	if phase == "" || kind == Job && status != nil && phase == jobPhase(status) {
		return status
	}
	marked := map[string]any{}
	maps.Copy(marked, status)
	marked[PhaseKey] = string(phase)
	return marked
}

// HasPhase reports whether WithPhase has added to a reflected status.
func HasPhase(reflected []byte) bool { return bytes.Contains(reflected, []byte(PhaseKey)) }

// Unmarked removes the phase and the cause from a reflected status. It returns nil if nothing is left.
func Unmarked(reflected []byte) []byte {
	var fields map[string]json.RawMessage
	if !HasPhase(reflected) && !hasCause(reflected) || json.Unmarshal(reflected, &fields) != nil {
		return reflected
	}
	delete(fields, PhaseKey)
	delete(fields, CauseKey)
	if len(fields) == 0 {
		return nil
	}
	stripped, _ := json.Marshal(fields) // Each field has just been parsed.
	return stripped
}

// ReflectedPhase reads the phase of a reflected status.
func ReflectedPhase(kind schema.GroupKind, reflected []byte) Phase {
	var status map[string]any
	if kind != Job && !HasPhase(reflected) || utiljson.Unmarshal(reflected, &status) != nil {
		return ""
	}
	if phase := at[string](status, PhaseKey); phase != "" || kind != Job {
		return Phase(phase)
	}
	return jobPhase(status)
}

// FinishedStatus reports whether a reflected status is that of a workload that has ended.
func FinishedStatus(kind schema.GroupKind, reflected []byte) bool {
	return ReflectedPhase(kind, reflected).Finished()
}

// JobFinished reports whether an object is a Job that has ended.
func JobFinished(object *unstructured.Unstructured) bool {
	return kindOf(object) == Job && jobPhase(at[map[string]any](object.Object, "status")).Finished()
}
