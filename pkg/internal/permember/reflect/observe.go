package reflect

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

	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/ownership"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// maxStatusBytes bounds the statuses in one Work, so that it can be stored beside the largest manifest.
const maxStatusBytes = 64 << 10

// statusDue is how long a custom resource may be without a status before that is worth a warning.
const statusDue = time.Minute

// observe fails only while a cache is filling or a slow script has yet to answer, and that for a bounded time. Anything else that cannot be read is
// reported as unknown, and sets unread.
func (r *reflector) observe(ctx context.Context, work *workv1alpha1.Work) (entries []workv1alpha1.ManifestStatus, unread bool, err error) {
	room := maxStatusBytes
	add := func(ordinal int, manifest *unstructured.Unstructured, onlyIfPresent bool) error {
		entry, absent, err := r.observeOne(ctx, work, manifest)
		if rulebook.IsTransient(err) && (r.filling.Start(work.Name, r.Clock.Now()) < whileFilling || errors.Is(err, mirror.ErrSyncInProgress)) || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		unread = unread || err != nil && !absent
		if entry.Status != nil && len(entry.Status.Raw) > room {
			err = fmt.Errorf("its status is %d KiB, and a Work holds at most %d KiB", len(entry.Status.Raw)>>10, maxStatusBytes>>10)
			entry.Status = phaseOnly(names.RefOf(manifest), entry.Status.Raw)
		}
		if err != nil && !errors.Is(err, errReported) {
			r.Hub.Events.Warning("ReflectStatusFailed", fmt.Sprintf("%s in %s: %v", names.RefOf(manifest), r.Name, err), work)
		}
		if entry.Status != nil {
			room -= len(entry.Status.Raw)
		}
		entry.Identifier.Ordinal = ordinal
		// An entry that has not changed keeps its bytes, which the hub may have encoded differently.
		for _, old := range work.Status.ManifestStatuses {
			if old.Identifier == entry.Identifier && old.Status != nil && entry.Status != nil && render.SameJSON(old.Status.Raw, entry.Status.Raw) {
				entry.Status = old.Status
			}
		}
		if !absent || !onlyIfPresent {
			entries = append(entries, entry)
		}
		return nil
	}

	for i, raw := range work.Spec.Workload.Manifests {
		if manifest, err := render.ParseHead(raw); err == nil {
			if err := add(i, manifest, false); err != nil {
				return nil, true, err
			}
		}
	}
	// An object whose manifest was dropped stays listed until it is gone, so that a restart does not lose track of it.
	for _, old := range work.Status.ManifestStatuses {
		ref, kind := member.Identified(old.Identifier)
		if slices.ContainsFunc(entries, func(e workv1alpha1.ManifestStatus) bool {
			listed, _ := member.Identified(e.Identifier)
			return listed == ref
		}) {
			continue
		}
		dropped := &unstructured.Unstructured{}
		dropped.SetGroupVersionKind(kind)
		dropped.SetNamespace(ref.Namespace)
		dropped.SetName(ref.Name)
		if err := add(len(work.Spec.Workload.Manifests), dropped, true); err != nil {
			return nil, true, err
		}
	}
	if !unread {
		r.filling.Stop(work.Name, r.Clock.Now())
	}
	return entries, unread, nil
}

