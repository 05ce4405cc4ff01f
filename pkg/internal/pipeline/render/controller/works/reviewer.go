package works

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

const (
	// reviewDelay gathers the changes in a member into one review. It also lets the event of an edit reach the binding controller.
	reviewDelay = 200 * time.Millisecond
	// resyncReviews is how often delayed removals are reviewed if no watch has asked for it.
	resyncReviews = 5 * time.Second
)

// reviewer decides on the removals that depend on what else is leaving a member: those that the brake may hold,
// and those that must wait for workloads. A binding asks, and is queued again when the answer changes.
type reviewer struct {
	hub      *hub.View
	events   *events.Recorder
	replans  *hub.Replans
	brake    removal.Brake
	members  *loop.Loop[string]
	bindings *loop.Loop[client.ObjectKey]
	// lastBraked is when each member last had more pending removals than the brake allows.
	lastBraked syncmap.Map[string, time.Time]

	mu sync.Mutex
	// requests are by member, and then by binding.
	requests map[string]map[client.ObjectKey]request
}

// request asks to remove one Work, for one generation of its binding.
type request struct {
	work       types.UID
	generation int64
	made       time.Time
	answer     answer
}

// answer is the result of a review. why is empty before the first one.
type answer struct {
	granted bool
	why     string
}

func newReviewer(c *Controller, bindings *loop.Loop[client.ObjectKey]) *reviewer {
	return &reviewer{
		hub: c.Hub, events: c.Events, replans: &c.Outcomes.Replans, brake: c.Brake, bindings: bindings,
		members: loop.New[string]("removal", 2, c.Hub.Clock), requests: map[string]map[client.ObjectKey]request{},
	}
}

func (r *reviewer) watch(ctx context.Context) error {
	return errors.Join(
		r.hub.Bindings.Watch(ctx, func(e loop.Event[*hub.Binding]) {
			// A change of the status may show that a replacement has become healthy.
			r.reviewRequestsOf(client.ObjectKeyFromObject(e.Object))
			for _, binding := range []*hub.Binding{e.Old, e.New} {
				if binding != nil && e.Edited() {
					for member := range removal.Dropped(binding) {
						r.members.EnqueueAfter(reviewDelay, member)
					}
				}
			}
		}),
		loop.Watch(ctx, r.hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			if member, _ := names.ClusterOf(e.Object.Namespace); e.Deleted || !e.Object.DeletionTimestamp.IsZero() {
				r.reviewIfAsked(member)
			}
		}),
		loop.Watch(ctx, r.hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if (removal.Engaged(e.Object) || render.Leaves(e.New)) && e.Edited() {
				r.members.EnqueueAfter(reviewDelay, e.Object.Name)
			} else if e.Edited() {
				r.reviewIfAsked(e.Object.Name)
			}
		}))
}

func (r *reviewer) reviewIfAsked(member string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.requests[member]) > 0 {
		r.members.EnqueueAfter(reviewDelay, member)
	}
}

func (r *reviewer) reviewRequestsOf(binding client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for member, requests := range r.requests {
		if _, asked := requests[binding]; asked {
			r.members.EnqueueAfter(reviewDelay, member)
		}
	}
}

