//go:build chaos

package chaos

import (
	"fmt"
	"slices"
)

func (c *Checker) judgeDeletion(r ref, gone *fact) {
	why := c.whyDeleted(r, gone)
	switch {
	case why == "" && r.kind == claimKind:
		c.violate(r, claimLost)
	case why == "":
		c.violate(r, unaskedDeletion)
	default:
		c.tally["deleted: "+why]++
		c.judgeShrinking(r, gone, 0)
	}
	if claim := c.now[r.as(claimKind)]; claim != nil && claim.bound {
		c.tally["bound claims left by their workload"]++
	}
}

// whyDeleted says what allowed a member's object to be deleted. It is empty if nothing did.
func (c *Checker) whyDeleted(r ref, gone *fact) string {
	template := c.now[r.in(hubName)]
	switch {
	case r.kind == namespaceKind:
		return ""
	case template == nil || template.life != gone.life:
		return "its template was deleted"
	case r.kind == claimKind && !gone.bound:
		return "the claim was not bound"
	case r.kind == claimKind && disposable(r.name) && c.now[r.as(deploymentKind)] == nil:
		return "the claim was disposable"
	case r.kind == claimKind:
		return ""
	case r.kind == autoscalerKind:
		return "it is an autoscaler, whose place is checked at the end"
	case r.kind == configMapKind:
		for user, held := range c.now {
			if user.cluster == r.cluster && user.namespace == r.namespace && held.config == r.name {
				return ""
			}
		}
		return "no workload there uses it"
	case c.unjoined(r.cluster):
		return "its member was unjoined"
	case r.kind == jobKind && (gone.finished || gone.succeeded == 0):
		return "the Job had no work to lose"
	case r.kind == jobKind:
		return ""
	}

	// A decision may take any time to reach a member, so a cause counts even if it has ended since. But the decision
	// cannot be older than the copy's content, because that content was delivered in order to stay.
	past := c.past[r.in(hubName)]
	since := momentsSince(past, gone.content)
	evicted := slices.ContainsFunc(since, func(m moment) bool { return slices.Contains(m.noExecute, r.cluster) })
	drained := slices.ContainsFunc(since, func(m moment) bool { return slices.Contains(m.drained, r.cluster) })

	switch style := styleOf(r.name); {
	case style == single || style == standby:
		// These apps only move. A moment with no copy running is allowed only if the new member was unjoined.
		if past[len(past)-1].readyBeside(r.cluster) > 0 || slices.ContainsFunc(since, func(m moment) bool {
			return slices.ContainsFunc(m.unjoined, func(other string) bool {
				return other != r.cluster && m.copies[other] != nil && m.copies[other].serving() > 0
			})
		}) {
			return "it was replaced"
		}
	case dropped(past[max(0, len(past)-len(since)-1):], r.cluster):
		return "its policy dropped the member"
	case drained && (style == pinned || style == duplicated || style == widget):
		return "its member was drained"
	case style == duplicated:
		// The other members had their copies all along, so an eviction replaces this one with nothing.
	case style.shared() && replaced(sinceMade(since, r.cluster), r.cluster, 0, evicted):
		return "it was replaced"
	case style == dynamic && shrank(since):
		return "scaling left it no share"
	}
	return ""
}

func (m moment) readyBeside(member string) (ready int32) {
	for other, held := range m.copies {
		if other != member {
			ready += held.serving()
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

// sinceMade leaves out the moments before a member's current copy was created.
func sinceMade(moments []moment, member string) []moment {
	for i := len(moments) - 1; i > 0; i-- {
		if moments[i].copies[member] == nil && moments[i-1].copies[member] != nil {
			return moments[i:]
		}
	}
	return moments
}

// replaced reports whether, while a member had its copy, the others had all the replicas ready but for those that it keeps. The manager
// may be one scaling behind, until they have been given the new count. With no replicas that proves nothing, so it takes an eviction too.
func replaced(moments []moment, member string, keeps int32, evicted bool) bool {
	var previous, current int32
	for i, m := range moments {
		if i == 0 {
			previous, current = m.template.replicas, m.template.replicas
		} else if m.template.replicas != current {
			previous, current = current, m.template.replicas
		}
		for _, wanted := range []int32{previous, current} {
			if m.copies[member] != nil && m.readyBeside(member)+keeps >= wanted && (wanted > 0 || evicted) {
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

// judgeShrinking checks a write that lowers a member's share. Deleting the copy counts as lowering it to 0.
func (c *Checker) judgeShrinking(r ref, before *fact, keeps int32) {
	past := c.past[r.in(hubName)]
	since := momentsSince(past, before.content)
	if r.kind != deploymentKind || !styleOf(r.name).shared() || before.serving() <= keeps ||
		len(since) == 0 || c.unjoined(r.cluster) || shrank(past[max(0, len(past)-len(since)-1):]) {
		return
	}
	c.tally["moves of ready replicas"]++
	if !replaced(sinceMade(since, r.cluster), r.cluster, keeps, true) {
		c.violate(r, fmt.Sprintf("%s, from %d to %d", readyFell, before.serving(), keeps))
	}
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

// setBack reports whether a copy was given a replica count that nobody asked for, or older content without a rollback.
func (c *Checker) setBack(r ref, before, after *fact) bool {
	past := c.past[r.in(hubName)]
	age, style := len(momentsSince(past, after.content)), styleOf(r.name)
	switch {
	case age == 0:
		return false // Its template has been deleted since.
	case before != nil && before.life == after.life && stages[r.name] == nil && age > len(momentsSince(past, before.content)):
		return true
	}
	return !style.shared() && !slices.ContainsFunc(past, func(m moment) bool { return m.template.replicas == after.replicas })
}
