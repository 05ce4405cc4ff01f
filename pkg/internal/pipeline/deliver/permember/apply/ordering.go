package apply

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

const (
	// settlePeriod delays a new version of an object that has depends-on. Files are applied to the hub
	// one object at a time, so a new version of its prerequisite may be just behind it.
	settlePeriod = 2 * time.Second
	// pollInterval is how often we look for a prerequisite that no Work delivers, and that is therefore not watched.
	pollInterval = 5 * time.Second
	// resyncInterval is how often a waiting Work is reconciled although nothing has changed.
	resyncInterval = time.Minute
)

// ordering makes a member's objects arrive after their prerequisites (prerequisites.go), and leave before them (dependents.go).
type ordering struct {
	member *member.Member
	locks  objectLocks
	// waiters files each waiting Work under what it has read, so that a change enqueues only the Works that it concerns.
	waiters syncmap.Index[string, order.Key]
	// firstDue is when the current generation of each Work with depends-on was first due to be applied.
	firstDue syncmap.Map[string, generationTime]

	// liveDependents files the member's objects under their depends-on as the member has it. A Work may already have other
	// prerequisites, or have dropped the manifest, while the member still runs the old version.
	liveDependents syncmap.Index[names.Ref, names.Ref]
	// synced is set once liveDependents covers every kind that a Work holds. syncing times the wait for that.
	synced  atomic.Bool
	syncing syncmap.Stopwatch[struct{}]
}

type generationTime struct {
	uid        types.UID
	generation int64
	at         time.Time
}

// outcomeKey is the key in waiters for the outcome of another Work.
func outcomeKey(work string) order.Key { return order.Key("outcome " + work) }

// dependencyCheck is one Work's view of the other Works in its member. It adds the Work to waiters before each read,
// so that no change can fall between the read and the wait.
type dependencyCheck struct {
	request
	member   *member.Member
	ordering *ordering
	graph    order.Graph
	// graphErr is set if a lookup in graph has failed. Its empty result then proves nothing.
	graphErr error
}

func (o *ordering) check(ctx context.Context, req request) *dependencyCheck {
	c := &dependencyCheck{request: req, member: o.member, ordering: o}
	c.graph = func(key order.Key) []order.Node {
		c.watch(key)
		nodes, err := o.member.Find(ctx, key)
		c.graphErr = cmp.Or(c.graphErr, err)
		return nodes
	}
	return c
}

func (c *dependencyCheck) watch(key order.Key) { c.ordering.waiters.Add(c.work.Name, key) }

// outcome returns the last outcome of a node's Work, and whether it is of the Work's current generation.
func (c *dependencyCheck) outcome(node order.Node) (outcome member.Outcome, current bool) {
	c.watch(outcomeKey(node.Work.Name))
	outcome, _ = c.member.Outcomes.Get(node.Work.Name)
	return outcome, outcome.Of(node.Work)
}

// nodeOf prefers a Work that is not being deleted, because an object may be passing from one Work to another.
func (c *dependencyCheck) nodeOf(ref names.Ref) (node order.Node, found bool) {
	nodes := c.graph(order.Is(ref))
	for _, node = range nodes {
		if node.Work.DeletionTimestamp.IsZero() {
			break
		}
	}
	return node, len(nodes) > 0
}

// copyOf returns the object that a node's Work has put in the member, or nil, and whether it is the Work's current version.
func (c *dependencyCheck) copyOf(ctx context.Context, node order.Node) (live *dynamiccache.Object, latest bool, err error) {
	c.watch(order.Is(node.Ref))
	// The outcome is read first, so that the object is at least as new as the apply that the outcome describes.
	outcome, current := c.outcome(node)
	kind, err := c.member.Kind(ctx, node.GroupVersionKind())
	if err == nil {
		live, err = kind.Get(ctx, node.Ref.Namespace, node.Ref.Name)
	}
	switch {
	case live == nil || !owns(c.member, node.Work, live):
		return nil, false, err
	case !live.DeletionTimestamp.IsZero():
		return live, false, nil
	case current && outcome.Applied:
		return live, true, nil
	}
	manifest, err := render.Parse(node.Work.Spec.Workload.Manifests[node.Ordinal])
	if err == nil {
		manifest, err = ownership.ForMember(manifest, node.Work, c.member.Hub.Hub)
	}
	return live, err == nil && manifest.GetAnnotations()[v1alpha1.ManifestHashAnnotation] == live.Annotations[v1alpha1.ManifestHashAnnotation], nil
}
