package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// PausedAnnotation stops all writes to a member, on its Cluster, or to every member, on the hub's SystemNamespace.
	// It is a Pause as JSON. Any other value is taken for the reason.
	PausedAnnotation = "navarch.io/paused"
	// ResumedAnnotation (on a Cluster) is the Since of the hub's pause from which that member has been let go.
	ResumedAnnotation = "navarch.io/resumed"
	// SurveyAnnotation (on a paused Member) asks what resuming would change. Each new value is answered once, in its status.
	SurveyAnnotation = "navarch.io/survey"

	// ConditionPaused is True on a Cluster once writes to its member have stopped, and otherwise absent.
	ConditionPaused = "Paused"
)

// Pause stops all writes to a member.
type Pause struct {
	// Since is nil for a pause that was written by hand.
	Since  *metav1.MicroTime `json:"since,omitempty"`
	Reason string            `json:"reason,omitempty"`
	// All is set if the whole hub is paused.
	All bool `json:"all,omitempty"`
}

// PauseReport says that writes have stopped, and that none is still under way.
type PauseReport struct {
	// ObservedGeneration is that of the Member whose pause this is a report on.
	ObservedGeneration int64 `json:"observedGeneration"`
	// Survey is the last one that was asked for.
	Survey *Survey `json:"survey,omitempty"`
}

// MaxHeldChanges is the limit of Survey.Changes.
const MaxHeldChanges = 500

// Survey is what resuming a member would change in it.
type Survey struct {
	// ID is the value of the SurveyAnnotation that this answers.
	ID string `json:"id"`
	// Incomplete is why there may be more changes than these.
	Incomplete string `json:"incomplete,omitempty"`
	// Counts has the number of changes for each action, listed or not.
	Counts map[string]int32 `json:"counts,omitempty"`
	// Changes has deletions first.
	// +kubebuilder:validation:MaxItems=500
	Changes []HeldChange `json:"changes,omitempty"`
}

// HeldChange is a write that a pause holds back.
type HeldChange struct {
	// Action is delete, release, adopt, update, repair, create or retry.
	Action string `json:"action"`
	Object string `json:"object"`
	// Detail names fields, and never their values.
	Detail string `json:"detail,omitempty"`
}
