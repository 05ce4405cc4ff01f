package deliver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/drift"
	"github.com/navarch-io/navarch/pkg/internal/fields"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/metrics"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/ownership"
	"github.com/navarch-io/navarch/pkg/internal/tolerate"
)

// onlyIfAbsent is a resourceVersion that no object has. An apply that carries it creates a missing object and
// gets Conflict on an existing one, so that the first apply cannot overwrite a stranger and needs no GET.
const onlyIfAbsent = "1"

// delivery is the work on one manifest.
type delivery struct {
	deliverer
	work    *workv1alpha1.Work
	kind    *mirror.Kind
	rule    interpret.Rule
	desired *unstructured.Unstructured
	// policies and taints decide its tolerations, and tolerated is what came of them.
	policies  []tolerate.Policy
	taints    []v1alpha1.SeenTaint
	tolerated tolerate.Result
	// live is the member's object as last judged, or nil.
	live *mirror.Object
	// action is "apply" or "repair" once a write is due. creates is set if that is of a missing object.
	action  string
	creates bool
	// drift is what has been done to the object in the member, or nil.
	drift *drift.Drift
}

// deliver brings one manifest to the member, and adds it to wanted. It reports whether the object was missing.
func (d deliverer) deliver(ctx context.Context, work *workv1alpha1.Work, manifest *unstructured.Unstructured, wanted sets.Set[names.Ref]) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	start := time.Now()
	job := &delivery{deliverer: d, work: work}
	var err error
	job.kind, err = d.Locate(ctx, manifest)
	ref := names.RefOf(manifest)
	if errors.As(err, &catalog.NotServedError{}) {
		err = d.turnOf(ctx, work).unserved(ctx, ref, err)
	}
	if err == nil {
		err = confine(work, ref)
	}
	if err == nil && wanted.Has(ref) {
		err = errors.New("the Work has it twice: keep one")
	}
	wanted.Insert(ref)
	if err == nil {
		err = job.run(ctx, manifest)
		err = redact(err, manifest, job.live)
	}

	if err == nil {
		d.NoteTolerated(ref, job.tolerated)
	}

	subjects := member.Subjects(work, manifest)
	if !d.inconclusive(ctx, err) {
		job.noteDrift(ref, err, subjects)
	}
	switch wait, waits := errors.AsType[*awaiting](err); {
	case waits:
		if wait.reason == reasonCycle {
			d.Hub.Events.Warning(reasonCycle, fmt.Sprintf("In %s: %s: %v", d.Name, ref, err), subjects...)
		}
		if len(work.Spec.Workload.Manifests) > 1 {
			err = fmt.Errorf("%s: %w", ref, err)
		}
	case errors.As(err, new(held)), errors.As(err, new(fight)):
	case err == nil && job.action != "":
		metrics.MemberWrites.WithLabelValues(d.Name, job.action).Inc()
		metrics.WorkSyncSeconds.WithLabelValues("success").Observe(time.Since(start).Seconds())
		d.Hub.Events.Success("SyncSucceed", fmt.Sprintf("Applied %s in %s", ref, d.Name), subjects...)
	case err != nil && !errors.Is(err, errSuspended) && !d.inconclusive(ctx, err):
		err = fmt.Errorf("%s: %w", ref, err)
		metrics.WorkSyncSeconds.WithLabelValues("error").Observe(time.Since(start).Seconds())
		d.Hub.Events.Warning("SyncFailed", fmt.Sprintf("In %s: %v", d.Name, err), subjects...)
	}
	return job.creates, err
}

