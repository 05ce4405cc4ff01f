package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// restart starts the manager again over settled objects.
func restart(ctx context.Context, f *fleet) error {
	w, err := f.propagated(ctx, "settled", f.objects)
	if err != nil {
		return err
	}
	var newcomers [2]*workload
	for i := range newcomers {
		newcomers[i], err = f.propagated(ctx, fmt.Sprint("new-", i), 1)
		if err != nil {
			return err
		}
	}
	c, err := f.measure(ctx, "create", func() error { return w.createAll(ctx) })
	if err != nil {
		return err
	}
	report("create", "%.1f s, quiet after %.0f s, manager CPU %.1f s, hub writes per object %s", c.took.Seconds(), c.quiet.Seconds(), c.cpuSeconds, c.writes.per(f.objects))

	hubBefore, hubErr := f.settle(ctx)
	membersBefore, membersErr := f.memberWrites(ctx)
	f.stopManager()
	if err := errors.Join(hubErr, membersErr, f.startManager(ctx), f.awaitRest(ctx)); err != nil {
		return err
	}
	hubAfter, hubErr := f.settle(ctx)
	membersAfter, membersErr := f.memberWrites(ctx)
	used, usageErr := f.usage(ctx)
	if err := errors.Join(hubErr, membersErr, usageErr); err != nil {
		return err
	}
	report("checking every object again", "manager CPU %.1f s, resident %s", used.cpuSeconds, used.memory())
	report("  hub writes", "%s", hubAfter.since(hubBefore).per(1))
	report("  member writes", "%s", membersAfter.since(membersBefore).per(1))

	for i, wholly := range []bool{false, true} {
		if err := newcomers[i].arriveAfterRestart(ctx, wholly); err != nil {
			return err
		}
	}
	return nil
}

// arriveAfterRestart times a new object from when the manager is ready, or from when it also has the lists of templates and of what the members hold.
func (w *workload) arriveAfterRestart(ctx context.Context, listed bool) error {
	w.stopManager()
	start, moment := time.Now(), "ready"
	err := w.startManager(ctx)
	if err == nil && listed {
		moment, err = "all caches filled", w.awaitListed(ctx, w.objects*(1+len(w.members)))
	}
	if err != nil {
		return err
	}
	created, profiled := time.Now(), w.profile(ctx, w.namespace)
	if err := w.createAll(ctx); err != nil {
		return err
	}
	report(moment+" after", "%.1f s", created.Sub(start).Seconds())
	report("  a new object is delivered in", "%.1f s more", time.Since(created).Seconds())
	return profiled()
}

func (f *fleet) awaitListed(ctx context.Context, objects int) error {
	return until(ctx, "the manager's lists", func() (done bool, err error) {
		page, err := fetch(ctx, f.metrics, "/metrics")
		if err != nil {
			return false, err
		}
		err = eachSample(page, "navarch_listed_objects_total", func(_ map[string]string, listed float64) { done = listed >= float64(objects) })
		return done, err
	})
}

// awaitRest waits until the manager has all but stopped using the CPU.
func (f *fleet) awaitRest(ctx context.Context) error {
	const interval = 5 * time.Second
	for last := -interval.Seconds(); ; {
		used, err := f.usage(ctx)
		if err != nil || used.cpuSeconds-last < 0.05*interval.Seconds() {
			return err
		}
		last = used.cpuSeconds
		if err := pass(ctx, interval); err != nil {
			return err
		}
	}
}
