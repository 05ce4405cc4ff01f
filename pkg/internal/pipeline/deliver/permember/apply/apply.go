package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/drift"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

const (
	// onlyIfAbsent is a resourceVersion that no object has. An apply that carries it creates a missing object, and gets
	// Conflict if the object exists. So the first apply needs no GET, and cannot overwrite somebody else's object.
	onlyIfAbsent = "1"
	// maxAttempts bounds the writes for one object that keeps changing under us.
	maxAttempts = 5
)

// applier creates and updates the objects of Works in a member, with server-side apply.
type applier struct {
	member   *member.Member
	ordering *ordering
	drifts   *driftTracker
	// migrations is by the name of a CRD.
	migrations syncmap.Map[string, storageMigration]
}

// applyResult is what came of applying all of a Work's manifests.
type applyResult struct {
	problems
	// wanted has the objects that the manifests name.
	wanted sets.Set[names.Ref]
	// recreated is set if an object that had been applied was missing.
	recreated bool
}

// objectApply is the state of applying one manifest.
type objectApply struct {
	request
	ref     names.Ref
	kind    *dynamiccache.Kind
	rule    interpreter.Rule
	desired *unstructured.Unstructured
	// policies and taints decide the object's tolerations, and tolerated is the result.
	policies  []toleration.Policy
	taints    []v1alpha1.SeenTaint
	tolerated toleration.Result
	// live is the version in the member that was last compared, or nil.
	live *dynamiccache.Object
	// action is "apply" or "repair" once a write is due. creates is set if that write is of a missing object.
	action  string
	creates bool
	// drift is what has been changed in the member, or nil.
	drift *drift.Drift
}

// applyWork applies each manifest of a Work, whatever happens to the others.
func (a *applier) applyWork(ctx context.Context, req request) applyResult {
	result := applyResult{wanted: sets.New[names.Ref]()}
	for i, raw := range req.work.Spec.Workload.Manifests {
		manifest, err := render.Parse(raw)
		if err != nil {
			result.add(nil, fmt.Errorf("manifest %d: %w", i, err))
			continue
		}
		o := &objectApply{request: req}
		result.add(a.applyManifest(ctx, o, manifest, result.wanted))
		result.recreated = result.recreated || o.creates && wasApplied(req.work)
	}
	return result
}

// applyManifest applies one manifest, adds its object to wanted, and records events and metrics.
func (a *applier) applyManifest(ctx context.Context, o *objectApply, manifest *unstructured.Unstructured, wanted sets.Set[names.Ref]) (block *blocked, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	m, start := a.member, a.member.Clock.Now()
	o.kind, err = m.Locate(ctx, manifest)
	o.ref = names.RefOf(manifest)
	switch {
	case errors.As(err, &discovery.NotServedError{}):
		block, err = a.ordering.check(ctx, o.request).kindNotServed(ctx, o.ref, err)
	case err != nil:
	case wanted.Has(o.ref):
		err = errors.New("the Work has it twice: keep one")
	default:
		block, err = a.sync(ctx, o, manifest)
		err = redact(err, manifest, o.live)
	}
	wanted.Insert(o.ref)
	succeeded := block == nil && err == nil
	if succeeded {
		m.NoteTolerated(o.ref, o.tolerated)
	}

	subjects := member.Subjects(o.work, manifest)
	conclusive := !inconclusive(ctx, m, err) && !block.is(reasonSettling)
	if conclusive {
		a.drifts.record(o, succeeded, block, subjects)
	}
	switch {
	case block.waitsForObject():
		if block.is(reasonDependencyCycle) {
			m.Hub.Events.Warning(string(block.reason), fmt.Sprintf("In %s: %s: %s", m.Name, o.ref, block.message), subjects...)
		}
		if len(o.work.Spec.Workload.Manifests) > 1 {
			block.message = fmt.Sprintf("%s: %s", o.ref, block.message)
		}
	case succeeded && o.action != "":
		metrics.MemberWrites.WithLabelValues(m.Name, o.action).Inc()
		metrics.WorkSyncSeconds.WithLabelValues("success").Observe(m.Clock.Since(start).Seconds())
		m.Hub.Events.Success("SyncSucceed", fmt.Sprintf("Applied %s in %s", o.ref, m.Name), subjects...)
	case err != nil && conclusive:
		err = fmt.Errorf("%s: %w", o.ref, err)
		metrics.WorkSyncSeconds.WithLabelValues("error").Observe(m.Clock.Since(start).Seconds())
		m.Hub.Events.Warning("SyncFailed", fmt.Sprintf("In %s: %v", m.Name, err), subjects...)
	}
	return block, err
}

