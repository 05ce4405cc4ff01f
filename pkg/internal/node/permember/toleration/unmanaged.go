package toleration

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

// If something keeps removing our tolerations, each attempt restarts the Pods twice.
// So after maxRepeats equal writes within repeatWindow, the controller stops and reports it.
const (
	maxRepeats   = 3
	repeatWindow = time.Hour
)

// unmanaged gives tolerations to the workloads that no hub delivered.
type unmanaged struct {
	*member.Member
	objects *dynamiccache.Cache
	queue   *loop.Loop[names.Ref]
	// writes has a repeatedWrite for each workload that was written recently, by UID.
	writes *lru.Cache

	// unreadable says why a kind cannot be watched. Only the reporter's one worker uses it.
	unreadable map[schema.GroupKind]string
}

// repeatedWrite counts how often the same tolerations were added to a workload.
type repeatedWrite struct {
	record string
	count  int
	since  time.Time
}

func newUnmanaged(ctx context.Context, m *member.Member) *unmanaged {
	u := &unmanaged{
		Member: m, objects: dynamiccache.New(ctx, m.Dynamic, names.ManagedLabel+"!=true", m.Clock),
		queue: loop.New[names.Ref]("unmanaged", 2, m.Clock), writes: lru.New(1024),
	}
	u.objects.Listen(func(change dynamiccache.Change) {
		if change.New == nil {
			m.Held.Delete(change.Old.Ref.Key())
		}
		if change.New != nil && (change.Old == nil || change.Old == change.New || change.New.Generation == 0 ||
			change.Old.Generation != change.New.Generation || !loop.SameMetadata(change.Old, change.New)) {
			u.queue.EnqueueEvent(change.Initial, change.New.Ref)
		}
	})
	all := func() {
		for _, kind := range u.objects.Kinds() {
			for _, object := range kind.Select("", "") {
				u.queue.Recheck(object.Ref)
			}
		}
	}
	m.Offers.Listen(func(string) { all() })
	m.OnOnline(all)
	m.OnPause(all)
	return u
}

// kinds lists the kinds that a policy covers, and those from before that may still have tolerations to remove.
// stable is false if the list is expected to change, or if a kind cannot be read.
func (u *unmanaged) kinds(ctx context.Context, policies []toleration.Policy, before []string) (kinds []string, stable bool) {
	covered := sets.New[string]()
	for _, policy := range policies {
		for _, selector := range policy.Spec.ResourceSelectors {
			if policy.Spec.IncludeUnmanaged {
				covered.Insert(toleration.KindOf(selector).String())
			}
		}
	}
	stable = true
	unreadable := map[schema.GroupKind]string{}
	for _, name := range sets.List(covered.Union(sets.New(before...))) {
		groupKind := schema.ParseGroupKind(name)
		kind, served := u.kind(groupKind)
		var err error
		if kind != nil {
			_, err = kind.Get(ctx, "", "")
		}
		if err != nil && !registry.IsTransient(err) {
			unreadable[groupKind] = err.Error()
		}
		hasAdditions := served && (kind == nil || err != nil || slices.ContainsFunc(kind.Select("", ""), func(o *dynamiccache.Object) bool {
			return o.Annotations[v1alpha1.UnmanagedTolerationsAnnotation] != "" && groupKind != interpreter.Job && groupKind != interpreter.Pod
		}))
		if covered.Has(name) || hasAdditions {
			kinds = append(kinds, name)
			stable = stable && covered.Has(name) && kind != nil && err == nil
		}
	}
	u.unreadable = unreadable
	return kinds, stable
}

// kind returns the cache of a kind, or nil if it is not watched. Before discovery has answered, every kind counts as served.
func (u *unmanaged) kind(groupKind schema.GroupKind) (kind *dynamiccache.Kind, served bool) {
	for _, kind := range u.objects.Kinds() {
		if kind.GroupVersionKind().GroupKind() == groupKind {
			return kind, true
		}
	}
	snapshot := u.Catalog.Latest()
	return nil, len(snapshot.Kinds) == 0 || len(snapshot.Kinds[groupKind]) > 0
}

