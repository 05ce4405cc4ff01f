package member

import (
	"context"
	"slices"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// DeliveryStore passes what the delivery controller has done to the controller that writes the status of Works.
type DeliveryStore struct {
	// Outcomes has the result of the last delivery, by Work name.
	Outcomes syncmap.Map[string, Outcome]
	// Deliveries counts the changed Works that wait to be applied in the member.
	Deliveries loop.Depth
	// deleted has the last state of each batch workload that was deleted in the member.
	deleted syncmap.Map[names.Ref, *dynamiccache.Object]
}

// Outcome is how delivering one generation of a Work went, as its Applied condition will say it.
type Outcome struct {
	UID             types.UID
	Generation      int64
	Applied         bool
	Reason, Message string
	// Waits is set if nothing has failed, and it goes on by itself once its turn comes or the member is resumed.
	Waits bool
	// Held is what a pause keeps from being written.
	Held []v1alpha1.HeldChange
	// Drifted is the Work's condition of that name, or nil.
	Drifted *metav1.Condition
}

// Of reports whether the outcome is that of work as it is now.
func (o Outcome) Of(work *workv1alpha1.Work) bool {
	return o.UID == work.UID && o.Generation == work.Generation
}

// Result is how a batch workload ended before it was deleted in the member. Its Phase is empty if it had not ended.
type Result struct {
	Phase interpreter.Phase
	// Last is the object's last state. After a restart it is nil, and Recorded has the status from its Work.
	Last     *dynamiccache.Object
	Recorded *runtime.RawExtension
}

// Result returns how a Work's object ended, if the object is gone or is being deleted.
func (m *Member) Result(ctx context.Context, work *workv1alpha1.Work, ref names.Ref) (_ Result, err error) {
	if last, ok := m.deleted.Get(ref); ok && last.Labels[workv1alpha2.WorkPermanentIDLabel] == work.Labels[workv1alpha2.WorkPermanentIDLabel] {
		var rule interpreter.Rule
		var phase interpreter.Phase
		object := last.Unpack()
		if rule, err = m.Rules.For(ctx, object.GroupVersionKind()); err == nil {
			phase, err = rule.Phase(object)
		}
		if phase.Finished() {
			return Result{Phase: phase, Last: last}, nil
		}
	}
	if phase, status := RecordedPhase(work, ref); phase.Finished() {
		return Result{Phase: phase, Recorded: status}, nil
	}
	return Result{}, err
}

// RecordedPhase is the phase that a Work's status has for an object, and the status that says so.
func RecordedPhase(work *workv1alpha1.Work, ref names.Ref) (interpreter.Phase, *runtime.RawExtension) {
	for _, entry := range work.Status.ManifestStatuses {
		if about, _ := Identified(entry.Identifier); about == ref && entry.Status != nil {
			return interpreter.ReflectedPhase(ref.GroupKind(), entry.Status.Raw), entry.Status
		}
	}
	return "", nil
}

// ForgetResult drops what is remembered of an object. Call it when the object's Work is deleted.
func (m *Member) ForgetResult(ref names.Ref) { m.deleted.Delete(ref) }

// rememberDeleted keeps an object as it was when its deletion began, since its Work may not say yet that it has finished.
// A listener must not wait for a script, so the object is interpreted later, in Result.
func (m *Member) rememberDeleted(ctx context.Context, change dynamiccache.Change) {
	old := change.Old
	if old == nil || change.New != nil && change.New.DeletionTimestamp == nil {
		return
	}
	// A Job can really finish while it is being deleted. For other kinds, a finished phase at that point is only an effect of the deletion.
	if kind := old.Ref.GroupKind(); !interpreter.BuiltIn(kind).CanFinish() || old.DeletionTimestamp != nil && kind != interpreter.Job {
		return
	}
	var work workv1alpha1.Work
	if m.Hub.Cache.Get(ctx, m.key(WorkName(old)), &work) == nil && wants(&work, old.Ref) && ownership.Owner(old, &work, m.Hub.Hub) == ownership.Ours {
		m.deleted.Set(old.Ref, old)
	}
}

func wants(work *workv1alpha1.Work, ref names.Ref) bool {
	return work.DeletionTimestamp.IsZero() && slices.ContainsFunc(work.Spec.Workload.Manifests, func(raw workv1alpha1.Manifest) bool {
		manifest, err := render.Parse(raw)
		return err == nil && names.RefOf(manifest) == ref
	})
}
