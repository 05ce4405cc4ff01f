package capacity

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

// maxCause limits the length of a stuck workload's cause.
const maxCause = 300

// tally counts the Pods that one binding's share of replicas has in the member.
type tally struct {
	binding v1alpha1.StuckWorkload
	share   int32
	// spare is how many replicas of the share need no Pod, such as the finished ones of a Job.
	spare int32

	created, scheduled, stuck int32
	// refusal is the oldest refusal that has lasted long enough to count as stuck.
	refusal *member.Refusal

	// revision is the revision of the first Pod. rolling is set if another Pod has a different one.
	revision string
	rolling  bool
	// stuckOrdinals are the ordinals of a StatefulSet's stuck Pods. needed is one above the highest ordinal of its other Pods.
	stuckOrdinals []int
	needed        int
}

// add counts a Pod. The Pod is stuck if it has been unschedulable since the given time or longer.
func (t *tally) add(pod *member.Pod, before time.Time) {
	if pod.Terminating {
		return
	}
	t.created++
	if t.created == 1 {
		t.revision = pod.Revision
	}
	t.rolling = t.rolling || pod.Revision != t.revision
	stuck := pod.Node == "" && t.recordRefusal(pod.Refusal, before)
	if pod.Node != "" {
		t.scheduled++
	} else if stuck {
		t.stuck++
	}
	if pod.Owner == nil || pod.Owner.Kind != interpreter.StatefulSet.Kind {
		return
	}
	ordinal, _ := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:])
	if stuck {
		t.stuckOrdinals = append(t.stuckOrdinals, ordinal)
	} else {
		t.needed = max(t.needed, ordinal+1)
	}
}

// unmovable counts the stuck Pods that scaling down would not remove. A StatefulSet removes its highest ordinals first, healthy or not.
func (t *tally) unmovable() (count int32) {
	for _, ordinal := range t.stuckOrdinals {
		if ordinal < t.needed {
			count++
		}
	}
	return count
}

func (t *tally) recordRefusal(refusal *member.Refusal, before time.Time) bool {
	if refusal == nil || refusal.Since.After(before) {
		return false
	}
	if t.refusal == nil || compareRefusals(refusal, t.refusal) < 0 {
		t.refusal = refusal
	}
	return true
}

func compareRefusals(a, b *member.Refusal) int {
	return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.Message, b.Message))
}

// report is the part of the summary that is about workloads.
type report struct {
	tallies []*tally
	// waiting are the Pods that belong to no delivered workload, and that no scheduler has looked at yet.
	waiting []*member.Pod
}

func (r report) addTo(summary *v1alpha1.Capacity) {
	counts := make(map[estimator.Key]estimator.Count, len(r.tallies))
	var stuck []*tally
	for _, t := range r.tallies {
		ofShare := func(pods, more int32) int32 {
			return int32(min(int64(t.share), int64(pods)+int64(more)+int64(t.spare)))
		}
		var givenUp int32
		if t.refusal != nil {
			// Release the reservation of stuck replicas. They may be stuck for a reason other than capacity, and would then block others forever.
			// This includes the replicas that have no Pod yet, because they wait behind the stuck ones.
			givenUp = t.share - ofShare(t.created-t.stuck, 0)
			// During a rollout nothing is moved, because scaling down would remove the old Pods that run and keep the new ones that are stuck.
			t.binding.Keep = ofShare(t.created-t.stuck, t.unmovable())
			if t.binding.Keep < t.share && !t.rolling {
				t.binding.Cause = strings.ToValidUTF8(t.refusal.Message[:min(len(t.refusal.Message), maxCause)], "")
				stuck = append(stuck, t)
			}
		}
		counts[estimator.KeyOf(t.binding.Namespace, t.binding.Name, t.binding.ID)] = estimator.Count{Scheduled: ofShare(t.scheduled, givenUp), Created: ofShare(t.created, givenUp)}
	}
	summary.Counted, summary.Omitted.Bindings = estimator.Pack(counts)
	// List the most recently stuck first. Workloads that have been listed for long evidently have nowhere to move.
	slices.SortFunc(stuck, func(a, b *tally) int {
		return cmp.Or(b.refusal.Since.Compare(a.refusal.Since), strings.Compare(a.binding.ID, b.binding.ID))
	})
	for _, t := range stuck[:min(len(stuck), v1alpha1.MaxStuckWorkloads)] {
		summary.Stuck = append(summary.Stuck, t.binding)
	}
	summary.Waiting = summarizeWaiting(r.waiting)
}

// keepMovedFor is how long a member gets no replicas of a workload after stuck ones were moved away from it.
// Otherwise it would show the same capacity as before, and get the replicas back when they became stuck elsewhere.
const keepMovedFor = time.Hour

// keepMoved keeps listing the workloads that are no longer stuck only because their replicas were moved away.
func (r report) keepMoved(summary, before *v1alpha1.Capacity, now time.Time) {
	if before == nil || len(before.Stuck) == 0 || countNodes(summary) > countNodes(before) {
		return
	}
	byID := make(map[string]*tally, len(r.tallies))
	for _, t := range r.tallies {
		byID[t.binding.ID] = t
	}
	for _, old := range before.Stuck {
		if old.MovedAt == nil {
			old.MovedAt = new(metav1.NewTime(now.Truncate(time.Second)))
		}
		t := byID[old.ID]
		updated := t != nil && (t.share > old.Keep || t.binding.Revision != old.Revision)
		listed := slices.ContainsFunc(summary.Stuck, func(s v1alpha1.StuckWorkload) bool { return s.ID == old.ID })
		if !updated && !listed && now.Sub(old.MovedAt.Time) < keepMovedFor && len(summary.Stuck) < v1alpha1.MaxStuckWorkloads {
			summary.Stuck = append(summary.Stuck, old)
		}
	}
}

func countNodes(summary *v1alpha1.Capacity) int32 {
	count := summary.Omitted.Nodes
	for _, pool := range summary.Pools {
		for _, group := range pool.Groups {
			count += group.Count
		}
	}
	return count
}
