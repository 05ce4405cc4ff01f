package stagedrollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// history reads and writes the revisions of one rollout, for one step.
type history struct {
	client client.Client
	in     *render.Input
	staged *v1alpha1.StagedRollout
	// read has the revisions that have been unpacked, so that this is done once for all the members.
	read map[int64]render.Revision
}

// beginIfChanged starts a rollout if the object has changed, or if a retry has been asked for.
func (h *history) beginIfChanged(ctx context.Context, rules *v1alpha1.RolloutSpec) error {
	status := &h.staged.Status
	cause, err := h.cause(ctx, rules)
	switch {
	case err != nil, cause == "" && (h.staged.Spec.Retry != status.Revision || !rollout.Stopped(status)):
		return err
	case cause == "":
		cause = fmt.Sprintf("a retry of revision %d", status.Revision)
	// A Secret's annotation is not copied, because more people may read the history than the Secret.
	case h.in.Ref().GroupKind() != interpreter.Secret && cause != causeOverrides:
		cause = cmp.Or(h.in.Template.GetAnnotations()["kubernetes.io/change-cause"], cause)
	}
	record, err := h.store(ctx, h.in.Revision, cause)
	if err == nil {
		rollout.Begin(status, record)
	}
	return err
}

const causeOverrides = "its overrides changed"

// cause says why the object needs a new revision, or is empty if it does not.
func (h *history) cause(ctx context.Context, rules *v1alpha1.RolloutSpec) (string, error) {
	status := &h.staged.Status
	if rollout.Record(status, status.Revision) == nil {
		*status = rollout.Status{}
		if err := h.adopt(ctx, rules); err != nil || len(status.History) == 0 {
			return "the first revision", err
		}
		return "it changed as it came under its policy", nil
	}
	last, err := h.revision(ctx, status.Revision)
	if errors.Is(err, render.ErrLost) {
		return err.Error(), nil
	} else if err != nil {
		return "", err
	}
	switch change, err := h.in.ChangeSince(last); change {
	case render.TemplateChanged:
		return "the template changed", nil
	case render.OverridesChanged:
		return causeOverrides, onlyTransient(err)
	case render.OverridesAmended:
		// A rule for another member must not restart every rollout that it selects, or retry the failed ones.
		return "", h.amend(ctx)
	default:
		return "", err
	}
}

// holdIsOver reports whether a rollout that has lost its policy is to end, because its template was edited or a retry
// was asked for. An edit of the labels does not count, because that is one way to lose the policy by mistake.
func (h *history) holdIsOver(ctx context.Context) (bool, error) {
	if h.staged.Spec.Retry == h.staged.Status.Revision {
		return true, nil
	}
	last, err := h.revision(ctx, h.staged.Status.Revision)
	if errors.Is(err, render.ErrLost) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	edited, err := h.in.Revision.ChangesBeyondLabels(last, h.in.Rule)
	return edited && err == nil, err
}

// revision returns a stored revision, at the template's present scale.
func (h *history) revision(ctx context.Context, number int64) (render.Revision, error) {
	if known, ok := h.read[number]; ok {
		return known, nil
	}
	stored, err := h.get(ctx, number)
	if err != nil {
		return render.Revision{}, err
	}
	revision, err := h.in.Revision.Unpack(stored.Data, h.in.Rule)
	if errors.Is(err, render.ErrDamaged) {
		return revision, fmt.Errorf("revision %d %w: %w", number, render.ErrLost, err)
	} else if err != nil {
		return revision, fmt.Errorf("reading revision %d: %w", number, err)
	}
	h.read[number] = revision
	return revision, nil
}

func (h *history) get(ctx context.Context, number int64) (*v1alpha1.RolloutRevision, error) {
	stored := &v1alpha1.RolloutRevision{}
	if record := rollout.Record(&h.staged.Status, number); record != nil && record.Name != "" {
		if err := h.client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: record.Name}, stored); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	if stored.Labels[v1alpha1.RolloutLabel] != string(h.staged.UID) {
		return nil, fmt.Errorf("revision %d %w: its RolloutRevision has been deleted", number, render.ErrLost)
	}
	return stored, nil
}

// amend updates the latest revision with overrides that make no difference to its members.
func (h *history) amend(ctx context.Context) error {
	stored, err := h.get(ctx, h.staged.Status.Revision)
	if err == nil {
		stored.Data, err = h.in.Revision.Pack()
	}
	if err != nil {
		return err
	}
	return h.client.Update(ctx, stored)
}

