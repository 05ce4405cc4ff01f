//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The ways to break a rule: at any moment,
const (
	unaskedDeletion = "a deletion was neither asked for nor replaced"
	wentBack        = "a copy got older content, or a count that nobody asked for"
	foreignTouched  = "a foreign object was touched"
	stageSkipped    = "a member got a revision that its stage had not reached"
	claimLost       = "a bound claim was deleted unasked"
	readyFell       = "ready replicas fell through a move"
	ranTwice        = "an index ran twice"
)

// and once faults have stopped.
const (
	unrecovered   = "a member has not recovered"
	mismatch      = "a member does not match the hub"
	wrongTotals   = "the hub's totals do not match the members"
	neverRan      = "an index has not run"
	orphaned      = "something is orphaned"
	endlessWrites = "writes do not stop"
)

// Checker checks every write as it is made. It derives what is allowed from what users wrote and what the members hold.
// It never uses a binding or a Work for that, because those are Navarch's own decisions.
type Checker struct {
	mu       sync.Mutex
	revision int64
	now      map[ref]*fact
	// policies has the latest policy of each template. Deleting a policy does not ask for any change, so a deleted one stays here.
	policies map[ref]*fact
	// past has each template's moments, oldest first.
	past map[ref][]moment
	// ended has the members in which each index of a Job has run to its end.
	ended map[jobIndex][]string
	// released has the claims that an unjoin left in a member. The hub need not know of them any more.
	released   sets.Set[ref]
	violations []string
	// tally counts the writes that were checked, to show that a run was not idle.
	tally map[string]int
}

// moment is the state of one template and its copies, from a revision on.
type moment struct {
	revision int64
	template fact
	named    []string
	copies   map[string]*fact
	// These list the members that have a NoExecute taint, that are being drained, and that are being or have been unjoined.
	noExecute, drained, unjoined []string
}

func (m moment) String() string {
	text := fmt.Sprintf("%d: %s x%d, policy %v, NoExecute %v, drained %v, unjoined %v",
		m.revision, m.template.content, m.template.replicas, m.named, m.noExecute, m.drained, m.unjoined)
	for _, member := range slices.Sorted(maps.Keys(m.copies)) {
		held := m.copies[member]
		text += fmt.Sprintf("; %s has %s %d/%d", member, held.content, held.status.ReadyReplicas+held.succeeded, max(held.replicas, held.completions))
	}
	return text
}

// momentsSince returns the moments since the hub first had some content. There are none if the content is from an earlier template of that name.
func momentsSince(past []moment, content string) []moment {
	if i := slices.IndexFunc(past, func(m moment) bool { return m.template.content == content }); i >= 0 {
		return past[i:]
	}
	return nil
}

func newChecker() *Checker {
	return &Checker{
		now: map[ref]*fact{}, policies: map[ref]*fact{}, past: map[ref][]moment{},
		ended: map[jobIndex][]string{}, released: sets.New[ref](), tally: map[string]int{},
	}
}

// See checks the next write.
func (c *Checker) See(w write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.revision = w.Revision
	r, known := refOf(string(w.Key))
	if !known {
		return
	}
	before := c.now[r]
	var after *fact
	if w.Value == nil {
		delete(c.now, r)
		c.release(r)
	} else {
		var err error
		if after, err = factOf(r, w); err != nil {
			c.violate(r, err.Error())
			return
		}
		c.now[r] = after
	}
	if r.cluster == hubName {
		c.countOnHub(before, after)
	} else {
		c.judge(r, before, after)
	}

	switch {
	case r.kind == policyKind && after != nil && !after.deleting:
		for _, template := range after.selects {
			c.policies[template] = after
			if template.isApp() {
				c.remember(template)
			}
		}
	case r.kind == clusterKind && standingOf(before) != standingOf(after):
		for template := range c.past {
			c.remember(template)
		}
	case r.isApp():
		c.remember(r.in(hubName))
	}
}

// release handles the deletion of an object. When a Cluster is deleted, its member's claims stay behind.
func (c *Checker) release(gone ref) {
	c.released.Delete(gone)
	if gone.kind != clusterKind {
		return
	}
	for held := range c.now {
		if held.cluster == gone.name && held.kind == claimKind {
			c.released.Insert(held)
		}
	}
}

