package toleration

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/toleration"
)

// diagnoseDelay gives the scheduler time to place most Pods before they are examined.
const diagnoseDelay = time.Second

// diagnoser finds the delivered workloads whose Pods are Pending because of a taint. It runs with one worker.
type diagnoser struct {
	*member.Member
	owners member.Owners
	// resumed is set once the conditions that the Works had before the start have been checked.
	resumed bool
}

func watchPending(ctx context.Context, m *member.Member) error {
	queue := loop.New[string]("pending", 1, m.Clock)
	enqueue := func() { queue.EnqueueAfter(diagnoseDelay, m.Name) }
	m.OnOnline(enqueue)
	m.Objects.Listen(func(change dynamiccache.Change) {
		// An adopted object may already have Pending Pods, and an edited one may need different advice.
		if change.Old == nil || change.New != nil && change.New.Generation != change.Old.Generation {
			enqueue()
		}
	})
	m.Pods.OnChange(func(before, after *member.Pod) {
		if before != nil && before.Unscheduled != nil || after != nil && after.Unscheduled != nil {
			enqueue()
		}
	})
	m.Nodes.OnChange(func(before, after *corev1.Node) {
		if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) ||
			!slices.EqualFunc(before.Spec.Taints, after.Spec.Taints, func(a, b corev1.Taint) bool { return a.ToString() == b.ToString() }) {
			enqueue()
		}
	})
	return queue.Run(ctx, (&diagnoser{Member: m}).diagnose)
}

func (d *diagnoser) diagnose(ctx context.Context, _ string) (reconcile.Result, error) {
	if !d.Online() {
		return reconcile.Result{}, nil
	}
	if !d.Nodes.HasSynced() || !d.Pods.HasSynced() {
		return loop.RequeueAfter(diagnoseDelay), nil
	}
	// Pods with the same owner have the same template, so one of them is enough.
	samples := map[types.UID]*corev1.Pod{}
	for _, pod := range d.Pods.All() {
		if waiting := pod.Unscheduled; waiting != nil {
			key := waiting.UID
			if owner := metav1.GetControllerOfNoCopy(waiting); owner != nil {
				key = owner.UID
			}
			if samples[key] == nil || waiting.Name < samples[key].Name {
				samples[key] = waiting
			}
		}
	}

	nodes, advice := d.Nodes.All(), map[string]string{}
	var failure error
	for _, pod := range samples {
		taints := toleration.Blocking(pod, nodes)
		if len(taints) == 0 {
			continue
		}
		workload, err := d.workloadOf(ctx, pod)
		if failure = errors.Join(failure, err); workload != nil {
			// Keep the text that sorts first, so that the order of the map does not change the status.
			text, work := events.Clip(toleration.Advice(workload.Unpack(), taints)), member.WorkName(workload)
			if advice[work] == "" || text < advice[work] {
				advice[work] = text
			}
		}
	}
	d.owners.NextRound()

	stale := d.Pending.Keys(func(text string) bool { return text != "" })
	if !d.resumed {
		works, err := d.Works(ctx)
		if err != nil {
			return reconcile.Result{}, err
		}
		for i := range works {
			if meta.FindStatusCondition(works[i].Status.Conditions, v1alpha1.ConditionTaintsTolerated) != nil {
				stale = append(stale, works[i].Name)
			}
		}
		d.resumed = true
	}
	for _, work := range slices.AppendSeq(stale, maps.Keys(advice)) {
		d.Pending.Set(work, advice[work])
	}
	return reconcile.Result{}, failure
}

// workloadOf follows a Pod's controllers up to an object that this hub delivered.
func (d *diagnoser) workloadOf(ctx context.Context, pod *corev1.Pod) (*dynamiccache.Object, error) {
	at := &metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	for range member.MaxOwners + 1 {
		gvk := schema.FromAPIVersionAndKind(at.APIVersion, at.Kind)
		for _, kind := range d.Objects.Kinds() {
			if kind.GroupVersionKind().GroupKind() != gvk.GroupKind() {
				continue
			}
			for _, object := range kind.Select(pod.Namespace, at.Name) {
				// Labels and annotations prove nothing alone: a controller may copy ours to the objects that it creates, and a Pod template may forge them.
				if object.UID == at.UID && object.Annotations[v1alpha1.HubAnnotation] == d.Hub.ID && object.Applied {
					return object, nil
				}
			}
		}
		var err error
		if at.UID == pod.UID {
			at = metav1.GetControllerOfNoCopy(pod)
		} else {
			at, err = d.owners.Of(ctx, d.Member, pod.Namespace, at)
		}
		if at == nil {
			return nil, err
		}
	}
	return nil, nil
}