// sync creates or updates one object. Every write is conditional on the version that was compared.
// If that version is stale, sync reads the object from the member and tries again.
func (a *applier) sync(ctx context.Context, o *objectApply, manifest *unstructured.Unstructured) (block *blocked, err error) {
	if err := a.prepare(ctx, o, manifest); err != nil {
		return nil, err
	}
	live, err := a.read(ctx, o)
	if err != nil {
		return nil, err
	}
	unlock, err := a.ordering.locks.lockPrerequisites(ctx, o.prerequisites())
	if err != nil {
		return nil, err
	}
	defer unlock()
	for attempt := 1; ; attempt++ {
		if live == nil {
			block, err = a.create(ctx, o, refusesVersion(err))
		} else {
			block, err = a.update(ctx, o, live)
		}
		// The cache holds only objects with our label, so the member may have an object that the cache lacks. A create then usually
		// gets a Conflict. But if the create failed for another reason, or was not sent because of a back-off, only a read can tell.
		mayExist := live == nil && attempt == 1 && (block.is(reasonDriftBackoff) || err != nil && !apierrors.IsNotFound(err))
		if attempt == maxAttempts || !mayExist && !apierrors.IsConflict(err) {
			return block, err
		}
		var readErr error
		if live, readErr = o.kind.Fetch(ctx, o.ref.Namespace, o.ref.Name); readErr != nil {
			return nil, readErr
		}
		if live == nil && !apierrors.IsConflict(err) && !refusesVersion(err) {
			return block, err
		}
	}
}

// prepare works out the desired object, and the rules that apply to it.
func (a *applier) prepare(ctx context.Context, o *objectApply, manifest *unstructured.Unstructured) (err error) {
	if err := checkNamespace(o.work, o.ref); err != nil {
		return err
	}
	o.desired, err = ownership.ForMember(manifest, o.work, a.member.Hub.Hub)
	if err != nil {
		return err
	}
	o.rule, err = a.member.Rules.For(ctx, o.desired.GroupVersionKind())
	if err != nil {
		return err
	}
	o.policies, o.taints, err = a.member.TolerationPolicies(ctx, o.desired)
	return err
}

// read returns the object that the member has, or nil. It asks the member when the cache is not good enough.
func (a *applier) read(ctx context.Context, o *objectApply) (*dynamiccache.Object, error) {
	live, err := o.kind.Get(ctx, o.ref.Namespace, o.ref.Name)
	// The cache does not hold objects that we do not manage. Such an object must not get a write at every retry,
	// and a pause must not report it as missing.
	last, _ := a.member.Outcomes.Get(o.work.Name)
	mayBeUnmanaged := live == nil && err == nil && (o.paused || last.UID == o.work.UID && !last.Applied && !last.Waits)
	// A change does not wait for a long first list.
	if mayBeUnmanaged || errors.Is(err, dynamiccache.ErrSyncInProgress) && !a.drifts.wasDelivered(o) {
		return o.kind.Fetch(ctx, o.ref.Namespace, o.ref.Name)
	}
	return live, err
}

// create sends no resourceVersion if unguarded is set.
func (a *applier) create(ctx context.Context, o *objectApply, unguarded bool) (*blocked, error) {
	// A batch workload that has finished is not run again.
	if result, err := a.member.Result(ctx, o.work, o.ref); err != nil || result.Phase.Finished() {
		return nil, err
	}
	action := "apply"
	o.drift = nil
	if a.drifts.wasDelivered(o) {
		action, o.drift = "repair", &drift.Drift{Object: o.ref}
	}
	if suspended(o.work) {
		return blockedBySuspension(), nil
	}
	if o.paused {
		return blockedByPause("create", o.ref, ""), nil
	}
	if block, err := a.ordering.check(ctx, o.request).readyToApply(ctx, o.desired); block != nil || err != nil {
		return block, err
	}
	o.action, o.creates = action, true
	object, err := o.objectFor(nil)
	if err != nil {
		return nil, err
	}
	if err := a.resumeOrdinals(ctx, object); err != nil {
		return nil, err
	}
	if !unguarded {
		object.SetResourceVersion(onlyIfAbsent)
	}
	return a.write(ctx, o, object, nil)
}