// standing holds the parts of a Cluster that can make objects leave its member.
type standing struct{ noExecute, drained, unjoined bool }

func standingOf(cluster *fact) standing {
	if cluster == nil || cluster.deleting {
		return standing{unjoined: true}
	}
	return standing{noExecute: cluster.noExecute, drained: cluster.drained}
}

func (c *Checker) unjoined(member string) bool { return standingOf(c.now[clusterRef(member)]).unjoined }

func (c *Checker) countOnHub(before, after *fact) {
	if before == nil || after == nil {
		return
	}
	if before.ready && !after.ready {
		c.tally["members seen to fail"]++
	}
	for member, reason := range after.leaving {
		if before.leaving[member] == "" {
			c.tally["moves: "+reason]++
		}
	}
}

// judge checks a write in a member.
func (c *Checker) judge(r ref, before, after *fact) {
	switch {
	case before != nil && before.foreign:
		c.violate(r, foreignTouched)
	case after == nil || after.deleting:
		if before != nil && !before.deleting {
			c.judgeDeletion(r, before)
		}
	case r.kind == jobKind:
		c.judgeIndexes(r, before, after)
	case after.life != "" && (before == nil || before.content != after.content || before.replicas != after.replicas):
		c.tally["copies created or changed"]++
		if c.setBack(r, before, after) {
			c.violate(r, wentBack)
		}
		if before != nil && before.life == after.life && after.replicas < before.replicas {
			c.judgeShrinking(r, before, after.replicas)
		}
		if stages[r.name] == nil || before != nil && before.content == after.content {
			return
		}
		c.tally["staged revisions delivered"]++
		if !c.stageReached(r, after) {
			c.violate(r, stageSkipped)
		}
	}
}

func (c *Checker) remember(template ref) {
	wanted := c.now[template]
	if wanted == nil {
		delete(c.past, template)
		return
	}
	m := moment{revision: c.revision, template: *wanted, copies: c.copies(template)}
	if styleOf(template.name) == autoscaled {
		// The template's replica count is a sum that Navarch wrote, so it is not used.
		m.template.replicas = autoscaledTotal
	}
	if policy := c.policies[template]; policy != nil {
		m.named = policy.members
	}
	for _, member := range memberNames {
		s := standingOf(c.now[clusterRef(member)])
		if s.noExecute {
			m.noExecute = append(m.noExecute, member)
		}
		if s.drained {
			m.drained = append(m.drained, member)
		}
		if s.unjoined {
			m.unjoined = append(m.unjoined, member)
		}
	}
	c.past[template] = append(c.past[template], m)
}

// copies are those of a template, by member.
func (c *Checker) copies(template ref) map[string]*fact {
	found := map[string]*fact{}
	for _, member := range memberNames {
		if held := c.now[template.in(member)]; held != nil && !held.foreign {
			found[member] = held
		}
	}
	return found
}

func (c *Checker) violate(r ref, rule string) {
	lines := []string{fmt.Sprintf("%s: %s, at revision %d", rule, r, c.revision)}
	var last string
	app := r.in(hubName)
	if r.kind == claimKind {
		app.kind = deploymentKind
	}
	for _, m := range c.past[app] {
		if _, state, _ := strings.Cut(m.String(), ":"); state != last {
			lines, last = append(lines, m.String()), state
		}
	}
	c.violations = append(c.violations, strings.Join(slices.Delete(lines, 1, max(1, len(lines)-25)), "\n  "))
}

// Violations returns the violations that were found since the last call.
func (c *Checker) Violations() (found []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, c.violations = c.violations, nil
	return found
}

// Tally returns the counts since the last call.
func (c *Checker) Tally() (counts map[string]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts, c.tally = c.tally, map[string]int{}
	return counts
}

// Revision is the last etcd revision that the checker has seen.
func (c *Checker) Revision() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.revision
}

// Now returns the state of the hub and all members at one revision.
func (c *Checker) Now() map[ref]*fact {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.now)
}
