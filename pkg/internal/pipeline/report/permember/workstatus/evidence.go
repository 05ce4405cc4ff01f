package workstatus

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/diagnosis"
)

const (
	// byTrouble indexes the Pods that are not ready and the warnings that explain something. Its keys are those of names.Ref.
	byTrouble = "trouble"
	// ownersRound is how long an owner that no Pod needs any more stays cached.
	ownersRound = 10 * time.Minute
)

// evidence reads a member's Pods and warnings for the diagnoser's one worker, and enqueues a copy again when what was read changes.
type evidence struct {
	member     *member.Member
	lifetime   context.Context
	queue      *loop.Loop[names.Ref]
	hasInquiry func(names.Ref) bool
	// readers files each copy under the index keys that its last diagnosis read.
	readers syncmap.Index[names.Ref, string]

	// warnings is nil until a diagnosis needs it, so that a member in which all is well pays for no watch of events.
	warnings    *member.Informer[*diagnosis.Warning]
	owners      member.Owners
	ownersSince time.Time
}

// workloadOf names the nearest object that a Pod belongs to, as far as the Pod itself shows that.
func workloadOf(pod *member.Pod) names.Ref {
	switch {
	case pod.Deployment != "":
		return names.NewRef(interpreter.Deployment, pod.Namespace, pod.Deployment)
	case pod.Owner != nil:
		return ownerRef(pod.Namespace, pod.Owner)
	}
	return names.NewRef(interpreter.Pod, pod.Namespace, pod.Name)
}

func ownerRef(namespace string, owner *metav1.OwnerReference) names.Ref {
	return names.NewRef(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), namespace, owner.Name)
}

func namespaceKey(namespace string) string { return names.Ref{Namespace: namespace}.Key() }

func podKeys(pod *member.Pod) []string {
	if pod == nil || pod.Trouble == nil {
		return nil
	}
	return []string{workloadOf(pod).Key(), namespaceKey(pod.Namespace)}
}

func warningKeys(warning *diagnosis.Warning) []string {
	if warning == nil || warning.Cause.Reason == "" {
		return nil
	}
	return []string{warning.About.Key()}
}

func (e *evidence) watchPods() error { return follow(e, e.member.Pods, podKeys) }

// follow indexes an informer by keys, and enqueues the readers of a key when an object under it changes.
func follow[T runtime.Object](e *evidence, informer *member.Informer[T], keys func(T) []string) error {
	informer.OnChange(func(before, after T) {
		for _, ref := range e.readers.Find(append(keys(before), keys(after)...)...) {
			// The delay lets many changes share one diagnosis.
			e.queue.EnqueueAfter(time.Second, ref)
		}
	})
	return informer.AddIndexers(cache.Indexers{byTrouble: func(object any) ([]string, error) { return keys(object.(T)), nil }})
}

// read returns the objects under a key. The reader is filed first, so that it misses no later change.
func read[T any](e *evidence, indexer cache.Indexer, reader names.Ref, key string) (objects []T) {
	e.readers.Add(reader, key)
	stored, _ := indexer.ByIndex(byTrouble, key) // It fails only for an index that does not exist.
	for _, object := range stored {
		objects = append(objects, object.(T))
	}
	return objects
}

// find is diagnosis.Find on the member's present state. It sends the member no request unless mayAsk is set.
// It returns dynamiccache.ErrNotSynced while a cache that it needs is being filled.
func (e *evidence) find(ctx context.Context, subject diagnosis.Subject, mayAsk bool) (causes []interpreter.Cause, recheck time.Time, err error) {
	m, ref := e.member, subject.Ref
	if !m.Pods.HasSynced() && !m.Pods.Forbidden() {
		return nil, recheck, dynamiccache.ErrNotSynced
	}
	e.readers.Remove(ref)
	pods := read[*member.Pod](e, m.Pods.GetIndexer(), ref, ref.Key())
	if kind := ref.GroupKind(); mayAsk && (kind == interpreter.CronJob || interpreter.IsCustom(kind)) {
		descendants, err := e.descendants(ctx, ref)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, recheck, err
		}
		pods = append(pods, descendants...)
	}
	shown := diagnosis.Evidence{Now: m.Clock.Now(), Warnings: func(about names.Ref) (_ []*diagnosis.Warning, forbidden bool) {
		if !mayAsk {
			return nil, false
		}
		if e.warnings == nil {
			e.warnings = member.NewInformer(e.lifetime, m.Connection, &corev1.Event{}, "events", fields.OneTermEqualSelector("type", corev1.EventTypeWarning), diagnosis.OfEvent)
			err = follow(e, e.warnings, warningKeys)
		}
		if !e.warnings.HasSynced() && !e.warnings.Forbidden() {
			err = dynamiccache.ErrNotSynced
		}
		return read[*diagnosis.Warning](e, e.warnings.GetIndexer(), ref, about.Key()), e.warnings.Forbidden()
	}}
	for _, pod := range pods {
		shown.Pods = append(shown.Pods, pod.Trouble)
	}
	causes, recheck = diagnosis.Find(subject, shown)
	return causes, recheck, err
}

// descendants returns the troubled Pods that an object owns through others, as a CronJob does through its Jobs.
func (e *evidence) descendants(ctx context.Context, ref names.Ref) (pods []*member.Pod, err error) {
	m := e.member
	if m.Clock.Since(e.ownersSince) > ownersRound {
		e.ownersSince = m.Clock.Now()
		e.owners.NextRound()
	}
	for _, pod := range read[*member.Pod](e, m.Pods.GetIndexer(), ref, namespaceKey(ref.Namespace)) {
		// The Pods of a delivered workload are that workload's own, so their owners need not be read.
		if e.hasInquiry(workloadOf(pod)) {
			continue
		}
		for owner, depth := pod.Owner, 1; owner != nil && depth < member.MaxOwners; depth++ {
			if owner, err = e.owners.Of(ctx, m, pod.Namespace, owner); err != nil {
				return nil, err
			}
			if owner != nil && ownerRef(pod.Namespace, owner) == ref {
				pods = append(pods, pod)
				break
			}
		}
	}
	return pods, nil
}
