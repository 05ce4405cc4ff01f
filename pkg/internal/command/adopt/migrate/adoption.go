package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// refusalGrace is how long a failure must last. The manager retries several times within it, which overcomes a conflict with another writer.
const refusalGrace = 2 * time.Second

// adoption is how far the adoption of an object has come.
type adoption int

const (
	unanswered adoption = iota
	adopted
	// waiting is for an object whose prerequisite is not ready.
	waiting
	refused
)

// refusals names the objects that a resumed member has not let the hub adopt, each with the reason.
type refusals []string

func (r refusals) Error() string { return fmt.Sprintf("objects that could not be adopted: %d", len(r)) }

// awaitAdoption waits until the hub has adopted each object, or cannot. In the second case the error is a refusals.
func (m *migration) awaitAdoption(ctx context.Context, member *command.Reached, left []*unstructured.Unstructured) error {
	for len(left) > 0 {
		before, since := len(left), time.Now()
		var final refusals
		err := m.await(ctx, "the adoption of "+names.RefOf(left[0]).String(), func() (bool, error) {
			var stuck refusals
			var anyRefused bool
			for i := 0; i < len(left); {
				state, why, err := m.adoptionOf(ctx, member, left[i])
				if err != nil || state == unanswered {
					since = time.Now()
					return len(left) < before, err
				}
				if state == adopted {
					left = slices.Delete(left, i, i+1)
					continue
				}
				stuck, anyRefused = append(stuck, names.RefOf(left[i]).String()+": "+why), anyRefused || state == refused
				i++
			}
			// The objects that only wait may be waiting for a refused one.
			if !anyRefused {
				since = time.Now()
			} else if time.Since(since) > refusalGrace {
				final = stuck
			}
			return final != nil || len(left) < before, nil
		})
		if err != nil {
			return err
		} else if final != nil {
			slices.Sort(final)
			return final
		}
	}
	return nil
}

// adoptionOf returns the message of the object's Work too, unless the object is adopted or unanswered.
func (m *migration) adoptionOf(ctx context.Context, member *command.Reached, object *unstructured.Unstructured) (adoption, string, error) {
	ref := names.RefOf(object)
	if err := member.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil || object.GetAnnotations()[v1alpha1.HubAnnotation] == m.identity.ID {
		return adopted, "", client.IgnoreNotFound(err)
	}
	work, err := hub.FindWork(ctx, m.hub, ref, member.Name, names.Work(ref))
	if err != nil {
		return unanswered, "", m.hub.Explain(err)
	}
	applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied)
	if applied == nil || applied.ObservedGeneration != work.Generation {
		return unanswered, "", nil
	}
	switch applied.Reason {
	case names.ReasonAppliedFailed, names.ReasonReCreateFailed, names.ReasonDependencyMissing, names.ReasonDependencyCycle:
		return refused, applied.Message, nil
	case names.ReasonDependencyWaiting:
		return waiting, applied.Message, nil
	}
	return unanswered, "", nil
}
