package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

const (
	// verifyAttempts is how many Ready Nodes of a zone are looked up before the account counts as unverified.
	verifyAttempts = 3
	// maxSample limits how many other Ready Nodes a round looks up.
	maxSample = 30
	// clockSkew is how far a kubelet's clock may differ from ours.
	clockSkew = 30 * time.Second
)

// Answer is a provider's verdict on a Node, with the state of its Lease if the verdict is Stopped or Gone.
type Answer struct {
	provider.Verdict
	At    time.Time
	Lease Lease
}

// Lease is a Node's heartbeat. The zero value means that it could not be read.
type Lease struct {
	Known bool
	// Renewed is zero if the Node has no Lease.
	Renewed time.Time
}

func (a Answer) absent() bool { return a.State == provider.Gone && !a.Stated }
func (a Answer) found() bool  { return a.State == provider.Exists || a.State == provider.Stopped }

// Evaluator remembers a provider's answers about one member's Nodes, under one policy and one set of credentials.
// A new Evaluator starts counting confirmations from zero.
type Evaluator struct {
	// Spec has its defaults filled in.
	Spec    v1alpha1.NodeLifecycleSpec
	Account provider.Account

	records map[types.UID]*record
	round   int
	last    roundResult
}

type roundResult struct {
	asked, answered int
	// failure is the cause of one Unknown answer.
	failure string
	// found is set if the machine of a Ready Node was found.
	found bool
}

type record struct {
	// node is the Node as it was when the provider was asked.
	node   Node
	round  int
	answer Answer
	// streak counts how many answers in a row were the same. The first of them came at since.
	streak int
	since  time.Time
	// absentSince is when the machine was first reported absent, or zero.
	// An Unknown answer does not clear it, so that errors cannot hide a mass absence from the breaker.
	absentSince time.Time
	// found is set once this account has had the machine. elsewhere is set if the account lacked it while the Node was alive.
	found, elsewhere bool
}

// Poll runs one round of questions to the provider. ask must return an answer for each Node that it is given, in order.
func (e *Evaluator) Poll(nodes []Node, ask func([]Node) []Answer) {
	e.round++
	e.last = roundResult{}
	kept := make(map[types.UID]*record, len(e.records))
	var ready, unready []Node
	for _, node := range nodes {
		if r := e.records[node.UID]; r != nil {
			kept[node.UID] = r
		}
		switch {
		case e.skipReason(node) != "":
		case node.Ready:
			ready = append(ready, node)
		default:
			unready = append(unready, node)
		}
	}
	e.records = kept

	answers := e.ask(unready, ask)
	// An absent machine counts only if the same account has the machine of a Ready Node.
	// That is checked afterwards, which also catches credentials that go wrong in the middle of a round.
	verified := map[string]bool{}
	for i, node := range unready {
		if _, tried := verified[node.Zone]; answers[i].absent() && !tried {
			verified[node.Zone] = e.verifyScope(node.Zone, ready, ask)
		}
	}
	e.sampleReady(ready, ask)
	if !e.last.found {
		// The sample may be one Node that never gets a verdict. Try others before reporting that the provider finds nothing.
		e.verifyScope("", ready, ask)
	}
	mixed := slices.ContainsFunc(nodes, func(n Node) bool { return !n.Ignored && e.livesElsewhere(n) })

	absentReady := e.absentReady(nodes)
	for i, node := range unready {
		answer := answers[i]
		e.recordAnswer(node, answer)
		switch {
		case answer.State == provider.Gone && len(absentReady) > 0:
			answer.Verdict = provider.Verdict{Cause: "the provider does not find Ready Nodes either, so its answer is not believed"}
		case answer.absent() && !verified[node.Zone]:
			answer.Verdict = provider.Verdict{Cause: "the provider does not have its machine, but no Ready Node's machine was found to show that the account is right"}
		case answer.absent() && mixed && node.Scope == "" && !e.records[node.UID].found:
			answer.Verdict = provider.Verdict{Cause: "some of the member's machines are in another account, and this one was never seen in the policy's"}
		}
		e.extendStreak(node, answer)
	}
	for _, node := range absentReady {
		// If the kubelet sends a heartbeat after its machine was reported absent, the machine is in another account.
		r := e.records[node.UID]
		r.elsewhere = r.elsewhere || e.last.found && r.answer.Lease.Renewed.After(r.absentSince.Add(clockSkew))
	}
}

// skipReason says why no answer about a Node could be trusted. It is empty if the provider should be asked.
func (e *Evaluator) skipReason(node Node) string {
	switch region := e.Account.Region(); {
	case node.Ignored:
		return "it has " + v1alpha1.NodeLifecycleKey
	case node.Deleting:
		return "it is being deleted"
	case node.Machine.ProviderID == "":
		return "it has no providerID"
	case !e.Account.Recognises(node.Machine.ProviderID):
		return "its providerID is another provider's"
	case region != "" && node.Region != "" && node.Region != region:
		return fmt.Sprintf("it is in the region %s, and the policy's is %s", node.Region, region)
	case node.Ready:
		// A Ready Node is always looked up, because finding its machine corrects a wrong scope annotation.
	case e.livesElsewhere(node):
		return "the provider did not have its machine while it was running"
	case node.Scope != "" && node.Scope != e.Account.Scope():
		return fmt.Sprintf("its machine was found in %s, and the policy looks in %s", node.Scope, e.Account.Scope())
	}
	return ""
}

