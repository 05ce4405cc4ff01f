package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// StagedRevisionAnnotation (on the Work of a staged object) is the number of the revision that it has.
	StagedRevisionAnnotation = "navarch.io/staged-revision"
	// HeldBackAnnotation is "true" on a Work whose content is not its template's, but an earlier revision.
	HeldBackAnnotation = "navarch.io/held-back"
	// RolloutAnnotation (on a RolloutRevision) is NAMESPACE/NAME of its StagedRollout.
	RolloutAnnotation = "navarch.io/rollout"
	// RolloutLabel (on a RolloutRevision) is the UID of its StagedRollout.
	RolloutLabel = "navarch.io/rollout-uid"

	// ConditionRolledOut (on the binding of a staged object) is True while its rollout is complete.
	ConditionRolledOut = "RolledOut"

	// OtherMembersStage names the last stage, which has the members that a policy's own stages do not match.
	OtherMembersStage = "(others)"
)

// StagedRollout is the state of one object's rollouts. It has the name and namespace of the object's binding,
// or is in the SystemNamespace if that has none. Navarch creates and deletes it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=sro
// +kubebuilder:subresource:status
type StagedRollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              StagedRolloutSpec   `json:"spec"`
	Status            StagedRolloutStatus `json:"status,omitzero"`
}

// StagedRolloutList is a list of them.
//
// +kubebuilder:object:root=true
type StagedRolloutList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StagedRollout `json:"items"`
}

// StagedRolloutSpec names the object, and holds what people have asked of its rollout.
type StagedRolloutSpec struct {
	Resource StagedResource `json:"resource"`
	// Paused starts no further member.
	Paused bool `json:"paused,omitempty"`
	// Retry starts a rollout that failed or was undone afresh, if this is its revision.
	// +kubebuilder:validation:Minimum=0
	Retry int64 `json:"retry,omitempty"`
	Undo  *Undo `json:"undo,omitempty"`
}

// StagedResource is a template.
type StagedResource struct {
	// +kubebuilder:validation:MaxLength=320
	APIVersion string `json:"apiVersion"`
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	Name string `json:"name"`
}

// Undo returns every member to an earlier revision at once.
type Undo struct {
	// From is the template's revision. The next change ends the undo.
	// +kubebuilder:validation:Minimum=1
	From int64 `json:"from"`
	// To is a revision that was once complete. With none, it is the last good one.
	// +kubebuilder:validation:Minimum=0
	To int64 `json:"to,omitempty"`
}

// RolloutPhase is how the rollout of a revision stands, or how it ended.
type RolloutPhase string

// The phases. A rollout is in one of the first five, and the others are for its history.
const (
	RolloutProgressing RolloutPhase = "Progressing"
	RolloutComplete    RolloutPhase = "Complete"
	// RolloutFailed has stopped, and left each member as it was then.
	RolloutFailed      RolloutPhase = "Failed"
	RolloutRollingBack RolloutPhase = "RollingBack"
	RolloutRolledBack  RolloutPhase = "RolledBack"
	RolloutSuperseded  RolloutPhase = "Superseded"
	RolloutUndone      RolloutPhase = "Undone"
	// RolloutFound is what some members ran when a policy first selected the object.
	RolloutFound RolloutPhase = "Found"
)

// StagedRolloutStatus is written before any Work that follows from it.
type StagedRolloutStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ObservedTemplate identifies the version of the template that this is about.
	ObservedTemplate string `json:"observedTemplate,omitempty"`
	// Policy is the one in force, and Overruled the others that select the object.
	Policy    string   `json:"policy,omitempty"`
	Overruled []string `json:"overruled,omitempty"`

	Phase   RolloutPhase `json:"phase,omitempty"`
	Reason  string       `json:"reason,omitempty"`
	Message string       `json:"message,omitempty"`
	// Revision is the number of the template's content with its overrides.
	Revision int64 `json:"revision,omitempty"`
	// GoodRevision is the last that was complete, or that an undo chose.
	GoodRevision int64 `json:"goodRevision,omitempty"`
	// Stage is the one under way, or the one that failed.
	Stage   string           `json:"stage,omitempty"`
	Stages  []StageProgress  `json:"stages,omitempty"`
	Members []MemberProgress `json:"members,omitempty"`
	// History is oldest first, and ends with Revision.
	History []RevisionRecord `json:"history,omitempty"`
}

