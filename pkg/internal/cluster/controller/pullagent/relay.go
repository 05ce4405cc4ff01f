package pullagent

import (
	"context"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// These limit one member's events, for each type. Reasons are limited because the hub's recorder keeps state for each.
const (
	eventsPerSecond, eventBurst = 5, 200
	maxReasons                  = 64
)

type eventBudget struct {
	rates   map[string]*rate.Limiter
	reasons sets.Set[string]
}

func (a eventBudget) admits(event v1alpha1.AgentEvent, now time.Time) bool {
	if len(a.reasons) < maxReasons {
		a.reasons.Insert(event.Reason)
	}
	if a.rates[event.Type] == nil {
		a.rates[event.Type] = rate.NewLimiter(eventsPerSecond, eventBurst)
	}
	return a.reasons.Has(event.Reason) && a.rates[event.Type].AllowN(now, 1)
}

// relay records the events that agents leave in their Members' status. Only one goroutine calls onMember.
type relay struct {
	hub      *hub.View
	recorder *events.Recorder
	budgets  map[string]eventBudget
	departed departed
}

// onWork may run concurrently with onMember. It records a Work as soon as its deletion begins, as the cache drops a Work before it calls listeners.
func (r *relay) onWork(ctx context.Context, e loop.Event[*workv1alpha1.Work]) {
	if !e.Deleted && e.Object.DeletionTimestamp.IsZero() {
		return
	}
	name, _ := names.ClusterOf(e.Object.Namespace)
	if cluster, _ := r.hub.Clusters.Get(ctx, name); bootstrap.Pulls(cluster) {
		r.departed.note(e.Object)
	}
}

func (r *relay) onMember(ctx context.Context, e loop.Event[*v1alpha1.Member]) {
	name, batch := e.Object.Name, e.Object.Status.Events
	if e.Deleted {
		delete(r.budgets, name)
	}
	if e.Deleted || e.Initial || batch == nil || e.Object.Namespace != names.ExecutionNamespace(name) ||
		!e.Created && e.Old.Status.Events != nil && e.Old.Status.Events.ID == batch.ID {
		return
	}
	if _, known := r.budgets[name]; !known {
		r.budgets[name] = eventBudget{map[string]*rate.Limiter{}, sets.New[string]()}
	}
	for _, event := range batch.Items {
		if !r.budgets[name].admits(event, r.hub.Clock.Now()) {
			continue
		}
		subject, shared := r.subject(ctx, name, event.Object)
		if shared && !strings.Contains(event.Message, name) {
			event.Message = "In " + name + ": " + event.Message
		}
		switch {
		case subject == nil:
		case event.Type == corev1.EventTypeWarning:
			r.recorder.Warning(event.Reason, event.Message, subject)
		default:
			r.recorder.Success(event.Reason, event.Message, subject)
		}
	}
}

// subject finds an event's subject among the member's own objects, or returns nil. shared is true for a template, which other members also have.
func (r *relay) subject(ctx context.Context, cluster string, about corev1.ObjectReference) (subject runtime.Object, shared bool) {
	ref := refOf(&about)
	if subject, shared = r.present(ctx, cluster, ref); subject != nil {
		return subject, shared
	}
	if gone := r.departed.find(cluster, ref); gone != nil {
		return gone, gone.Namespace != names.ExecutionNamespace(cluster)
	}
	return nil, false
}

// present finds the subject among the objects that the member has now.
func (r *relay) present(ctx context.Context, cluster string, ref names.Ref) (subject runtime.Object, shared bool) {
	switch ref {
	case names.Ref{Group: clusterv1alpha1.GroupName, Kind: clusterv1alpha1.ResourceKindCluster, Name: cluster}:
		if own, _ := r.hub.Clusters.Get(ctx, cluster); own != nil {
			return own, false
		}
		return nil, false
	case names.Ref{Group: workv1alpha1.GroupName, Kind: workv1alpha1.ResourceKindWork, Namespace: names.ExecutionNamespace(cluster), Name: ref.Name}:
		var work workv1alpha1.Work
		if r.hub.Cache.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &work, client.UnsafeDisableDeepCopy) != nil {
			return nil, false
		}
		return &work, false
	}
	work, err := hub.FindWork(ctx, r.hub.Cache, ref, cluster, names.Work(ref))
	if err != nil || work.ResourceVersion == "" {
		return nil, false
	}
	manifest, err := render.Parse(work.Spec.Workload.Manifests[0])
	if err != nil {
		return nil, false
	}
	subjects := member.Subjects(work, manifest)
	return subjects[len(subjects)-1], true
}

// departedFor is how long after a Work's removal its agent may still send events about it.
const departedFor = 10 * time.Minute

// departed remembers the subjects of removed Works. An agent removes a Work's finalizer at once but sends events in batches, so these arrive later.
// It is filled from the hub's own Works, never from what an agent says, and is safe for concurrent use.
type departed struct{ subjects *cache.Expiring }

// placed is a Work, or its template, in one execution namespace.
type placed struct {
	namespace string
	ref       names.Ref
}

func (d departed) note(work *workv1alpha1.Work) {
	remember := func(subject *corev1.ObjectReference) {
		d.subjects.Set(placed{work.Namespace, refOf(subject)}, subject, departedFor)
	}
	remember(&corev1.ObjectReference{
		APIVersion: workv1alpha1.GroupVersion.String(), Kind: workv1alpha1.ResourceKindWork, Namespace: work.Namespace, Name: work.Name, UID: work.UID,
	})
	if len(work.Spec.Workload.Manifests) != 1 {
		return
	}
	if manifest, err := render.Parse(work.Spec.Workload.Manifests[0]); err == nil {
		for _, subject := range member.Subjects(work, manifest) {
			if template, ok := subject.(*corev1.ObjectReference); ok {
				remember(template)
			}
		}
	}
}

// find returns nil unless the object has recently left that member.
func (d departed) find(cluster string, ref names.Ref) *corev1.ObjectReference {
	found, _ := d.subjects.Get(placed{names.ExecutionNamespace(cluster), ref})
	subject, _ := found.(*corev1.ObjectReference)
	return subject
}

func refOf(object *corev1.ObjectReference) names.Ref {
	return names.NewRef(object.GroupVersionKind().GroupKind(), object.Namespace, object.Name)
}
