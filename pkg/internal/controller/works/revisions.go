package works

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// revisions are read once for all of a binding's members.
type revisions struct {
	mu   sync.Mutex
	read map[int64]render.Revision
}

// errLost is a revision that will never be read again. The next one makes up for it.
var errLost = errors.New("is lost")

// revisionAt returns a stored revision, at the template's present scale.
func (s *staging) revisionAt(ctx context.Context, number int64) (render.Revision, error) {
	s.revisions.mu.Lock()
	defer s.revisions.mu.Unlock()
	if known, ok := s.revisions.read[number]; ok {
		return known, nil
	}
	stored, err := s.fetch(ctx, number)
	if err != nil {
		return render.Revision{}, err
	}
	revision, err := s.revision.Unpack(stored.Data, s.rule)
	if errors.Is(err, render.ErrDamaged) {
		return revision, fmt.Errorf("revision %d %w: %w", number, errLost, err)
	} else if err != nil {
		return revision, fmt.Errorf("reading revision %d: %w", number, err)
	}
	if s.revisions.read == nil {
		s.revisions.read = map[int64]render.Revision{}
	}
	s.revisions.read[number] = revision
	return revision, nil
}

func (s *staging) fetch(ctx context.Context, number int64) (*v1alpha1.RolloutRevision, error) {
	stored := &v1alpha1.RolloutRevision{}
	if record := rollout.Record(&s.Status, number); record != nil && record.Name != "" {
		if err := s.Hub.Client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: record.Name}, stored); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	if stored.Labels[v1alpha1.RolloutLabel] != string(s.UID) {
		return nil, fmt.Errorf("revision %d %w: its RolloutRevision has been deleted", number, errLost)
	}
	return stored, nil
}

// amend brings the template's revision up to date with overrides that make no difference to its members.
func (s *staging) amend(ctx context.Context) error {
	stored, err := s.fetch(ctx, s.Status.Revision)
	if err == nil {
		stored.Data, err = s.revision.Pack()
	}
	if err != nil {
		return err
	}
	return s.Hub.Client.Update(ctx, stored)
}

// store keeps a revision under the next number. If the status that names it is never written, it is swept away.
func (s *staging) store(ctx context.Context, revision render.Revision, cause string) (v1alpha1.RevisionRecord, error) {
	record := v1alpha1.RevisionRecord{Number: rollout.Next(&s.Status), Cause: events.Clip(cause)}
	data, err := revision.Pack()
	if err != nil {
		return record, err
	}
	stored := &v1alpha1.RolloutRevision{Data: data, ObjectMeta: metav1.ObjectMeta{
		Namespace: v1alpha1.SystemNamespace, Name: "revision-" + string(uuid.NewUUID()),
		Labels: map[string]string{v1alpha1.RolloutLabel: string(s.UID)},
		Annotations: map[string]string{
			v1alpha1.RolloutAnnotation:        client.ObjectKeyFromObject(s.StagedRollout).String(),
			v1alpha1.StagedRevisionAnnotation: strconv.FormatInt(record.Number, 10),
		},
	}}
	if err := s.Hub.Client.Create(ctx, stored); err != nil {
		return record, fmt.Errorf("storing revision %d: %w", record.Number, err)
	}
	record.Name, record.Created = stored.Name, stored.CreationTimestamp
	return record, nil
}

// adopt starts a history from what the members have. That is mostly the template, but a policy and a change
// may arrive together, and the change must be staged all the same.
func (s *staging) adopt(ctx context.Context) error {
	var members []string
	stages, last := map[string]int{}, 0
	for member, work := range s.works {
		if work.DeletionTimestamp.IsZero() && names.IsTarget(&s.binding.Spec, member) {
			cluster, err := s.Hub.Clusters.Get(ctx, member)
			if err != nil {
				return err
			}
			members, stages[member] = append(members, member), rollout.StageIndex(s.policy, member, cluster)
			last = max(last, stages[member])
		}
	}
	// A Work with no overrides comes first: it shows the earlier template itself, which will do for any member.
	overrides := func(member string) string { return s.works[member].Annotations[v1alpha1.OverridesHashAnnotation] }
	slices.SortFunc(members, func(a, b string) int {
		return cmp.Or(cmp.Compare(overrides(a), overrides(b)), cmp.Compare(stages[b], stages[a]), cmp.Compare(a, b))
	})

	var found []render.Revision
	var plain bool
	has := map[string]int{}
	for _, member := range members {
		work := s.works[member]
		fits := func(revision render.Revision) bool {
			made, err := s.copyAt(ctx, revision, member)
			var same bool
			if err == nil {
				same, err = render.Has(work, made, s.rule)
			}
			s.suspect(err)
			return same
		}
		if fits(s.revision) {
			continue
		}
		if has[member] = slices.IndexFunc(found, fits); has[member] >= 0 {
			continue
		}
		own, err := s.revision.Found(work, s.rule)
		if err != nil {
			return fmt.Errorf("reading what %s has: %w", member, err)
		}
		if whole := own.WithOverridesOf(s.revision); fits(whole) {
			own = whole
		}
		if len(found) == 0 {
			plain = overrides(member) == ""
		}
		has[member], found = len(found), append(found, own)
	}
	if s.doubt != nil {
		return s.doubt
	}
	// Only what the last stage has counts as good. A canary may have anything, if the record of a rollout was lost.
	for member, index := range has {
		if plain && index == 0 && stages[member] == last {
			s.Status.GoodRevision = 1
		}
	}

	for _, revision := range found {
		record, err := s.store(ctx, revision, "found in the members")
		if err != nil {
			return err
		}
		if record.Outcome = v1alpha1.RolloutFound; record.Number == s.Status.GoodRevision {
			record.Outcome = v1alpha1.RolloutComplete
		}
		s.Status.History = append(s.Status.History, record)
	}
	for _, member := range members {
		number := rollout.Next(&s.Status)
		if index, behind := has[member]; behind {
			number = int64(index) + 1
		}
		s.Status.Members = append(s.Status.Members, v1alpha1.MemberProgress{Name: member, Revision: number, GoodRevision: number})
	}
	return nil
}

// suspect notes an error that will pass. Any other is an answer: what cannot be rendered is like nothing else.
func (s *staging) suspect(err error) {
	if rulebook.IsTransient(err) {
		s.doubt = err
	}
}
