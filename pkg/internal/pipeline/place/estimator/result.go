// Package estimator says, from a member's summary alone, how many more replicas of a workload fit there, and what limits them.
//
// The estimate holds wherever the member's scheduler puts each Pod. So it may be too low, but it is never too high.
package estimator

import "strings"

// Code is the kind of reason why no more fit.
type Code string

// The codes.
const (
	// Unreported is a member that has sent no summary.
	Unreported Code = "Unreported"
	NoNodes    Code = "NoNodes"
	Unready    Code = "Unready"
	Cordoned   Code = "Cordoned"
	Tainted    Code = "Tainted"
	// Unmatched means that no Node matches the node selector or affinity.
	Unmatched Code = "Unmatched"
	// Unequipped means that no Node that matches has any of a resource, so that waiting for other Pods to end does not help.
	Unequipped Code = "Unequipped"
	// Lacks means that a resource, or the capacity of a GPU card, is used up.
	Lacks Code = "Lacks"
	Quota Code = "Quota"
	// Coarse means that there may be capacity, but the summary has too little detail to show it.
	Coarse Code = "Coarse"
	// Stuck means that the member has been unable to schedule some of its replicas for a long time.
	Stuck Code = "Stuck"
	// Failed means that the check itself broke. The error is the Cause.
	Failed Code = "Failed"
)

// Result is the estimate for one member.
type Result struct {
	// Replicas is how many fit beyond the present share. For two or more components it is 1 if all of them do.
	Replicas int32
	// Code and Reason say why no more fit. They are equal for members with the same limit, so that messages can group them.
	Code   Code
	Reason string
	// Cause is this member's detail, if there is any.
	Cause string
	// Skipped is the error of a Node that was rejected while the others were judged.
	Skipped string
	// Rough means that the summary lost detail, so that Replicas may be too low.
	Rough bool
}

var phrases = map[Code][2]string{
	Unreported: {"has not reported its capacity", "have not reported their capacity"},
	NoNodes:    {"has no Nodes", "have no Nodes"},
	Unready:    {"has no suitable Node that is Ready", "have no suitable Node that is Ready"},
	Cordoned:   {"has its suitable Nodes cordoned", "have their suitable Nodes cordoned"},
	Tainted:    {"has its suitable Nodes tainted", "have their suitable Nodes tainted"},
	Unmatched:  {"has no Node that matches", "have no Node that matches"},
	Unequipped: {"has no suitable Node with", "have no suitable Node with"},
	Lacks:      {"lacks", "lack"},
	Quota:      {"lacks quota for", "lack quota for"},
	Coarse:     {"has too coarse a summary to judge", "have too coarse a summary to judge"},
	Stuck:      {"has replicas that stay unschedulable", "have replicas that stay unschedulable"},
	Failed:     {"could not be checked for", "could not be checked for"},
}

// Phrase completes a sentence whose subject is count members.
func (r Result) Phrase(count int) string {
	phrase := phrases[r.Code][min(max(count, 1), 2)-1]
	// Every Node has CPUs and memory, but "lacks nvidia.com/gpu" would be read as having none.
	if r.Code == Lacks && strings.Contains(r.Reason, "/") {
		phrase += " free"
	}
	if r.Reason != "" {
		phrase += " " + r.Reason
	}
	return phrase
}

// String says in full why no more replicas fit.
func (r Result) String() string {
	text := r.Phrase(1)
	if r.Cause != "" {
		text += ": " + r.Cause
	}
	if r.Skipped != "" {
		text += "; left out " + r.Skipped
	}
	if r.Rough && r.Code != Coarse {
		text += "; its summary lost detail, so more may fit"
	}
	return text
}
