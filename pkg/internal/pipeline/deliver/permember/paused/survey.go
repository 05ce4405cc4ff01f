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
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

const (
	// minSurveyWait gives an edit that was made just before the request time to reach its Work.
	minSurveyWait = time.Second
	// maxSurveyWait is how long we wait for a complete answer before we give an incomplete one.
	maxSurveyWait = 15 * time.Second
)

// actionOrder is the order in which changes are listed, the most disruptive first.
var actionOrder = []string{"delete", "release", "adopt", "update", "repair", "create", "retry"}

// survey returns an answer, or else when to try again.
func (r *reporter) survey(ctx context.Context, projection *v1alpha1.Member, id string) (*v1alpha1.Survey, error) {
	if r.surveyID != id {
		r.surveyID, r.surveyStart = id, r.member.Clock.Now()
	}
	var works workv1alpha1.WorkList
	if err := r.member.Hub.Cache.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(r.member.Name)), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	// This reads the outcomes and not the Works' status, because after a restore that status is as old as the backup.
	var changes []v1alpha1.HeldChange
	var unchecked int
	for i := range works.Items {
		switch outcome, _ := r.member.Outcomes.Get(works.Items[i].Name); {
		case !outcome.Of(&works.Items[i]):
			unchecked++
		case outcome.Reason == "AppliedFailed" || outcome.Reason == "ReCreateFailed" || outcome.Reason == "DeleteFailed":
			changes = append(changes, v1alpha1.HeldChange{Action: "retry", Object: "Work " + works.Items[i].Name, Detail: "it fails at present: see `navarch status`"})
			fallthrough
		default:
			changes = append(changes, outcome.Held...)
		}
	}
	for _, source := range r.member.Held.Keys(func([]v1alpha1.HeldChange) bool { return true }) {
		held, _ := r.member.Held.Get(source)
		changes = append(changes, held...)
	}

	survey := &v1alpha1.Survey{ID: id, Incomplete: r.whyIncomplete(projection, unchecked)}
	if waited := r.member.Clock.Since(r.surveyStart); waited < minSurveyWait || survey.Incomplete != "" && waited < maxSurveyWait {
		return nil, nil
	}
	slices.SortFunc(changes, func(a, b v1alpha1.HeldChange) int {
		return cmp.Or(cmp.Compare(slices.Index(actionOrder, a.Action), slices.Index(actionOrder, b.Action)), cmp.Compare(a.Object, b.Object))
	})
	survey.Changes, survey.Counts = changes[:min(len(changes), v1alpha1.MaxHeldChanges)], map[string]int32{}
	for _, change := range changes {
		survey.Counts[change.Action]++
	}
	return survey, nil
}

// whyIncomplete says what has not been checked yet. It is empty if the survey is complete.
func (r *reporter) whyIncomplete(projection *v1alpha1.Member, unchecked int) string {
	nodes, tolerations := projection.Status.NodeLifecycle, projection.Status.Tolerations
	_, nodesSeen := r.member.Held.Get(member.HeldNodes)
	switch {
	case !r.member.Online():
		return "the member cannot be reached"
	case unchecked > 0:
		return fmt.Sprintf("%d of its Works have not been compared with the member yet", unchecked)
	case r.member.Hub.Deliveries.Total() > 0:
		return "the hub is still busy with other changes"
	case projection.Spec.NodeLifecycle != nil && (!nodesSeen || nodes == nil || nodes.ObservedGeneration != projection.Generation):
		return "its Nodes have not been judged yet"
	case len(projection.Spec.Tolerations) > 0 && (tolerations == nil || tolerations.ObservedGeneration != projection.Generation):
		return "its own workloads have not been checked for tolerations yet"
	}
	return ""
}
