package capacity

import (
	"context"
	"errors"
	"strconv"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

const (
	// podStartGrace is how long a healthy custom workload keeps its reservation for Pods that are not found. They may not name it as their owner.
	podStartGrace = time.Minute
	// startupGrace is how long the stored summary is kept after a start, while the member's objects are being listed.
	startupGrace = 20 * time.Second
	// lookupTimeout limits the time that a round spends reading from the member. What has not been read by then stays reserved.
	lookupTimeout = 10 * time.Second
	// longName is the length from which a Deployment's name is cut short in its ReplicaSets'.
	longName = 240
)

// workloads finds out how many replicas of each binding's share have become Pods. It is not safe for concurrent use.
type workloads struct {
	*member.Member
	stuckAfter time.Duration
	started    time.Time
	known      map[types.UID]*workload
	owners     member.Owners
}

// workload caches what was read from a Work and its object, until either changes.
type workload struct {
	ref  names.Ref
	kind schema.GroupVersionKind
	// since is when the Work's generation was first seen.
	generation int64
	since      time.Time

	version  string
	wants    int32
	healthy  bool
	finished bool
	// uncreated is set while the member refuses to create the workload's Pods.
	uncreated *member.Refusal
}

// delivered is a workload in one round.
type delivered struct {
	*workload
	tally
	work *workv1alpha1.Work
	rule interpreter.Rule
}

func (w *workloads) count(ctx context.Context, pods []*member.Pod, now time.Time) (report, error) {
	if w.started.IsZero() {
		w.started = now
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	byRef, err := w.list(ctx, now)
	if err != nil {
		return report{}, err
	}
	r := report{waiting: w.attribute(ctx, pods, byRef, now.Add(-w.stuckAfter))}
	for _, d := range byRef {
		// An object that cannot be read stays reserved. The Work's status says why.
		if err := w.countSpare(ctx, d, now); registry.IsTransient(err) && now.Sub(w.started) < startupGrace {
			return report{}, err
		}
		r.tallies = append(r.tallies, &d.tally)
	}
	return r, nil
}

// list returns the Works that may lead to Pods for which the hub has reserved capacity.
func (w *workloads) list(ctx context.Context, now time.Time) (map[names.Ref]*delivered, error) {
	works, err := w.Works(ctx)
	if err != nil {
		return nil, err
	}
	known, byRef, rules := map[types.UID]*workload{}, map[names.Ref]*delivered{}, map[schema.GroupVersionKind]interpreter.Rule{}
	for i := range works {
		work := &works[i]
		binding, bound := names.BindingOf(work)
		if !bound || len(work.Spec.Workload.Manifests) != 1 || !work.DeletionTimestamp.IsZero() {
			continue
		}
		load := w.known[work.UID]
		if load == nil || load.generation != work.Generation {
			load = identify(work, now)
		}
		known[work.UID] = load
		rule, found := rules[load.kind]
		if !found {
			// If the rule is not available, only the workload's Pods are counted.
			rule, _ = w.Rules.For(ctx, load.kind)
			rules[load.kind] = rule
		}
		share, _ := strconv.ParseInt(work.Annotations[v1alpha1.ReplicasAnnotation], 10, 32)
		if share > 0 || hasComponents(rule) {
			byRef[load.ref] = &delivered{workload: load, work: work, rule: rule, tally: tally{
				binding: v1alpha1.StuckWorkload{Namespace: binding.Namespace, Name: binding.Name, ID: estimator.IDOf(work), Revision: work.Annotations[v1alpha1.RevisionAnnotation]},
				share:   int32(max(share, 0)),
			}}
		}
	}
	w.known = known
	return byRef, nil
}

func hasComponents(rule interpreter.Rule) bool {
	_, has := rule.Script(interpreter.GetComponents)
	return has
}

func identify(work *workv1alpha1.Work, now time.Time) *workload {
	load := &workload{generation: work.Generation, since: now}
	// A manifest that does not parse is not delivered, so it has no Pods.
	for _, node := range member.NodesOf(work) {
		load.ref, load.kind = node.Ref, node.Ref.GroupKind().WithVersion(node.Version)
	}
	return load
}

// attribute adds each Pod to its workload's tally, and returns the others that no scheduler has looked at.
func (w *workloads) attribute(ctx context.Context, pods []*member.Pod, byRef map[names.Ref]*delivered, stuckBefore time.Time) (waiting []*member.Pod) {
	// Owners are looked up in the member only in namespaces where a Pod may not name its workload directly.
	needOwners := sets.New[string]()
	for ref := range byRef {
		if !interpreter.HasReplicas(ref.GroupKind()) || len(ref.Name) > longName {
			needOwners.Insert(ref.Namespace)
		}
	}
	defer w.owners.NextRound()
	find := func(pod *member.Pod) *delivered {
		if d := byRef[names.NewRef(interpreter.Deployment, pod.Namespace, pod.Deployment)]; d != nil {
			return d
		}
		for owner, depth := pod.Owner, 0; owner != nil && depth < member.MaxOwners; depth++ {
			kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
			for _, namespace := range []string{pod.Namespace, ""} {
				if d := byRef[names.NewRef(kind, namespace, owner.Name)]; d != nil {
					return d
				}
			}
			if !needOwners.HasAny(pod.Namespace, "") {
				break
			}
			var err error
			if owner, err = w.owners.Of(ctx, w.Member, pod.Namespace, owner); err != nil {
				log.FromContext(ctx).V(1).Info("Finding a Pod's workload", "error", err)
			}
		}
		return nil
	}
	found := map[*member.PodShape]*delivered{}
	for _, pod := range pods {
		d, known := found[pod.PodShape]
		if !known && len(byRef) > 0 {
			d = find(pod)
			found[pod.PodShape] = d
		}
		if d == nil {
			d = byRef[names.NewRef(interpreter.Pod, pod.Namespace, pod.Name)]
		}
		if d != nil {
			d.add(pod, stuckBefore)
		} else if pod.Unscheduled != nil && pod.Refusal == nil {
			waiting = append(waiting, pod)
		}
	}
	return waiting
}

// countSpare reads the member's object to find how many replicas of a share need no Pod, and whether its Pods are refused.
func (w *workloads) countSpare(ctx context.Context, d *delivered, now time.Time) error {
	// A rule that has not reached the member yet would say that the object wants no Pods.
	if d.share > 0 && d.scheduled >= d.share || !d.rule.HasReplicas() && !hasComponents(d.rule) {
		return nil
	}
	// Check this before reading the object, so that the object is at least as new as the outcome.
	applied := w.applied(d.work)
	kind, err := w.Kind(ctx, d.kind)
	if err != nil {
		return err
	}
	live, err := kind.Get(ctx, d.ref.Namespace, d.ref.Name)
	if live == nil {
		result, unknown := w.Result(ctx, d.work, d.ref)
		if result.Phase.Finished() {
			d.release()
		}
		return errors.Join(err, unknown)
	}
	if err := d.read(live); err != nil {
		return err
	}
	if d.finished {
		d.release()
		return nil
	}
	if d.share == 0 {
		d.share = d.wants
	}
	if !applied {
		return nil
	}
	d.spare = max(0, d.share-d.wants)
	if !interpreter.HasReplicas(d.ref.GroupKind()) && d.healthy && now.Sub(d.since) > podStartGrace {
		d.spare = max(0, d.share-d.created)
	}
	d.recordRefusal(d.uncreated, now.Add(-w.stuckAfter))
	return nil
}

// release marks the whole share as needing no Pod. For a workload with components, the hub reserved what the manifest asks for.
func (d *delivered) release() {
	if d.share == 0 {
		// What cannot be counted stays reserved.
		if manifest, err := render.Parse(d.work.Spec.Workload.Manifests[0]); err == nil {
			d.share, _ = d.rule.Wants(manifest)
		}
	}
	d.spare = d.share
}

func (w *workloads) applied(work *workv1alpha1.Work) bool {
	if outcome, ok := w.Outcomes.Get(work.Name); ok && outcome.Of(work) {
		return outcome.Applied
	}
	condition := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	return condition != nil && condition.Status == metav1.ConditionTrue && condition.ObservedGeneration == work.Generation
}

func (d *delivered) read(live *dynamiccache.Object) error {
	version := live.ResourceVersion + " " + d.rule.Hash()
	if version == d.version {
		return nil
	}
	object := live.UnpackFor(d.rule)
	wants, err := d.rule.Wants(object)
	if err != nil {
		return err
	}
	// If the rule fails, the workload counts as not finished.
	phase, err := d.rule.Phase(object)
	if registry.IsTransient(err) {
		return err
	}
	d.finished = phase.Finished()
	d.version, d.wants, d.uncreated = version, wants-interpreter.Idle(object), nil
	// If the rule fails, the workload counts as not healthy.
	d.healthy, _ = d.rule.Healthy(object)
	if since, why := interpreter.RefusedPods(object); !since.IsZero() {
		d.uncreated = &member.Refusal{Since: since, Message: why}
	}
	return nil
}
