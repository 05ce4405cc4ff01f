package deliver

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/ownership"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
)

// establishing is how long a member may take to serve a new CRD's kind before that counts as a failure.
const establishing = 30 * time.Second

// holder waits for an object's Namespace or CRD while that is on its way. One that has failed holds
// nothing up: the member may have its own, and otherwise says what is missing.
func (t *turn) holder(ctx context.Context, node order.Node) (*awaiting, error) {
	outcome, current := t.outcome(node)
	if current && !outcome.Waits || !node.Work.DeletionTimestamp.IsZero() {
		return nil, nil
	}
	live, latest, err := t.copyOf(ctx, node)
	switch {
	case rulebook.IsTransient(err):
		return nil, err
	// Any version of a Namespace will do, while an old CRD may lack a field.
	case err != nil, latest, live != nil && node.Ref.GroupKind() == interpret.Namespace:
		return nil, nil
	}
	return waitFor(node.Ref, "to be applied"), nil
}

// need waits for a dependency to be there. It need not be healthy: a claim may be bound only once its Pod exists.
func (t *turn) need(ctx context.Context, ref names.Ref) (*awaiting, error) {
	node, found := t.nodeOf(ref)
	if found && node.Work.DeletionTimestamp.IsZero() {
		outcome, current := t.outcome(node)
		switch {
		case current && outcome.Applied:
			return nil, nil
		case !current || outcome.Waits:
			return waitFor(ref, "to be applied"), nil
		}
	}
	// The member's own, or the version that it has, is better than a workload that can never change.
	if live, err := t.fetch(ctx, ref); live != nil || err != nil {
		return nil, err
	}
	wait := waitFor(ref, "to be applied")
	wait.again = unwatched
	return wait, nil
}

// prerequisite waits for an object to be healthy in the member, at the version that its Work has.
func (t *turn) prerequisite(ctx context.Context, ref names.Ref) (*awaiting, error) {
	node, found := t.nodeOf(ref)
	if !found {
		return t.undelivered(ctx, ref)
	}
	if !node.Work.DeletionTimestamp.IsZero() {
		return &awaiting{reason: reasonMissing, message: fmt.Sprintf("it depends on %s, which is being removed from the member", ref)}, nil
	}
	live, latest, err := t.copyOf(ctx, node)
	if err != nil && !errors.As(err, &catalog.NotServedError{}) {
		return nil, fmt.Errorf("reading its prerequisite %s: %w", ref, err)
	}
	if live == nil {
		// A batch workload that has run may have been cleared away.
		if result, err := t.Result(ctx, node.Work, ref); err != nil || result.Phase.Finished() {
			return unfinished(ref, order.Incomplete(result.Phase)), err
		}
	}
	if !latest {
		return waitFor(ref, "to be applied"), nil
	}
	return t.healthy(ctx, live)
}

// undelivered is for a prerequisite that no Work has, which the member may have of its own.
func (t *turn) undelivered(ctx context.Context, ref names.Ref) (*awaiting, error) {
	live, err := t.fetch(ctx, ref)
	if err != nil {
		return nil, err
	}
	wait := &awaiting{reason: reasonMissing, message: fmt.Sprintf("it depends on %s, which is missing: the member does not have it, and no policy sends it there", ref)}
	if served := t.Catalog.Latest().Kinds[ref.GroupKind()]; len(served) > 0 && served[0].Namespaced != (ref.Namespace != "") {
		wait.message = fmt.Sprintf("it depends on %s, which is missing: a reference has namespaces/NAMESPACE if, and only if, its kind is namespaced", ref)
	}
	if live != nil {
		if wait, err = t.healthy(ctx, live); wait == nil {
			return nil, err
		}
	}
	wait.again = unwatched
	return wait, nil
}

func (t *turn) healthy(ctx context.Context, live *mirror.Object) (*awaiting, error) {
	object := live.Unpack()
	rule, err := t.Rules.For(ctx, object.GroupVersionKind())
	var healthy bool
	var phase interpret.Phase
	if err == nil {
		healthy, err = rule.Healthy(object)
	}
	if err == nil {
		phase, err = rule.Phase(object)
	}
	status, _ := object.Object["status"].(map[string]any)
	switch {
	case err != nil:
		return nil, fmt.Errorf("judging the health of its prerequisite %s: %w", live.Ref, err)
	// A CronJob has runs, and no end to wait for.
	case phase != "" && live.Ref.GroupKind() != interpret.CronJob:
		return unfinished(live.Ref, order.Incomplete(phase)), nil
	case rule.AwaitsStatus(object) && t.Catalog.Latest().HasStatus(object.GroupVersionKind()):
		return waitFor(live.Ref, "to be healthy, but "+interpret.NoStatus), nil
	case !healthy:
		return waitFor(live.Ref, "to be healthy"), nil
	}
	return unfinished(live.Ref, order.Unfinished(live.Ref.GroupKind(), status)), nil
}

