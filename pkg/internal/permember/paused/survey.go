package paused

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/names"
)

const (
	// gather lets an edit that was made just before the question reach its Work.
	gather = time.Second
	// patience is how long an answer is put off for the sake of being whole.
	patience = 15 * time.Second
	// maxListed is the CRD's limit.
	maxListed = 500
)

// gravest is the order in which changes are listed.
var gravest = []string{"delete", "release", "adopt", "update", "repair", "create", "retry"}

// survey returns an answer, or else when to try again.
func (r *reporter) survey(ctx context.Context, projection *v1alpha1.Member, id string) (*v1alpha1.Survey, error) {
	if r.asked != id {
		r.asked, r.since = id, time.Now()
	}
	var works workv1alpha1.WorkList
	if err := r.Hub.Cache.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(r.Name)), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	// Outcomes, and not the Works' status: after a restore that is as old as the backup.
	var changes []v1alpha1.HeldChange
	var unjudged int
	for i := range works.Items {
		switch outcome, _ := r.Outcomes.Get(works.Items[i].Name); {
		case !outcome.Of(&works.Items[i]):
			unjudged++
		case outcome.Reason == "AppliedFailed" || outcome.Reason == "ReCreateFailed" || outcome.Reason == "DeleteFailed":
			changes = append(changes, v1alpha1.HeldChange{Action: "retry", Object: "Work " + works.Items[i].Name, Detail: "it fails at present: see `navarch status`"})
			fallthrough
		default:
			changes = append(changes, outcome.Held...)
		}
	}
	for _, source := range r.Held.Keys(func([]v1alpha1.HeldChange) bool { return true }) {
		held, _ := r.Held.Get(source)
		changes = append(changes, held...)
	}

	survey := &v1alpha1.Survey{ID: id, Incomplete: r.behind(projection, unjudged)}
	if waited := time.Since(r.since); waited < gather || survey.Incomplete != "" && waited < patience {
		return nil, nil
	}
	slices.SortFunc(changes, func(a, b v1alpha1.HeldChange) int {
		return cmp.Or(cmp.Compare(slices.Index(gravest, a.Action), slices.Index(gravest, b.Action)), cmp.Compare(a.Object, b.Object))
	})
	survey.Changes, survey.Counts = changes[:min(len(changes), maxListed)], map[string]int32{}
	for _, change := range changes {
		survey.Counts[change.Action]++
	}
	return survey, nil
}

// behind says what has not been looked at yet, or is empty.
func (r *reporter) behind(projection *v1alpha1.Member, unjudged int) string {
	nodes, tolerations := projection.Status.NodeLifecycle, projection.Status.Tolerations
	_, nodesSeen := r.Held.Get(member.HeldNodes)
	switch {
	case !r.Online():
		return "the member cannot be reached"
	case unjudged > 0:
		return fmt.Sprintf("%d of its Works have not been compared with the member yet", unjudged)
	case r.Hub.Deliveries.Total() > 0:
		return "the hub is still busy with other changes"
	case projection.Spec.NodeLifecycle != nil && (!nodesSeen || nodes == nil || nodes.ObservedGeneration != projection.Generation):
		return "its Nodes have not been judged yet"
	case len(projection.Spec.Tolerations) > 0 && (tolerations == nil || tolerations.ObservedGeneration != projection.Generation):
		return "its own workloads have not been checked for tolerations yet"
	}
	return ""
}