func (r *reflector) observeOne(ctx context.Context, work *workv1alpha1.Work, manifest *unstructured.Unstructured) (entry workv1alpha1.ManifestStatus, absent bool, err error) {
	kind, err := r.Locate(ctx, manifest)
	gvk, ref := manifest.GroupVersionKind(), names.RefOf(manifest)
	entry.Health = workv1alpha1.ResourceUnknown
	entry.Identifier = workv1alpha1.ResourceIdentifier{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Namespace: ref.Namespace, Name: ref.Name}
	var live *mirror.Object
	if err == nil {
		entry.Identifier.Resource = kind.Resource.Resource
		live, err = kind.Get(ctx, ref.Namespace, ref.Name)
	} else {
		// A manifest of a known kind that cannot be located, for want of a namespace, has no object.
		_, unknown := r.Kind(ctx, gvk)
		absent = unknown == nil || errors.As(err, &catalog.NotServedError{})
	}
	if live != nil && ownership.Owner(live, work, r.Hub.Hub) < ownership.Inherited {
		live = nil
	}
	absent = absent || live == nil && err == nil
	// A batch workload's result outlasts it, and our right to read it: this record is what keeps it from being run again.
	if live == nil || live.DeletionTimestamp != nil {
		switch result, unknown := r.Result(ctx, work, ref); {
		case unknown != nil:
			return entry, absent, unknown
		case result.Last != nil:
			live = result.Last
		case result.Recorded != nil:
			entry.Status, entry.Health = result.Recorded, workv1alpha1.ResourceHealthy
			if result.Phase == interpret.Failed && ref.GroupKind() != interpret.Job {
				entry.Health = workv1alpha1.ResourceUnhealthy
			}
			return entry, absent, err
		case live == nil:
			return entry, absent, err
		}
	}

	rule, err := r.Rules.For(ctx, gvk)
	if err != nil {
		return entry, absent, err
	}
	err = r.judge(&entry, rule, live.UnpackFor(rule), work, member.Subjects(work, manifest))
	return entry, absent, err
}

// phaseOnly is what is kept of a status that is too large: without it a finished workload could run again.
func phaseOnly(ref names.Ref, status []byte) *runtime.RawExtension {
	phase := interpret.ReflectedPhase(ref.GroupKind(), status)
	if phase == "" {
		return nil
	}
	return &runtime.RawExtension{Raw: fmt.Appendf(nil, "{%q:%q}", interpret.PhaseKey, phase)}
}

// errReported has an object read again, and needs no further event.
var errReported = errors.New("it could not be judged")

// judge fills in health and status. Neither is lost because the other's script fails.
func (r *reflector) judge(entry *workv1alpha1.ManifestStatus, rule interpret.Rule, object *unstructured.Unstructured, work *workv1alpha1.Work, subjects []runtime.Object) error {
	var result error
	healthy, healthErr := rule.Healthy(object)
	switch {
	case healthErr != nil:
	case rule.AwaitsStatus(object) && r.Catalog.Latest().HasStatus(object.GroupVersionKind()):
		if time.Since(object.GetCreationTimestamp().Time) < statusDue {
			result = errReported
		} else {
			r.Hub.Events.Warning("StatusMissing", fmt.Sprintf("The health of %s in %s is unknown, as %s", names.RefOf(object), r.Name, interpret.NoStatus), subjects...)
		}
	case healthy:
		entry.Health = workv1alpha1.ResourceHealthy
	default:
		entry.Health = workv1alpha1.ResourceUnhealthy
	}
	status, statusErr := rule.Reflect(object)
	phase, phaseErr := rule.Phase(object)
	if phaseErr != nil {
		// With no phase it would be free to move, and to run again.
		recorded, _ := member.RecordedPhase(work, names.RefOf(object))
		phase = cmp.Or(recorded, interpret.Running)
	}
	if status = interpret.WithPhase(names.RefOf(object).GroupKind(), status, phase); status != nil {
		raw, err := json.Marshal(status)
		entry.Status, statusErr = &runtime.RawExtension{Raw: raw}, cmp.Or(statusErr, err)
	}
	for reason, err := range map[string]error{"InterpretHealthFailed": healthErr, "ReflectStatusFailed": statusErr, "InterpretPhaseFailed": phaseErr} {
		if rulebook.IsTransient(err) {
			result = err
		} else if err != nil {
			r.Hub.Events.Warning(reason, fmt.Sprintf("%s in %s: %v", names.RefOf(object), r.Name, err), subjects...)
			result = cmp.Or(result, errReported)
		}
	}
	return result
}
