package aggregate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

type jobMember = member[batchv1.JobStatus]

// job follows the API server's rules for a Job's status. Counters never fall, and startTime is written once. Complete needs
// SuccessCriteriaMet, Failed needs FailureTarget, and neither allows active Pods. The status of a finished Job never changes.
func job(template *batchv1.Job, before batchv1.JobStatus, members []jobMember, totals Totals) batchv1.JobStatus {
	if jobHas(before, batchv1.JobComplete) || jobHas(before, batchv1.JobFailed) {
		return before
	}
	now := metav1.NewTime(totals.Now)
	status := batchv1.JobStatus{StartTime: before.StartTime}
	var ready int32
	var failedIn []string
	var earliest, latest *metav1.Time
	// Every copy of an Indexed Job counts from index 0, so its members' successes overlap.
	overlapping := !totals.Duplicated && ptr.Deref(template.Spec.CompletionMode, "") == batchv1.IndexedCompletion
	var targets int
	var mostSucceeded int32
	var unplaced int32
	if record := totals.Completions; record != nil {
		status.Succeeded, unplaced = record.Departed, record.Unplaced
	}
	for _, m := range members {
		if m.Target {
			targets++
		}
		mostSucceeded = max(mostSucceeded, m.Status.Succeeded)
		status.Active += m.Status.Active
		// The successes of a copy that is being removed are already counted in Completions.Departed.
		if m.Target || totals.Completions == nil {
			status.Succeeded += m.Status.Succeeded
		}
		status.Failed += m.Status.Failed
		ready += ptr.Deref(m.Status.Ready, 0)
		if jobHas(m.Status, batchv1.JobFailed) {
			failedIn = append(failedIn, m.Cluster)
		}
		if start := m.Status.StartTime; start != nil && (earliest == nil || start.Before(earliest)) {
			earliest = start
		}
		latest = later(latest, m.Status.CompletionTime)
	}
	if overlapping {
		status.Succeeded = mostSucceeded
	}
	status.Succeeded, status.Failed = max(status.Succeeded, before.Succeeded), max(status.Failed, before.Failed)
	if ready > 0 {
		status.Ready = new(min(ready, status.Active))
	}
	every := func(pass func(jobMember) bool) bool { return targets > 0 && everyTarget(members, pass) }
	if status.StartTime == nil && every(func(m jobMember) bool { return m.Status.StartTime != nil }) {
		status.StartTime = earliest
	}

	set := func(kind batchv1.JobConditionType, reason, message string) {
		condition := batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastProbeTime: now, LastTransitionTime: now,
		}
		if i := slices.IndexFunc(before.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }); i >= 0 {
			condition.LastProbeTime, condition.LastTransitionTime = before.Conditions[i].LastProbeTime, before.Conditions[i].LastTransitionTime
		}
		status.Conditions = append(status.Conditions, condition)
	}
	// A member that refused the Job will never finish it, but an unreachable member may still be running it.
	over := func(m jobMember) bool {
		return jobHas(m.Status, batchv1.JobComplete) || jobHas(m.Status, batchv1.JobFailed) || !m.Present && !m.Unknown && !m.Awaited
	}
	allDeparted := totals.Completions != nil && targets == 0 && !totals.Completions.Failed
	complete := status.Active == 0 && unplaced == 0 && (allDeparted || every(func(m jobMember) bool { return jobHas(m.Status, batchv1.JobComplete) }))
	var shortfall string
	switch wanted, needsAll := ptr.Deref(template.Spec.Completions, 0), template.Spec.SuccessPolicy == nil; {
	case overlapping && (needsAll || targets > 1) && mostSucceeded < wanted:
		shortfall = fmt.Sprintf("Only %d of %d indexes have run, as each of its members counted from 0: create the Job again, and it goes whole to one member", mostSucceeded, wanted)
	case !totals.Duplicated && needsAll && status.Succeeded < wanted:
		shortfall = fmt.Sprintf("Only %d of %d completions are known: a member left with its share", status.Succeeded, wanted)
	}
	switch {
	case complete && shortfall != "":
		set(batchv1.JobFailureTarget, "JobFailed", shortfall)
		set(batchv1.JobFailed, "JobFailed", shortfall)
		status.StartTime = cmp.Or(status.StartTime, earliest, &now)
	case len(failedIn) > 0 || jobHas(before, batchv1.JobFailureTarget):
		message := "Job failed in " + strings.Join(failedIn, ", ")
		if i := slices.IndexFunc(before.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailureTarget }); len(failedIn) == 0 {
			message = before.Conditions[i].Message
		}
		set(batchv1.JobFailureTarget, "JobFailed", message)
		if status.Active == 0 && everyTarget(members, over) {
			set(batchv1.JobFailed, "JobFailed", message)
			status.StartTime = cmp.Or(status.StartTime, earliest, &now)
		}
	case complete:
		set(batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached, "Job completed in every member")
		set(batchv1.JobComplete, "Completed", "Job completed in every member")
		status.StartTime = cmp.Or(status.StartTime, earliest, &now)
		// Members' clocks differ, and a Job may not end before it starts.
		status.CompletionTime = later(cmp.Or(latest, &now), status.StartTime)
	case every(func(m jobMember) bool { return jobHas(m.Status, batchv1.JobSuspended) }):
		set(batchv1.JobSuspended, "JobSuspended", "Job suspended in every member")
	}
	return status
}

func jobHas(status batchv1.JobStatus, kind batchv1.JobConditionType) bool {
	return slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

func cronJob(_ *batchv1.CronJob, before batchv1.CronJobStatus, members []member[batchv1.CronJobStatus], _ Totals) batchv1.CronJobStatus {
	// The stored times are kept, so that they do not go back when a member becomes unreachable.
	status := batchv1.CronJobStatus{LastScheduleTime: before.LastScheduleTime, LastSuccessfulTime: before.LastSuccessfulTime}
	for _, m := range members {
		status.Active = append(status.Active, m.Status.Active...)
		status.LastScheduleTime = later(status.LastScheduleTime, m.Status.LastScheduleTime)
		status.LastSuccessfulTime = later(status.LastSuccessfulTime, m.Status.LastSuccessfulTime)
	}
	return status
}

func later(a, b *metav1.Time) *metav1.Time {
	if a == nil || b != nil && a.Before(b) {
		return b
	}
	return a
}