// Progress is how far a stage or a member has got with a revision.
type Progress string

// The states of stages and members.
const (
	ProgressPending Progress = "Pending"
	// ProgressAwaitingApproval is for stages only.
	ProgressAwaitingApproval Progress = "AwaitingApproval"
	ProgressUpdating         Progress = "Updating"
	ProgressPassed           Progress = "Passed"
	ProgressFailed           Progress = "Failed"
	ProgressRolledBack       Progress = "RolledBack"
	// ProgressSoaking is for members only, as are those below.
	ProgressSoaking Progress = "Soaking"
	// ProgressUnchanged is a member for which the revision is no different from its last good one.
	ProgressUnchanged Progress = "Unchanged"
	ProgressSkipped   Progress = "Skipped"
)

// StageProgress is one stage of a rollout.
type StageProgress struct {
	Name  string   `json:"name"`
	State Progress `json:"state"`
	// Revision is the last that the stage has passed, which a member that is added gets.
	Revision int64 `json:"revision,omitempty"`
	// Manual is set if it needs approval, and ApprovedBy once it has that for this revision.
	Manual     bool   `json:"manual,omitempty"`
	ApprovedBy string `json:"approvedBy,omitempty"`
}

// MemberProgress is one member of a rollout.
type MemberProgress struct {
	Name  string   `json:"name"`
	Stage string   `json:"stage"`
	State Progress `json:"state"`
	// Revision is the one that it is given, and GoodRevision the one that a rollback would give it.
	Revision     int64 `json:"revision"`
	GoodRevision int64 `json:"goodRevision"`
	// UnreadySince is when its deadline began to run, and SoakingSince its soak.
	UnreadySince *metav1.MicroTime `json:"unreadySince,omitempty"`
	SoakingSince *metav1.MicroTime `json:"soakingSince,omitempty"`
	// Shape changes when it is scaled, which may leave it unhealthy for a while through no fault of the revision.
	Shape   string `json:"shape,omitempty"`
	Message string `json:"message,omitempty"`
}

// RevisionRecord is one revision in a rollout's history. It has nothing of the content.
type RevisionRecord struct {
	Number int64 `json:"number"`
	// Name is that of its RolloutRevision.
	Name    string       `json:"name"`
	Created metav1.Time  `json:"created"`
	Outcome RolloutPhase `json:"outcome"`
	// Cause is the template's kubernetes.io/change-cause, or says what changed.
	Cause string `json:"cause,omitempty"`
	// Message says why it failed.
	Message string `json:"message,omitempty"`
}

// RolloutRevision is a template's content with its overrides, and so can hold a Secret's data.
// All are in the SystemNamespace, where no tenant can read or forge one.
//
// +kubebuilder:object:root=true
type RolloutRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// Data is JSON, compressed with gzip.
	Data []byte `json:"data"`
}

// RolloutRevisionList is a list of them.
//
// +kubebuilder:object:root=true
type RolloutRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RolloutRevision `json:"items"`
}

// RolloutApproval lets one revision into one stage. The right to create it is the right to approve.
//
// +kubebuilder:object:root=true
type RolloutApproval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              RolloutApprovalSpec `json:"spec"`
}

// RolloutApprovalList is a list of them.
//
// +kubebuilder:object:root=true
type RolloutApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RolloutApproval `json:"items"`
}

// RolloutApprovalSpec says who approves what.
type RolloutApprovalSpec struct {
	// Rollout names a StagedRollout in the same namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Rollout string `json:"rollout"`
	// Revision is the name of a revision in that rollout's history. Unlike its number, it cannot be known beforehand.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Revision string `json:"revision"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Stage string `json:"stage"`
	// Approver is the user who creates it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Approver string `json:"approver"`
}
