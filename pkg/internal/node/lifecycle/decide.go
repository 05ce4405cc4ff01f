package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

// releaseLifetime is how long `navarch nodes release` overrides the circuit breaker.
const releaseLifetime = 24 * time.Hour

// Input is the state of a member at one moment.
type Input struct {
	Nodes []Node
	Now   time.Time
	// Deletions are the times of earlier deletions, oldest first.
	Deletions []time.Time
	// Released is when the breaker was last released, or zero.
	Released time.Time
}

// Decision is the provider's verdict on a Node that is not Ready, and what to do with the Node.
type Decision struct {
	Node
	// Asked is set if State and Cause come from the last round.
	Asked bool
	State provider.State
	Cause string
	// Next says what happens next, or why nothing does. At is the earliest time for that, or zero.
	Next string
	At   time.Time
	// Due is set when the Node may be deleted now. It does not take the limit on the rate of deletions into account.
	Due bool
	// WantTaints are the sorted keys of the taints that Navarch should keep on the Node.
	WantTaints []string
}

// Plan is what to do in a member. If the policy's action is Report, it is only reported.
type Plan struct {
	Decisions []Decision
	// Scopes are the Nodes whose scope annotation must change. Each has its Scope set to the new value.
	Scopes     []Node
	Conditions []metav1.Condition
}

// Decide makes a plan from the answers of the last round. It changes no state, so it may be called between rounds.
func (e *Evaluator) Decide(in Input) Plan {
	absentReady, breaker := e.absentReady(in.Nodes), e.breaker(in.Nodes)
	plan := Plan{Conditions: e.conditions(absentReady, breaker)}
	for _, node := range in.Nodes {
		if r := e.records[node.UID]; r != nil && r.round == e.round && e.skipReason(node) == "" {
			recorded := node
			if r.answer.found() {
				recorded.Scope = e.Account.Scope()
			} else if r.elsewhere {
				recorded.Scope = Elsewhere
			}
			if recorded.Scope != node.Scope {
				plan.Scopes = append(plan.Scopes, recorded)
			}
		}
		if !node.Ready {
			plan.Decisions = append(plan.Decisions, e.decide(node, in, len(absentReady) > 0, breaker != ""))
		}
	}
	return plan
}

func (e *Evaluator) decide(node Node, in Input, misconfigured, breakerOpen bool) Decision {
	decision := Decision{Node: node, Next: "nothing", WantTaints: node.Taints}
	r := e.records[node.UID]
	decision.Cause = e.skipReason(node)
	if decision.Cause != "" {
		return decision
	}
	if r == nil || r.round != e.round || r.node.Ready || !r.node.NotReadySince.Equal(node.NotReadySince) {
		decision.Cause, decision.Next = "the provider has not been asked yet", "ask the provider"
		return decision
	}
	decision.Asked, decision.State, decision.Cause = true, r.answer.State, r.answer.Cause
	switch {
	case misconfigured:
		decision.Next = "nothing, until the provider finds every Ready Node"
	case decision.State == provider.Unknown:
		decision.Next = "nothing, until the provider gives a verdict"
	case decision.State == provider.Exists:
		decision.Next, decision.WantTaints = "nothing, as its machine is running", nil
	case node.ControlPlane && !e.Spec.IncludeControlPlane:
		decision.Next = "nothing, as it is a control-plane Node"
	case decision.State == provider.Stopped:
		e.decideStopped(&decision, r)
	default:
		released := in.Released.After(in.Now.Add(-releaseLifetime)) && !in.Released.After(in.Now.Add(clockSkew)) && !node.NotReadySince.After(in.Released)
		e.decideGone(&decision, r, in, breakerOpen && !r.answer.Stated && !released)
	}
	return decision
}

func (e *Evaluator) decideStopped(decision *Decision, r *record) {
	decision.WantTaints, decision.Next = []string{ShutdownTaint}, e.describeAction("keep the shutdown taint until it returns", "have the shutdown taint")
	if !e.Spec.OutOfService || r.answer.MayResume {
		return
	}
	at := r.since.Add(e.Spec.OutOfServiceAfter.Duration)
	// A provider error restarts the waiting time, but must not remove a taint that is already there.
	if slices.Contains(decision.Taints, corev1.TaintNodeOutOfService) || !r.answer.At.Before(at) && e.LeaseIsStale(r.answer.Lease, r.answer.At) {
		decision.WantTaints = append(decision.WantTaints, corev1.TaintNodeOutOfService)
		decision.Next = e.describeAction("keep the shutdown and out-of-service taints until it returns", "have the shutdown and out-of-service taints")
		return
	}
	decision.Next, decision.At = e.describeAction("taint it out-of-service", "be tainted out-of-service"), at
}

