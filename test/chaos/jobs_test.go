//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
)

// indexRun is how long a Job's Pod works: long enough for faults and drains to meet a Job that is half done.
const indexRun = 3 * time.Second

// drawForJob deletes a Job, so that a new one follows, or places it anew. It does that only to a Job that has finished,
// since a user who sends a running one elsewhere asks for it to start again.
func (w *workload) drawForJob(a *app, roll int) action {
	if roll < 70 {
		return w.delete(a)
	}
	placed, job := w.place(a), ref{hubName, jobKind, w.namespace, a.name}
	return action{says: placed.says + ", if it has finished", run: func(ctx context.Context, fleet *Testbed) {
		fleet.CatchUp(ctx)
		if fleet.Checker.Now()[job].finished {
			placed.do(ctx, fleet)
		}
	}}
}

// runJob starts a Job, and then ends its indexes in order, as many at a time as it may run.
func (c *retryingCluster) runJob(ctx context.Context, r ref, job *fact, age time.Duration) error {
	if job.finished || job.started && age < indexRun {
		return nil
	}
	now := time.Now().UTC().Format(time.RFC3339)
	status, succeeded := fmt.Sprintf(`"startTime": %q`, now), int32(0)
	if job.started {
		succeeded = min(job.succeeded+job.replicas, job.completions)
		status = fmt.Sprintf(`"succeeded": %d, "completedIndexes": %q`, succeeded, indexesBelow(succeeded))
	}
	status += fmt.Sprintf(`, "active": %d, "ready": %[1]d`, min(job.replicas, job.completions-succeeded))
	if job.started && succeeded == job.completions {
		status += fmt.Sprintf(`, "completionTime": %q, "conditions": [{"type": "SuccessCriteriaMet", "status": "True", "lastTransitionTime": %[1]q},
			{"type": "Complete", "status": "True", "lastTransitionTime": %[1]q}]`, now)
	}
	return c.Status().Patch(ctx, &batchv1.Job{ObjectMeta: r.meta()}, job.patch("", `"status": {`+status+`}`))
}

// indexesBelow is in the form of a Job's completedIndexes.
func indexesBelow(count int32) string {
	switch count {
	case 0:
		return ""
	case 1:
		return "0"
	}
	return fmt.Sprint("0-", count-1)
}

// jobIndex is one index of one life of a Job.
type jobIndex struct {
	template ref
	life     string
	index    int32
}

// judgeIndexes checks a write of a Job's copy.
func (c *Checker) judgeIndexes(r ref, before, after *fact) {
	if before == nil {
		return
	}
	past := momentsSince(c.past[r.in(hubName)], after.content)
	// When a member is unjoined, the progress of its unfinished Jobs is lost.
	lost := func(member string) bool {
		return slices.ContainsFunc(past, func(m moment) bool { return !m.template.finished && slices.Contains(m.unjoined, member) })
	}
	for index := before.succeeded; index < after.succeeded; index++ {
		key := jobIndex{r.in(hubName), after.life, index}
		if kept := slices.DeleteFunc(slices.Clone(c.ended[key]), lost); len(past) > 0 && len(kept) > 0 && !lost(r.cluster) {
			c.violate(r, fmt.Sprintf("%s, as %d had ended in %v", ranTwice, index, kept))
		}
		c.ended[key] = append(c.ended[key], r.cluster)
		c.tally["indexes run"]++
	}
}

// completion compares a Job's result on the hub with the indexes that have run.
func (s *survey) completion(r ref, template *fact) {
	for index := range template.completions {
		if len(s.ended[jobIndex{r, template.life, index}]) == 0 {
			s.note(neverRan, r, "no member has ended index %d", index)
		}
	}
	if !template.finished || template.succeeded != template.completions {
		s.note(wrongTotals, r, "%d of %d have succeeded, and complete is %t", template.succeeded, template.completions, template.finished)
	}
}
