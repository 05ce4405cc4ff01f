package aggregate

import (
	"cmp"
	"slices"
)

// rollout is how far the members have got, and what the hub's counts suggest.
type rollout struct {
	// observed is set when every target has seen the present template, and done when each has finished rolling.
	observed, done bool
	// looksDone is set when `kubectl rollout status` would finish on the hub's counts, and mayMislead when
	// they can come to that before every member is done.
	looksDone, mayMislead bool
}

// generation is the template's observedGeneration, the one field that can keep clients waiting when true counts would not.
func (r rollout) generation(before, present int64) int64 {
	switch {
	case r.observed && r.done:
		return present
	case r.looksDone:
		// It may have to go back: a member can go dark or be added while the template stays the same.
		return max(0, min(before, present-1))
	case r.observed && !r.mayMislead:
		return present
	}
	return before
}

// summed reports whether the counts add up several full copies, and so can reach spec.replicas before any one does.
func summed[S any](members []member[S], totals Totals) bool {
	return totals.Duplicated && !totals.PerMember && len(members) > 1
}

// advance is how far one member has got.
type advance struct {
	done bool
	// surplus is set while it has more Pods than its share, which kstatus waits out and kubectl does not.
	surplus bool
	pods    int32
}

func (a advance) stage() int {
	switch {
	case !a.done:
		return 0
	case a.surplus:
		return 1
	}
	return 2
}

// counted returns the members whose counts are shown: all, or under PerMember the least advanced target.
func counted[S any](members []member[S], totals Totals, measure func(member[S]) advance) []member[S] {
	targets := slices.DeleteFunc(slices.Clone(members), func(m member[S]) bool { return !m.Target })
	if !totals.PerMember || len(targets) == 0 {
		return members
	}
	return []member[S]{slices.MinFunc(targets, func(x, y member[S]) int {
		a, b := measure(x), measure(y)
		return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.pods, b.pods))
	})}
}
