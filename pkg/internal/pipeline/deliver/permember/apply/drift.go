package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/drift"
)

// driftSeverity lists the reasons of the Drifted condition, the most serious first.
var driftSeverity = []string{v1alpha1.DriftFight, v1alpha1.DriftUnrepaired, v1alpha1.DriftReported}

// driftTracker remembers which objects have drifted. After a restart, everything except the count of repairs is found again in the member.
type driftTracker struct {
	member *member.Member
	// An entry of byWork needs no lock, because only one worker reconciles a Work at a time.
	byWork  syncmap.Map[string, *workDrift]
	metrics metrics.Drift
}

type workDrift struct {
	objects map[names.Ref]*objectDrift
	// reason is the label under which the metric counts the Work.
	reason string
}

type objectDrift struct {
	backoff drift.Backoff
	// deliveredHash is the hash of a manifest that has been applied. The Work's generation cannot serve, as a suspension also raises it.
	deliveredHash string
	// reported has the edits that have had an event and have not been undone.
	reported []managedfields.Edit
	// reason and message are for the Drifted condition. An empty reason means that there is no condition.
	reason, message string
	// retryAfter is zero unless the object has to be checked again.
	retryAfter time.Duration
}

// find returns nil if nothing is remembered about the object.
func (t *driftTracker) find(o *objectApply) *objectDrift {
	if known, ok := t.byWork.Get(o.work.Name); ok {
		return known.objects[o.ref]
	}
	return nil
}

func (t *driftTracker) findOrAdd(o *objectApply) *objectDrift {
	known, ok := t.byWork.Get(o.work.Name)
	if !ok {
		known = &workDrift{objects: map[names.Ref]*objectDrift{}}
		t.byWork.Set(o.work.Name, known)
	}
	if known.objects[o.ref] == nil {
		known.objects[o.ref] = &objectDrift{}
	}
	return known.objects[o.ref]
}

func (t *driftTracker) forget(work string) {
	if known, ok := t.byWork.Get(work); ok {
		t.metrics.Move(known.reason, "")
		t.byWork.Delete(work)
	}
}

// condition returns a Work's Drifted condition or nil, and when to check the Work again or zero.
func (t *driftTracker) condition(work *workv1alpha1.Work, wanted sets.Set[names.Ref]) (_ *metav1.Condition, retryAfter time.Duration) {
	known, ok := t.byWork.Get(work.Name)
	if !ok {
		return nil, 0
	}
	maps.DeleteFunc(known.objects, func(ref names.Ref, _ *objectDrift) bool { return !wanted.Has(ref) })
	objects := slices.DeleteFunc(slices.Collect(maps.Values(known.objects)), func(o *objectDrift) bool { return o.reason == "" })
	slices.SortFunc(objects, func(a, b *objectDrift) int {
		return cmp.Or(slices.Index(driftSeverity, a.reason)-slices.Index(driftSeverity, b.reason), strings.Compare(a.message, b.message))
	})
	var reason string
	var messages []string
	for _, object := range objects {
		reason, messages = cmp.Or(reason, object.reason), append(messages, object.message)
		if object.retryAfter > 0 && (retryAfter == 0 || object.retryAfter < retryAfter) {
			retryAfter = object.retryAfter
		}
	}
	t.metrics.Move(known.reason, reason)
	known.reason = reason
	if reason == "" {
		return nil, 0
	}
	return &metav1.Condition{
		Type: v1alpha1.ConditionDrifted, Status: metav1.ConditionTrue, Reason: reason, Message: events.Clip(strings.Join(messages, "; ")), ObservedGeneration: work.Generation,
	}, retryAfter
}

// wasDelivered reports whether the current manifest has been in the member, so that any difference from it is drift.
func (t *driftTracker) wasDelivered(o *objectApply) bool {
	if object := t.find(o); object != nil && object.deliveredHash == o.hash() {
		return true
	}
	last, reconciled := t.member.Outcomes.Get(o.work.Name)
	// After a restart during a fight, only the Drifted condition shows that the manifest was delivered.
	recorded := meta.FindStatusCondition(o.work.Status.Conditions, v1alpha1.ConditionDrifted)
	return wasApplied(o.work) || last.Of(o.work) && last.Applied ||
		!reconciled && recorded != nil && recorded.ObservedGeneration == o.work.Generation && len(o.work.Spec.Workload.Manifests) == 1
}

