package workstatus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/diagnosis"
)

const (
	// maxStatusBytes bounds the statuses in one Work, so that they can be stored beside the largest manifest.
	maxStatusBytes = 64 << 10
	// statusGracePeriod is how long a new custom resource may be without a status before it gets a warning.
	statusGracePeriod = time.Minute
	// syncTimeout is how long the last report stays while the first list of a kind does not arrive.
	syncTimeout = 20 * time.Second
)

// workObservation is what the member has of a Work's objects.
type workObservation struct {
	entries []workv1alpha1.ManifestStatus
	// reread is set if something could not be read, and is reported as unknown.
	reread bool
	// syncing is set while a cache is syncing or a slow script has not answered. There is nothing to report then. It lasts a bounded time.
	syncing bool
}

// objectObservation is what the member has of one object.
type objectObservation struct {
	workv1alpha1.ManifestStatus
	// absent is set if the member is known not to have the object.
	absent bool
	// reread is set if the object has to be read again although there was no error.
	reread bool
}

func (c *controller) observe(ctx context.Context, work *workv1alpha1.Work) (seen workObservation) {
	m, bytesLeft := c.member, maxStatusBytes
	add := func(ordinal int, manifest *unstructured.Unstructured, dropped bool) {
		object, err := c.observeObject(ctx, work, manifest)
		if ctx.Err() != nil || registry.IsTransient(err) && (c.syncing.Start(work.Name, m.Clock.Now()) < syncTimeout || errors.Is(err, dynamiccache.ErrSyncInProgress)) {
			seen.syncing = true
			return
		}
		seen.reread = seen.reread || (err != nil || object.reread) && !object.absent
		if object.Status != nil && len(object.Status.Raw) > bytesLeft {
			err = fmt.Errorf("its status is %d KiB, and a Work holds at most %d KiB", len(object.Status.Raw)>>10, maxStatusBytes>>10)
			object.Status = marksOnly(names.RefOf(manifest), object.Status.Raw)
		}
		if err != nil {
			m.Hub.Events.Warning("ReflectStatusFailed", fmt.Sprintf("%s in %s: %v", names.RefOf(manifest), m.Name, err), work)
		}
		if object.Status != nil {
			bytesLeft -= len(object.Status.Raw)
		}
		object.Identifier.Ordinal = ordinal
		// An unchanged status keeps its stored bytes, because the hub may have encoded it differently.
		for _, old := range work.Status.ManifestStatuses {
			if old.Identifier == object.Identifier && old.Status != nil && object.Status != nil && render.SameJSON(old.Status.Raw, object.Status.Raw) {
				object.Status = old.Status
			}
		}
		if !object.absent || !dropped {
			seen.entries = append(seen.entries, object.ManifestStatus)
		}
	}

	for i, raw := range work.Spec.Workload.Manifests {
		if manifest, err := render.ParseHead(raw); err == nil && !seen.syncing {
			add(i, manifest, false)
		}
	}
	// An object whose manifest was dropped stays listed until it is gone, so that a restart does not lose track of it.
	for _, old := range work.Status.ManifestStatuses {
		ref, kind := member.Identified(old.Identifier)
		if seen.syncing || slices.ContainsFunc(seen.entries, func(e workv1alpha1.ManifestStatus) bool {
			listed, _ := member.Identified(e.Identifier)
			return listed == ref
		}) {
			continue
		}
		dropped := &unstructured.Unstructured{}
		dropped.SetGroupVersionKind(kind)
		dropped.SetNamespace(ref.Namespace)
		dropped.SetName(ref.Name)
		add(len(work.Spec.Workload.Manifests), dropped, true)
	}
	if !seen.reread && !seen.syncing {
		c.syncing.Stop(work.Name, m.Clock.Now())
	}
	return seen
}

// observeObject returns an observation even with an error. Whatever could not be read is unknown in it.
func (c *controller) observeObject(ctx context.Context, work *workv1alpha1.Work, manifest *unstructured.Unstructured) (seen objectObservation, err error) {
	m := c.member
	kind, err := m.Locate(ctx, manifest)
	gvk, ref := manifest.GroupVersionKind(), names.RefOf(manifest)
	seen.Health = workv1alpha1.ResourceUnknown
	seen.Identifier = workv1alpha1.ResourceIdentifier{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Namespace: ref.Namespace, Name: ref.Name}
	var live *dynamiccache.Object
	if err == nil {
		seen.Identifier.Resource = kind.Resource.Resource
		live, err = kind.Get(ctx, ref.Namespace, ref.Name)
	} else {
		// If the kind is known, the manifest lacks a namespace, and so there can be no object.
		_, kindErr := m.Kind(ctx, gvk)
		seen.absent = kindErr == nil || errors.As(err, &discovery.NotServedError{})
	}
	if live != nil && ownership.Owner(live, work, m.Hub.Hub) < ownership.Inherited {
		live = nil
	}
	seen.absent = seen.absent || live == nil && err == nil
	// A batch workload's result stays in the status after the workload is deleted or becomes unreadable. That keeps it from being run again.
	if live == nil || live.DeletionTimestamp != nil {
		switch result, resultErr := m.Result(ctx, work, ref); {
		case resultErr != nil:
			return seen, resultErr
		case result.Last != nil:
			live = result.Last
		case result.Recorded != nil:
			seen.Status, seen.Health = result.Recorded, workv1alpha1.ResourceHealthy
			if result.Phase == interpreter.Failed {
				seen.Health = workv1alpha1.ResourceUnhealthy
			}
			return seen, err
		case live == nil:
			return seen, err
		}
	}

	rule, err := m.Rules.For(ctx, gvk)
	if err == nil {
		err = c.evaluate(&seen, rule, live.UnpackFor(rule), work, member.Subjects(work, manifest))
	}
	return seen, err
}

