package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// maxDependents is how many dependents a message names.
const maxDependents = 3

// readyToDelete returns nil if nothing in the member still depends on an object.
func (c *dependencyCheck) readyToDelete(ctx context.Context, object *dynamiccache.Object) (*blocked, error) {
	// A purged object cannot wait, because its dependents may be waiting for its replacement.
	if forced(c.work) || purged(c.work) {
		return nil, nil
	}
	var waits []*blocked
	named := sets.New(object.Ref)
	await := func(dependent names.Ref, what string) {
		if !named.Has(dependent) && len(waits) < maxDependents {
			named.Insert(dependent)
			waits = append(waits, blockedf(reasonDeleteWaiting, "waiting for %s, which depends on it, %s", dependent, what))
		}
	}
	for _, node := range c.graph.Dependents(object.Ref) {
		// This comes before the read, which a tenant could make fail for ever.
		if !c.mayDelayDeletion(object, node.Ref, node.Work) {
			continue
		}
		present, err := c.stillPresent(ctx, node)
		if err != nil {
			return nil, err
		}
		if present {
			await(node.Ref, "to be removed")
		}
		if len(waits) == maxDependents {
			return joinWaits(waits), nil
		}
	}
	outdated, err := c.outdatedDependents(ctx, object)
	if err != nil {
		return nil, err
	}
	for _, dependent := range outdated {
		await(dependent, "to be updated or removed")
	}
	return joinWaits(waits), c.graphErr
}

// outdatedDependents lists the objects that depend on an object in the version that the member has, whatever their Works now say.
func (c *dependencyCheck) outdatedDependents(ctx context.Context, object *dynamiccache.Object) (dependents []names.Ref, err error) {
	ref := object.Ref
	declared, err := c.ordering.findLiveDependents(ctx, ref)
	if err != nil {
		return nil, err
	}
	for _, live := range declared {
		c.watch(order.Is(live.Ref))
		work, err := c.member.Work(ctx, member.WorkName(live))
		if err != nil {
			return nil, err
		}
		// Applied rules out an object that has only inherited the annotations of its owner, as a ReplicaSet does.
		if work != nil && owns(c.member, work, live) && live.Applied && c.mayDelayDeletion(object, live.Ref, work) {
			dependents = append(dependents, live.Ref)
		}
	}
	for _, node := range c.graph(order.NeedingIn(ref.Namespace)) {
		outcome, _ := c.member.Outcomes.Get(node.Work.Name)
		if outcome.Of(node.Work) && outcome.Applied || !node.Work.DeletionTimestamp.IsZero() || slices.Contains(node.Needs, ref) {
			continue
		}
		needs, err := c.oldVersionNeeds(ctx, node, ref)
		if err != nil {
			return nil, fmt.Errorf("finding out whether %s still needs it: %w", node.Ref, err)
		}
		if needs {
			dependents = append(dependents, node.Ref)
		}
	}
	// If the object also comes after a dependent, the two would wait for each other.
	return slices.DeleteFunc(dependents, func(dependent names.Ref) bool { return c.graph.ComesAfter(ref, dependent) }), nil
}

// stillPresent reports whether the member has a dependent's object, even one that is being deleted.
func (c *dependencyCheck) stillPresent(ctx context.Context, node order.Node) (bool, error) {
	c.watch(order.Is(node.Ref))
	kind, err := servedKind(ctx, c.member, node.GroupVersionKind())
	var live *dynamiccache.Object
	if kind != nil {
		live, err = kind.Get(ctx, node.Ref.Namespace, node.Ref.Name)
		if live == nil && err == nil && node.Work.DeletionTimestamp.IsZero() {
			// An apply whose response was lost may have created an object that the watch has not shown yet.
			live, err = kind.Fetch(ctx, node.Ref.Namespace, node.Ref.Name)
		}
	}
	if err != nil && !errors.As(err, &discovery.NotServedError{}) && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading %s, which depends on it: %w", node.Ref, err)
	}
	return live != nil && owns(c.member, node.Work, live), nil
}

// oldVersionNeeds reports whether the member has an older version of a node's object, and that version needs ref.
func (c *dependencyCheck) oldVersionNeeds(ctx context.Context, node order.Node, ref names.Ref) (bool, error) {
	live, latest, err := c.copyOf(ctx, node)
	if errors.As(err, &discovery.NotServedError{}) || apierrors.IsNotFound(err) {
		return false, nil
	}
	if live == nil || latest {
		return false, err
	}
	object := live.Unpack()
	rule, err := c.member.Rules.For(ctx, object.GroupVersionKind())
	if err != nil {
		return false, err
	}
	dependencies, err := rule.Dependencies(object)
	return slices.ContainsFunc(dependencies, func(d configv1alpha1.DependentObjectReference) bool { return d.Kind == ref.Kind && d.Name == ref.Name }), err
}