// ask returns the latest answer on the removal of a binding's copy from a member. A grant is returned only once.
func (r *reviewer) ask(binding *hub.Binding, member string, state render.Member) answer {
	if _, dropped := removal.Dropped(binding)[member]; !dropped && !removal.Ordered(binding) && !render.Leaves(state.Cluster) {
		return answer{granted: true}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(binding)
	asked := r.requests[member][key]
	switch {
	case asked.work != state.Work.UID || asked.generation != binding.Generation:
		if r.requests[member] == nil {
			r.requests[member] = map[client.ObjectKey]request{}
		}
		asked = request{work: state.Work.UID, generation: binding.Generation, made: r.hub.Clock.Now(), answer: answer{why: asked.answer.why}}
		r.requests[member][key] = asked
		r.members.EnqueueAfter(reviewDelay, member)
	case asked.answer.granted:
		r.drop(member, key)
	}
	return asked.answer
}

// drop forgets a request. The caller holds the lock.
func (r *reviewer) drop(member string, key client.ObjectKey) {
	delete(r.requests[member], key)
	if len(r.requests[member]) == 0 {
		delete(r.requests, member)
	}
}

// review answers all the requests for one member, and shows the state of the brake on its Cluster.
func (r *reviewer) review(ctx context.Context, member string) (reconcile.Result, error) {
	r.mu.Lock()
	requests := maps.Clone(r.requests[member])
	r.mu.Unlock()
	// This is taken before the bindings are read, so that they show every edit up to that time.
	now := r.hub.Clock.Now()
	replanned := r.replans.DoneUntil(now)
	cluster, works, copies, err := r.read(ctx, member)
	if err != nil {
		return reconcile.Result{}, err
	}
	frozen, err := r.frozen(ctx, cluster)
	if err != nil {
		return reconcile.Result{}, err
	}
	var braked map[names.Ref]time.Time
	var departures *removal.Departures
	if cluster != nil {
		braked = r.braked(cluster, removal.Pending(cluster, works, copies, now), replanned.Before(now), now)
		departures = removal.DeparturesFrom(cluster, works, copies, now)
	}

	again := resyncReviews
	for key, asked := range requests {
		c, exists := copies[key]
		if !exists || c.Work.UID != asked.work || !c.Work.DeletionTimestamp.IsZero() || names.IsTarget(&c.Binding.Spec, member) {
			r.reply(member, key, asked, nil)
			continue
		}
		ref := names.TemplateOf(c.Binding.Spec.Resource)
		_, dropped := removal.Dropped(c.Binding)[member]
		reply := answer{why: asked.answer.why}
		switch until, held := braked[ref]; {
		case frozen != "":
			reply.why = frozen
		case held:
			reply.why = removal.HeldUntil(member, until).Message
			again = min(again, until.Sub(now))
		case dropped && (replanned.Before(asked.made.Add(reviewDelay)) || r.replans.Pending(ref, now)):
			// The rest of the edit may still engage the brake, or another edit may be undoing this one.
			again = min(again, reviewDelay/2)
		default:
			why := departures.Delays(c)
			reply = answer{granted: why == nil, why: why.String()}
		}
		r.reply(member, key, asked, &reply)
	}
	if err := r.showBrake(ctx, member, cluster, braked); err != nil || len(requests)+len(braked) == 0 {
		return reconcile.Result{}, err
	}
	return loop.RequeueAfter(again), nil
}

// read returns a member's Cluster, which may be nil, its Works, and those Works paired with their bindings.
func (r *reviewer) read(ctx context.Context, member string) (*clusterv1alpha1.Cluster, []*workv1alpha1.Work, removal.Copies, error) {
	works, err := r.hub.Works.InCluster(ctx, member)
	if err != nil {
		return nil, nil, nil, err
	}
	var bindings []*hub.Binding
	for _, work := range works {
		key, bound := names.BindingOf(work)
		if !bound {
			continue
		}
		// The client waits until the cache shows this process's writes to the binding.
		binding, err := hub.GetBinding(ctx, r.hub.Client, key, client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, nil, nil, err
		}
		if binding != nil {
			bindings = append(bindings, binding)
		}
	}
	cluster, err := r.hub.Clusters.Get(ctx, member)
	return cluster, works, removal.CopiesOf(works, bindings), err
}

// frozen says why nothing at all is removed from a member, or is empty.
func (r *reviewer) frozen(ctx context.Context, cluster *clusterv1alpha1.Cluster) (string, error) {
	if cluster == nil {
		return "the member is not joined, so its copy stays as it is", nil
	}
	if cluster.DeletionTimestamp.IsZero() || order.Dismissed(cluster) {
		return "", nil
	}
	if deleted, err := hub.CRDDeleted(ctx, r.hub.Live, hub.ClusterCRD); !deleted {
		return "", err
	}
	return "the CRD of Clusters is being deleted, so its copy stays as it is", nil
}

// reply stores the answer to a request, unless the request has been replaced meanwhile. A nil answer drops the request.
func (r *reviewer) reply(member string, key client.ObjectKey, asked request, reply *answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.requests[member][key] != asked:
	case reply == nil:
		r.drop(member, key)
		// The caches may have been behind the request, so the binding gets the chance to ask again.
		r.bindings.EnqueueAfter(reviewDelay, key)
	case *reply != asked.answer || reply.granted:
		asked.answer = *reply
		r.requests[member][key] = asked
		r.bindings.Enqueue(key)
	}
}

// undoGrace is how long the brake stays engaged after the number of removals has fallen below its threshold.
// An undo reaches the bindings one by one,
// and the last of them must not be removed meanwhile.
const undoGrace = 10 * time.Second

// braked says until when each pending removal from a member is held. replanning is set while an edit has yet to reach all its bindings.
func (r *reviewer) braked(cluster *clusterv1alpha1.Cluster, pending map[names.Ref]time.Time, replanning bool, now time.Time) map[names.Ref]time.Time {
	held := r.brake.Holds(pending, cluster, now)
	if len(held) > 0 {
		r.lastBraked.Set(cluster.Name, now)
		return held
	}
	if last, _ := r.lastBraked.Get(cluster.Name); removal.Engaged(cluster) && (replanning || now.Sub(last) < undoGrace) {
		return removal.Brake{Period: r.brake.Period}.Holds(pending, cluster, now)
	}
	r.lastBraked.Delete(cluster.Name)
	return nil
}

// showBrake updates the condition, the event and the metric that show which removals the brake holds. cluster may be nil.
func (r *reviewer) showBrake(ctx context.Context, member string, cluster *clusterv1alpha1.Cluster, held map[names.Ref]time.Time) error {
	if len(held) == 0 {
		metrics.RemovalsHeld.DeleteLabelValues(member)
	} else {
		metrics.RemovalsHeld.WithLabelValues(member).Set(float64(len(held)))
	}
	if cluster == nil {
		return nil
	}
	want := cluster.DeepCopy()
	var message string
	var changed bool
	if len(held) == 0 {
		changed = meta.RemoveStatusCondition(&want.Status.Conditions, v1alpha1.ConditionRemovalsHeld)
	} else {
		cause, undo := "An edit of a Cluster or a policy", "Undo the edit"
		if !cluster.DeletionTimestamp.IsZero() {
			cause, undo = "The deletion of the Cluster", "Join the member again"
		}
		first := slices.MinFunc(slices.Collect(maps.Values(held)), time.Time.Compare)
		message = fmt.Sprintf("%s would remove %d objects from %s, so the brake holds them until %s. %s to keep them, or run `navarch resume %[3]s` to list them and let them go now",
			cause, len(held), member, first.UTC().Format(time.RFC3339), undo)
		changed = meta.SetStatusCondition(&want.Status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionRemovalsHeld, Status: metav1.ConditionTrue, Reason: "ManyRemovals", Message: message, LastTransitionTime: metav1.NewTime(r.hub.Clock.Now()),
		})
	}
	if !changed {
		return nil
	}
	// Other controllers write to the same list of conditions, so the patch must not overwrite a later version.
	err := r.hub.Client.Status().Patch(ctx, want, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{}))
	if err == nil && !removal.Engaged(cluster) {
		r.events.Warning(v1alpha1.ConditionRemovalsHeld, message, want)
	}
	return client.IgnoreNotFound(err)
}
