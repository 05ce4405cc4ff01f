package works

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rollout"
)

// prerequisite is a template as the hub has it now. It is zero if there is none.
type prerequisite struct {
	hash  string
	after []names.Ref
}

// prerequisites are read once for all of a binding's members.
type prerequisites struct {
	mu   sync.Mutex
	read map[names.Ref]prerequisite
}

// watchOrder has a binding look again at a Work of its own whose deletion has begun to wait.
func (c *Controller) watchOrder(ctx context.Context, queue *loop.Loop[client.ObjectKey]) error {
	return loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
		if binding, ok := names.BindingOf(e.Object); ok && e.New != nil && deletionWaits(e.New) {
			queue.Enqueue(binding)
			// A staged workload may be holding it with no rollout under way.
			queue.Recheck(c.sought.of(hub.SoleManifest(e.New))...)
		}
	})
}

func deletionWaits(work *workv1alpha1.Work) bool {
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	return !work.DeletionTimestamp.IsZero() && applied != nil && applied.Reason == "DeleteWaiting"
}

// supersede clears the way for an object that is wanted again while its old Work waits for its dependents,
// which would be for ever. The same template keeps its copy; a new one gets a new copy.
func (b *batch) supersede(ctx context.Context, work *workv1alpha1.Work) error {
	if !deletionWaits(work) || len(work.Spec.Workload.Manifests) != 1 {
		return nil
	}
	manifest, err := render.Parse(work.Spec.Workload.Manifests[0])
	if err == nil && manifest.GetAnnotations()[workv1alpha2.ResourceTemplateUIDAnnotation] == string(b.template.GetUID()) {
		return hub.AbandonWorks(ctx, b.Hub.Client, []*workv1alpha1.Work{work})
	}
	_, err = hub.PutWork(ctx, b.Hub.Client, work, func(work *workv1alpha1.Work) error {
		names.Annotate(work, v1alpha1.RemoveNowAnnotation, "true")
		return nil
	})
	return client.IgnoreNotFound(err)
}

// behindPrerequisites keeps new content out of a Work until the Works of its prerequisites have theirs.
// A member sees only its Works, and would take a prerequisite's old version for the current one.
func (b *batch) behindPrerequisites(ctx context.Context, stored, want *workv1alpha1.Work) error {
	if stored.Annotations[v1alpha1.RevisionAnnotation] == want.Annotations[v1alpha1.RevisionAnnotation] {
		return nil
	}
	cluster, _ := names.ClusterOf(want.Namespace)
	if err := b.behindPodSecurity(ctx, cluster); err != nil || order.Free(want) {
		return err
	}
	for _, node := range order.Nodes(want) {
		for _, ref := range slices.Concat(node.After, node.Needs) {
			work, err := b.workOf(ctx, ref, cluster)
			if err != nil {
				return err
			}
			if work == nil {
				continue
			}
			// A member that is new must not wait for a rollout, and a staged object has waited for it before its turn.
			if rollout.HeldBack(work) && slices.Contains(node.After, ref) && stored.ResourceVersion != "" && b.staged == nil {
				b.queue.EnqueueAfter(time.Second, client.ObjectKeyFromObject(b.binding))
				return heldUp{waiting(fmt.Sprintf("waiting for the rollout of %s to reach the member", ref))}
			}
			binding, _ := names.BindingOf(work)
			unwritten, _ := b.Outcomes.Unwritten.Get(binding)
			stuck := unwritten.Reasons[cluster] != ""
			// A need makes do with the version that there is, and two objects that need each other must not wait for each other.
			if !slices.Contains(node.After, ref) && (stuck || len(order.Needs(work)) > 0) {
				continue
			}
			now, err := b.prerequisite(ctx, ref)
			if err != nil {
				return fmt.Errorf("reading its prerequisite %s: %w", ref, err)
			}
			if now.hash != "" && now.hash != work.Annotations[v1alpha1.TemplateHashAnnotation] && !b.inCycle(ctx, node) {
				again := 500 * time.Millisecond
				if stuck {
					again = 5 * time.Second
				}
				b.queue.EnqueueAfter(again, client.ObjectKeyFromObject(b.binding))
				return waiting(fmt.Sprintf("waiting for the Work of %s to have its current version", ref))
			}
		}
	}
	return nil
}

// inCycle is the member's to report, and so must not keep the Works from it.
func (b *batch) inCycle(ctx context.Context, node order.Node) bool {
	return order.Path(node.Ref, node.Ref, func(ref names.Ref) []names.Ref {
		if ref == node.Ref {
			return slices.Concat(node.After, node.Needs)
		}
		now, _ := b.prerequisite(ctx, ref)
		return now.after
	}) != nil
}

// workOf returns a template's Work in a member, unless there is none or it is on its way out.
func (b *batch) workOf(ctx context.Context, ref names.Ref, cluster string) (*workv1alpha1.Work, error) {
	bindings, err := b.Hub.Bindings.OfTemplate(ctx, ref)
	for _, binding := range bindings {
		works, unread := hub.WorksOf(ctx, b.Hub.Cache, client.ObjectKeyFromObject(binding))
		if work := works[cluster]; work != nil && work.DeletionTimestamp.IsZero() && names.IsTarget(&binding.Spec, cluster) {
			return work, nil
		}
		err = errors.Join(err, unread)
	}
	return nil, err
}

// prerequisite asks the hub itself: each kind has its own watch, and theirs may be behind this template's.
func (b *batch) prerequisite(ctx context.Context, ref names.Ref) (now prerequisite, err error) {
	b.prerequisites.mu.Lock()
	defer b.prerequisites.mu.Unlock()
	if known, ok := b.prerequisites.read[ref]; ok {
		return known, nil
	}
	if bindings, err := b.Hub.Bindings.OfTemplate(ctx, ref); len(bindings) == 0 {
		return now, err
	}
	kind, err := b.Templates.Kind(ref.GroupKind())
	if err != nil {
		return now, err
	}
	template, err := kind.Fetch(ctx, ref.Namespace, ref.Name)
	if template == nil {
		return now, err
	}
	revision, err := render.NewRevision(template.Unpack())
	if err != nil {
		return now, err
	}
	now.hash = revision.TemplateHash
	now.after, _ = order.DependsOn(template.Annotations)
	if b.prerequisites.read == nil {
		b.prerequisites.read = map[names.Ref]prerequisite{}
	}
	b.prerequisites.read[ref] = now
	return now, nil
}

// withheld reports whether a member is kept from taking an object over from the others, by a suspension or a pause.
func (c *Controller) withheld(ctx context.Context, binding *hub.Binding, cluster string, existing map[string]*workv1alpha1.Work) bool {
	if names.Suspended(&binding.Spec, cluster) {
		return true
	}
	for name, work := range existing {
		if work.DeletionTimestamp.IsZero() && !names.IsTarget(&binding.Spec, name) {
			pause, err := c.Hub.Clusters.Pause(ctx, cluster)
			if pause == nil && err == nil {
				return false
			}
			c.queue.EnqueueAfter(2*time.Second, client.ObjectKeyFromObject(binding))
			return true
		}
	}
	return false
}
