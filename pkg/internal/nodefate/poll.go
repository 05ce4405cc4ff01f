package nodefate

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/provider"
)

const (
	// witnessTries is how many Ready Nodes of a zone are asked about before its scope counts as unproven.
	witnessTries = 3
	// maxSurvey bounds the Ready Nodes that a round asks about beyond the witnesses.
	maxSurvey = 30
	// clockSkew is allowed between a kubelet's clock and ours.
	clockSkew = 30 * time.Second
)

// Account is what the rules need to know of a provider.
type Account interface {
	Scope() string
	Region() string
	Recognises(providerID string) bool
}

// Answer is a provider's verdict on a Node, with the state of its Lease if the verdict is Stopped or Gone.
type Answer struct {
	provider.Verdict
	At    time.Time
	Lease Lease
}

// Lease is a Node's heartbeat. The zero value is one that could not be read.
type Lease struct {
	Known bool
	// Renewed is zero if the Node has no Lease.
	Renewed time.Time
}

func (a Answer) absent() bool { return a.State == provider.Gone && !a.Stated }
func (a Answer) found() bool  { return a.State == provider.Exists || a.State == provider.Stopped }

// Judge holds what one policy, with one set of credentials, has learnt of one member. A new Judge starts every count afresh.
type Judge struct {
	// Spec has its defaults filled in.
	Spec    v1alpha1.NodeLifecycleSpec
	Account Account

	records map[types.UID]*record
	round   int
	last    roundResult
}

type roundResult struct {
	asked, answered int
	// failure is the cause of one Unknown answer.
	failure string
	// found is set if a Ready Node's machine was.
	found bool
}

type record struct {
	// node is as it was when asked about.
	node   Node
	round  int
	answer Answer
	// streak counts the like answers in a row, the first of which came at since.
	streak int
	since  time.Time
	// absentSince follows the last answer that was not Unknown, so that errors do not hide a mass absence.
	absentSince time.Time
	// found and elsewhere say that this account was seen to have its machine, or to lack it while it ran.
	found, elsewhere bool
}

// Poll asks one round of questions. ask returns an answer for each Node that it is given, in order.
func (j *Judge) Poll(nodes []Node, ask func([]Node) []Answer) {
	j.round++
	j.last = roundResult{}
	kept := make(map[types.UID]*record, len(j.records))
	var ready, unready []Node
	for _, node := range nodes {
		if r := j.records[node.UID]; r != nil {
			kept[node.UID] = r
		}
	}
	j.records = kept
	for _, node := range nodes {
		switch {
		case j.unaskable(node) != "":
		case node.Ready:
			ready = append(ready, node)
		default:
			unready = append(unready, node)
		}
	}

	answers := j.ask(unready, ask)
	// The proof comes after the answers that rest on it, so that a scope that goes wrong in mid-round is caught.
	proven := map[string]bool{}
	for i, node := range unready {
		if _, tried := proven[node.Zone]; answers[i].absent() && !tried {
			proven[node.Zone] = j.prove(node.Zone, ready, ask)
		}
	}
	j.survey(ready, ask)
	if !j.last.found {
		// One Node that never gets a verdict should not, when its turn comes, speak for the provider.
		j.prove("", ready, ask)
	}
	mixed := slices.ContainsFunc(nodes, func(n Node) bool { return !n.Ignored && j.livesElsewhere(n) })

	missing := j.missing(nodes)
	for i, node := range unready {
		answer := answers[i]
		j.note(node, answer)
		switch {
		case answer.State == provider.Gone && len(missing) > 0:
			answer.Verdict = provider.Verdict{Cause: "the provider does not find Ready Nodes either, so its answer is not believed"}
		case answer.absent() && !proven[node.Zone]:
			answer.Verdict = provider.Verdict{Cause: "the provider does not have its machine, but no Ready Node's machine was found to show that the account is right"}
		case answer.absent() && mixed && node.Scope == "" && !j.records[node.UID].found:
			answer.Verdict = provider.Verdict{Cause: "some of the member's machines are in another account, and this one was never seen in the policy's"}
		}
		j.count(node, answer)
	}
	for _, node := range missing {
		// A heartbeat after the machine was said to be absent shows that it lives in some other account.
		r := j.records[node.UID]
		r.elsewhere = r.elsewhere || j.last.found && r.answer.Lease.Renewed.After(r.absentSince.Add(clockSkew))
	}
}

// unaskable says why no answer about a Node could be trusted, or is empty if one could.
func (j *Judge) unaskable(node Node) string {
	switch region := j.Account.Region(); {
	case node.Ignored:
		return "it has " + v1alpha1.NodeLifecycleKey
	case node.Deleting:
		return "it is being deleted"
	case node.Machine.ProviderID == "":
		return "it has no providerID"
	case !j.Account.Recognises(node.Machine.ProviderID):
		return "its providerID is another provider's"
	case region != "" && node.Region != "" && node.Region != region:
		return fmt.Sprintf("it is in the region %s, and the policy's is %s", node.Region, region)
	case node.Ready:
		// Finding a Ready Node's machine is what mends a record that disagrees.
	case j.livesElsewhere(node):
		return "the provider did not have its machine while it was running"
	case node.Scope != "" && node.Scope != j.Account.Scope():
		return fmt.Sprintf("its machine was found in %s, and the policy looks in %s", node.Scope, j.Account.Scope())
	}
	return ""
}

