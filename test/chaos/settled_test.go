//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Unsettled lists how the fleet, and one namespace in it, differ from what must hold once faults have stopped.
func (c *Checker) Unsettled(namespace string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := survey{Checker: c, wanted: sets.New[ref](), allowed: sets.New[ref]()}
	for r, f := range c.now {
		switch {
		case r.kind == clusterKind && (!f.ready || f.tainted):
			s.note(unrecovered, r, "ready %t, tainted %t", f.ready, f.tainted)
		case r.cluster != hubName || r.namespace != namespace:
		case r.kind == claimKind && !disposable(r.name):
			s.allowAnywhere(r)
		case r.kind == jobKind:
			// A Job that has finished stays where it ran, whatever its policy has said since.
			s.allowAnywhere(r)
			s.completion(r, f)
		case r.isApp():
			s.placement(r, f)
			s.totals(r, f)
		}
	}
	for r := range s.wanted {
		s.content(r)
	}
	s.orphans(namespace)
	s.orphans(floodNamespace)
	slices.Sort(s.problems)
	return s.problems
}

type survey struct {
	*Checker
	// wanted are the copies that should be there, dependencies included.
	wanted sets.Set[ref]
	// allowed are those that may be there too.
	allowed  sets.Set[ref]
	problems []string
}

func (s *survey) allowAnywhere(template ref) {
	for _, member := range memberNames {
		s.allowed.Insert(template.in(member))
	}
}

func (s *survey) note(rule string, r ref, format string, args ...any) {
	s.problems = append(s.problems, fmt.Sprintf("%s: %s: %s", rule, r, fmt.Sprintf(format, args...)))
}

func (s *survey) placement(r ref, template *fact) {
	policy, copies, style := s.policies[r], s.copies(r), styleOf(r.name)
	members := policy.members
	switch style {
	case standby:
		members = members[:1]
	case autoscaled:
		for _, member := range members {
			s.wanted.Insert(r.in(member).as(autoscalerKind))
		}
	}
	if style.shared() {
		members = slices.DeleteFunc(slices.Clone(members), func(member string) bool { return copies[member] == nil })
		s.shares(r, template, policy, copies)
	}
	for _, member := range members {
		s.wanted.Insert(r.in(member))
		if template.config != "" {
			s.wanted.Insert(ref{member, configMapKind, r.namespace, template.config})
		}
		if mountsClaim(r.name) {
			s.wanted.Insert(r.in(member).as(claimKind))
		}
		if held := copies[member]; held != nil && !style.shared() && held.replicas != template.replicas {
			s.note(mismatch, r.in(member), "it has %d replicas of %d", held.replicas, template.replicas)
		}
	}
}

func (s *survey) shares(r ref, template, policy *fact, copies map[string]*fact) {
	shares := map[string]int32{}
	var sum int32
	for member, held := range copies {
		shares[member], sum = held.replicas, sum+held.replicas
	}
	if sum != template.replicas {
		s.note(mismatch, r, "its %d replicas are divided as %v", template.replicas, shares)
	}
	if styleOf(r.name) == autoscaled {
		// A move that is called off may leave more, which real autoscalers would take away.
		if sum < autoscaledTotal {
			s.note(readyFell, r, "its autoscalers had set %d replicas, and it has %v", autoscaledTotal, shares)
		}
		return
	}
	var total int64
	for _, weight := range policy.weights {
		total += weight
	}
	for member, weight := range policy.weights {
		if fair := float64(template.replicas) * float64(weight) / float64(total); math.Abs(float64(shares[member])-fair) > 1 {
			s.note(mismatch, r.in(member), "the weights are %v, and the shares %v", policy.weights, shares)
		}
	}
}

func (s *survey) content(r ref) {
	template, held := s.now[r.in(hubName)], s.now[r]
	switch {
	case held == nil:
		s.note(mismatch, r, "it is missing")
	case !held.foreign && (held.content != template.content || held.config != template.config || held.life != template.life):
		s.note(mismatch, r, "it has %s %s, and the hub %s %s", held.content, held.config, template.content, template.config)
	case !held.foreign && r.isApp() && held.variant != s.variant(r):
		s.note(mismatch, r, "it has the override %q, and should have %q", held.variant, s.variant(r))
	}
}

// variant is what an override sets in a copy, if any does.
func (s *survey) variant(r ref) string {
	if override := s.now[r.in(hubName).as(overrideKind)]; override != nil && slices.Contains(override.members, r.cluster) {
		return override.variant
	}
	return ""
}

func (s *survey) totals(r ref, template *fact) {
	if r.kind != deploymentKind {
		return
	}
	type counts struct{ all, updated, ready, available int32 }
	add := func(sum counts, f *fact) counts {
		return counts{sum.all + f.status.Replicas, sum.updated + f.status.UpdatedReplicas, sum.ready + f.status.ReadyReplicas, sum.available + f.status.AvailableReplicas}
	}
	var sum counts
	for held := range maps.Values(s.copies(r)) {
		sum = add(sum, held)
	}
	if shown := add(counts{}, template); shown != sum {
		s.note(wrongTotals, r, "it shows %+v, and they have %+v", shown, sum)
	}
	blocked := slices.ContainsFunc(s.policies[r].members, func(member string) bool { held := s.now[r.in(member)]; return held != nil && held.foreign })
	if !blocked && template.status.ObservedGeneration != template.generation {
		s.note(wrongTotals, r, "it has observed generation %d of %d", template.status.ObservedGeneration, template.generation)
	}
}

func (s *survey) orphans(namespace string) {
	bound := sets.New[ref]()
	for r := range s.wanted {
		bound.Insert(r.in(hubName))
	}
	for r, f := range s.now {
		switch {
		case r.namespace != namespace && f.about.namespace != namespace || f.foreign:
		case f.deleting:
			s.note(orphaned, r, "its deletion does not finish")
		case s.allowed.Has(r) || s.allowed.Has(f.about) || s.released.Has(r):
		case r.cluster != hubName && !s.wanted.Has(r), r.kind == workKind && !s.wanted.Has(f.about):
			s.note(orphaned, r, "nothing sends it there")
		case r.kind == bindingKind && !bound.Has(f.about) && (f.about.kind == configMapKind || s.now[f.about] == nil):
			s.note(orphaned, r, "nothing needs it")
		case len(f.leaving) > 0:
			s.note(orphaned, r, "it is still leaving %v", f.leaving)
		}
	}
}
