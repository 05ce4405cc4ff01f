package nodefate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/provider"
)

// releaseLasts is how long a release of the breaker counts.
const releaseLasts = 24 * time.Hour

// Situation is a member at one moment.
type Situation struct {
	Nodes []Node
	Now   time.Time
	// Deletions are the times of earlier ones, oldest first.
	Deletions []time.Time
	// Released is when the breaker was last released, or zero.
	Released time.Time
}

// Fate is the verdict on a Node that is not Ready, and what follows from it.
type Fate struct {
	Node
	// Asked is set if State and Cause come from the last round.
	Asked bool
	State provider.State
	Cause string
	// Next is what happens next or why nothing does, and At, unless zero, the earliest time for it.
	Next string
	At   time.Time
	// Due is set when every rule allows its deletion, the limit on their rate aside.
	Due bool
	// WantTaints are the keys of Navarch's taints that it should have, sorted.
	WantTaints []string
}

// Decision is what to do, if the policy's action is Delete. Under Report it is what would be done.
type Decision struct {
	Fates []Fate
	// Scopes are Ready or unready Nodes with their Scope set to what should now be recorded on them.
	Scopes     []Node
	Conditions []metav1.Condition
}

// Decide changes nothing, and so may be called between rounds to describe them.
func (j *Judge) Decide(s Situation) Decision {
	missing, breaker := j.missing(s.Nodes), j.breaker(s.Nodes)
	decision := Decision{Conditions: j.conditions(missing, breaker)}
	for _, node := range s.Nodes {
		if r := j.records[node.UID]; r != nil && r.round == j.round && j.unaskable(node) == "" {
			recorded := node
			if r.answer.found() {
				recorded.Scope = j.Account.Scope()
			} else if r.elsewhere {
				recorded.Scope = Elsewhere
			}
			if recorded.Scope != node.Scope {
				decision.Scopes = append(decision.Scopes, recorded)
			}
		}
		if !node.Ready {
			decision.Fates = append(decision.Fates, j.fate(node, s, len(missing) > 0, breaker != ""))
		}
	}
	return decision
}

func (j *Judge) fate(node Node, s Situation, misconfigured, tripped bool) Fate {
	fate := Fate{Node: node, Next: "nothing", WantTaints: node.Taints}
	r := j.records[node.UID]
	if fate.Cause = j.unaskable(node); fate.Cause != "" {
		return fate
	}
	if r == nil || r.round != j.round || r.node.Ready || !r.node.NotReadySince.Equal(node.NotReadySince) {
		fate.Cause, fate.Next = "the provider has not been asked yet", "ask the provider"
		return fate
	}
	fate.Asked, fate.State, fate.Cause = true, r.answer.State, r.answer.Cause
	switch {
	case misconfigured:
		fate.Next = "nothing, until the provider finds every Ready Node"
	case fate.State == provider.Unknown:
		fate.Next = "nothing, until the provider gives a verdict"
	case fate.State == provider.Exists:
		fate.Next, fate.WantTaints = "nothing, as its machine is running", nil
	case node.ControlPlane && !j.Spec.IncludeControlPlane:
		fate.Next = "nothing, as it is a control-plane Node"
	case fate.State == provider.Stopped:
		j.stopped(&fate, r)
	default:
		released := s.Released.After(s.Now.Add(-releaseLasts)) && !s.Released.After(s.Now.Add(clockSkew)) && !node.NotReadySince.After(s.Released)
		j.gone(&fate, r, s, tripped && !r.answer.Stated && !released)
	}
	return fate
}

func (j *Judge) stopped(fate *Fate, r *record) {
	fate.WantTaints, fate.Next = []string{ShutdownTaint}, j.would("keep the shutdown taint until it returns", "have the shutdown taint")
	if !j.Spec.OutOfService || r.answer.MayResume {
		return
	}
	at := r.since.Add(j.Spec.OutOfServiceAfter.Duration)
	// An error that restarts the count must not lift a taint that was earned.
	if slices.Contains(fate.Taints, corev1.TaintNodeOutOfService) || !r.answer.At.Before(at) && j.Quiet(r.answer.Lease, r.answer.At) {
		fate.WantTaints = append(fate.WantTaints, corev1.TaintNodeOutOfService)
		fate.Next = j.would("keep the shutdown and out-of-service taints until it returns", "have the shutdown and out-of-service taints")
		return
	}
	fate.Next, fate.At = j.would("taint it out-of-service", "be tainted out-of-service"), at
}

