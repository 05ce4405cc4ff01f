package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
	"github.com/navarch-io/navarch/pkg/internal/ownership"
)

const reasonDeleteWaiting = "DeleteWaiting"

// maxDependents is how many a wait names.
const maxDependents = 3

func hurried(work *workv1alpha1.Work) bool {
	return !work.DeletionTimestamp.IsZero() && work.Annotations[v1alpha1.RemoveNowAnnotation] == "true"
}

// purged reports whether a replacement elsewhere waits for a Work to go. What depends on its object may in turn wait for that replacement.
func purged(work *workv1alpha1.Work) bool {
	return !work.DeletionTimestamp.IsZero() && work.Annotations[v1alpha1.PurgeAnnotation] == "true"
}

// moved reports whether a Work goes although its template stands. What its Pods need may be leaving too, and waits for the Work.
func moved(work *workv1alpha1.Work) bool {
	why := order.Withdrawal(work, nil)
	return !work.DeletionTimestamp.IsZero() && why != "" && why != v1alpha1.WithdrawDeleted
}

// toLeave returns nil if nothing in the member still depends on an object.
func (t *turn) toLeave(ctx context.Context, object *mirror.Object) error {
	if hurried(t.work) || purged(t.work) {
		return nil
	}
	var waits []*awaiting
	ref := object.Ref
	named := sets.New(ref)
	await := func(dependent names.Ref, what string) {
		if !named.Has(dependent) && len(waits) < maxDependents {
			named.Insert(dependent)
			waits = append(waits, &awaiting{reason: reasonDeleteWaiting, message: fmt.Sprintf("waiting for %s, which depends on it, %s", dependent, what)})
		}
	}
	for _, node := range t.graph.Dependents(ref) {
		// Before its copy is read, which can fail for ever.
		if !t.heeds(object, node.Ref, node.Work) {
			continue
		}
		live, err := t.remains(ctx, node)
		if err != nil {
			return err
		}
		if live != nil {
			await(node.Ref, "to be removed")
		}
		if len(waits) == maxDependents {
			return together(waits)
		}
	}
	outdated, err := t.outdated(ctx, object)
	if err != nil {
		return err
	}
	for _, dependent := range outdated {
		await(dependent, "to be updated or removed")
	}
	if t.unread != nil || len(waits) == 0 {
		return t.unread
	}
	return together(waits)
}

// outdated lists the copies that depend on an object as the member has them, whatever their Works now say.
func (t *turn) outdated(ctx context.Context, object *mirror.Object) (dependents []names.Ref, err error) {
	ref := object.Ref
	following, err := t.copiesFollowing(ctx, ref)
	if err != nil {
		return nil, err
	}
	for _, live := range following {
		t.waiters.note(t.work.Name, order.Is(live.Ref))
		work, err := t.Work(ctx, member.WorkName(live))
		if err != nil {
			return nil, err
		}
		// What an object of ours owns may carry a copy of its annotations.
		if work != nil && ownership.Owner(live, work, t.Hub.Hub) == ownership.Ours && live.Applied && t.heeds(object, live.Ref, work) {
			dependents = append(dependents, live.Ref)
		}
	}
	for _, node := range t.graph(order.NeedingIn(ref.Namespace)) {
		outcome, _ := t.Outcomes.Get(node.Work.Name)
		if outcome.Of(node.Work) && outcome.Applied || !node.Work.DeletionTimestamp.IsZero() || slices.Contains(node.Needs, ref) {
			continue
		}
		uses, err := t.uses(ctx, node, ref)
		if err != nil {
			return nil, fmt.Errorf("finding out whether %s still needs it: %w", node.Ref, err)
		}
		if uses {
			dependents = append(dependents, node.Ref)
		}
	}
	// One that itself waits for the object to leave must not be waited for.
	return slices.DeleteFunc(dependents, func(dependent names.Ref) bool { return t.graph.Behind(ref, dependent) }), nil
}

// remains returns a dependent's copy, also while it is being deleted.
func (t *turn) remains(ctx context.Context, node order.Node) (*mirror.Object, error) {
	t.waiters.note(t.work.Name, order.Is(node.Ref))
	kind, err := t.anyVersion(ctx, node.Ref.GroupKind().WithVersion(node.Version))
	var live *mirror.Object
	if kind != nil {
		live, err = kind.Get(ctx, node.Ref.Namespace, node.Ref.Name)
		if live == nil && err == nil && node.Work.DeletionTimestamp.IsZero() {
			// An apply whose answer was lost may have made one that the watch has yet to show.
			live, err = kind.Fetch(ctx, node.Ref.Namespace, node.Ref.Name)
		}
	}
	switch {
	case err != nil && !errors.As(err, &catalog.NotServedError{}) && !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("reading %s, which depends on it: %w", node.Ref, err)
	case live == nil || ownership.Owner(live, node.Work, t.Hub.Hub) != ownership.Ours:
		return nil, nil
	}
	return live, nil
}

// uses reports whether a node's copy is an older version, and one that needs an object.
func (t *turn) uses(ctx context.Context, node order.Node, ref names.Ref) (bool, error) {
	live, latest, err := t.copyOf(ctx, node)
	if errors.As(err, &catalog.NotServedError{}) || apierrors.IsNotFound(err) {
		return false, nil
	}
	if live == nil || latest {
		return false, err
	}
	object := live.Unpack()
	rule, err := t.Rules.For(ctx, object.GroupVersionKind())
	if err != nil {
		return false, err
	}
	dependencies, err := rule.Dependencies(object)
	return slices.ContainsFunc(dependencies, func(d configv1alpha1.DependentObjectReference) bool { return d.Kind == ref.Kind && d.Name == ref.Name }), err
}

// toHaveGone keeps a deleted Work until its object has gone, if others must outlast that: the Work is the record that they wait for.
func (t *turn) toHaveGone(live *mirror.Object, hasPods bool) error {
	ordered := live.Annotations[v1alpha1.DependsOnAnnotation] != "" || len(order.Needs(t.work)) > 0 || purged(t.work) || moved(t.work) && hasPods
	if !ordered || t.work.DeletionTimestamp.IsZero() || hurried(t.work) {
		return nil
	}
	message := "waiting for the member to finish deleting it"
	if len(live.Finalizers) > 0 {
		message += fmt.Sprintf(" (finalizers: %v)", live.Finalizers)
	}
	return &awaiting{reason: reasonDeleteWaiting, message: message}
}

// propagation has an object that moves or has depends-on outlast its Pods, so that what they need does too.
// Where it has none there may be no garbage collector either, and a deletion in the foreground would never end.
func (t *turn) propagation(ctx context.Context, live *mirror.Object) metav1.DeletionPropagation {
	if live.Annotations[v1alpha1.DependsOnAnnotation] == "" && !purged(t.work) && !moved(t.work) || live.Namespace == "" || hurried(t.work) {
		return metav1.DeletePropagationBackground
	}
	var written metav1.LabelSelector
	content, _, _ := unstructured.NestedMap(live.Unpack().Object, "spec", "selector")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &written) != nil {
		return metav1.DeletePropagationBackground
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil || selector.Empty() {
		return metav1.DeletePropagationBackground
	}
	pods, err := t.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(live.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String(), Limit: 1})
	if err != nil || len(pods.Items) == 0 {
		return metav1.DeletePropagationBackground
	}
	return metav1.DeletePropagationForeground
}