func (u *unmanaged) watch(kinds []string) {
	snapshot := u.Catalog.Latest()
	keep := func(resource discovery.Resource) bool {
		return slices.Contains(kinds, resource.GroupVersionKind().GroupKind().String()) && snapshot.Serves(resource)
	}
	for _, kind := range u.objects.Kinds() {
		if !keep(kind.Resource) {
			for _, object := range kind.Select("", "") {
				u.Held.Delete(object.Ref.Key())
			}
		}
	}
	u.objects.Retain(keep)
	for _, name := range kinds {
		groupKind := schema.ParseGroupKind(name)
		if kind, _ := u.kind(groupKind); kind == nil && len(snapshot.Kinds[groupKind]) > 0 && snapshot.Kinds[groupKind][0].Manageable {
			u.objects.Watch(snapshot.Kinds[groupKind][0])
		}
	}
}

func (u *unmanaged) problems(policy toleration.Policy) (problems []string) {
	for _, selector := range policy.Spec.ResourceSelectors {
		if why := u.unreadable[toleration.KindOf(selector)]; why != "" && policy.Spec.IncludeUnmanaged && !slices.Contains(problems, why) {
			problems = append(problems, why)
		}
	}
	return problems
}

func (u *unmanaged) reconcile(ctx context.Context, ref names.Ref) (reconcile.Result, error) {
	u.Held.Delete(ref.Key())
	kind, _ := u.kind(ref.GroupKind())
	if kind == nil || !u.Online() {
		return reconcile.Result{}, nil
	}
	live, err := kind.Get(ctx, ref.Namespace, ref.Name)
	if live == nil || !live.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, err
	}
	// These objects are made from their owner's template, so the tolerations are added to the owner.
	owner := metav1.GetControllerOfNoCopy(live)
	if gk := ref.GroupKind(); owner != nil && (gk == interpreter.Pod || gk == interpreter.ReplicaSet || gk == interpreter.Job) {
		return reconcile.Result{}, nil
	}
	before, after := live.Unpack(), live.Unpack()
	policies, taints, err := u.TolerationPolicies(ctx, before)
	if registry.IsTransient(err) {
		return loop.RequeueAfter(time.Second), nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	policies = slices.DeleteFunc(policies, func(p toleration.Policy) bool { return !p.Spec.IncludeUnmanaged })
	result := toleration.Unmanaged(after, policies, taints)
	skip := func(why string) { u.NoteTolerated(ref, toleration.Result{Skipped: result.Applied, Why: why}) }

	record := after.GetAnnotations()[v1alpha1.UnmanagedTolerationsAnnotation]
	switch {
	case reflect.DeepEqual(before.Object, after.Object):
	case owner != nil && record != "":
		skip(fmt.Sprintf("the %s %s controls it, and would undo the change: set the tolerations there", owner.Kind, owner.Name))
		return reconcile.Result{}, nil
	case u.Paused():
		u.Held.Set(ref.Key(), []v1alpha1.HeldChange{{Action: "update", Object: ref.String(), Detail: "the tolerations of the member's own workload"}})
		skip(member.ErrPaused.Error())
		return reconcile.Result{}, nil
	case u.repeatedWrite(live.UID, record).count >= maxRepeats:
		skip("something in the member keeps taking the tolerations off: add them at its source")
		disowned := before.DeepCopy()
		if toleration.Disown(disowned); !reflect.DeepEqual(before.Object, disowned.Object) {
			if _, err := kind.Client(ref.Namespace).Update(ctx, disowned, metav1.UpdateOptions{FieldManager: names.FieldManager}); err != nil {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
		}
		return loop.RequeueAfter(repeatWindow / 6), nil
	default:
		// The list is atomic and others write it too, so this is an update that is conditional on the version that was read.
		answer, err := kind.Client(ref.Namespace).Update(ctx, after, metav1.UpdateOptions{FieldManager: names.FieldManager})
		if err != nil {
			if err = client.IgnoreNotFound(err); err != nil && !loop.IsConflict(err) {
				skip(err.Error())
			}
			return reconcile.Result{}, err
		}
		u.countWrite(live.UID, record)
		metrics.MemberWrites.WithLabelValues(u.Name, "tolerate").Inc()
		if _, err := kind.Wrote(answer); err != nil {
			return reconcile.Result{}, err
		}
	}
	u.NoteTolerated(ref, result)
	return reconcile.Result{}, nil
}

func (u *unmanaged) repeatedWrite(uid types.UID, record string) repeatedWrite {
	if last, ok := u.writes.Get(uid); ok && last.(repeatedWrite).record == record && u.Clock.Since(last.(repeatedWrite).since) < repeatWindow {
		return last.(repeatedWrite)
	}
	return repeatedWrite{record: record, since: u.Clock.Now()}
}

func (u *unmanaged) countWrite(uid types.UID, record string) {
	s := u.repeatedWrite(uid, record)
	s.count++
	u.writes.Add(uid, s)
}
