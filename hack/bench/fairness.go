package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// fairness times single changes and single status reports while the manager is busy with something else.
func fairness(ctx context.Context, f *fleet) error {
	quiet, err := f.propagated(ctx, "quiet", 10)
	if err != nil {
		return err
	}
	flood, err := f.propagated(ctx, "flood", f.objects)
	if err == nil {
		err = quiet.createAll(ctx)
	}
	if _, settleErr := f.settle(ctx); err != nil || settleErr != nil {
		return errors.Join(err, settleErr)
	}

	var flooded atomic.Bool
	var took time.Duration
	var latencies, lags []time.Duration
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer flooded.Store(true)
		defer func(start time.Time) { took = time.Since(start) }(time.Now())
		return flood.createAll(groupCtx)
	})
	group.Go(func() (err error) {
		latencies, err = quiet.changeWhile(groupCtx, func(int) bool { return !flooded.Load() })
		return err
	})
	group.Go(func() (err error) {
		lags, err = flood.statusLags(groupCtx, &flooded)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	report("a change beside a flood", "%s", describeLatencies(latencies))
	report("status within the flood", "%s", describeLatencies(lags))

	report("the flood took", "%.0f s", took.Seconds())

	if err := failoverInFlood(ctx, f); err != nil {
		return err
	}
	if _, err := f.settle(ctx); err != nil {
		return err
	}
	hanging, err := f.joinStandIns(ctx, 1, 3, 0)
	if err != nil {
		return err
	}
	if _, err := f.settle(ctx); err != nil {
		return err
	}
	hanging[0].hangs.Store(true)
	if latencies, err = quiet.changeWhile(ctx, func(made int) bool { return made < 100 }); err != nil {
		return err
	}
	report("a change beside a hanging member", "%s", describeLatencies(latencies))
	return nil
}

// statusLags has the members report one Deployment after another as ready, once they have it, and times each total's arrival on the hub.
func (w *workload) statusLags(ctx context.Context, enough *atomic.Bool) (lags []time.Duration, err error) {
	var reported []time.Time
	for len(reported) == 0 || len(reported) < w.size && !enough.Load() {
		name := nameOf(len(reported))
		if err := w.awaitMembers(ctx, func(held map[string]sighting) bool { return held[name].image != "" }); err != nil {
			return nil, err
		}
		reported = append(reported, time.Now())
		if err := errors.Join(w.reportReady(ctx, name, replicasEach), pass(ctx, 5*time.Second)); err != nil {
			return nil, err
		}
	}
	for i, at := range reported {
		lag, lagErr := w.lagSince(ctx, at, nameOf(i), replicasEach)
		lags, err = append(lags, lag), errors.Join(err, lagErr)
	}
	return lags, err
}
