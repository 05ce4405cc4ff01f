package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
)

// Code is the kind of a rejection. It is one of the constants below, or an estimator.Code for a member that lacks capacity.
type Code string

// Why a member is passed over.
const (
	Leaving         Code = "Leaving"
	OutsideAffinity Code = "OutsideAffinity"
	Evicted         Code = "Evicted"
	FailedThere     Code = "ApplicationFailed"
	Recovering      Code = "Recovering"
	Ungrouped       Code = "Ungrouped"
	Tainted         Code = "ClusterTainted"
	LacksAPI        Code = "LacksAPI"
	WithoutPeer     Code = "WorkloadAffinity"
	WithRival       Code = "WorkloadAntiAffinity"
	Unweighted      Code = "Unweighted"
	BeyondSpread    Code = "BeyondSpread"
	// Failed means that the check itself broke. Its error is the Cause.
	Failed = Code(estimator.Failed)
	// unchecked means that the check failed for one Node. It does not reject the member.
	unchecked Code = "Unchecked"
)

// phrases has, for each Code, the words for one member and for several. The Reason follows them.
var phrases = map[Code][2]string{
	Leaving:         {"is leaving", "are leaving"},
	OutsideAffinity: {"is outside the cluster affinity", "are outside the cluster affinity"},
	Evicted:         {"is being evicted from", "are being evicted from"},
	FailedThere:     {"has lately failed to run it", "have lately failed to run it"},
	Recovering:      {"has not been healthy for long enough", "have not been healthy for long enough"},
	Ungrouped:       {"has no", "have no"},
	Tainted:         {"is tainted", "are tainted"},
	LacksAPI:        {"lacks", "lack"},
	WithoutPeer:     {"lacks a workload of the affinity group", "lack a workload of the affinity group"},
	WithRival:       {"has a workload of the anti-affinity group", "have a workload of the anti-affinity group"},
	Unweighted:      {"has no weight", "have no weight"},
	BeyondSpread:    {"is beyond the spread's maxGroups", "are beyond the spread's maxGroups"},
	unchecked:       {"has a Node that could not be checked", "have a Node that could not be checked"},
}

// Rejection is why one member does not fit. It is zero for one that does.
type Rejection struct {
	Code Code
	// Reason is what the code is about, such as a taint or a resource.
	Reason string
	// Cause is the detail for this member: an error, the part of the affinity that it does not match, or a workload that it has or lacks.
	Cause string
}

func lacking(estimate *estimator.Result) Rejection {
	return Rejection{Code: Code(estimate.Code), Reason: estimate.Reason, Cause: estimate.Cause}
}

// String completes a sentence whose subject is the member.
func (r Rejection) String() string {
	if r.Code == "" {
		return "fits"
	}
	return r.phrase(1)
}

// phrase completes a sentence whose subject is count members.
func (r Rejection) phrase(count int) string {
	var text string
	if forms, ours := phrases[r.Code]; ours {
		text = strings.TrimSpace(forms[min(count, 2)-1] + " " + r.Reason)
	} else {
		text = estimator.Result{Code: estimator.Code(r.Code), Reason: r.Reason}.Phrase(count)
	}
	if r.Cause != "" {
		text += ": " + r.Cause
	}
	return text
}

// But introduces an obstacle in the message about an object that is placed. The stored condition has no other sign of one.
const But = ", but "

// Message explains the decision, as in "0 of 3 members fit: 2 are tainted gpu:NoSchedule (a, b), 1 is leaving (c)".
// If the object fits, the message leaves out the size of the fleet and the members that the policy does not select.
// Otherwise it would change, and cost a write, whenever an unrelated member joins or leaves.
func (d Decision) Message() string {
	if d.Fits {
		placed := "placed"
		if d.Affinity != "" {
			placed += " in the affinity group " + d.Affinity
		}
		return join(But, placed, join("; ", d.Errors(), d.tally(func(v Verdict) bool { return v.Code == LacksAPI }), d.remark))
	}
	if len(d.Verdicts) == 0 {
		return "0 of 0 members fit: join one with `navarch join`"
	}

	fitting := 0
	for _, verdict := range d.Verdicts {
		if verdict.Code == "" {
			fitting++
		}
	}
	message := join(": ", fmt.Sprintf("%d of %d members fit", fitting, len(d.Verdicts)), d.tally(func(v Verdict) bool { return v.Code != "" }))
	message = join("; ", message, d.remark, d.errors(func(v Verdict) bool { return v.Code != Failed }))
	if len(d.Failed) > 0 {
		groups := make([]string, len(d.Failed))
		for i, failure := range d.Failed {
			groups[i] = failure.String()
		}
		message = strings.Join(groups, "; ")
	}
	if len(d.Shares) > 0 {
		message += "; the last placement is kept"
	}
	return message
}

// String names the group and says why it did not fit.
func (f GroupFailure) String() string {
	return "in the affinity group " + f.Affinity + ", " + f.Message
}

// Errors names the members and Nodes whose checks broke, with the causes. It is empty if none did.
func (d Decision) Errors() string { return d.errors(func(Verdict) bool { return true }) }

func (d Decision) errors(include func(Verdict) bool) string {
	var failed, skipped Decision
	for _, verdict := range d.Verdicts {
		switch {
		case !include(verdict):
		case verdict.Code == Failed:
			failed.Verdicts = append(failed.Verdicts, verdict)
		case verdict.Estimate == nil:
		case verdict.Estimate.Code == estimator.Failed:
			failed.Verdicts = append(failed.Verdicts, Verdict{Member: verdict.Member, Rejection: lacking(verdict.Estimate)})
		case verdict.Estimate.Skipped != "":
			skipped.Verdicts = append(skipped.Verdicts, Verdict{Member: verdict.Member, Rejection: Rejection{Code: unchecked, Cause: verdict.Estimate.Skipped}})
		}
	}
	all := func(Verdict) bool { return true }
	return join(", ", failed.tally(all), skipped.tally(all))
}

// tally counts the included verdicts by rejection, with the most common first.
func (d Decision) tally(include func(Verdict) bool) string {
	groups := map[Rejection][]string{}
	for _, verdict := range d.Verdicts {
		if !include(verdict) {
			continue
		}
		rejection := verdict.Rejection
		if rejection.Code != Failed && rejection.Code != unchecked {
			rejection.Cause = ""
		}
		groups[rejection] = append(groups[rejection], verdict.Member)
	}
	var parts []string
	for _, rejection := range slices.SortedFunc(maps.Keys(groups), func(a, b Rejection) int {
		return cmp.Or(cmp.Compare(len(groups[b]), len(groups[a])), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Cause, b.Cause))
	}) {
		members := groups[rejection]
		listed := strings.Join(members[:min(len(members), 3)], ", ")
		if len(members) > 3 {
			listed += ", …"
		}
		parts = append(parts, fmt.Sprintf("%d %s (%s)", len(members), rejection.phrase(len(members)), listed))
	}
	return strings.Join(parts, ", ")
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