func (j *Judge) gone(fate *Fate, r *record, s Situation, held bool) {
	spec := j.Spec
	confirmed := r.streak >= int(spec.Confirmations) && r.answer.At.Sub(r.since) >= spec.ConfirmFor.Duration
	ripe := latest(fate.NotReadySince.Add(spec.NotReadyFor.Duration), fate.Created.Add(spec.MinNodeAge.Duration))
	switch {
	case held:
		fate.Next = "nothing, until the breaker closes or is released"
	case !r.answer.Lease.Known:
		fate.Next = "nothing, as its Lease cannot be read"
	case !j.Quiet(r.answer.Lease, r.answer.At):
		fate.Next = "nothing, while its Lease is being renewed"
	default:
		fate.Due = confirmed && !s.Now.Before(ripe)
		confirmation := max(spec.ConfirmFor.Duration, time.Duration(spec.Confirmations-1)*spec.PollInterval.Duration)
		fate.Next, fate.At = j.would("delete it", "be deleted"), latest(ripe, r.since.Add(confirmation), j.NextDeletion(s.Deletions))
	}
}

func (j *Judge) would(act, report string) string {
	if j.Spec.Action == v1alpha1.ActionDelete {
		return act
	}
	return "nothing, as the policy only reports; it would " + report
}

// Quiet reports whether a Lease shows that its kubelet has stopped.
func (j *Judge) Quiet(lease Lease, now time.Time) bool {
	return lease.Known && now.Sub(lease.Renewed) >= j.Spec.LeaseQuietFor.Duration
}

// NextDeletion is the earliest time at which the limits allow one more.
func (j *Judge) NextDeletion(deletions []time.Time) (at time.Time) {
	if count := len(deletions); count > 0 {
		at = deletions[count-1].Add(j.Spec.DeleteInterval.Duration)
		if limit := int(j.Spec.MaxDeletesPerHour); count >= limit {
			at = latest(at, deletions[count-limit].Add(time.Hour))
		}
	}
	return at
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// breaker says why the member looks too broken for absence to be believed, or is empty.
func (j *Judge) breaker(nodes []Node) string {
	var unready, absent int
	for _, node := range nodes {
		if !node.Ready {
			unready++
			if r := j.records[node.UID]; r != nil && !r.absentSince.IsZero() && j.unaskable(node) == "" {
				absent++
			}
		}
	}
	total := len(nodes)
	switch allowed := (total*int(j.Spec.MaxAbsentPercent) + 99) / 100; {
	case unready > 0 && unready == total:
		return "no Node is Ready"
	case unready > 0 && unready*100 >= total*int(j.Spec.NotReadyPercent):
		return fmt.Sprintf("%d of %d Nodes are not Ready, which is %d%% or more", unready, total, j.Spec.NotReadyPercent)
	case absent > allowed:
		return fmt.Sprintf("the machines of %d of %d Nodes are absent, and at most %d may be", absent, total, allowed)
	}
	return ""
}

func (j *Judge) conditions(missing []Node, breaker string) []metav1.Condition {
	answering := metav1.Condition{Type: v1alpha1.ConditionProviderAnswering, Status: metav1.ConditionTrue, Reason: "Answering", Message: "the provider answers"}
	switch {
	case j.last.asked == 0:
		answering.Status, answering.Reason, answering.Message = metav1.ConditionUnknown, "NothingToAsk", "no Node has a providerID of this provider and region"
	case j.last.answered == 0:
		answering.Status, answering.Reason, answering.Message = metav1.ConditionFalse, "NoVerdict", j.last.failure
	}
	scope := metav1.Condition{Type: v1alpha1.ConditionScopeVerified, Status: metav1.ConditionTrue, Reason: "MachineFound", Message: "Ready Nodes' machines are in " + j.Account.Scope()}
	switch {
	case len(missing) > 0:
		scope.Status, scope.Reason = metav1.ConditionFalse, "ReadyNodeAbsent"
		scope.Message = fmt.Sprintf("%s does not have the machine of the Ready Node %s, so no Node is changed: check the region, account and credentials, or give a Node that lives elsewhere the label %s=%s",
			j.Account.Scope(), missing[0].Name, v1alpha1.NodeLifecycleKey, v1alpha1.NodeLifecycleIgnore)
	case !j.last.found:
		scope.Status, scope.Reason, scope.Message = metav1.ConditionUnknown, "NoMachineFound", "no Ready Node's machine was found, so absence is not believed"
	}
	allowed := metav1.Condition{Type: v1alpha1.ConditionDeletionsAllowed, Status: metav1.ConditionTrue, Reason: "BreakerClosed", Message: "few enough Nodes are unready or absent"}
	if breaker != "" {
		allowed.Status, allowed.Reason = metav1.ConditionFalse, "BreakerOpen"
		allowed.Message = breaker + ", so Nodes whose machines are merely absent are kept; if they are really gone, run `navarch nodes release` for the member"
	}
	return []metav1.Condition{answering, scope, allowed}
}
