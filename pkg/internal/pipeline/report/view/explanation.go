package view

import (
	"context"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// Explanation is what `navarch explain` reports.
type Explanation struct {
	Object string `json:"object"`
	// Policy is empty if none claims it, and Unclaimed then says why.
	Policy    string           `json:"policy,omitempty"`
	Unclaimed string           `json:"unclaimed,omitempty"`
	Policies  []policyStanding `json:"policies,omitempty"`
	// Held is why members do not get the object as it is now.
	Held       string   `json:"held,omitempty"`
	RequiredBy []string `json:"requiredBy,omitempty"`
	Placement  string   `json:"placement,omitempty"`
	// Failover has a sentence for each move that is under way or held back.
	Failover []string `json:"failover,omitempty"`
	// Groups are the affinity groups that were tried.
	Groups  []affinityGroup `json:"affinityGroups,omitempty"`
	Members []memberVerdict `json:"members,omitempty"`
	Unread  []string        `json:"unread,omitempty"`
}

type policyStanding struct {
	Policy string `json:"policy"`
	// Result is Won, Lost or NearMiss.
	Result string `json:"result"`
	Why    string `json:"why"`
}

type affinityGroup struct {
	Name    string `json:"name"`
	Used    bool   `json:"used"`
	Message string `json:"message,omitempty"`
}

type memberVerdict struct {
	Name   string `json:"name"`
	Placed bool   `json:"placed"`
	// Code is empty for a member that fits.
	Code    string `json:"code,omitempty"`
	Verdict string `json:"verdict"`
	// Weight is the member's static weight. It is zero if the replicas are not divided by such weights.
	Weight int64 `json:"weight,omitempty"`
	// Room is how many more replicas fit. Limit names what prevents any more from fitting.
	Room      *int32   `json:"room,omitempty"`
	Limit     string   `json:"limit,omitempty"`
	Share     *int32   `json:"share,omitempty"`
	Overrides []string `json:"overrides,omitempty"`
	Error     string   `json:"error,omitempty"`
}

func (r *Explanation) addClaim(f *simulate.Result) {
	for _, s := range f.Standings {
		result := "NearMiss"
		if s.Won {
			result = "Won"
		} else if s.Matches {
			result = "Lost"
		}
		r.Policies = append(r.Policies, policyStanding{Policy: claim.MarkFor(s.Policy).String(), Result: result, Why: s.Why})
	}
	switch {
	case f.Policy != nil:
		r.Policy = claim.MarkFor(f.Policy).String()
	case f.Binding != nil && claim.MarkOn(f.Binding).Held():
		r.Policy = claim.MarkOn(f.Binding).String()
	case f.Ineligible != "":
		r.Unclaimed = "no policy can claim it, as " + f.Ineligible
	default:
		r.Unclaimed = "no policy selects it"
	}
}

func (r *Explanation) addPlacement(f *simulate.Result, passedOver []scheduler.GroupFailure) {
	if f.Binding == nil {
		r.Placement = "every member, because it is a Namespace"
		return
	}
	for _, workload := range f.Binding.Spec.RequiredBy {
		r.RequiredBy = append(r.RequiredBy, workload.Name)
	}
	switch {
	case f.Outcome.Skipped != "" && len(r.RequiredBy) > 0:
		r.Placement = "wherever its workloads run"
	case f.Outcome.Skipped != "":
		r.Placement = "not scheduled, because " + f.Outcome.Skipped
		if why := place.WhyWhole(f.Binding, f.Subject()); why != "" {
			r.Placement += "; " + why
		}
	case f.Outcome.Blind:
		// The user may not read the members' capacity, so only the manager's stored result can be shown.
		r.Placement = "the manager has not scheduled it yet"
		if scheduled := meta.FindStatusCondition(f.Binding.Status.Conditions, workv1alpha2.Scheduled); scheduled != nil {
			r.Placement = scheduled.Message
		}
	default:
		// The delays have lines of their own.
		outcome := f.Outcome
		outcome.Delays = nil
		r.Placement = outcome.Condition(f.Binding).Message
		for _, failure := range passedOver {
			if f.Outcome.Fits && failure.Affinity == f.Outcome.Affinity {
				break
			}
			r.Groups = append(r.Groups, affinityGroup{Name: failure.Affinity, Message: failure.Message})
		}
		if f.Outcome.Fits && f.Outcome.Affinity != "" {
			r.Groups = append(r.Groups, affinityGroup{Name: f.Outcome.Affinity, Used: true})
		}
		if f.Outcome.Fits && (f.Stored == nil || !slices.Equal(f.Stored.Spec.Clusters, f.Binding.Spec.Clusters)) {
			r.Placement += "; the manager has not written this placement yet"
		}
	}
}

func explainMember(f *simulate.Result, cluster *clusterv1alpha1.Cluster, copies map[string]simulate.Copy) memberVerdict {
	name := cluster.Name
	made, sent := copies[name]
	m := memberVerdict{Name: name, Placed: sent}
	var verdict scheduler.Verdict
	if i := slices.IndexFunc(f.Outcome.Verdicts, func(v scheduler.Verdict) bool { return v.Member == name }); i >= 0 {
		verdict = f.Outcome.Verdicts[i]
	}
	m.Weight = verdict.Weight
	if f.Outcome.Blind && verdict.Estimate != nil {
		verdict = scheduler.Verdict{}
	}
	m.Code = string(verdict.Code)
	// The capacity of a member that is not ready is out of date.
	if verdict.Estimate != nil && isReady(cluster) {
		m.Room, m.Limit = &verdict.Estimate.Replicas, verdict.Estimate.String()
	}

	switch scheduled := f.Binding != nil && f.Binding.Spec.TargetContains(name); {
	case sent && !scheduled && f.Binding != nil && names.IsTarget(&f.Binding.Spec, name):
		m.Verdict = "a workload there needs it"
	case sent && (m.Code == "" || !scheduled):
		m.Verdict = "placed"
	case sent:
		m.Verdict = fmt.Sprintf("keeps it, though it %s", verdict.Rejection)
	case m.Code != "":
		m.Verdict = verdict.String()
	case verdict.Member != "":
		m.Verdict = "fits, but is not needed"
	default:
		m.Verdict = "not placed"
	}
	if f.Binding != nil {
		m.Verdict += oldCopy(&f.Binding.Spec, name)
		if held := removal.HeldIn(f.Binding, name); held != "" {
			m.Verdict += "; " + held
		}
		if goal, shrinks := place.Goal(f.Binding, name); shrinks && !f.Outcome.Blind {
			m.Verdict += "; " + place.Shrinkage(goal)
		}
	}
	if sent && f.Rule.HasReplicas() {
		m.Share = &made.Replicas
	}
	for _, rule := range made.Overrides {
		if !slices.Contains(m.Overrides, rule.String()) {
			m.Overrides = append(m.Overrides, rule.String())
		}
	}
	if made.Err != nil {
		m.Error = made.Err.Error()
	}
	return m
}

func oldCopy(spec *workv1alpha2.ResourceBindingSpec, member string) string {
	switch task := place.TaskOf(spec, member); {
	case task == nil:
		return ""
	case names.PurgesFirst(*task):
		return "; loses the old copy before its replacement starts"
	default:
		return "; has the old copy until " + place.Removal(*task, spec)
	}
}

// addFailover lists the moves that are under way, and those that are not made and why.
func (r *Explanation) addFailover(f *simulate.Result) {
	if f.Binding == nil {
		return
	}
	for _, task := range f.Binding.Spec.GracefulEvictionTasks {
		if task.Message != "" {
			r.Failover = append(r.Failover, task.Message)
		}
	}
	for _, delay := range f.Outcome.Delays {
		if !f.Outcome.Blind {
			r.Failover = append(r.Failover, delay.String())
		}
	}
	if settings := f.Binding.Spec.Failover; settings != nil && settings.Application != nil && !f.Rule.JudgesHealth() {
		r.Failover = append(r.Failover, "application failover does not apply, because its kind has no health rule")
	}
}

// Explain works out why an object is where it is.
func Explain(ctx context.Context, api *server.Server, ref names.Ref) (*Explanation, error) {
	simulation, err := simulate.Start(ctx, api, ref.Namespace)
	if err != nil {
		return nil, err
	}
	fate, err := simulation.Claim(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case fate.Unreadable != nil && fate.Stored == nil:
		return nil, fate.Unreadable
	case fate.Template == nil && fate.Stored == nil:
		return nil, NoObjectError(ref)
	}
	passedOver := simulation.PassedOver(fate)
	simulation.World.Survey = true
	simulation.Place(ctx, fate)
	copies, err := simulation.Copies(ctx, fate, fate.Binding)
	if err != nil {
		return nil, err
	}
	r := &Explanation{Object: ref.String(), Held: fate.Blocked.String(), Unread: simulation.Unread}
	r.addClaim(fate)
	if fate.Binding == nil && !fate.Everywhere {
		return r, nil
	}
	r.addPlacement(fate, passedOver)
	r.addFailover(fate)
	for _, cluster := range simulation.World.Clusters {
		r.Members = append(r.Members, explainMember(fate, cluster, copies))
	}
	return r, nil
}
