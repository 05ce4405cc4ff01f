package main

import (
	"context"
	"errors"
	"time"
)

// restart starts the manager again over settled objects.
func restart(ctx context.Context, f *fleet) error {
	w, err := f.propagated(ctx, "settled", f.objects)
	if err != nil {
		return err
	}
	newcomer, err := f.propagated(ctx, "new", 1)
	if err == nil {
		err = w.createAll(ctx)
	}
	if err != nil {
		return err
	}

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

	f.stopManager()
	start := time.Now()
	if err := f.startManager(ctx); err != nil {
		return err
	}
	ready := time.Now()
	if err := newcomer.createAll(ctx); err != nil {
		return err
	}
	report("ready after", "%.1f s", ready.Sub(start).Seconds())
	report("a new object is delivered in", "%.1f s more", time.Since(ready).Seconds())
	return nil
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
