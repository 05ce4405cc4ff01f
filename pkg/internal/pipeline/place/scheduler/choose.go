package scheduler

import (
	"fmt"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
)

// try places the object within one affinity group. If lenient is set, stuck replicas that fit nowhere else stay where they are.
func (p *placer) try(group policyv1alpha1.ClusterAffinityTerm, lenient bool) Decision {
	decision, members := p.judge(group)
	if lenient {
		p.leaveStuck(members)
	}
	if len(members) == 0 || p.strategy.byCapacity() && capacityOf(members) < int64(p.Replicas) {
		decision.Refusal = workv1alpha2.BindingReasonNoClusterFit
		if slices.ContainsFunc(decision.Verdicts, func(v Verdict) bool { return v.Estimate != nil }) {
			p.refuseForCapacity(&decision, members)
		}
		return decision
	}
	if p.spread.given {
		if p.choose(&decision, members); decision.Refusal != "" {
			return decision
		}
		members = slices.DeleteFunc(members, func(c *candidate) bool { return !c.chosen })
	}
	decision.Fits, decision.Shares, decision.remark = true, p.share(members), p.tooFew()
	return decision
}

// leaveStuck leaves in place as many stuck replicas as the other members have no capacity for.
func (p *placer) leaveStuck(members []*candidate) {
	short := int64(p.Replicas) - capacityOf(members)
	for _, member := range members {
		left := int32(max(0, min(short, int64(p.stuck[member.Member]))))
		member.kept, member.capacity, short = member.kept+left, member.capacity+left, short-int64(left)
	}
}

// choose marks the members that the spread allows, or sets the decision's Refusal.
func (p *placer) choose(decision *Decision, members []*candidate) {
	ranked, bounds, limit := p.ranked(members), p.spread, len(members)
	if p.strategy.byCapacity() && p.Replicas > 0 {
		ranked = slices.DeleteFunc(ranked, func(c *candidate) bool {
			if c.capacity == 0 {
				c.chosen, c.Rejection = false, lacking(c.Estimate)
			}
			return c.capacity == 0
		})
	}
	if p.strategy != duplicated {
		// A member counts towards a minimum only if it gets a replica.
		bounds, limit = p.spread.upTo(p.Replicas), int(max(1, p.Replicas))
	}
	// Static weights do not divide by capacity, but members with capacity are still preferred, and a first placement needs it.
	needsCapacity := p.strategy.byCapacity() || p.capacityCounts() && !slices.ContainsFunc(members, func(c *candidate) bool { return c.holder || c.unknown })
	var need int64
	if p.strategy != duplicated {
		need = int64(p.Replicas)
	} else if needsCapacity && ranked[0].capacity < p.whole() {
		p.refuseForCapacity(decision, members)
		return
	}

	s := newSearch(ranked, bounds, limit)
	decision.remark = s.shortOfGroups(p.spread)
	if decision.remark == "" {
		found := s.run(need)
		if certain := s.steps > 0; !found && need > 0 && s.run(0) {
			if found = !needsCapacity; !found {
				p.refuseForCapacity(decision, members)
				// Karmada's clients look for the last three words.
				decision.remark = "no set of them within the spread has room for every replica (no enough resource)"
				if !certain {
					decision.remark = cutShort
				}
				return
			}
		}
		if found {
			s.mark()
			return
		}
		decision.remark = s.impossible()
	}
	decision.Refusal = workv1alpha2.BindingReasonSchedulerError
	if slices.ContainsFunc(decision.Verdicts, func(v Verdict) bool { return v.Estimate != nil && v.Code != "" }) {
		decision.Refusal, decision.WaitsForCapacity = workv1alpha2.BindingReasonUnschedulable, true
	}
}

// refuseForCapacity gives each remaining member the reason why no more replicas fit.
// The reasons hold no figures, which would change with every Pod and cost a write each time.
func (p *placer) refuseForCapacity(decision *Decision, members []*candidate) {
	decision.Refusal, decision.WaitsForCapacity = workv1alpha2.BindingReasonUnschedulable, true
	for _, member := range members {
		member.Rejection = lacking(member.Estimate)
	}
	switch {
	case p.Replicas <= 1:
	case p.strategy == duplicated:
		decision.remark = fmt.Sprintf("none has room for %d replicas", p.Replicas)
	default:
		decision.remark = fmt.Sprintf("together they have room for fewer than %d replicas", p.Replicas)
	}
}

// tooFew returns a remark if there are fewer replicas than the spread's minimum, and otherwise "".
func (p *placer) tooFew() string {
	if p.strategy == duplicated || p.Replicas == 0 {
		return ""
	}
	for _, d := range append([]dimension{p.spread.members}, p.spread.dimensions...) {
		if d.least > int(p.Replicas) {
			return fmt.Sprintf("it has too few replicas to span %d %s", d.least, d.plural())
		}
	}
	return ""
}