func (o *objectApply) hash() string {
	return interpreter.Annotation(o.desired, v1alpha1.ManifestHashAnnotation)
}

// backoff returns nil unless the write is a repair that has to wait.
func (t *driftTracker) backoff(o *objectApply) *blocked {
	if o.drift == nil {
		return nil
	}
	if wait := t.findOrAdd(o).backoff.Drifted(t.member.Clock.Now()); wait > 0 {
		return &blocked{reason: reasonDriftBackoff, message: o.drift.FightMessage(), retryAfter: wait}
	}
	return nil
}

// record remembers the drift that an apply has found, and sends events about what is new.
func (t *driftTracker) record(o *objectApply, succeeded bool, block *blocked, subjects []runtime.Object) {
	now := t.member.Clock.Now()
	if o.drift == nil {
		if succeeded {
			t.recordInSync(o, now)
		}
		return
	}
	object := t.findOrAdd(o)
	object.deliveredHash, object.retryAfter = o.hash(), 0
	repaired := succeeded && o.action == "repair"
	switch {
	case block.is(reasonDriftBackoff), repaired && object.backoff.Fighting():
		if object.reason != v1alpha1.DriftFight {
			t.member.Hub.Events.Warning("DriftFight", fmt.Sprintf("In %s: %s", t.member.Name, o.drift.FightMessage()), subjects...)
		}
		object.reason, object.message = v1alpha1.DriftFight, o.drift.FightMessage()
		if block != nil {
			object.retryAfter = block.retryAfter
		}
	case repaired:
		object.reason, object.message = "", o.drift.String()+", which has been undone"
	case succeeded:
		object.reason, object.message = v1alpha1.DriftReported, o.drift.String()+", which stays until the hub's next change"
	default:
		object.reason, object.message = v1alpha1.DriftUnrepaired, o.drift.String()+", which cannot be undone at present"
	}
	t.reportNewEdits(o, object, subjects)
	if repaired {
		object.backoff.Repaired(now)
		object.reported, object.retryAfter = nil, object.backoff.InSync(now)
	}
}

// recordInSync clears an object's drift. A fight stays reported until the object has been left alone for long enough.
func (t *driftTracker) recordInSync(o *objectApply, now time.Time) {
	// In a Work with several objects, the Applied condition does not show which of them were applied.
	if t.find(o) == nil && len(o.work.Spec.Workload.Manifests) == 1 {
		return
	}
	object := t.findOrAdd(o)
	object.deliveredHash, object.reported, object.retryAfter = o.hash(), nil, object.backoff.InSync(now)
	if object.retryAfter == 0 || object.reason != v1alpha1.DriftFight {
		object.reason, object.message, object.retryAfter = "", "", 0
	}
}

func (t *driftTracker) reportNewEdits(o *objectApply, object *objectDrift, subjects []runtime.Object) {
	edits := o.drift.Edits
	if len(edits) == 0 {
		edits = []managedfields.Edit{{Path: ".", Removed: true}}
	}
	reported := sets.New(object.reported...)
	object.reported = edits
	// After a restart, the Work's condition shows what has been reported.
	recorded := meta.FindStatusCondition(o.work.Status.Conditions, v1alpha1.ConditionDrifted)
	if _, reconciled := t.member.Outcomes.Get(o.work.Name); !reconciled && recorded != nil && strings.Contains(recorded.Message, o.drift.String()) {
		return
	}
	fresh := slices.DeleteFunc(slices.Clone(edits), reported.Has)
	for _, edit := range fresh {
		t.metrics.Count(o.ref.Kind, edit.Path, edit.Manager)
	}
	if len(fresh) > 0 && object.reason != v1alpha1.DriftFight {
		t.member.Hub.Events.Warning("DriftDetected", fmt.Sprintf("In %s: %s", t.member.Name, object.message), subjects...)
	}
}
