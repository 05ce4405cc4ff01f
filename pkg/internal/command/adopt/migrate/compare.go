package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/adopt/takeover"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

// comparison is the result of comparing the hub's Works with the objects of one member.
type comparison struct {
	differences []string
	// toAdopt are the objects that would be taken over with no change.
	toAdopt []*unstructured.Unstructured
}

// compare checks each copied template that Karmada or the hub places in a member. It uses the Works that the manager really wrote, so it
// finds any difference in scheduling or overrides, and anything that an export lacked.
func (m *migration) compare(ctx context.Context, member *command.Reached, rules *registry.Registry, placed map[names.Ref]sets.Set[string]) (found comparison, err error) {
	all, err := command.Works(ctx, m.hub, member.Name)
	if err != nil {
		return found, m.hub.Explain(err)
	}
	works := map[names.Ref]*workv1alpha1.Work{}
	for _, work := range all {
		if work.DeletionTimestamp == nil {
			works[hub.SoleManifest(work)] = work
		}
	}

	var mu sync.Mutex
	err = inParallel(ctx, slices.Collect(maps.Values(m.items)), func(ctx context.Context, _ int, one *item) error {
		ref := names.RefOf(one.Unstructured)
		work, expected := works[ref], placed[ref].Has(member.Name) || m.everywhere(one)
		if work == nil && !expected {
			return nil
		}
		live, err := command.Find(ctx, member, one.Unstructured)
		if err != nil {
			return err
		}
		difference, adopts, err := m.compareObject(ctx, member, rules, work, live, expected)
		mu.Lock()
		defer mu.Unlock()
		if difference != "" {
			found.differences = append(found.differences, ref.String()+": "+difference)
		} else if adopts {
			found.toAdopt = append(found.toAdopt, live)
		}
		return err
	})
	slices.Sort(found.differences)
	return found, err
}

// everywhere reports whether an item is a Namespace that goes to every member with no binding.
func (m *migration) everywhere(one *item) bool {
	return one.GroupVersionKind().GroupKind() == interpreter.Namespace && claim.AutoPropagated(one, m.identity.RunsWorkloads())
}

// compareObject compares one Work with one object. Either is nil if it does not exist. expected is true if Karmada placed the object here.
func (m *migration) compareObject(ctx context.Context, member *command.Reached, rules *registry.Registry, work *workv1alpha1.Work, live *unstructured.Unstructured, expected bool) (difference string, adopts bool, err error) {
	switch {
	case live == nil && !expected:
		return "it would be created, though Karmada has not placed it here", false, nil
	case live == nil:
		return "", false, nil // Karmada would have made it too.
	case work == nil && live.GetLabels()[names.ManagedLabel] == "true":
		return "the hub does not send it here, so this copy would keep running unmanaged: see `navarch explain`", false, nil
	case work == nil || ptr.Deref(work.Spec.SuspendDispatching, false):
		return "", false, nil
	}
	overwrites := work.Annotations[workv1alpha2.ResourceConflictResolutionAnnotation] == workv1alpha2.ResourceConflictResolutionOverwrite
	if owner := ownership.Owner(live, work, ownership.Hub{ID: m.identity.ID}); owner != ownership.Inherited && (owner != ownership.Stranger || !overwrites) {
		return "", false, nil // It is the hub's already, or will be left alone.
	}
	desired, err := render.Parse(work.Spec.Workload.Manifests[0])
	if err != nil {
		return "", false, err
	}
	rule, err := rules.For(ctx, desired.GroupVersionKind())
	if err != nil {
		return "", false, m.hub.Explain(err)
	}
	fields, err := takeover.Change(ctx, member, rule, desired, live)
	if err != nil {
		return "", false, fmt.Errorf("%s: %w", names.RefOf(live), err)
	}
	if fields != "" {
		difference = "it would change in " + fields
	}
	return difference, true, nil
}
