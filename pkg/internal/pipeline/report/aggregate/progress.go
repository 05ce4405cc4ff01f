package aggregate

import (
	"cmp"
	"slices"
)

// readiness is how far the members have got, and what the hub's counts suggest.
type readiness struct {
	// observed is set when every target has seen the current template, and done when each has finished rolling.
	observed, done bool
	// looksDone is set when `kubectl rollout status` would finish on the hub's counts, and mayMislead when
	// they can come to that before every member is done.
	looksDone, mayMislead bool
}

// generation returns the template's observedGeneration. Holding it back is the only way to keep clients waiting when the true counts look finished.
func (r readiness) generation(before, current int64) int64 {
	switch {
	case r.observed && r.done:
		return current
	case r.looksDone:
		// It may have to go back: a member can become unreachable or be added while the template stays the same.
		return max(0, min(before, current-1))
	case r.observed && !r.mayMislead:
		return current
	}
	return before
}

// summed reports whether the counts add up several full copies, and so can reach spec.replicas before any one does.
func summed[S any](members []member[S], totals Totals) bool {
	return totals.Duplicated && !totals.PerMember && len(members) > 1
}

// memberProgress is how far one member has got.
type memberProgress struct {
	done bool
	// surplus is set while it has more Pods than its share, for which kstatus waits and kubectl does not.
	surplus bool
	pods    int32
}

func (a memberProgress) stage() int {
	switch {
	case !a.done:
		return 0
	case a.surplus:
		return 1
	}
	return 2
}

// counted returns the members whose counts are shown: all, or under PerMember the least advanced target.
func counted[S any](members []member[S], totals Totals, measure func(member[S]) memberProgress) []member[S] {
	targets := slices.DeleteFunc(slices.Clone(members), func(m member[S]) bool { return !m.Target })
	if !totals.PerMember || len(targets) == 0 {
		return members
	}
	return []member[S]{slices.MinFunc(targets, func(x, y member[S]) int {
		a, b := measure(x), measure(y)
		return cmp.Or(cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.pods, b.pods))
	})}
}
