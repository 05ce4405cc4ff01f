// Package fit says how many replicas of a workload a member can take, from its summary alone, and why no more.
//
// The count is one that holds wherever the member's scheduler puts each Pod. So it may be too low, and is never too high.
package fit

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
	// Unmatched is the node selector or affinity.
	Unmatched Code = "Unmatched"
	// Lacks is a resource, or room on a card.
	Lacks Code = "Lacks"
	Quota Code = "Quota"
	// Coarse means that there may be room, but the summary lost the detail that would show it.
	Coarse Code = "Coarse"
	// Stuck is a member that has long been unable to run the replicas that it has.
	Stuck Code = "Stuck"
	// Failed means that the check itself broke. The error is the Cause.
	Failed Code = "Failed"
)

// Result is the whole verdict on one member.
type Result struct {
	// Replicas is how many fit beyond the present share. For two or more components it is 1 if all of them do.
	Replicas int32
	// Code and Reason say why no more do. They are alike for members that are refused alike.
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
	Lacks:      {"lacks", "lack"},
	Quota:      {"lacks quota for", "lack quota for"},
	Coarse:     {"has too coarse a summary to judge", "have too coarse a summary to judge"},
	Stuck:      {"has replicas that stay unschedulable", "have replicas that stay unschedulable"},
	Failed:     {"could not be checked for", "could not be checked for"},
}

// Phrase completes a sentence whose subject is count members.
func (r Result) Phrase(count int) string {
	phrase := phrases[r.Code][min(max(count, 1), 2)-1]
	if r.Reason != "" {
		phrase += " " + r.Reason
	}
	return phrase
}

// String is all that is known of why no more fit.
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