// syncTimeout is how long deletions wait, after a start, for a kind whose first list does not arrive.
const syncTimeout = 30 * time.Second

// onObjectChange keeps liveDependents up to date. Changes can arrive out of order, so it reads the cache and does not apply the change itself.
func (o *ordering) onObjectChange(change dynamiccache.Change) {
	if len(dependsOn(change.Old)) == 0 && len(dependsOn(change.New)) == 0 {
		return
	}
	ref := change.Object().Ref
	o.liveDependents.Replace(ref, func() (prerequisites []names.Ref) {
		for _, live := range o.cached(ref) {
			prerequisites = append(prerequisites, dependsOn(live)...)
		}
		return prerequisites
	})
}

// findLiveDependents returns the delivered objects whose depends-on, as the member has it, names ref.
func (o *ordering) findLiveDependents(ctx context.Context, ref names.Ref) (found []*dynamiccache.Object, err error) {
	if err := o.syncLiveDependents(ctx); err != nil {
		return nil, err
	}
	for _, dependent := range slices.SortedFunc(slices.Values(o.liveDependents.Find(ref)), names.Compare) {
		// The index may be a moment behind the cache.
		versions := o.cached(dependent)
		if i := slices.IndexFunc(versions, func(live *dynamiccache.Object) bool { return slices.Contains(dependsOn(live), ref) }); i >= 0 {
			found = append(found, versions[i])
		}
	}
	return found, nil
}

// syncLiveDependents watches every kind that a Work holds, so that a deletion just after a start overlooks no dependent.
func (o *ordering) syncLiveDependents(ctx context.Context) error {
	if o.synced.Load() {
		return nil
	}
	m := o.member
	works, err := m.Works(ctx)
	if err != nil {
		return err
	}
	versions := sets.New[schema.GroupVersionKind]()
	for i := range works {
		for _, node := range member.NodesOf(&works[i]) {
			versions.Insert(node.GroupVersionKind())
		}
	}
	var kinds []*dynamiccache.Kind
	for version := range versions {
		// If the member lacks a kind or cannot list it, there are no objects of that kind to find.
		if kind, _ := servedKind(ctx, m, version); kind != nil {
			kinds = append(kinds, kind)
		}
	}
	for _, kind := range kinds {
		_, err := kind.Get(ctx, "", "")
		syncing := errors.Is(err, dynamiccache.ErrNotSynced) && (o.syncing.Start(struct{}{}, m.Clock.Now()) < syncTimeout || errors.Is(err, dynamiccache.ErrSyncInProgress))
		if syncing || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		for _, object := range kind.Select("", "") {
			o.onObjectChange(dynamiccache.Change{New: object})
		}
	}
	o.synced.Store(true)
	return nil
}

// cached returns an object from the member's cache, once for each API version in which its kind is watched.
func (o *ordering) cached(ref names.Ref) (versions []*dynamiccache.Object) {
	for _, kind := range o.member.Objects.Kinds() {
		if kind.GroupVersionKind().GroupKind() == ref.GroupKind() {
			versions = append(versions, kind.Select(ref.Namespace, ref.Name)...)
		}
	}
	return versions
}

func dependsOn(object *dynamiccache.Object) []names.Ref {
	if object == nil {
		return nil
	}
	refs, _ := order.DependsOn(object.Annotations)
	return refs
}

// mayDelayDeletion reports whether a prerequisite's deletion waits for a dependent that the given Work holds. If not, it sends a warning.
func (c *dependencyCheck) mayDelayDeletion(prerequisite *dynamiccache.Object, dependent names.Ref, work *workv1alpha1.Work) bool {
	if work.Annotations[v1alpha1.TenantAnnotation] == "" || order.MayHold(dependent, prerequisite.Ref, prerequisite.Annotations) {
		return true
	}
	c.member.Hub.Events.Warning("DependentIgnored", fmt.Sprintf("In %s: the deletion of %s does not wait for %s, whose namespace its annotation %s does not list",
		c.member.Name, prerequisite.Ref, dependent, v1alpha1.OutlastsAnnotation), c.work)
	return false
}
