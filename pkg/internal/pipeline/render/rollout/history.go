package rollout

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Status is all that is known of one object's rollouts.
type Status = v1alpha1.StagedRolloutStatus

// Template identifies a rollout's object.
func Template(staged *v1alpha1.StagedRollout) names.Ref {
	r := staged.Spec.Resource
	return names.NewRef(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind(), r.Namespace, r.Name)
}

// Active reports whether a rollout moves on by itself.
func Active(status *Status) bool {
	return status.Phase == v1alpha1.RolloutProgressing || status.Phase == v1alpha1.RolloutRollingBack
}

// Stopped reports whether the template's revision has failed or was undone.
func Stopped(status *Status) bool {
	return status.Phase == v1alpha1.RolloutFailed || Returning(status)
}

// Returning reports whether the members have been sent back to the last good revision.
func Returning(status *Status) bool {
	return status.Phase == v1alpha1.RolloutRollingBack || status.Phase == v1alpha1.RolloutRolledBack
}

// Record returns a revision's entry in the history, or nil.
func Record(status *Status, number int64) *v1alpha1.RevisionRecord {
	return find(status.History, func(r v1alpha1.RevisionRecord) bool { return r.Number == number })
}

// Member returns a member's entry, or nil.
func Member(status *Status, name string) *v1alpha1.MemberProgress {
	return find(status.Members, func(m v1alpha1.MemberProgress) bool { return m.Name == name })
}

// find points to the first item that matches, or is nil.
func find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// Next is the number of the next revision.
func Next(status *Status) int64 {
	if len(status.History) == 0 {
		return 1
	}
	return status.History[len(status.History)-1].Number + 1
}

// Begin starts the rollout of a new revision, in place of any under way. Members keep what they have until their turn.
// A Step must follow before the status is stored.
func Begin(status *Status, record v1alpha1.RevisionRecord) {
	if before := Record(status, status.Revision); before != nil && before.Outcome == v1alpha1.RolloutProgressing {
		before.Outcome = v1alpha1.RolloutSuperseded
	}
	record.Outcome = v1alpha1.RolloutProgressing
	status.History = append(status.History, record)
	status.Revision, status.Phase = record.Number, v1alpha1.RolloutProgressing
	for i, stage := range status.Stages {
		status.Stages[i] = v1alpha1.StageProgress{Name: stage.Name, State: v1alpha1.ProgressPending, Revision: stage.Revision}
	}
	for i, member := range status.Members {
		status.Members[i] = v1alpha1.MemberProgress{Name: member.Name, Revision: member.Revision, GoodRevision: member.GoodRevision}
	}
}

// CanReturnTo reports whether an undo may choose a revision. An undo skips the stages and approvals, so the revision must have passed them all once.
func CanReturnTo(status *Status, number int64) bool {
	record := Record(status, number)
	return record != nil && record.Outcome == v1alpha1.RolloutComplete && number != status.Revision
}

// Previous is what an undo chooses by default: the last good revision, or the one before it if that is the template's.
// So an undo that comes just after a rollback, or after another undo, does not go further back.
// It is 0 with ok set if each member is to return to a revision of its own.
func Previous(status *Status) (number int64, ok bool) {
	if status.Phase != v1alpha1.RolloutComplete {
		return status.GoodRevision, true
	}
	for _, record := range slices.Backward(status.History) {
		if record.Number < status.GoodRevision && CanReturnTo(status, record.Number) {
			return record.Number, true
		}
	}
	return 0, false
}

// trim drops the oldest revisions beyond a limit, but none that a member has or could be given.
func trim(status *Status, limit int) {
	used := map[int64]bool{status.Revision: true, status.GoodRevision: true}
	for _, stage := range status.Stages {
		used[stage.Revision] = true
	}
	for _, member := range status.Members {
		used[member.Revision], used[member.GoodRevision] = true, true
	}
	surplus := len(status.History) - limit
	status.History = slices.DeleteFunc(status.History, func(record v1alpha1.RevisionRecord) bool {
		if surplus <= 0 || used[record.Number] {
			return false
		}
		surplus--
		return true
	})
}

// Version changes with every edit of a template, and of the overrides that select it. It says nothing of
// the content, which may be a Secret's. It has a separate word for each of these objects, because a user may be unable to read some.
func Version(template metav1.Object, overrides []*override.Policy) string {
	words := []string{template.GetResourceVersion()}
	if generation := template.GetGeneration(); generation > 0 {
		words[0] = fmt.Sprint(generation, "-", digest(template.GetUID(), labels.Set(template.GetLabels())))
	}
	for _, policy := range overrides {
		words = append(words, digest(policy.UID, policy.Generation))
	}
	return strings.Join(words, " ")
}

// Covers reports whether a status is about this version of a template and of these overrides, and perhaps of others.
func Covers(status *Status, template metav1.Object, overrides []*override.Policy) bool {
	observed := strings.Fields(status.ObservedTemplate)
	return !slices.ContainsFunc(strings.Fields(Version(template, overrides)), func(word string) bool { return !slices.Contains(observed, word) })
}

func digest(values ...any) string {
	hash := fnv.New32a()
	fmt.Fprintln(hash, values...)
	return fmt.Sprintf("%08x", hash.Sum32())
}
