package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency/order"
)

// establishTimeout is how long a member may take to serve a new CRD's kind before that counts as a failure.
const establishTimeout = 30 * time.Second

// readyToApply returns nil if a new version of an object may be written now.
func (c *dependencyCheck) readyToApply(ctx context.Context, object *unstructured.Unstructured) (*blocked, error) {
	ref := names.RefOf(object)
	after, err := order.After(object)
	if err != nil {
		return nil, err
	}
	settling := len(after) > 0 && c.settling()
	if len(after) > 0 {
		if cycle := c.graph.Cycle(ref); cycle != nil {
			return blockedf(reasonDependencyCycle, "it is in a cycle of dependencies, %s: take one of them out of depends-on", cycle), nil
		}
	}

	var found problems
	for _, container := range c.graph.Containers(ref) {
		found.add(c.awaitContainer(ctx, container))
	}
	if len(found.blocks) == 0 {
		found.add(c.awaitPodSecurity(ctx, ref))
		found.add(c.awaitCRDs(ref), nil)
	}
	for _, need := range order.Needs(c.work) {
		// This order is only inferred, so it yields to any order in the opposite direction.
		if !c.graph.ComesAfter(need, ref) {
			found.add(c.awaitPresent(ctx, need))
		}
	}
	for _, prerequisite := range after {
		found.add(c.awaitHealthy(ctx, prerequisite))
	}
	if err := errors.Join(append(found.errs, c.graphErr)...); err != nil {
		return nil, err
	}
	if found.none() && settling {
		return &blocked{reason: reasonSettling}, nil
	}
	return found.wait(), nil
}

// settling reports whether the Work's current generation is still in its settlePeriod, which starts at the first call.
func (c *dependencyCheck) settling() bool {
	due, _ := c.ordering.firstDue.Get(c.work.Name)
	if due.uid != c.work.UID || due.generation != c.work.Generation {
		due = generationTime{c.work.UID, c.work.Generation, c.member.Clock.Now()}
		c.ordering.firstDue.Set(c.work.Name, due)
	}
	return c.member.Clock.Since(due.at) < settlePeriod
}

// awaitContainer waits for an object's Namespace or CRD while that is being delivered. If its delivery has failed, the object
// does not wait: the member may have its own Namespace or CRD, and otherwise its error says what is missing.
func (c *dependencyCheck) awaitContainer(ctx context.Context, node order.Node) (*blocked, error) {
	outcome, current := c.outcome(node)
	if current && !outcome.Waits || !node.Work.DeletionTimestamp.IsZero() {
		return nil, nil
	}
	live, latest, err := c.copyOf(ctx, node)
	switch {
	case registry.IsTransient(err):
		return nil, err
	// Any version of a Namespace is good enough, but an old CRD may lack a field.
	case err != nil, latest, live != nil && node.Ref.GroupKind() == interpreter.Namespace:
		return nil, nil
	}
	return waitFor(node.Ref, "to be applied"), nil
}

// awaitPresent waits until the member has an object that a workload needs. It does not wait for health, because a claim may be bound only once its Pod exists.
func (c *dependencyCheck) awaitPresent(ctx context.Context, ref names.Ref) (*blocked, error) {
	wait := waitFor(ref, "to be applied")
	if node, found := c.nodeOf(ref); found && node.Work.DeletionTimestamp.IsZero() {
		switch outcome, current := c.outcome(node); {
		case current && outcome.Applied:
			return nil, nil
		case !current || outcome.Waits:
			return wait, nil
		}
	}
	// The member's own object, or an older version, is accepted. Otherwise the workload could never be changed.
	if live, err := c.fetch(ctx, ref); live != nil || err != nil {
		return nil, err
	}
	wait.retryAfter = pollInterval
	return wait, nil
}

// awaitHealthy waits until a prerequisite is healthy in the member, at the version that its Work has.
func (c *dependencyCheck) awaitHealthy(ctx context.Context, ref names.Ref) (*blocked, error) {
	node, found := c.nodeOf(ref)
	if !found {
		return c.awaitUnmanaged(ctx, ref)
	}
	if !node.Work.DeletionTimestamp.IsZero() {
		return blockedf(reasonDependencyMissing, "it depends on %s, which is being removed from the member", ref), nil
	}
	live, latest, err := c.copyOf(ctx, node)
	if err != nil && !errors.As(err, &discovery.NotServedError{}) {
		return nil, fmt.Errorf("reading its prerequisite %s: %w", ref, err)
	}
	if live == nil {
		// A batch workload may have been deleted after it finished.
		if result, err := c.member.Result(ctx, node.Work, ref); err != nil || result.Phase.Finished() {
			return waitFor(ref, order.Incomplete(result.Phase)), err
		}
	}
	if !latest {
		return waitFor(ref, "to be applied"), nil
	}
	return c.checkHealth(ctx, live)
}