func (j *delivery) run(ctx context.Context, manifest *unstructured.Unstructured) (err error) {
	if j.desired, err = ownership.ForMember(manifest, j.work, j.Hub.Hub); err != nil {
		return err
	}
	if j.rule, err = j.Rules.For(ctx, j.desired.GroupVersionKind()); err != nil {
		return err
	}
	if j.policies, j.taints, err = j.TolerationPolicies(ctx, j.desired); err != nil {
		return err
	}
	namespace, name := j.desired.GetNamespace(), j.desired.GetName()
	live, err := j.kind.Get(ctx, namespace, name)
	// A stranger is not in the cache, and should not be sent a write at every retry, nor be taken for missing by a pause.
	last, _ := j.Outcomes.Get(j.work.Name)
	unsure := live == nil && err == nil && (j.paused || last.UID == j.work.UID && !last.Applied && !last.Waits)
	// A change need not wait for a long first list.
	if unsure || errors.Is(err, mirror.ErrSyncInProgress) && !j.delivered() {
		live, err = j.kind.Fetch(ctx, namespace, name)
	}
	if err != nil {
		return err
	}
	defer j.interlock.restOn(j.footing())()
	// Every write is conditional on the version that was judged. When that is stale, the member is asked.
	for attempt := 0; ; attempt++ {
		if live == nil {
			err = j.create(ctx, refusedVersion(err))
		} else {
			err = j.update(ctx, live)
		}
		if len(sortOut([]error{err}).failed) == 0 || errors.Is(err, errSettling) {
			return err
		}
		// A create can be refused for other reasons before its version is looked at, yet be of an object that exists.
		if err == nil || attempt == 4 || !apierrors.IsConflict(err) && (live != nil || attempt > 0 || apierrors.IsNotFound(err)) {
			return err
		}
		var unread error
		if live, unread = j.kind.Fetch(ctx, namespace, name); unread != nil {
			return unread
		}
		if live == nil && !apierrors.IsConflict(err) && !refusedVersion(err) {
			return err
		}
	}
}

// footing lists what the object rests on. A malformed depends-on is reported by toArrive.
func (j *delivery) footing() []names.Ref {
	after, _ := order.After(j.desired)
	return slices.Concat(after, order.Needs(j.work), []names.Ref{
		names.NewRef(interpret.Namespace, "", j.desired.GetNamespace()), names.NewRef(interpret.CRD, "", j.kind.GroupResource().String()),
	})
}

// refusedVersion is for servers, such as some aggregated ones, that take no resourceVersion on a create.
func refusedVersion(err error) bool {
	return err != nil && strings.Contains(err.Error(), "resourceVersion should not be set on objects to be created")
}

func (j *delivery) create(ctx context.Context, unguarded bool) error {
	if result, err := j.Result(ctx, j.work, names.RefOf(j.desired)); err != nil || result.Phase.Finished() {
		return err
	}
	action := "apply"
	if j.drift = nil; j.delivered() {
		action, j.drift = "repair", &drift.Drift{Object: names.RefOf(j.desired)}
	}
	if suspended(j.work) {
		return errSuspended
	}
	if j.paused {
		return hold("create", names.RefOf(j.desired), "")
	}
	if err := j.turnOf(ctx, j.work).toArrive(ctx, j.desired); err != nil {
		return err
	}
	j.action, j.creates = action, true
	object, err := j.over(nil)
	if err != nil {
		return err
	}
	if !unguarded {
		object.SetResourceVersion(onlyIfAbsent)
	}
	return j.apply(ctx, object)
}

