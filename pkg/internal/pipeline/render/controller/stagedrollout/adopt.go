package stagedrollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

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