// store saves a revision under the next number. If the status that names it is never written, the Sweeper deletes it.
func (h *history) store(ctx context.Context, revision render.Revision, cause string) (v1alpha1.RevisionRecord, error) {
	record := v1alpha1.RevisionRecord{Number: rollout.Next(&h.staged.Status), Cause: events.Clip(cause)}
	data, err := revision.Pack()
	if err != nil {
		return record, err
	}
	stored := &v1alpha1.RolloutRevision{Data: data, ObjectMeta: metav1.ObjectMeta{
		Namespace: v1alpha1.SystemNamespace, Name: "revision-" + string(uuid.NewUUID()),
		Labels: map[string]string{v1alpha1.RolloutLabel: string(h.staged.UID)},
		Annotations: map[string]string{
			v1alpha1.RolloutAnnotation:        client.ObjectKeyFromObject(h.staged).String(),
			v1alpha1.StagedRevisionAnnotation: strconv.FormatInt(record.Number, 10),
		},
	}}
	if err := h.client.Create(ctx, stored); err != nil {
		return record, fmt.Errorf("storing revision %d: %w", record.Number, err)
	}
	record.Name, record.Created = stored.Name, stored.CreationTimestamp
	return record, nil
}

// onlyTransient drops an error in rendering unless it will pass. A copy that cannot be rendered simply differs from every other.
func onlyTransient(err error) error {
	if registry.IsTransient(err) {
		return err
	}
	return nil
}

// adopt starts a history from what the members have. That is usually the template itself, but a policy and a change
// may arrive together, and the change must then still be staged.
func (h *history) adopt(ctx context.Context, rules *v1alpha1.RolloutSpec) error {
	var members []string
	stages, lastStage := map[string]int{}, 0
	for member, state := range h.in.Members {
		if state.Work != nil && state.Work.DeletionTimestamp.IsZero() && names.IsTarget(&h.in.Binding.Spec, member) {
			members, stages[member] = append(members, member), rollout.StageIndex(rules, member, state.Cluster)
			lastStage = max(lastStage, stages[member])
		}
	}
	// A Work without overrides comes first, because it shows the earlier template itself, which suits any member.
	overrides := func(member string) string {
		return h.in.Members[member].Work.Annotations[v1alpha1.OverridesHashAnnotation]
	}
	slices.SortFunc(members, func(a, b string) int {
		return cmp.Or(cmp.Compare(overrides(a), overrides(b)), cmp.Compare(stages[b], stages[a]), cmp.Compare(a, b))
	})
	found, has, err := h.earlierRevisions(members)
	if err != nil {
		return err
	}

	// Only what the last stage has counts as good. A canary may have anything, if the record of a rollout was lost.
	status := &h.staged.Status
	withFirst := slices.DeleteFunc(slices.Clone(members), func(member string) bool { return has[member] != 1 })
	if len(withFirst) > 0 && overrides(withFirst[0]) == "" && slices.ContainsFunc(withFirst, func(member string) bool { return stages[member] == lastStage }) {
		status.GoodRevision = 1
	}
	for _, revision := range found {
		record, err := h.store(ctx, revision, "found in the members")
		if err != nil {
			return err
		}
		record.Outcome = v1alpha1.RolloutFound
		if record.Number == status.GoodRevision {
			record.Outcome = v1alpha1.RolloutComplete
		}
		status.History = append(status.History, record)
	}
	for _, member := range members {
		number := cmp.Or(has[member], rollout.Next(status))
		status.Members = append(status.Members, v1alpha1.MemberProgress{Name: member, Revision: number, GoodRevision: number})
	}
	return nil
}

// earlierRevisions recovers from the members' Works the revisions that differ from the template.
// has says which of them each member has, counting from 1. It leaves out the members that have the template.
func (h *history) earlierRevisions(members []string) (found []render.Revision, has map[string]int64, err error) {
	in := h.in
	has = map[string]int64{}
	var transient error
	for _, member := range members {
		work := in.Members[member].Work
		matches := func(revision render.Revision) (same bool) {
			made, err := in.Copy(revision, member)
			if err == nil {
				same, err = render.Has(work, made, in.Rule)
			}
			transient = cmp.Or(transient, onlyTransient(err))
			return same
		}
		if matches(in.Revision) {
			continue
		}
		index := slices.IndexFunc(found, matches)
		if index < 0 {
			own, err := in.Revision.FromWork(work, in.Rule)
			if err != nil {
				return nil, nil, fmt.Errorf("reading what %s has: %w", member, err)
			}
			if withOverrides := own.WithOverridesOf(in.Revision); matches(withOverrides) {
				own = withOverrides
			}
			index, found = len(found), append(found, own)
		}
		has[member] = int64(index) + 1
	}
	return found, has, transient
}