// marksOnly is what is kept of a status that is too large: its cause and its phase. Without its phase, a finished workload could run again.
func marksOnly(ref names.Ref, status []byte) *runtime.RawExtension {
	kind := ref.GroupKind()
	marks := interpreter.WithCause(interpreter.WithPhase(kind, nil, interpreter.ReflectedPhase(kind, status)), interpreter.ReflectedCause(status))
	if marks == nil {
		return nil
	}
	raw, _ := json.Marshal(marks) // It holds only strings.
	return &runtime.RawExtension{Raw: raw}
}

// causeOf returns why a copy is not well. What its Pods show comes first, because the copy's own status usually gives only the effect.
func (c *controller) causeOf(seen *objectObservation, rule interpreter.Rule, object *unstructured.Unstructured, phase interpreter.Phase, work *workv1alpha1.Work) interpreter.Cause {
	var own, stored interpreter.Cause
	ref, unhealthy := names.RefOf(object), seen.Health == workv1alpha1.ResourceUnhealthy
	if unhealthy {
		own = rule.Cause(object)
	} else {
		own = interpreter.Concern(object, func() *unstructured.Unstructured { return manifestOf(work, ref) })
	}
	// These kinds are healthy while they run, whatever their Pods do.
	batch := ref.GroupKind() == interpreter.Job || ref.GroupKind() == interpreter.CronJob
	if phase.Finished() || !unhealthy && (!batch || phase == "") {
		c.diagnoser.recovered(ref)
		return own
	}
	if _, status := member.RecordedPhase(work, ref); status != nil && interpreter.ReflectedCause(status.Raw) != own {
		stored = interpreter.ReflectedCause(status.Raw)
	}
	subject := diagnosis.Subject{Ref: ref, UID: object.GetUID(), LacksPods: interpreter.LacksPods(object), Batch: batch}
	return cmp.Or(c.diagnoser.causeOf(work.Name, subject, stored), own)
}

// manifestOf returns a Work's manifest of an object, or nil.
func manifestOf(work *workv1alpha1.Work, ref names.Ref) *unstructured.Unstructured {
	for _, raw := range work.Spec.Workload.Manifests {
		if manifest, err := render.Parse(raw); err == nil && names.RefOf(manifest) == ref {
			return manifest
		}
	}
	return nil
}

// evaluate fills in an object's health and status. If the script for one of them fails, it sends a warning and still fills in the other.
// It returns only transient errors.
func (c *controller) evaluate(seen *objectObservation, rule interpreter.Rule, object *unstructured.Unstructured, work *workv1alpha1.Work, subjects []runtime.Object) (transient error) {
	m, ref := c.member, names.RefOf(object)
	healthy, healthErr := rule.Healthy(object)
	switch {
	case healthErr != nil:
	case rule.AwaitsStatus(object) && m.Catalog.Latest().HasStatus(object.GroupVersionKind()):
		seen.reread = m.Clock.Since(object.GetCreationTimestamp().Time) < statusGracePeriod
		if !seen.reread {
			m.Hub.Events.Warning("StatusMissing", fmt.Sprintf("The health of %s in %s is unknown, as %s", ref, m.Name, interpreter.NoStatus), subjects...)
		}
	case healthy:
		seen.Health = workv1alpha1.ResourceHealthy
	default:
		seen.Health = workv1alpha1.ResourceUnhealthy
	}
	status, statusErr := rule.Reflect(object)
	phase, phaseErr := rule.Phase(object)
	if phaseErr != nil {
		// A workload with no phase could be moved to another member, and would run again there.
		recorded, _ := member.RecordedPhase(work, ref)
		phase = cmp.Or(recorded, interpreter.Running)
	}
	if statusErr == nil && healthErr == nil {
		status = interpreter.WithCause(status, c.causeOf(seen, rule, object, phase, work))
	}
	if status = interpreter.WithPhase(ref.GroupKind(), status, phase); status != nil {
		raw, err := json.Marshal(status)
		seen.Status, statusErr = &runtime.RawExtension{Raw: raw}, cmp.Or(statusErr, err)
	}
	for reason, err := range map[string]error{"InterpretHealthFailed": healthErr, "ReflectStatusFailed": statusErr, "InterpretPhaseFailed": phaseErr} {
		if registry.IsTransient(err) {
			transient = err
		} else if err != nil {
			m.Hub.Events.Warning(reason, fmt.Sprintf("%s in %s: %v", ref, m.Name, err), subjects...)
			seen.reread = true
		}
	}
	return transient
}