func (j *Judge) livesElsewhere(node Node) bool {
	return node.Scope == Elsewhere || j.records[node.UID] != nil && j.records[node.UID].elsewhere
}

// Succeed takes over, from an earlier Judge of the same account, which Nodes live elsewhere.
// Under Report that is recorded nowhere else, and changing the action to Delete must not lose it.
func (j *Judge) Succeed(earlier *Judge) {
	if earlier == nil || earlier.Account.Scope() != j.Account.Scope() {
		return
	}
	j.records = map[types.UID]*record{}
	for uid, r := range earlier.records {
		if r.elsewhere {
			j.records[uid] = &record{node: r.node, round: -1, absentSince: r.absentSince, elsewhere: true}
		}
	}
}

// prove looks for the machine of a Ready Node, of the same zone if there is one.
func (j *Judge) prove(zone string, ready []Node, ask func([]Node) []Answer) bool {
	witnesses := slices.DeleteFunc(slices.Clone(ready), func(n Node) bool { return n.Zone != zone })
	if len(witnesses) == 0 {
		witnesses = slices.Clone(ready)
	}
	// Those that were found before are the likeliest to answer, and the latest of them may have this round.
	slices.SortStableFunc(witnesses, func(a, b Node) int {
		rank := func(n Node) int {
			if r := j.records[n.UID]; r != nil && r.answer.found() {
				return r.round
			} else if r != nil {
				return -r.round
			}
			return 0
		}
		return rank(b) - rank(a)
	})
	for _, witness := range witnesses[:min(len(witnesses), witnessTries)] {
		j.askReady([]Node{witness}, ask)
		if answer := j.records[witness.UID].answer; answer.found() || answer.absent() {
			return answer.found()
		}
	}
	return false
}

// survey asks again about Ready Nodes that were absent, about some whose scope is not on record, and about one more in turn.
// So a wrong account shows, and each machine's account is recorded, before any Node fails.
func (j *Judge) survey(ready []Node, ask func([]Node) []Answer) {
	var suspects, unrecorded []Node
	for _, node := range ready {
		if r := j.records[node.UID]; r != nil && !r.absentSince.IsZero() {
			suspects = append(suspects, node)
		} else if r == nil && node.Scope != j.Account.Scope() {
			unrecorded = append(unrecorded, node)
		}
	}
	longestAgo := func(a, b Node) int {
		round := func(n Node) int {
			if r := j.records[n.UID]; r != nil {
				return r.round
			}
			return 0
		}
		return round(a) - round(b)
	}
	slices.SortStableFunc(suspects, longestAgo)
	// A fifth of what the rate limit allows.
	budget := min(max(int(j.Spec.PollInterval.Seconds()*float64(j.Spec.RequestsPerSecond))/5, 1), maxSurvey)
	half := min(len(suspects), (budget+1)/2)
	chosen := slices.Concat(suspects[:half], unrecorded, suspects[half:])
	j.askReady(chosen[:min(len(chosen), budget)], ask)
	if len(ready) > 0 {
		j.askReady([]Node{slices.MinFunc(ready, longestAgo)}, ask)
	}
}

// askReady skips those already asked about in this round.
func (j *Judge) askReady(nodes []Node, ask func([]Node) []Answer) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return j.records[n.UID] != nil && j.records[n.UID].round == j.round })
	for i, answer := range j.ask(nodes, ask) {
		j.note(nodes[i], answer)
		j.count(nodes[i], answer)
		j.last.found = j.last.found || answer.found()
	}
}

func (j *Judge) ask(nodes []Node, ask func([]Node) []Answer) []Answer {
	if len(nodes) == 0 {
		return nil
	}
	answers := ask(nodes)
	for _, answer := range answers {
		j.last.asked++
		if answer.State != provider.Unknown {
			j.last.answered++
		} else if j.last.failure == "" || answer.Cause < j.last.failure {
			// The least, so that the order of questions does not change what is reported.
			j.last.failure = answer.Cause
		}
	}
	return answers
}

// note keeps what the provider said, believed or not.
func (j *Judge) note(node Node, answer Answer) {
	r := j.records[node.UID]
	if r == nil {
		r = &record{}
		j.records[node.UID] = r
	}
	switch {
	case answer.State == provider.Unknown:
	case !answer.absent():
		r.absentSince = time.Time{}
		r.found, r.elsewhere = r.found || answer.found(), r.elsewhere && !answer.found()
	case r.absentSince.IsZero():
		r.absentSince = answer.At
	}
}

// count extends a streak of like answers. Any other answer, a missed round, or the Node having been Ready in between, ends it.
func (j *Judge) count(node Node, answer Answer) {
	r := j.records[node.UID]
	alike := r.answer.State == answer.State && r.answer.MayResume == answer.MayResume
	if !alike || r.round != j.round-1 || r.node.Ready != node.Ready || !r.node.NotReadySince.Equal(node.NotReadySince) {
		r.streak, r.since = 0, answer.At
	}
	r.node, r.round, r.answer = node, j.round, answer
	r.streak++
}

// missing lists the Ready Nodes whose machines the provider does not have. One is enough to stop everything.
func (j *Judge) missing(nodes []Node) []Node {
	var missing []Node
	for _, node := range nodes {
		if r := j.records[node.UID]; r != nil && node.Ready && r.node.Ready && !r.absentSince.IsZero() && j.unaskable(node) == "" {
			missing = append(missing, node)
		}
	}
	return missing
}