// awaitUnmanaged waits for a prerequisite that no Work holds. The member may have such an object of its own.
func (c *dependencyCheck) awaitUnmanaged(ctx context.Context, ref names.Ref) (wait *blocked, err error) {
	live, err := c.fetch(ctx, ref)
	served := c.member.Catalog.Latest().Kinds[ref.GroupKind()]
	switch {
	case err != nil:
	case live != nil:
		wait, err = c.checkHealth(ctx, live)
	case len(served) > 0 && served[0].Namespaced != (ref.Namespace != ""):
		wait = blockedf(reasonDependencyMissing, "it depends on %s, which is missing: a reference has namespaces/NAMESPACE if, and only if, its kind is namespaced", ref)
	default:
		wait = blockedf(reasonDependencyMissing, "it depends on %s, which is missing: the member does not have it, and no policy sends it there", ref)
	}
	if wait != nil {
		wait.retryAfter = pollInterval
	}
	return wait, err
}

func (c *dependencyCheck) checkHealth(ctx context.Context, live *dynamiccache.Object) (*blocked, error) {
	object := live.Unpack()
	rule, err := c.member.Rules.For(ctx, object.GroupVersionKind())
	var healthy bool
	var phase interpreter.Phase
	if err == nil {
		healthy, err = rule.Healthy(object)
	}
	if err == nil {
		phase, err = rule.Phase(object)
	}
	status, _ := object.Object["status"].(map[string]any)
	switch {
	case err != nil:
		return nil, fmt.Errorf("checking the health of its prerequisite %s: %w", live.Ref, err)
	// A CronJob never completes, so only its health counts.
	case phase != "" && live.Ref.GroupKind() != interpreter.CronJob:
		return waitFor(live.Ref, order.Incomplete(phase)), nil
	case rule.AwaitsStatus(object) && c.member.Catalog.Latest().HasStatus(object.GroupVersionKind()):
		return waitFor(live.Ref, "to be healthy, but "+interpreter.NoStatus), nil
	case !healthy:
		return waitFor(live.Ref, "to be healthy"), nil
	}
	return waitFor(live.Ref, order.Unfinished(live.Ref.GroupKind(), status)), nil
}

// kindNotServed handles an object whose kind the member lacks. That is a wait while the kind's CRD is being delivered, and otherwise an error.
func (c *dependencyCheck) kindNotServed(ctx context.Context, ref names.Ref, cause error) (*blocked, error) {
	served := c.member.Catalog.Latest().Kinds[ref.GroupKind()]
	for _, crd := range c.graph(order.Defining(ref.GroupKind())) {
		wait, err := c.awaitContainer(ctx, crd)
		if err != nil {
			return nil, err
		}
		if wait == nil {
			if live, _, _ := c.copyOf(ctx, crd); live == nil || c.member.Clock.Since(live.CreationTimestamp.Time) >= establishTimeout || len(served) > 0 {
				continue
			}
			wait = waitFor(crd.Ref, "to be established")
			wait.retryAfter = 500 * time.Millisecond
		}
		if c.paused {
			return blockedByPause("create", ref, ""), nil
		}
		wait.message += ", as the member lacks the kind " + ref.Kind
		return wait, nil
	}
	if len(served) > 0 {
		return nil, fmt.Errorf("%w; the member serves that kind as %s", cause, served[0].GroupVersion())
	}
	return nil, cause
}

// fetch reads an object from the member, whoever manages it, and starts no watch. It returns nil if the object is missing or being deleted.
func (c *dependencyCheck) fetch(ctx context.Context, ref names.Ref) (_ *dynamiccache.Object, err error) {
	snapshot := c.member.Catalog.Latest()
	if len(snapshot.Kinds[ref.GroupKind()]) == 0 {
		snapshot, err = c.member.Catalog.Refresh(ctx, pollInterval)
	}
	served := snapshot.Kinds[ref.GroupKind()]
	if len(served) == 0 {
		return nil, err
	}
	if served[0].Namespaced != (ref.Namespace != "") {
		return nil, nil
	}
	object, err := c.member.Dynamic.Resource(served[0].GroupVersionResource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && object.GetDeletionTimestamp() != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("looking for %s: %w", ref, err)
	}
	return dynamiccache.Pack(object)
}

// awaitPodSecurity waits until an object's Namespace has its Pod Security labels. It keeps waiting if the Namespace's delivery fails.
func (c *dependencyCheck) awaitPodSecurity(ctx context.Context, ref names.Ref) (*blocked, error) {
	if ref.Namespace == "" || !order.MayMakePods(ref.GroupKind()) {
		return nil, nil
	}
	node, _ := c.nodeOf(names.NewRef(interpreter.Namespace, "", ref.Namespace))
	if node.PodSecurity == nil {
		return nil, nil
	}
	// The outcome is read first, so that the Namespace is at least as new as the apply that the outcome describes.
	outcome, current := c.outcome(node)
	finished := current && !outcome.Waits
	live, _, err := c.copyOf(ctx, node)
	if errors.Is(err, dynamiccache.ErrNotSynced) {
		return nil, err
	}
	wait := waitFor(node.Ref, "to have its Pod Security labels")
	if live == nil {
		if live, err = c.fetch(ctx, node.Ref); err != nil {
			return nil, err
		}
		wait.retryAfter = pollInterval
	}
	if live != nil && order.Secured(node.PodSecurity, live.Labels, finished) {
		return nil, nil
	}
	if finished && !outcome.Applied {
		wait.message += ": " + outcome.Message
	}
	return wait, nil
}