func (j *delivery) update(ctx context.Context, live *mirror.Object) error {
	j.live, j.action, j.creates, j.drift = live, "", false, nil
	owner := ownership.Owner(live, j.work, j.Hub.Hub)
	if err := j.mayTake(ctx, live, owner); err != nil {
		return err
	}
	if !live.DeletionTimestamp.IsZero() {
		return fmt.Errorf("the member's copy is being deleted (finalizers: %v), and is made again once it has gone", live.Finalizers)
	}

	current := live.Unpack()
	object, err := j.over(current)
	if err != nil {
		return err
	}
	action := "apply"
	if owner == ownership.Ours && drift.HubUnchanged(object, current, j.delivered()) {
		if j.drift = drift.Of(object, current); j.drift == nil || drift.Kept(object, j.work) {
			return nil
		}
		action = "repair"
	}
	if suspended(j.work) {
		return errSuspended
	}
	if j.paused {
		verb := map[string]string{"apply": "update", "repair": "repair"}[action]
		if owner != ownership.Ours {
			verb = "adopt"
		}
		return hold(verb, live.Ref, difference(object, current))
	}
	// The version that the member has is kept in order whatever becomes of its prerequisites: repaired, scaled and given tolerations.
	same := func(key string) bool {
		return live.Annotations[key] != "" && live.Annotations[key] == interpret.Annotation(object, key)
	}
	sameVersion := j.drift != nil || same(v1alpha1.ManifestHashAnnotation) || same(v1alpha1.RevisionAnnotation)
	if owner != ownership.Ours || !sameVersion {
		if err := j.turnOf(ctx, j.work).toArrive(ctx, j.desired); err != nil {
			return err
		}
	}
	j.action = action
	if owner != ownership.Ours {
		if current, err = j.adopt(ctx, current, owner); err != nil {
			return err
		}
		if object, err = j.over(current); err != nil {
			return err
		}
	}
	object.SetUID(current.GetUID())
	object.SetResourceVersion(current.GetResourceVersion())
	return j.apply(ctx, object)
}

// over is the object to apply over live, which is nil if the member has none.
func (j *delivery) over(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object := j.desired.DeepCopy()
	j.tolerated = tolerate.Delivered(object, live, j.policies, j.taints)
	return object, j.rule.Retain(object, live)
}

func (j *delivery) mayTake(ctx context.Context, live *mirror.Object, owner ownership.Ownership) error {
	switch owner {
	case ownership.Stranger:
		if j.desired.GetAnnotations()[workv1alpha2.ResourceConflictResolutionAnnotation] != workv1alpha2.ResourceConflictResolutionOverwrite {
			return fmt.Errorf("conflict: it already exists in the member, and Navarch does not manage it; to adopt it, set conflictResolution: Overwrite in the policy or annotate it on the hub with %s=overwrite",
				workv1alpha2.ResourceConflictResolutionAnnotation)
		}
	case ownership.OtherHub:
		return fmt.Errorf("conflict: the hub %s manages it; to take the member's objects over, run `navarch join %s --take-over`", live.Annotations[v1alpha1.HubAnnotation], j.Name)
	case ownership.OtherWork:
		other, err := j.Work(ctx, member.WorkName(live))
		if other != nil {
			return fmt.Errorf("conflict: the Work %s delivers it too; remove it from one of them", other.Name)
		}
		return err
	}
	return nil
}

// adopt moves the object's fields to us. It changes managedFields only, so it restarts nothing.
func (j *delivery) adopt(ctx context.Context, live *unstructured.Unstructured, owner ownership.Ownership) (*unstructured.Unstructured, error) {
	metadata := map[string]any{}
	// What a Navarch hub delivered is under our name already, and the rest is the member's.
	if owner == ownership.Stranger || fields.Ours(live.GetManagedFields()).Empty() {
		entries, err := fields.Adopt(j.desired, live)
		if err != nil {
			return nil, err
		}
		metadata["managedFields"] = entries
	}
	if _, ok := live.GetAnnotations()[v1alpha1.ReleasedByAnnotation]; ok {
		// In one step with the label, so that an apply that then fails does not leave a stranger.
		metadata["labels"] = map[string]string{names.ManagedLabel: "true"}
		metadata["annotations"] = map[string]any{v1alpha1.ReleasedByAnnotation: nil}
	}
	if len(metadata) == 0 {
		return live, nil
	}
	metadata["resourceVersion"] = live.GetResourceVersion()
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return nil, err
	}
	return j.kind.Client(live.GetNamespace()).Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: names.FieldManager})
}

func (j *delivery) apply(ctx context.Context, object *unstructured.Unstructured) error {
	if j.drift != nil {
		if err := j.slowed(); err != nil {
			return err
		}
	}
	_, err := j.kind.Apply(ctx, object)
	return err
}
