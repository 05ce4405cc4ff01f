package hub

import (
	"maps"
	"sync"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/managedfields"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

const (
	// applyQuiet is how long after its last write an apply is taken to have ended.
	applyQuiet = time.Second
	// maxApplyWait bounds the wait of one object, in a namespace where the writes never stop.
	maxApplyWait = 10 * time.Second
	// workloadLag lets the configuration of an apply set out before the workloads that read it.
	workloadLag = 200 * time.Millisecond
)

// Applies follows the runs of `kubectl apply` and similar tools. They write one object at a time, and a template's override or policy
// may come later in the files, so what they write waits until they have finished. Other writers choose their own order, and never wait.
// The zero value is ready, and safe for concurrent use.
type Applies struct {
	mu sync.Mutex
	// running is by namespace, so that a tenant delays no other.
	running map[string]*apply
}

type apply struct {
	lastWrite time.Time
	// written has the time of the first write of each object.
	written map[names.Ref]time.Time
}

// version is what shows whether a tool that applies files has written an object.
type version struct {
	// appliedAt has only whole seconds.
	appliedAt int64
	// lastApplied changes with each client-side apply, whatever its field manager is.
	lastApplied string
}

func versionOf(object metav1.Object, appliedAt int64) version {
	return version{appliedAt, object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]}
}

// ObserveTemplate must be called before the template is enqueued.
func (a *Applies) ObserveTemplate(now time.Time, change dynamiccache.Change) {
	if change.New == nil {
		return
	}
	var before version
	if change.Old != nil {
		before = versionOf(change.Old, change.Old.FilesAppliedAt)
	}
	a.observe(now, change.New.Ref, before, versionOf(change.New, change.New.FilesAppliedAt), change.Initial)
}

// ObservePolicy must be called before the policy's templates are enqueued.
func (a *Applies) ObservePolicy(now time.Time, e loop.Event[*claim.Policy]) {
	if e.New == nil {
		return
	}
	var before version
	if e.Old != nil {
		before = versionOf(e.Old, managedfields.FilesAppliedAt(e.Old.ManagedFields...))
	}
	ref := policyRef(types.NamespacedName{Namespace: e.New.Namespace, Name: e.New.Name})
	a.observe(now, ref, before, versionOf(e.New, managedfields.FilesAppliedAt(e.New.ManagedFields...)), e.Initial)
}

func policyRef(key types.NamespacedName) names.Ref {
	return names.Ref{Group: policyv1alpha1.GroupName, Kind: policyv1alpha1.ResourceKindPropagationPolicy, Namespace: key.Namespace, Name: key.Name}
}

func (a *Applies) observe(now time.Time, object names.Ref, before, after version, initial bool) {
	applied := after.appliedAt > before.appliedAt || after.lastApplied != "" && after.lastApplied != before.lastApplied
	// The watch of a kind can begin in the middle of an apply, which may have brought the kind's CRD.
	if !applied || initial && now.Sub(time.Unix(after.appliedAt, 0)) > time.Second+applyQuiet {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prolong(now, object.Namespace)
	if a.running == nil {
		a.running = map[string]*apply{}
	}
	if a.running[object.Namespace] == nil {
		a.running[object.Namespace] = &apply{lastWrite: now, written: map[names.Ref]time.Time{}}
	}
	written := a.running[object.Namespace].written
	maps.DeleteFunc(written, func(_ names.Ref, at time.Time) bool { return now.Sub(at) > maxApplyWait+workloadLag })
	if _, known := written[object]; !known {
		written[object] = now
	}
}

// Prolong notes a write that makes nothing wait by itself, but shows that an apply is still running.
func (a *Applies) Prolong(now time.Time, namespace string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prolong(now, namespace)
}

// prolong counts a cluster-scoped write in every namespace, because it may be followed by a policy or an override for any of them.
func (a *Applies) prolong(now time.Time, namespace string) {
	for in, running := range a.running {
		if now.Sub(running.lastWrite) >= applyQuiet+workloadLag {
			delete(a.running, in)
		} else if namespace == "" || namespace == in {
			running.lastWrite = now
		}
	}
}

// Wait is how long a template still has to wait for the apply that wrote it or one of the policies. It is 0 if there is none.
func (a *Applies) Wait(now time.Time, template names.Ref, policies ...types.NamespacedName) (wait time.Duration) {
	objects := []names.Ref{template}
	for _, policy := range policies {
		objects = append(objects, policyRef(policy))
	}
	if order.RunsPods(template.GroupKind()) {
		now = now.Add(-workloadLag)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, object := range objects {
		if running := a.running[object.Namespace]; running != nil && !running.written[object].IsZero() {
			wait = max(wait, min(applyQuiet-now.Sub(running.lastWrite), maxApplyWait-now.Sub(running.written[object])))
		}
	}
	return wait
}

// keepWriters is a cache's transform that leaves of managedFields only who wrote when, which Applies reads.
func keepWriters(item any) (any, error) {
	if object, ok := item.(metav1.Object); ok {
		entries := object.GetManagedFields()
		for i := range entries {
			// An informer may pass an object that is already in its cache, and that must not be written to.
			if entries[i].FieldsV1 != nil {
				entries[i].FieldsV1 = nil
			}
		}
	}
	return item, nil
}
