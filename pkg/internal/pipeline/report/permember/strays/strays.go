// Package strays lists, in the Member's status, the objects in a member that have this hub's marks but no Work.
// A restore of the hub or of the member leaves such objects. They are only named, because the hub cannot know whether they are still needed.
package strays

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

const (
	// settle is the time between two looks. An object is reported at the second, because the cache may still show one that was just removed.
	settle = 5 * time.Second
	// searchEvery is how often the kinds that no Work uses are listed. The other kinds are watched already.
	searchEvery, searchAgainAfter = time.Hour, 5 * time.Minute
	listTimeout                   = 30 * time.Second
	// slowDeletion is how long a deleted copy may stay. Its Work does not wait for it, so nothing else shows that it is still there.
	slowDeletion = 3 * time.Minute
)

type controller struct {
	*member.Member
	// returned is set when the member or the hub is back, perhaps from a backup.
	returned   atomic.Bool
	nextSearch time.Time
	// suspects had no Work at the last look.
	suspects sets.Set[v1alpha1.StrayObject]
}

// Run is a member.Controller.
func Run(ctx context.Context, m *member.Member) error {
	c, queue := &controller{Member: m}, loop.New[struct{}]("strays", 1, m.Clock)
	changed := func() { queue.EnqueueAfter(settle, struct{}{}) }
	m.OnOnline(func() {
		c.returned.Store(true)
		changed()
	})
	m.Objects.Listen(func(change dynamiccache.Change) {
		if change.Old == nil || change.New == nil || change.Old == change.New || c.marked(change.Old) != c.marked(change.New) ||
			!change.Old.DeletionTimestamp.Equal(change.New.DeletionTimestamp) {
			changed()
		}
	})
	m.OnWork(func(e member.WorkEvent) {
		if e.Created || e.Deleted {
			changed()
		}
	})
	return queue.Run(ctx, func(ctx context.Context, _ struct{}) (reconcile.Result, error) { return c.report(ctx) })
}

func (c *controller) marked(object metav1.Object) bool {
	annotations := object.GetAnnotations()
	return annotations[v1alpha1.HubAnnotation] == c.Hub.ID && annotations[workv1alpha2.WorkNameAnnotation] != ""
}

func (c *controller) report(ctx context.Context) (reconcile.Result, error) {
	if !c.Online() || c.CutOff() {
		return reconcile.Result{}, nil
	}
	memberObject, err := c.MemberObject(ctx)
	if memberObject == nil {
		return loop.RequeueAfter(settle), err
	}
	reported := sets.New[v1alpha1.StrayObject]()
	if last := memberObject.Status.Strays; last != nil {
		reported.Insert(last.Objects...)
	}
	if c.returned.Swap(false) || !c.Clock.Now().Before(c.nextSearch) {
		c.nextSearch = c.Clock.Now().Add(c.search(ctx, reported))
	}
	found, deleting, err := c.find(ctx, reported)
	if err != nil {
		return reconcile.Result{}, err
	}
	confirmed, again := found.Intersection(c.suspects.Union(reported)), c.nextSearch.Sub(c.Clock.Now())
	c.suspects = found
	if len(confirmed) < len(found) || deleting {
		again = settle
	}
	err = c.PatchStatus(ctx, memberObject, func(status *v1alpha1.MemberStatus) { status.Strays = reportOf(confirmed) })
	return loop.RequeueAfter(again), client.IgnoreNotFound(err)
}

// search starts a watch for each kind that has objects of this hub, or had strays. It returns the time until the next search.
func (c *controller) search(ctx context.Context, reported sets.Set[v1alpha1.StrayObject]) time.Duration {
	watched, hadStrays := sets.New[schema.GroupKind](), sets.New[schema.GroupKind]()
	for _, kind := range c.Objects.Kinds() {
		watched.Insert(kind.GroupVersionKind().GroupKind())
	}
	for stray := range reported {
		hadStrays.Insert(names.OfStray(stray).GroupKind())
	}
	served, err := c.Catalog.Refresh(ctx, time.Minute)
	next := searchEvery
	if err != nil {
		next = searchAgainAfter
	}
	for kind, versions := range served.Kinds {
		// Listing Endpoints brings a warning that they are deprecated.
		if watched.Has(kind) || !versions[0].Manageable || !claim.EligibleKind(kind) || kind == (schema.GroupKind{Kind: "Endpoints"}) && !hadStrays.Has(kind) {
			continue
		}
		switch has, err := c.hasMarked(ctx, versions[0]); {
		case has || hadStrays.Has(kind):
			c.Objects.Watch(versions[0])
		case client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err):
			log.FromContext(ctx).V(1).Info("Looking for copies that have no Work", "kind", kind, "error", err)
			next = searchAgainAfter
		}
	}
	return next
}

func (c *controller) hasMarked(ctx context.Context, resource discovery.Resource) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// With this version, the member answers from its own cache.
	list, err := c.Metadata.Resource(resource.GroupVersionResource).List(ctx, metav1.ListOptions{LabelSelector: names.ManagedLabel + "=true", ResourceVersion: "0"})
	return err == nil && slices.ContainsFunc(list.Items, func(item metav1.PartialObjectMetadata) bool { return c.marked(&item) }), err
}

// find returns the watched objects that have no Work. For a kind that cannot be read at present, it returns those that were reported.
// deleting is set if it has left out an object whose deletion is not yet slow.
func (c *controller) find(ctx context.Context, reported sets.Set[v1alpha1.StrayObject]) (found sets.Set[v1alpha1.StrayObject], deleting bool, err error) {
	works, err := c.Works(ctx)
	if err != nil {
		return nil, false, err
	}
	exists, found := sets.New[string](), sets.New[v1alpha1.StrayObject]()
	for i := range works {
		exists.Insert(works[i].Name)
	}
	for _, kind := range c.Objects.Kinds() {
		if _, err := kind.Get(ctx, "", ""); err != nil {
			for stray := range reported {
				if names.OfStray(stray).GroupKind() == kind.GroupVersionKind().GroupKind() {
					found.Insert(stray)
				}
			}
			continue
		}
		for _, object := range kind.Select("", "") {
			// An operator may copy our marks to the objects that it owns, but not our managedFields entry.
			if !c.marked(object) || exists.Has(member.WorkName(object)) || !object.Applied && len(object.OwnerReferences) > 0 {
				continue
			}
			ref, deleted := object.Ref, !object.DeletionTimestamp.IsZero()
			if deleted && c.Clock.Since(object.DeletionTimestamp.Time) < slowDeletion {
				deleting = true
				continue
			}
			holders, err := c.Find(ctx, order.Is(ref))
			if err != nil {
				return nil, false, err
			}
			if len(holders) == 0 {
				found.Insert(v1alpha1.StrayObject{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Deleting: deleted})
			}
		}
	}
	return found, deleting, nil
}

func reportOf(strays sets.Set[v1alpha1.StrayObject]) *v1alpha1.StrayReport {
	if len(strays) == 0 {
		return nil
	}
	listed := slices.DeleteFunc(strays.UnsortedList(), func(stray v1alpha1.StrayObject) bool { return len(stray.Name) > v1alpha1.MaxStrayNameLength })
	slices.SortFunc(listed, func(a, b v1alpha1.StrayObject) int { return names.Compare(names.OfStray(a), names.OfStray(b)) })
	return &v1alpha1.StrayReport{Count: int32(len(strays)), Objects: listed[:min(len(listed), v1alpha1.MaxStrays)]}
}