func unfinished(ref names.Ref, what string) *awaiting {
	if what == "" {
		return nil
	}
	return waitFor(ref, what)
}

// unserved explains a kind that the member lacks, which is no failure while its CRD is on its way.
func (t *turn) unserved(ctx context.Context, ref names.Ref, cause error) error {
	for _, crd := range t.graph(order.Defining(ref.GroupKind())) {
		wait, err := t.holder(ctx, crd)
		if wait == nil && err == nil {
			if live, _, _ := t.copyOf(ctx, crd); live != nil && time.Since(live.CreationTimestamp.Time) < establishing && len(t.Catalog.Latest().Kinds[ref.GroupKind()]) == 0 {
				wait = waitFor(crd.Ref, "to be established")
				wait.again = 500 * time.Millisecond
			}
		}
		switch {
		case err != nil:
			return err
		case wait != nil && t.paused:
			return hold("create", ref, "")
		case wait != nil:
			wait.message += ", as the member lacks the kind " + ref.Kind
			return wait
		}
	}
	if served := t.Catalog.Latest().Kinds[ref.GroupKind()]; len(served) > 0 {
		return fmt.Errorf("%w; the member serves that kind as %s", cause, served[0].GroupVersion())
	}
	return cause
}

// nodeOf prefers a Work that stays, as an object may be passing from one to another.
func (t *turn) nodeOf(ref names.Ref) (node order.Node, found bool) {
	for _, node = range t.graph(order.Is(ref)) {
		if found = true; node.Work.DeletionTimestamp.IsZero() {
			break
		}
	}
	return node, found
}

// copyOf returns what a node's Work has put in the member, or nil, and whether that is the Work's present version.
func (t *turn) copyOf(ctx context.Context, node order.Node) (live *mirror.Object, latest bool, err error) {
	t.waiters.note(t.work.Name, order.Is(node.Ref))
	// The outcome is read first, so the copy is at least as new as the apply that it reports.
	outcome, current := t.outcome(node)
	kind, err := t.Kind(ctx, node.Ref.GroupKind().WithVersion(node.Version))
	if err == nil {
		live, err = kind.Get(ctx, node.Ref.Namespace, node.Ref.Name)
	}
	switch {
	case live == nil || ownership.Owner(live, node.Work, t.Hub.Hub) != ownership.Ours:
		return nil, false, err
	case !live.DeletionTimestamp.IsZero():
		return live, false, nil
	case current && outcome.Applied:
		return live, true, nil
	}
	manifest, err := render.Parse(node.Work.Spec.Workload.Manifests[node.Ordinal])
	if err == nil {
		manifest, err = ownership.ForMember(manifest, node.Work, t.Hub.Hub)
	}
	return live, err == nil && manifest.GetAnnotations()[v1alpha1.ManifestHashAnnotation] == live.Annotations[v1alpha1.ManifestHashAnnotation], nil
}

// fetch asks the member for anybody's object. It is nil if there is none, or it is being deleted. It starts no watch.
func (t *turn) fetch(ctx context.Context, ref names.Ref) (*mirror.Object, error) {
	resource, served, err := t.resourceOf(ctx, ref.GroupKind())
	if !served || resource.Namespaced != (ref.Namespace != "") {
		return nil, err
	}
	object, err := t.Dynamic.Resource(resource.GroupVersionResource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && object.GetDeletionTimestamp() != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("looking for %s: %w", ref, err)
	}
	return mirror.Pack(object)
}

func (t *turn) resourceOf(ctx context.Context, kind schema.GroupKind) (resource catalog.Resource, served bool, err error) {
	snapshot := t.Catalog.Latest()
	if len(snapshot.Kinds[kind]) == 0 {
		snapshot, err = t.Catalog.Refresh(ctx, unwatched)
	}
	if versions := snapshot.Kinds[kind]; len(versions) > 0 {
		return versions[0], true, nil
	}
	return resource, false, err
}
