package rollout

import (
	"math"
	"slices"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// NoPolicy is the Policy in the Status of a rollout that is on hold.
const NoPolicy = "(no rollout policy)"

// HoldAdvice says why a rollout is on hold, and how to end that.
const HoldAdvice = "no rollout policy selects it, so the members keep their revisions until more than the template's labels and replicas is edited, " +
	"or `navarch rollout resume` sends it to all of them"

// Unfinished reports whether the template's revision has failed, was undone, or has yet to reach a member.
// If such a rollout loses its policy it goes on hold, because that may be a mistake and the revision is not known to be good.
func Unfinished(status *Status) bool {
	return Stopped(status) || status.Phase == v1alpha1.RolloutProgressing &&
		slices.ContainsFunc(status.Members, func(m v1alpha1.MemberProgress) bool { return m.Revision != status.Revision })
}

// OnHold reports whether a rollout has lost its policy.
func OnHold(status *Status) bool { return status.Policy == NoPolicy }

// HoldRules stand in for the policy of a rollout on hold. Each member stays in its stage, and a new one gets the last good revision.
func HoldRules(status *Status) *v1alpha1.RolloutSpec {
	rules := &v1alpha1.RolloutSpec{OnFailure: v1alpha1.OnFailurePause, RevisionHistoryLimit: math.MaxInt32}
	for _, progress := range status.Stages {
		if progress.Name == v1alpha1.OtherMembersStage {
			continue
		}
		stage := v1alpha1.Stage{Name: progress.Name}
		// An empty list of names would select every member, so the list starts with a name that none has.
		stage.Clusters.ClusterNames = []string{""}
		for _, member := range status.Members {
			if member.Stage == stage.Name {
				stage.Clusters.ClusterNames = append(stage.Clusters.ClusterNames, member.Name)
			}
		}
		rules.Stages = append(rules.Stages, stage)
	}
	return rules
}
