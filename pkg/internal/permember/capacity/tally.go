package capacity

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/fit"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/member"
)

// maxCause bounds a stuck workload's cause.
const maxCause = 300

// tally is one binding's share in the member, and the Pods that it has led to.
type tally struct {
	binding v1alpha1.StuckWorkload
	share   int32
	// spare is how many of the share will have no Pod: a Job's that are done, say.
	spare int32

	created, scheduled, stuck int32
	// refusal is the oldest, of those that have lasted long enough.
	refusal *member.Refusal

	// revision is the first Pod's, and rolling is set if another's differs.
	revision string
	rolling  bool
	// stuckOrdinals are those of a StatefulSet's stuck Pods, and needed is one above the highest of its others.
	stuckOrdinals []int
	needed        int
}

// add counts a Pod. One that has been refused since before is stuck.
func (t *tally) add(pod *member.Pod, before time.Time) {
	if pod.Terminating {
		return
	}
	if t.created++; t.created == 1 {
		t.revision = pod.Revision
	}
	t.rolling = t.rolling || pod.Revision != t.revision
	stuck := pod.Node == "" && t.refuse(pod.Refusal, before)
	if pod.Node != "" {
		t.scheduled++
	} else if stuck {
		t.stuck++
	}
	if pod.Owner == nil || pod.Owner.Kind != interpret.StatefulSet.Kind {
		return
	}
	ordinal, _ := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:])
	if stuck {
		t.stuckOrdinals = append(t.stuckOrdinals, ordinal)
	} else {
		t.needed = max(t.needed, ordinal+1)
	}
}

// pinned counts the stuck Pods that a lower count would not remove: a StatefulSet sheds its highest ordinals, healthy or not.
func (t *tally) pinned() (count int32) {
	for _, ordinal := range t.stuckOrdinals {
		if ordinal < t.needed {
			count++
		}
	}
	return count
}

func (t *tally) refuse(refusal *member.Refusal, before time.Time) bool {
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

// report is what the summary says of workloads.
type report struct {
	tallies []*tally
	// waiting are the Pods of none of them that no scheduler has looked at.
	waiting []*member.Pod
}

func (r report) addTo(summary *v1alpha1.Capacity) {
	counts := make(map[fit.Key]fit.Count, len(r.tallies))
	var stuck []*tally
	for _, t := range r.tallies {
		ofShare := func(pods, more int32) int32 {
			return int32(min(int64(t.share), int64(pods)+int64(more)+int64(t.spare)))
		}
		var givenUp int32
		if t.refusal != nil {
			// Something other than room may be in their way, and then they would hold it from others for ever.
			// Replicas that have no Pod yet wait behind the stuck ones.
			givenUp = t.share - ofShare(t.created-t.stuck, 0)
			// In a rollout a lower count takes the old Pods, which run, and leaves new ones stuck.
			if t.binding.Keep = ofShare(t.created-t.stuck, t.pinned()); t.binding.Keep < t.share && !t.rolling {
				t.binding.Cause = strings.ToValidUTF8(t.refusal.Message[:min(len(t.refusal.Message), maxCause)], "")
				stuck = append(stuck, t)
			}
		}
		counts[fit.KeyOf(t.binding.Namespace, t.binding.Name, t.binding.ID)] = fit.Count{Scheduled: ofShare(t.scheduled, givenUp), Created: ofShare(t.created, givenUp)}
	}
	summary.Counted, summary.Omitted.Bindings = fit.Pack(counts)
	// The latest first: those that have been listed for long have had nowhere to go.
	slices.SortFunc(stuck, func(a, b *tally) int {
		return cmp.Or(b.refusal.Since.Compare(a.refusal.Since), strings.Compare(a.binding.ID, b.binding.ID))
	})
	for _, t := range stuck[:min(len(stuck), v1alpha1.MaxStuckWorkloads)] {
		summary.Stuck = append(summary.Stuck, t.binding)
	}
	summary.Waiting = summarizeWaiting(r.waiting)
}
