package aggregate

// rescale restates the counts of some members as if no override had changed how many replicas they run, and reports whether it had to.
// kubectl, Helm and kstatus compare the counts with the template's replicas, and would otherwise wait for ever.
//
// A count equals the template's only when it equals what the members are asked to run. It stays below while Pods are missing, and above while some are left over.
func rescale[S any](shown []member[S], totals Totals, replicas int32, counts ...*int32) bool {
	var asked, extra int64
	for _, m := range shown {
		if m.Target {
			asked, extra = asked+int64(m.Share), extra+int64(m.Extra)
		}
	}
	goal := asked - extra
	if summed(shown, totals) {
		// The sum of several full copies is meant to exceed the template's replicas.
		goal = max(asked, int64(replicas))
	}
	if extra == 0 || goal == asked {
		return false
	}
	for _, count := range counts {
		if pods := int64(*count); pods >= asked {
			*count = int32(goal + pods - asked)
		} else {
			*count = int32(goal * pods / max(asked, 1))
		}
	}
	return true
}
