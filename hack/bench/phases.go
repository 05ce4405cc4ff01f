package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// floorSize keeps the floor quick. It is scaled to the number of objects.
const floorSize = 1000

// phases takes Deployments through their life: create, status, idle, update and delete.
func phases(ctx context.Context, f *fleet) error {
	var floors []time.Duration
	for i := range 3 {
		took, err := f.floor(ctx, fmt.Sprint("floor-", i))
		if err != nil {
			return err
		}
		floors = append(floors, took)
	}
	floor := quantile(floors, 0.5).Seconds()
	report("floor", "%.1f s (%v to %v)", floor, quantile(floors, 0), quantile(floors, 1))
	phase := func(name string, ownWrites int, run func() error) error {
		c, err := f.measure(ctx, name, run)
		if err != nil {
			return err
		}
		c.writes["deployments"] -= float64(ownWrites)
		if c.writes["deployments"] == 0 {
			delete(c.writes, "deployments")
		}
		report(name, "%.1f s, %.2f times the floor; quiet after %.0f s", c.took.Seconds(), c.took.Seconds()/floor, c.quiet.Seconds())
		report("  manager CPU", "%.1f s, %.2f times the floor", c.cpuSeconds, c.cpuSeconds/floor)
		report("  hub writes per object", "%s", c.writes.per(f.objects))
		return nil
	}

	w, err := f.propagated(ctx, "phases", f.objects)
	if err != nil {
		return err
	}
	if err := phase("create", f.objects, func() error { return w.createAll(ctx) }); err != nil {
		return err
	}
	err = phase("status", 0, func() error {
		if err := w.each(func(name string) error { return w.reportReady(ctx, name, replicasEach) }); err != nil {
			return err
		}
		return w.awaitTotals(ctx, len(f.members))
	})
	if err != nil {
		return err
	}
	if _, err := f.idle(ctx); err != nil {
		return err
	}
	latencies, changeErr := w.changeWhile(ctx, func(made int) bool { return made < 100 })
	used, usageErr := f.usage(ctx)
	if err := errors.Join(changeErr, usageErr); err != nil {
		return err
	}
	report("update", "%s", describeLatencies(latencies))
	report("resident", "%s", used.memory())
	return phase("delete", f.objects, func() error {
		if err := w.each(func(name string) error {
			return f.hub.AppsV1().Deployments(w.namespace).Delete(ctx, name, metav1.DeleteOptions{})
		}); err != nil {
			return err
		}
		return w.awaitCount(ctx, 0)
	})
}

// floor times writing each Deployment straight to the hub and to every member, with no policy.
func (f *fleet) floor(ctx context.Context, namespace string) (time.Duration, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w, err := f.newWorkload(ctx, namespace, min(f.objects, floorSize))
	if err != nil {
		return 0, err
	}
	everywhere := append([]*cluster{f.hub}, f.members...)
	start := time.Now()
	err = w.each(func(name string) (err error) {
		for _, c := range everywhere {
			err = errors.Join(err, w.create(ctx, c, name))
		}
		return err
	})
	if err == nil {
		err = w.awaitCount(ctx, w.size)
	}
	took := time.Since(start) * time.Duration(f.objects) / time.Duration(w.size)
	for _, c := range everywhere {
		err = errors.Join(err, c.AppsV1().Deployments(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	_, settleErr := f.settle(ctx)
	return took, errors.Join(err, settleErr)
}

// idle reports what the manager does when nothing changes, and returns what it holds afterwards.
func (f *fleet) idle(ctx context.Context) (usage, error) {
	const interval = 20 * time.Second
	var before writes
	c, err := f.measure(ctx, "idle", func() (err error) {
		before, err = f.memberWrites(ctx)
		return errors.Join(err, pass(ctx, interval))
	})
	after, membersErr := f.memberWrites(ctx)
	if err = errors.Join(err, membersErr); err != nil {
		return usage{}, err
	}
	report(fmt.Sprint("idle for ", interval), "hub writes %s, writes to real members %s, manager CPU %.2f s", c.writes.per(1), after.since(before).per(1), c.cpuSeconds)
	return f.usage(ctx)
}