func (e *Evaluator) livesElsewhere(node Node) bool {
	return node.Scope == Elsewhere || e.recordOf(node).elsewhere
}

// recordOf returns a copy of a Node's record. It is empty if the provider has never been asked about the Node.
func (e *Evaluator) recordOf(node Node) record { return ptr.Deref(e.records[node.UID], record{}) }

// Inherit copies from the previous Evaluator of the same account which Nodes have their machines in another account.
// With the action Report this is stored nowhere else, and a change to Delete must not lose it.
func (e *Evaluator) Inherit(previous *Evaluator) {
	if previous == nil || previous.Account.Scope() != e.Account.Scope() {
		return
	}
	e.records = map[types.UID]*record{}
	for uid, r := range previous.records {
		if r.elsewhere {
			e.records[uid] = &record{node: r.node, round: -1, absentSince: r.absentSince, elsewhere: true}
		}
	}
}

// verifyScope reports whether the account has the machine of a Ready Node. It prefers Nodes of the given zone.
func (e *Evaluator) verifyScope(zone string, ready []Node, ask func([]Node) []Answer) bool {
	candidates := slices.DeleteFunc(slices.Clone(ready), func(n Node) bool { return n.Zone != zone })
	if len(candidates) == 0 {
		candidates = slices.Clone(ready)
	}
	// Try the most recently found Nodes first. They are the most likely to be found again, and may have been asked about in this round.
	rank := func(n Node) int {
		r := e.recordOf(n)
		if r.answer.found() {
			return r.round
		}
		return -r.round
	}
	slices.SortStableFunc(candidates, func(a, b Node) int { return rank(b) - rank(a) })
	for _, candidate := range candidates[:min(len(candidates), verifyAttempts)] {
		e.askReady([]Node{candidate}, ask)
		if answer := e.records[candidate.UID].answer; answer.found() || answer.absent() {
			return answer.found()
		}
	}
	return false
}

// sampleReady looks up Ready Nodes that were absent, some that have no scope annotation, and the one that has waited longest.
// This reveals a wrong account, and records the account of each machine, before any Node fails.
func (e *Evaluator) sampleReady(ready []Node, ask func([]Node) []Answer) {
	var absent, unrecorded []Node
	for _, node := range ready {
		if r := e.records[node.UID]; r != nil && !r.absentSince.IsZero() {
			absent = append(absent, node)
		} else if r == nil && node.Scope != e.Account.Scope() {
			unrecorded = append(unrecorded, node)
		}
	}
	longestAgo := func(a, b Node) int { return e.recordOf(a).round - e.recordOf(b).round }
	slices.SortStableFunc(absent, longestAgo)
	// Use at most a fifth of the requests that the rate limit allows in one round.
	budget := min(max(int(e.Spec.PollInterval.Seconds()*float64(e.Spec.RequestsPerSecond))/5, 1), maxSample)
	half := min(len(absent), (budget+1)/2)
	chosen := slices.Concat(absent[:half], unrecorded, absent[half:])
	e.askReady(chosen[:min(len(chosen), budget)], ask)
	if len(ready) > 0 {
		e.askReady([]Node{slices.MinFunc(ready, longestAgo)}, ask)
	}
}

// askReady asks about Ready Nodes, except those that were already asked about in this round.
func (e *Evaluator) askReady(nodes []Node, ask func([]Node) []Answer) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return e.recordOf(n).round == e.round })
	for i, answer := range e.ask(nodes, ask) {
		e.recordAnswer(nodes[i], answer)
		e.extendStreak(nodes[i], answer)
		e.last.found = e.last.found || answer.found()
	}
}

func (e *Evaluator) ask(nodes []Node, ask func([]Node) []Answer) []Answer {
	if len(nodes) == 0 {
		return nil
	}
	answers := ask(nodes)
	for _, answer := range answers {
		e.last.asked++
		if answer.State != provider.Unknown {
			e.last.answered++
		} else if e.last.failure == "" || answer.Cause < e.last.failure {
			// Keep the cause that sorts first, so that the order of the questions does not change the status.
			e.last.failure = answer.Cause
		}
	}
	return answers
}

// recordAnswer stores what the provider said, whether or not it is believed.
func (e *Evaluator) recordAnswer(node Node, answer Answer) {
	r := e.records[node.UID]
	if r == nil {
		r = &record{}
		e.records[node.UID] = r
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

// extendStreak counts one more equal answer. The count restarts after a different answer, a missed round, or a change of readiness.
func (e *Evaluator) extendStreak(node Node, answer Answer) {
	r := e.records[node.UID]
	same := r.answer.State == answer.State && r.answer.MayResume == answer.MayResume
	if !same || r.round != e.round-1 || r.node.Ready != node.Ready || !r.node.NotReadySince.Equal(node.NotReadySince) {
		r.streak, r.since = 0, answer.At
	}
	r.node, r.round, r.answer = node, e.round, answer
	r.streak++
}

// absentReady lists the Ready Nodes whose machines the provider does not have.
// Even one suggests a wrong account, and then no Node is changed.
func (e *Evaluator) absentReady(nodes []Node) []Node {
	var absentReady []Node
	for _, node := range nodes {
		if r := e.recordOf(node); node.Ready && r.node.Ready && !r.absentSince.IsZero() && e.skipReason(node) == "" {
			absentReady = append(absentReady, node)
		}
	}
	return absentReady
}
