package diagnosis

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

const (
	// SettleTime is how long a finding must last before it is reported, so that a passing trouble costs the hub no write.
	SettleTime = 5 * time.Second
	// refreshTime takes its place for a message in which only numbers have changed.
	refreshTime = 10 * time.Minute
)

const mayNotReadEvents = "Navarch may not list and watch events in the member, which would say why: run `navarch join --rbac` again, or add that to its role"

// Subject is a copy whose cause is wanted.
type Subject struct {
	Ref names.Ref
	UID types.UID
	// LacksPods is set if its controller has not created all of its Pods.
	LacksPods bool
	// Batch is set if its Pods need never become ready.
	Batch bool
}

// Evidence is what a member shows of a Subject.
type Evidence struct {
	Pods []*Trouble
	// Warnings returns those about an object. It is called only if they may explain something, as they cost a watch.
	Warnings func(names.Ref) (warnings []*Warning, forbidden bool)
	Now      time.Time
}

// Find returns the most telling causes, sorted. Unless recheck is zero, the answer may change at that time with the same evidence.
func Find(subject Subject, evidence Evidence) (causes []interpreter.Cause, recheck time.Time) {
	var blind bool
	warned := func(about names.Ref, uid types.UID) (latest []interpreter.Cause) {
		warnings, forbidden := evidence.Warnings(about)
		blind = blind || forbidden
		return latestOf(warnings, uid)
	}
	var failures, overdue []interpreter.Cause
	for _, pod := range newest(evidence.Pods) {
		var found []interpreter.Cause
		for _, claim := range pod.claims {
			found = append(found, warned(names.NewRef(interpreter.PersistentVolumeClaim, subject.Ref.Namespace, claim), "")...)
		}
		if pod.Cause.Reason == reasonCreating {
			found = warned(names.NewRef(interpreter.Pod, subject.Ref.Namespace, pod.name), pod.uid)
		}
		switch {
		case len(found) > 0:
			failures = append(failures, found...)
		case pod.Due.IsZero():
			failures = append(failures, pod.Cause)
		case subject.Batch && !slices.Contains([]string{reasonCreating, reasonNotScheduled, corev1.PodReasonSchedulingGated}, pod.Cause.Reason):
		case pod.Due.After(evidence.Now):
			if recheck.IsZero() || pod.Due.Before(recheck) {
				recheck = pod.Due
			}
		case blind && pod.Cause.Reason == reasonCreating:
			overdue = append(overdue, interpreter.NewCause(reasonCreating, pod.Cause.Message+"; "+mayNotReadEvents))
		default:
			overdue = append(overdue, pod.Cause)
		}
	}
	// While a Pod is starting, a refusal may be over: its event stays for an hour, and a StatefulSet creates one Pod at a time.
	if subject.LacksPods && len(evidence.Pods) == 0 || subject.Ref.GroupKind() == interpreter.PersistentVolumeClaim {
		if failures = warned(subject.Ref, subject.UID); blind && subject.LacksPods {
			failures = append(failures, interpreter.NewCause("PodsMissing", "its controller has not created all of its Pods; "+mayNotReadEvents))
		}
	}
	if causes = failures; len(causes) == 0 {
		causes = overdue
	}
	slices.SortFunc(causes, func(a, b interpreter.Cause) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(causes), recheck
}

// newest keeps the Pods of the newest revision that has trouble, since an edit may already have mended the trouble of older ones.
func newest(pods []*Trouble) []*Trouble {
	if len(pods) == 0 {
		return nil
	}
	latest := slices.MaxFunc(pods, func(a, b *Trouble) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.revision, b.revision))
	})
	return slices.DeleteFunc(slices.Clone(pods), func(pod *Trouble) bool { return pod.revision != latest.revision })
}

// latestOf returns the causes of the last warnings about the object with a UID, which may be unknown.
// Warnings that are repeated in turn, as for two volumes, all count.
func latestOf(warnings []*Warning, uid types.UID) (causes []interpreter.Cause) {
	warnings = slices.DeleteFunc(slices.Clone(warnings), func(w *Warning) bool { return uid != "" && w.uid != "" && w.uid != uid })
	slices.SortFunc(warnings, func(a, b *Warning) int { return b.last.Compare(a.last) })
	for _, w := range warnings {
		if warnings[0].last.Sub(w.last) < slowAfter {
			causes = append(causes, w.Cause)
		}
	}
	return causes
}

var numbers = regexp.MustCompile(`\S*\d\S*`)

// Next returns the cause to report in place of the reported one, and for how long the two must have differed first.
func Next(reported interpreter.Cause, found []interpreter.Cause) (next interpreter.Cause, after time.Duration) {
	if len(found) == 0 {
		return interpreter.Cause{}, SettleTime
	}
	next, after = found[0], SettleTime
	for _, cause := range found {
		switch {
		case cause.Reason != reported.Reason:
		// Between two tries, a kubelet may not repeat the registry's answer.
		case cause == reported, cause.Reason == reasonImagePull && strings.HasPrefix(reported.Message, cause.Message):
			return reported, 0
		// These messages count Nodes or the use of a quota.
		case (cause.Reason == corev1.PodReasonUnschedulable || cause.Reason == interpreter.ReasonFailedCreate) &&
			numbers.ReplaceAllString(cause.Message, "") == numbers.ReplaceAllString(reported.Message, ""):
			next, after = cause, refreshTime
		}
	}
	return next, after
}