func (e *Evaluator) decideGone(decision *Decision, r *record, in Input, breakerOpen bool) {
	spec := e.Spec
	confirmed := r.streak >= int(spec.Confirmations) && r.answer.At.Sub(r.since) >= spec.ConfirmFor.Duration
	oldEnough := latest(decision.NotReadySince.Add(spec.NotReadyFor.Duration), decision.Created.Add(spec.MinNodeAge.Duration))
	switch {
	case breakerOpen:
		decision.Next = "nothing, until the breaker closes or is released"
	case !r.answer.Lease.Known:
		decision.Next = "nothing, as its Lease cannot be read"
	case !e.LeaseIsStale(r.answer.Lease, r.answer.At):
		decision.Next = "nothing, while its Lease is being renewed"
	default:
		decision.Due = confirmed && !in.Now.Before(oldEnough)
		confirmation := max(spec.ConfirmFor.Duration, time.Duration(spec.Confirmations-1)*spec.PollInterval.Duration)
		decision.Next, decision.At = e.describeAction("delete it", "be deleted"), latest(oldEnough, r.since.Add(confirmation), e.NextDeletion(in.Deletions))
	}
}

func (e *Evaluator) describeAction(act, report string) string {
	if e.Spec.Action == v1alpha1.ActionDelete {
		return act
	}
	return "nothing, as the policy only reports; it would " + report
}

// LeaseIsStale reports whether a Lease is so old that its kubelet must have stopped.
func (e *Evaluator) LeaseIsStale(lease Lease, now time.Time) bool {
	return lease.Known && now.Sub(lease.Renewed) >= e.Spec.LeaseQuietFor.Duration
}

// NextDeletion is the earliest time at which the rate limits allow another deletion.
func (e *Evaluator) NextDeletion(deletions []time.Time) (at time.Time) {
	if count := len(deletions); count > 0 {
		at = deletions[count-1].Add(e.Spec.DeleteInterval.Duration)
		if limit := int(e.Spec.MaxDeletesPerHour); count >= limit {
			at = latest(at, deletions[count-limit].Add(time.Hour))
		}
	}
	return at
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// breaker says why the circuit breaker is open, or is empty if it is closed.
// When many Nodes fail at once, a fault in the provider or the network is more likely than many deleted machines.
func (e *Evaluator) breaker(nodes []Node) string {
	var unready, absent int
	for _, node := range nodes {
		if !node.Ready {
			unready++
			if !e.recordOf(node).absentSince.IsZero() && e.skipReason(node) == "" {
				absent++
			}
		}
	}
	total := len(nodes)
	switch allowed := (total*int(e.Spec.MaxAbsentPercent) + 99) / 100; {
	case unready > 0 && unready == total:
		return "no Node is Ready"
	case unready > 0 && unready*100 >= total*int(e.Spec.NotReadyPercent):
		return fmt.Sprintf("%d of %d Nodes are not Ready, which is %d%% or more", unready, total, e.Spec.NotReadyPercent)
	case absent > allowed:
		return fmt.Sprintf("the machines of %d of %d Nodes are absent, and at most %d may be", absent, total, allowed)
	}
	return ""
}

func (e *Evaluator) conditions(absentReady []Node, breaker string) []metav1.Condition {
	answering := metav1.Condition{Type: v1alpha1.ConditionProviderAnswering, Status: metav1.ConditionTrue, Reason: "Answering", Message: "the provider answers"}
	switch {
	case e.last.asked == 0:
		answering.Status, answering.Reason, answering.Message = metav1.ConditionUnknown, "NothingToAsk", "no Node has a providerID of this provider and region"
	case e.last.answered == 0:
		answering.Status, answering.Reason, answering.Message = metav1.ConditionFalse, "NoVerdict", e.last.failure
	}
	scope := metav1.Condition{Type: v1alpha1.ConditionScopeVerified, Status: metav1.ConditionTrue, Reason: "MachineFound", Message: "Ready Nodes' machines are in " + e.Account.Scope()}
	switch {
	case len(absentReady) > 0:
		scope.Status, scope.Reason = metav1.ConditionFalse, "ReadyNodeAbsent"
		scope.Message = fmt.Sprintf("%s does not have the machine of the Ready Node %s, so no Node is changed: check the region, account and credentials, or give a Node that lives elsewhere the label %s=%s",
			e.Account.Scope(), absentReady[0].Name, v1alpha1.NodeLifecycleKey, v1alpha1.NodeLifecycleIgnore)
	case !e.last.found:
		scope.Status, scope.Reason, scope.Message = metav1.ConditionUnknown, "NoMachineFound", "no Ready Node's machine was found, so absence is not believed"
	}
	allowed := metav1.Condition{Type: v1alpha1.ConditionDeletionsAllowed, Status: metav1.ConditionTrue, Reason: "BreakerClosed", Message: "few enough Nodes are unready or absent"}
	if breaker != "" {
		allowed.Status, allowed.Reason = metav1.ConditionFalse, "BreakerOpen"
		allowed.Message = breaker + ", so Nodes whose machines are merely absent are kept; if they are really gone, run `navarch nodes release` for the member"
	}
	return []metav1.Condition{answering, scope, allowed}
}
