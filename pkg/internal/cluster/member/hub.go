package member

import (
	"cmp"
	"context"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// Hub is the access that per-member controllers have to the hub. They use it for their own Cluster and
// execution namespace only, so that the same code can run inside a member with no more rights than that.
type Hub struct {
	ownership.Hub
	// Client reads from Cache, and waits until the cache shows this process's own writes.
	Client client.Client
	Cache  client.Reader
	// Live bypasses the cache.
	Live   client.Client
	Events *events.Recorder
	Clock  clock.WithTicker
	// Debounce says how long status writes wait.
	Debounce loop.DebounceOptions
	// Deliveries and Reports count the changes that wait in this process's queues, on their way to members and back.
	Deliveries, Reports *loop.Depth
	// Reporting has each Work whose status is about to be written, with the resourceVersion that the write will replace.
	Reporting *syncmap.Map[types.UID, string]
	// Unprojected returns the pause that the Member object should show. It is needed because that object is written
	// after the pause begins, and is deleted before the Works are.
	Unprojected func(context.Context) (*v1alpha1.Pause, error)
	// TemplateDeleted reports whether a Work's template is gone. It is nil in an agent, which is told by an annotation on the Work.
	TemplateDeleted func(context.Context, *workv1alpha1.Work) (bool, error)
	// CutOff reports whether an agent has lost the hub. It is nil in the manager.
	CutOff func() bool
}

// HubObjects reads the objects that the hub has for one member: its Cluster, its Member and its Works.
type HubObjects struct {
	name           string
	hub            Hub
	lifetime       context.Context
	onWork         syncmap.Listeners[WorkEvent]
	onMemberObject syncmap.Listeners[ObjectEvent]
}

// key names an object in the member's execution namespace.
func (h *HubObjects) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: names.ExecutionNamespace(h.name), Name: name}
}

// Cluster reads the member's Cluster.
func (h *HubObjects) Cluster(ctx context.Context, options ...client.GetOption) (*clusterv1alpha1.Cluster, error) {
	var cluster clusterv1alpha1.Cluster
	return &cluster, h.hub.Client.Get(ctx, client.ObjectKey{Name: h.name}, &cluster, options...)
}

// MemberObject returns the Member object, or nil.
func (h *HubObjects) MemberObject(ctx context.Context) (*v1alpha1.Member, error) {
	var memberObject v1alpha1.Member
	if err := h.hub.Client.Get(ctx, h.key(h.name), &memberObject); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &memberObject, nil
}

// PatchStatus edits the status of the Member object, both on the hub and in memberObject. It writes nothing if edit changes nothing.
func (h *HubObjects) PatchStatus(ctx context.Context, memberObject *v1alpha1.Member, edit func(*v1alpha1.MemberStatus)) error {
	want := memberObject.DeepCopy()
	edit(&want.Status)
	if equality.Semantic.DeepEqual(memberObject.Status, want.Status) {
		return nil
	}
	if err := h.hub.Client.Status().Patch(ctx, want, client.MergeFrom(memberObject)); err != nil {
		return err
	}
	memberObject.Status = want.Status
	return nil
}

// cachedMemberObject is MemberObject without the wait for our own writes. The result must not be changed.
func (h *HubObjects) cachedMemberObject(ctx context.Context) (*v1alpha1.Member, error) {
	return loop.Peek[v1alpha1.Member](ctx, h.hub.Cache, h.key(h.name))
}

// OnMemberObject calls listener, which must not block, for each later change.
func (h *HubObjects) OnMemberObject(listener func(ObjectEvent)) { h.onMemberObject.Add(listener) }

func (h *HubObjects) readPause() *v1alpha1.Pause {
	memberObject, unread := h.cachedMemberObject(h.lifetime)
	if memberObject != nil && memberObject.Spec.Pause != nil {
		return memberObject.Spec.Pause
	}
	pause, err := h.hub.Unprojected(h.lifetime)
	if err = cmp.Or(unread, err); err != nil {
		return &v1alpha1.Pause{Reason: "whether it is paused cannot be read: " + err.Error()}
	}
	return pause
}

// OnWork calls listener, which must not block, for each later change.
func (h *HubObjects) OnWork(listener func(WorkEvent)) { h.onWork.Add(listener) }

// Works returns all of the member's Works. Their maps and slices are the cache's own, and must not be changed.
func (h *HubObjects) Works(ctx context.Context) ([]workv1alpha1.Work, error) {
	var list workv1alpha1.WorkList
	err := h.hub.Cache.List(ctx, &list, client.InNamespace(names.ExecutionNamespace(h.name)), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// RecheckWorks queues the name of every Work, behind the changes.
func (h *HubObjects) RecheckWorks(ctx context.Context, queue *loop.Loop[string]) {
	works, err := h.Works(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "Listing Works")
	}
	for i := range works {
		queue.Recheck(works[i].Name)
	}
}

// Work returns one of the member's Works, or nil. Its maps and slices are the cache's own, and must not be changed.
func (h *HubObjects) Work(ctx context.Context, name string) (*workv1alpha1.Work, error) {
	return loop.Peek[workv1alpha1.Work](ctx, h.hub.Client, h.key(name))
}

// TenantOf returns the hub namespace that a Work comes from, or "".
func (h *HubObjects) TenantOf(name string) string {
	work := h.peekWork(name)
	if work == nil {
		return ""
	}
	binding, _ := names.BindingOf(work)
	return binding.Namespace
}

// Urgent reports whether a Work brings the new copy of a failover or a drain, or takes the old one away.
func (h *HubObjects) Urgent(name string) bool {
	work := h.peekWork(name)
	if work == nil || work.DeletionTimestamp.IsZero() {
		return work != nil && render.Urgent(work)
	}
	cluster, _ := loop.Peek[clusterv1alpha1.Cluster](h.lifetime, h.hub.Cache, client.ObjectKey{Name: h.name})
	return work.Annotations[v1alpha1.PurgeAnnotation] == "true" || cluster != nil && availability.Evicts(cluster)
}

func (h *HubObjects) peekWork(name string) *workv1alpha1.Work {
	work, _ := loop.Peek[workv1alpha1.Work](h.lifetime, h.hub.Cache, h.key(name))
	return work
}

// ObjectEvent is a change of the member's Member object, into which the hub copies its policies.
type ObjectEvent = loop.Event[*v1alpha1.Member]
