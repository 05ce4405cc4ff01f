package works

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/removal"
)

const (
	// reviewDelay gathers the changes in a member into one review. It also lets an edit's event reach the binding controller.
	reviewDelay = 200 * time.Millisecond
	// reviewEvery is how often removals that are held are reviewed although no watch has asked for it.
	reviewEvery = 5 * time.Second
)

// removalGate decides on the removals that depend on what else is leaving a member. It reviews all of a member's at once.
type removalGate struct {
	*Controller
	members *loop.Loop[string]
	// lastBraked is when each member last had more pending removals than the brake allows.
	lastBraked ledger.Map[string, time.Time]

	mu sync.Mutex
	// requests are by member, then by binding.
	requests map[string]map[client.ObjectKey]removalRequest
}

// removalRequest is about one generation of a binding.
type removalRequest struct {
	work       types.UID
	generation int64
	made       time.Time
	granted    bool
	// why it is held is empty until it has been reviewed.
	why string
}

func (g *removalGate) watch(ctx context.Context) error {
	g.members, g.requests = loop.New[string]("removal", 2, g.Hub.Clock), map[string]map[client.ObjectKey]removalRequest{}
	return errors.Join(
		g.Hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			for _, binding := range []*hub.Binding{e.Old, e.New} {
				if binding != nil && e.Edited() {
					for member := range removal.Dropped(binding) {
						g.members.EnqueueAfter(reviewDelay, member)
					}
				}
			}
		}),
		loop.Watch(ctx, g.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			if member, _ := names.ClusterOf(e.Object.Namespace); e.Deleted || !e.Object.DeletionTimestamp.IsZero() {
				g.reviewIfAsked(member)
			}
		}),
		loop.Watch(ctx, g.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if (removal.Engaged(e.Object) || leaves(e.New)) && e.Edited() {
				g.members.EnqueueAfter(reviewDelay, e.Object.Name)
			} else if e.Edited() {
				g.reviewIfAsked(e.Object.Name)
			}
		}))
}

func (g *removalGate) reviewIfAsked(member string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.requests[member]) > 0 {
		g.members.EnqueueAfter(reviewDelay, member)
	}
}

// ask reports whether a copy that is no longer placed may be removed now. If not, its binding is queued when the answer changes.
// cluster is nil for a member that is not joined.
func (g *removalGate) ask(binding *hub.Binding, work *workv1alpha1.Work, member string, cluster *clusterv1alpha1.Cluster) (granted bool, why string) {
	if _, dropped := removal.Dropped(binding)[member]; !dropped && !removal.Ordered(binding) && cluster != nil && cluster.DeletionTimestamp.IsZero() {
		return true, ""
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	key := client.ObjectKeyFromObject(binding)
	request := g.requests[member][key]
	switch {
	case request.work != work.UID || request.generation != binding.Generation:
		if g.requests[member] == nil {
			g.requests[member] = map[client.ObjectKey]removalRequest{}
		}
		g.requests[member][key] = removalRequest{work: work.UID, generation: binding.Generation, made: g.Clock.Now(), why: request.why}
		g.members.EnqueueAfter(reviewDelay, member)
		return false, request.why
	case request.granted:
		delete(g.requests[member], key)
	}
	return request.granted, request.why
}

// review answers a member's requests, and shows the brake on its Cluster.
func (g *removalGate) review(ctx context.Context, member string) error {
	g.mu.Lock()
	requests := maps.Clone(g.requests[member])
	g.mu.Unlock()
	// Before the bindings are read, so that they show every edit up to this time.
	now := g.Clock.Now()
	replanned := g.Outcomes.Replans.DoneUntil(now)
	cluster, works, copies, err := g.read(ctx, member)
	if err != nil {
		return err
	}
	var braked map[names.Ref]time.Time
	var leaving []removal.Copy
	anchored := removal.Anchored(copies, member)
	frozen := "the member is not joined, so its copy stays as it is"
	if cluster != nil {
		if frozen, err = g.frozen(ctx, cluster); err != nil {
			return err
		}
		braked = g.braked(cluster, removal.Pending(cluster, works, copies, now), replanned.Before(now), now)
		leaving = removal.Leaving(works, copies, cluster, now)
	}

	again := reviewEvery
	for key, request := range requests {
		c, exists := copies[key]
		if !exists || c.Work.UID != request.work || !c.Work.DeletionTimestamp.IsZero() || names.IsTarget(&c.Binding.Spec, member) {
			g.answer(member, key, request, nil)
			continue
		}
		_, dropped := removal.Dropped(c.Binding)[member]
		answer := request
		answer.granted = false
		switch until, held := braked[names.TemplateOf(c.Binding.Spec.Resource)]; {
		case frozen != "":
			answer.why = frozen
		case held:
			answer.why = brakeReason(member, until)
			again = min(again, until.Sub(now))
		case dropped && (replanned.Before(request.made.Add(reviewDelay)) || g.Outcomes.Replans.Pending(names.TemplateOf(c.Binding.Spec.Resource), now)):
			// The rest of the edit may yet engage the brake, or another may be undoing it.
			again = min(again, reviewDelay/2)
		case removal.Unreplaced(c, cluster):
			answer.why = "its member is leaving, and it stays until its replacement is healthy"
			again = min(again, time.Second)
		case removal.Waits(c, leaving, cluster) || removal.Serves(c, anchored, member):
			answer.why = "it is no longer placed here, and stays until the workloads that may need it have left"
		default:
			answer.granted, answer.why = true, ""
		}
		g.answer(member, key, request, &answer)
	}
	if err := g.showBrake(ctx, member, cluster, braked); err != nil || len(requests)+len(braked) == 0 {
		return err
	}
	return requeue(again)
}

func (g *removalGate) read(ctx context.Context, member string) (*clusterv1alpha1.Cluster, []*workv1alpha1.Work, removal.Copies, error) {
	// Through the client, which waits until the cache has the bindings that were written.
	bindings, bindingsErr := hub.ListBindings(ctx, g.Hub.Client, client.UnsafeDisableDeepCopy)
	works, worksErr := g.Hub.Works.InCluster(ctx, member)
	cluster, clusterErr := g.Hub.Clusters.Get(ctx, member)
	return cluster, works, removal.CopiesOf(works, bindings), errors.Join(bindingsErr, worksErr, clusterErr)
}

// frozen says why nothing at all is removed from a member, or is empty.
func (g *removalGate) frozen(ctx context.Context, cluster *clusterv1alpha1.Cluster) (string, error) {
	if cluster.DeletionTimestamp.IsZero() || order.Dismissed(cluster) {
		return "", nil
	}
	if deleted, err := hub.CRDDeleted(ctx, g.Hub.Live, hub.ClusterCRD); !deleted {
		return "", err
	}
	return "the CRD of Clusters is being deleted, so its copy stays as it is", nil
}

// answer replaces a request unless it has changed meanwhile. A nil answer drops it.
func (g *removalGate) answer(member string, key client.ObjectKey, request removalRequest, answer *removalRequest) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.requests[member][key] != request:
	case answer == nil:
		delete(g.requests[member], key)
		// The caches may have been behind the request.
		g.queue.EnqueueAfter(reviewDelay, key)
	case *answer != request || answer.granted:
		g.requests[member][key] = *answer
		g.queue.Enqueue(key)
	}
}