func (a *applier) update(ctx context.Context, o *objectApply, live *dynamiccache.Object) (*blocked, error) {
	o.live, o.action, o.creates, o.drift = live, "", false, nil
	owner := ownership.Owner(live, o.work, a.member.Hub.Hub)
	if err := a.checkOwner(ctx, o, owner); err != nil {
		return nil, err
	}
	if !live.DeletionTimestamp.IsZero() {
		if slices.Contains(live.Finalizers, metav1.FinalizerOrphanDependents) && a.replaceable(o) {
			return blockedByReplacement(), nil
		}
		return nil, fmt.Errorf("the member's copy is being deleted (finalizers: %v), and will be created again once it has gone", live.Finalizers)
	}

	current := live.Unpack()
	object, err := o.objectFor(current)
	if err != nil {
		return nil, err
	}
	action, verb := "apply", "update"
	if owner != ownership.Ours {
		verb = "adopt"
	} else if drift.HubUnchanged(object, current, a.drifts.wasDelivered(o)) {
		o.drift = drift.Of(object, current)
		if o.drift == nil || drift.ReportOnly(object, o.work) {
			return nil, nil
		}
		action, verb = "repair", "repair"
	}
	if suspended(o.work) {
		return blockedBySuspension(), nil
	}
	if o.paused {
		return blockedByPause(verb, live.Ref, describeDifference(object, current)), nil
	}
	// Only a new version waits for its prerequisites. The version that the member already has is always repaired, scaled and given tolerations.
	same := func(key string) bool {
		return live.Annotations[key] != "" && live.Annotations[key] == interpreter.Annotation(object, key)
	}
	sameVersion := o.drift != nil || same(v1alpha1.ManifestHashAnnotation) || same(v1alpha1.RevisionAnnotation)
	if owner != ownership.Ours || !sameVersion {
		if block, err := a.ordering.check(ctx, o.request).readyToApply(ctx, o.desired); block != nil || err != nil {
			return block, err
		}
	}
	o.action = action
	if owner != ownership.Ours || !managedfields.Intact(current.GetManagedFields()) {
		if owner == ownership.Ours {
			current, err = o.reclaim(ctx, object, current, o.drift != nil && same(v1alpha1.ManifestHashAnnotation))
		} else {
			current, err = o.adopt(ctx, current, owner)
		}
		if err != nil {
			return nil, err
		}
		if object, err = o.objectFor(current); err != nil {
			return nil, err
		}
	}
	object.SetUID(current.GetUID())
	object.SetResourceVersion(current.GetResourceVersion())
	return a.write(ctx, o, object, current)
}

// write sends the server-side apply, unless it is a repair that has to back off. live is nil if the member has no copy.
func (a *applier) write(ctx context.Context, o *objectApply, object, live *unstructured.Unstructured) (*blocked, error) {
	if block := a.drifts.backoff(o); block != nil {
		return block, nil
	}
	// In a custom resource, a missing list can mean something else than an empty one, and can get a default.
	if live != nil && interpreter.IsCustom(o.ref.GroupKind()) && managedfields.Merge(object, live).Empties {
		patched, err := o.patchMerged(ctx, object, live)
		if err != nil {
			return nil, err
		}
		return nil, o.recordAsApplied(ctx, object, patched)
	}
	if err := o.applyWithHubNodePorts(ctx, object); err != nil {
		return a.overcome(ctx, o, object, live, err)
	}
	return nil, nil
}

// objectFor returns the object to apply over live, which is nil if the member has none.
func (o *objectApply) objectFor(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object := o.desired.DeepCopy()
	if err := drift.KeepMembersPart(object, live, o.work); err != nil {
		return nil, err
	}
	o.tolerated = toleration.Delivered(object, live, o.policies, o.taints)
	return object, o.rule.Retain(object, live)
}

// prerequisites lists the objects that must not be deleted while this one is written. readyToApply reports a malformed depends-on.
func (o *objectApply) prerequisites() []names.Ref {
	after, _ := order.After(o.desired)
	return slices.Concat(after, order.Needs(o.work), []names.Ref{
		names.NewRef(interpreter.Namespace, "", o.ref.Namespace), names.NewRef(interpreter.CRD, "", o.kind.GroupResource().String()),
	})
}

// refusesVersion recognises servers, such as some aggregated ones, that accept no resourceVersion in a create.
func refusesVersion(err error) bool {
	return err != nil && strings.Contains(err.Error(), "resourceVersion should not be set on objects to be created")
}

// wasApplied reports whether the Work's status shows that this generation has been in the member.
func wasApplied(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	return applied != nil && applied.ObservedGeneration == work.Generation &&
		(applied.Status == metav1.ConditionTrue || applied.Reason == names.ReasonReCreateFailed)
}

// describeDifference names the fields that applying object would change.
func describeDifference(object, live *unstructured.Unstructured) string {
	const maxFields = 5
	unmarked := object.DeepCopy()
	render.Release(unmarked)
	paths := managedfields.Differing(unmarked.Object, live.Object)
	switch {
	case len(paths) == 0:
		return "only Navarch's own labels and annotations, and any fields that were removed from the manifest"
	case len(paths) > maxFields:
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxFields], ", "), len(paths)-maxFields)
	}
	return strings.Join(paths, ", ")
}

// redact removes a Secret's desired and live values from an error that the member returned. Either version may be nil.
// Our own errors are left alone: they quote no content, and replacing a short value would garble them.
func redact(err error, desired *unstructured.Unstructured, live *dynamiccache.Object) error {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return err
	}
	var versions []*unstructured.Unstructured
	if desired != nil {
		versions = append(versions, desired)
	}
	if live != nil {
		versions = append(versions, live.Unpack())
	}
	return errors.New(interpreter.Redact(err.Error(), versions...))
}
