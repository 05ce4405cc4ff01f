package deliver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/drift"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/fields"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

// gravity orders the reasons of the Drifted condition, the gravest first.
var gravity = []string{v1alpha1.DriftFight, v1alpha1.DriftUnrepaired, v1alpha1.DriftReported}

// fight is a repair that is put off.
type fight struct {
	drift *drift.Drift
	wait  time.Duration
}

func (f fight) Error() string { return f.drift.Fight() }

// drifts remembers the objects that have drifted. A restart finds again in the member all but the count of repairs.
type drifts struct {
	// byWork needs no lock within an entry, as a Work has one worker at a time.
	byWork  ledger.Map[string, *workDrift]
	metrics metrics.Drift
}

type workDrift struct {
	objects map[names.Ref]*objectDrift
	// reason is the one that the metric counts the Work under.
	reason string
}

type objectDrift struct {
	drift.Streak
	// hash is that of a manifest which is known to have been delivered. A Work's generation also rises with a suspension.
	hash string
	// standing are the edits that have been announced and not undone.
	standing []fields.Edit
	// reason and message are for the condition, and empty if there is nothing to say.
	reason, message string
	// again is when to look once more, or zero.
	again time.Duration
}

// of returns nil for an object of which nothing is remembered.
func (d *drifts) of(work string, ref names.Ref) *objectDrift {
	if known, ok := d.byWork.Get(work); ok {
		return known.objects[ref]
	}
	return nil
}

func (d *drifts) open(work string, ref names.Ref) *objectDrift {
	known, ok := d.byWork.Get(work)
	if !ok {
		known = &workDrift{objects: map[names.Ref]*objectDrift{}}
		d.byWork.Set(work, known)
	}
	if known.objects[ref] == nil {
		known.objects[ref] = &objectDrift{}
	}
	return known.objects[ref]
}

func (d *drifts) forget(work string) {
	if known, ok := d.byWork.Get(work); ok {
		d.metrics.Move(known.reason, "")
		d.byWork.Delete(work)
	}
}

// condition sums up a Work's objects, and says when they are to be looked at again. Both may be zero.
func (d *drifts) condition(work *workv1alpha1.Work, wanted sets.Set[names.Ref]) (condition *metav1.Condition, again time.Duration) {
	known, ok := d.byWork.Get(work.Name)
	if !ok {
		return nil, 0
	}
	maps.DeleteFunc(known.objects, func(ref names.Ref, _ *objectDrift) bool { return !wanted.Has(ref) })
	objects := slices.DeleteFunc(slices.Collect(maps.Values(known.objects)), func(o *objectDrift) bool { return o.reason == "" })
	slices.SortFunc(objects, func(a, b *objectDrift) int {
		return cmp.Or(slices.Index(gravity, a.reason)-slices.Index(gravity, b.reason), strings.Compare(a.message, b.message))
	})
	var reason string
	var messages []string
	for _, object := range objects {
		reason, messages = cmp.Or(reason, object.reason), append(messages, object.message)
		if object.again > 0 && (again == 0 || object.again < again) {
			again = object.again
		}
	}
	d.metrics.Move(known.reason, reason)
	if known.reason = reason; reason == "" {
		return nil, 0
	}
	return &metav1.Condition{
		Type: v1alpha1.ConditionDrifted, Status: metav1.ConditionTrue, Reason: reason, Message: events.Clip(strings.Join(messages, "; ")), ObservedGeneration: work.Generation,
	}, again
}

// delivered reports whether the present manifest has been in the member.
func (j *delivery) delivered() bool {
	if object := j.drifts.of(j.work.Name, names.RefOf(j.desired)); object != nil && object.hash == j.hash() {
		return true
	}
	last, looked := j.Outcomes.Get(j.work.Name)
	// A restart may have come in the middle of a fight.
	recorded := meta.FindStatusCondition(j.work.Status.Conditions, v1alpha1.ConditionDrifted)
	return wasApplied(j.work) || last.Of(j.work) && last.Applied ||
		!looked && recorded != nil && recorded.ObservedGeneration == j.work.Generation && len(j.work.Spec.Workload.Manifests) == 1
}

func (j *delivery) hash() string {
	hash, _, _ := unstructured.NestedString(j.desired.Object, "metadata", "annotations", v1alpha1.ManifestHashAnnotation)
	return hash
}

// slowed returns a fight if the repair of j.drift must wait.
func (j *delivery) slowed() error {
	if wait := j.drifts.open(j.work.Name, j.drift.Object).Drifted(time.Now()); wait > 0 {
		return fight{j.drift, wait}
	}
	return nil
}

// noteDrift records what a delivery that ended in err has found, and announces what is new in that.
func (j *delivery) noteDrift(ref names.Ref, err error, subjects []runtime.Object) {
	// In a Work with several objects, one that fails hides that the others were applied.
	if j.drift != nil || err == nil && len(j.work.Spec.Workload.Manifests) > 1 {
		j.drifts.open(j.work.Name, ref).hash = j.hash()
	}
	if j.drift == nil {
		// Until a delivery gets through, what was found last still stands.
		if object := j.drifts.of(j.work.Name, ref); object != nil && err == nil {
			object.hash = j.hash()
			object.standing, object.again = nil, object.Settled(time.Now())
			if object.again == 0 || object.reason != v1alpha1.DriftFight {
				object.reason, object.message, object.again = "", "", 0
			}
		}
		return
	}
	object := j.drifts.open(j.work.Name, ref)
	fought, slowed := errors.AsType[fight](err)
	repaired := err == nil && j.action == "repair"
	wasFight := object.reason == v1alpha1.DriftFight
	switch {
	case slowed, repaired && object.Fighting():
		object.reason, object.message, object.again = v1alpha1.DriftFight, j.drift.Fight(), fought.wait
		if !wasFight {
			j.Hub.Events.Warning("DriftFight", fmt.Sprintf("In %s: %s", j.Name, object.message), subjects...)
		}
	case repaired:
		object.reason, object.message, object.again = "", j.drift.String()+", which has been undone", 0
	case err == nil:
		object.reason, object.message, object.again = v1alpha1.DriftReported, j.drift.String()+", which stays until the hub's next change", 0
	default:
		object.reason, object.message, object.again = v1alpha1.DriftUnrepaired, j.drift.String()+", which cannot be undone at present", 0
	}
	j.announce(object, subjects)
	if repaired {
		object.Repaired(time.Now())
		object.standing, object.again = nil, object.Settled(time.Now())
	}
}

func (j *delivery) announce(object *objectDrift, subjects []runtime.Object) {
	edits := j.drift.Edits
	if len(edits) == 0 {
		edits = []fields.Edit{{Path: ".", Removed: true}}
	}
	var fresh bool
	// After a restart, the Work says what has been announced.
	recorded := meta.FindStatusCondition(j.work.Status.Conditions, v1alpha1.ConditionDrifted)
	if _, looked := j.Outcomes.Get(j.work.Name); looked || recorded == nil || !strings.Contains(recorded.Message, j.drift.String()) {
		standing := sets.New(object.standing...)
		for _, edit := range edits {
			if !standing.Has(edit) {
				fresh = true
				j.drifts.metrics.Count(j.drift.Object.Kind, edit.Path, edit.Manager)
			}
		}
	}
	if object.standing = edits; fresh && object.reason != v1alpha1.DriftFight {
		j.Hub.Events.Warning("DriftDetected", fmt.Sprintf("In %s: %s", j.Name, object.message), subjects...)
	}
}
