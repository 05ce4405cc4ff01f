// Package rollout decides which revision of a staged object each member gets, and when.
package rollout

import (
	"cmp"
	"math"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Policy is a RolloutPolicy or, with no namespace, a ClusterRolloutPolicy. The two have the same fields.
type Policy = v1alpha1.RolloutPolicy

// Name is how messages name a policy.
func Name(policy *Policy) string {
	if policy.Namespace == "" {
		return "ClusterRolloutPolicy " + policy.Name
	}
	return "RolloutPolicy " + policy.Namespace + "/" + policy.Name
}

// Select returns the policies that match a template. The first is in force: a ClusterRolloutPolicy, so that
// a tenant cannot bypass its stages and approvals, and then the oldest.
func Select(template names.Ref, labels map[string]string, policies []*Policy) (selected []*Policy) {
	for _, policy := range policies {
		if policy.DeletionTimestamp.IsZero() && template.GroupKind() != interpreter.Namespace && override.Matches(selectors(policy), template, labels) {
			selected = append(selected, policy)
		}
	}
	slices.SortFunc(selected, func(a, b *Policy) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return selected
}

// MayMatch reports whether a policy matches a template that has the right labels.
func MayMatch(policy *Policy, template names.Ref) bool {
	return override.MayMatch(selectors(policy), template)
}

// selectors returns a policy's selectors as those of an override policy. They match in the same way, because both
// kinds of policy only say how to deliver what another policy has chosen.
func selectors(policy *Policy) *override.Policy {
	return &override.Policy{
		ObjectMeta: metav1.ObjectMeta{Namespace: policy.Namespace},
		Spec:       policyv1alpha1.OverrideSpec{ResourceSelectors: policy.Spec.ResourceSelectors},
	}
}

// StageIndex is the place of a member's stage in the order. Its Cluster is nil if it is not joined, and only its name can then match.
func StageIndex(spec *v1alpha1.RolloutSpec, member string, cluster *clusterv1alpha1.Cluster) int {
	if cluster == nil {
		cluster = &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: member}}
	}
	if i := slices.IndexFunc(spec.Stages, func(stage v1alpha1.Stage) bool { return scheduler.Chooses(stage.Clusters, cluster) }); i >= 0 {
		return i
	}
	return len(spec.Stages)
}

// StageOf names that stage.
func StageOf(spec *v1alpha1.RolloutSpec, member string, cluster *clusterv1alpha1.Cluster) string {
	if i := StageIndex(spec, member, cluster); i < len(spec.Stages) {
		return spec.Stages[i].Name
	}
	return v1alpha1.OtherMembersStage
}

// EmptyStages names those to which no member of the fleet belongs.
func EmptyStages(spec *v1alpha1.RolloutSpec, fleet []*clusterv1alpha1.Cluster) (empty []string) {
	filled := map[string]bool{}
	for _, cluster := range fleet {
		filled[StageOf(spec, cluster.Name, cluster)] = true
	}
	for _, stage := range spec.Stages {
		if !filled[stage.Name] {
			empty = append(empty, stage.Name)
		}
	}
	return empty
}

// StageNamed returns a stage's settings. The stage of the other members has none.
func StageNamed(spec *v1alpha1.RolloutSpec, name string) v1alpha1.Stage {
	stage := find(spec.Stages, func(s v1alpha1.Stage) bool { return s.Name == name })
	return ptr.Deref(stage, v1alpha1.Stage{Name: name})
}

// slots is how many of a stage's members may be under way at once. A percentage is rounded down, but not to none.
func slots(stage v1alpha1.Stage, members int) int {
	if stage.MaxConcurrent == nil {
		return members
	}
	// Admission refuses a value that cannot be parsed. Here it would count as one.
	count, _ := intstr.GetScaledValueFromIntOrPercent(stage.MaxConcurrent, members, false)
	return max(1, count)
}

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
