//go:build chaos

package chaos

import "slices"

// whyDeleted says what allowed a member's object to be deleted. It is empty if nothing did.
func (c *Checker) whyDeleted(r ref, gone *fact) string {
	template := c.now[r.in(hubName)]
	switch {
	case r.kind == namespaceKind:
		return ""
	case template == nil || template.life != gone.life:
		return "its template was deleted"
	case r.kind == configMapKind:
		for user, held := range c.now {
			if user.cluster == r.cluster && user.namespace == r.namespace && held.config == r.name {
				return ""
			}
		}
		return "no workload there uses it"
	}

	// A decision may take any time to reach a member, so a cause counts even if it has since passed. But the decision
	// cannot be older than the content that the copy has, which was delivered in order to stay.
	past := c.past[r.in(hubName)]
	since := momentsSince(past, gone.content)
	evicted := slices.ContainsFunc(since, func(m moment) bool { return slices.Contains(m.noExecute, r.cluster) })

	switch style := styleOf(r.name); {
	case style == single || style == standby:
		// These only ever move, so there is no excuse for a moment with nothing running.
		if past[len(past)-1].readyBeside(r.cluster) > 0 {
			return "it was replaced"
		}
	case dropped(past[max(0, len(past)-len(since)-1):], r.cluster):
		return "its policy dropped the member"
	case style == duplicated:
		// The other members had their copies all along, so an eviction replaces this one with nothing.
	case (style == weighted || style == dynamic) && replaced(sinceMade(since, r.cluster), r.cluster, evicted):
		return "it was replaced"
	case style == dynamic && shrank(since):
		return "scaling left it no share"
	}
	return ""
}

func (m moment) readyBeside(member string) (ready int32) {
	for other, held := range m.copies {
		if other != member {
			ready += held.status.ReadyReplicas
		}
	}
	return ready
}

// dropped reports whether the policy lacked a member that it had named, or that had a copy.
func dropped(moments []moment, member string) bool {
	var had bool
	for _, m := range moments {
		named := slices.Contains(m.named, member)
		if had = had || named || m.copies[member] != nil; had && !named {
			return true
		}
	}
	return false
}

// sinceMade leaves out the lives of a member's earlier copies.
func sinceMade(moments []moment, member string) []moment {
	for i := len(moments) - 1; i > 0; i-- {
		if moments[i].copies[member] == nil && moments[i-1].copies[member] != nil {
			return moments[i:]
		}
	}
	return moments
}

// replaced reports whether, while a member had its copy, the others had all the replicas ready. The manager may be one scaling
// behind, until they have been given the new count. With no replicas that proves nothing, so it takes an eviction too.
func replaced(moments []moment, member string, evicted bool) bool {
	var previous, current int32
	for i, m := range moments {
		if i == 0 {
			previous, current = m.template.replicas, m.template.replicas
		} else if m.template.replicas != current {
			previous, current = current, m.template.replicas
		}
		for _, wanted := range []int32{previous, current} {
			if m.copies[member] != nil && m.readyBeside(member) >= wanted && (wanted > 0 || evicted) {
				return true
			}
		}
		var given int32
		for _, held := range m.copies {
			given += held.replicas
		}
		if given == current {
			previous = current
		}
	}
	return false
}

// shrank reports whether a template was scaled down, or had no replicas, after which they are divided afresh.
func shrank(moments []moment) bool {
	for i, m := range moments {
		if m.template.replicas == 0 || i > 0 && m.template.replicas < moments[i-1].template.replicas {
			return true
		}
	}
	return false
}

// setBack reports whether a copy was given a count that nobody asked for or, with no rollback to explain it, older content.
func (c *Checker) setBack(r ref, before, after *fact) bool {
	past := c.past[r.in(hubName)]
	age, style := len(momentsSince(past, after.content)), styleOf(r.name)
	switch {
	case age == 0:
		return false // Its template has been deleted since.
	case before != nil && before.life == after.life && stages[r.name] == nil && age > len(momentsSince(past, before.content)):
		return true
	}
	return style != weighted && style != dynamic && !slices.ContainsFunc(past, func(m moment) bool { return m.template.replicas == after.replicas })
}
