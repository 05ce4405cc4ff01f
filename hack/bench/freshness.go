package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// editedDeployments are spread over the namespaces, and edited in turn.
	editedDeployments = 100
	maxEdits          = 300
	editInterval      = 100 * time.Millisecond
)

// freshness measures the lag from a change of status in the members until the template on the hub shows the new total.
// The Works and the binding are written before the template, so their lag is shorter.
func freshness(ctx context.Context, f *fleet) error {
	for _, namespaces := range []int{1, 20} {
		lags, err := f.lagsOfEdits(ctx, namespaces)
		if err != nil {
			return err
		}
		report(fmt.Sprintf("10 edits a second, %d namespaces", namespaces), "%s", describeLatencies(lags))
	}

	w, err := f.propagated(ctx, "burst", f.objects)
	if err != nil {
		return err
	}
	var lags []time.Duration
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.createAll(groupCtx) })
	group.Go(func() (err error) {
		lags, err = w.lagsOfAll(groupCtx, 1)
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	report("a burst of creates", "%s", describeLatencies(lags))
	if _, err := f.settle(ctx); err != nil {
		return err
	}
	if lags, err = w.lagsOfAll(ctx, 2); err != nil {
		return err
	}
	report("a burst of status changes", "%s", describeLatencies(lags))
	return nil
}

// lagsOfEdits changes an image ten times a second. Once the members have an edit, each reports one more ready replica.
func (f *fleet) lagsOfEdits(ctx context.Context, namespaces int) ([]time.Duration, error) {
	var workloads []*workload
	for i := range namespaces {
		w, err := f.propagated(ctx, fmt.Sprintf("edits-%d-of-%d", i+1, namespaces), editedDeployments/namespaces)
		if err == nil {
			err = w.createAll(ctx)
		}
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, w)
	}
	if _, err := f.settle(ctx); err != nil {
		return nil, err
	}

	lags := make([]time.Duration, min(maxEdits, f.objects))
	ticker := time.NewTicker(editInterval)
	defer ticker.Stop()
	group, ctx := errgroup.WithContext(ctx)
	for i := range lags {
		w, name, ready := workloads[i%namespaces], nameOf(i%editedDeployments/namespaces), 1+i/editedDeployments
		<-ticker.C
		group.Go(func() (err error) {
			if _, err := w.change(ctx, name); err != nil {
				return err
			}
			start := time.Now()
			if err := w.reportReady(ctx, name, ready); err != nil {
				return err
			}
			lags[i], err = w.lagSince(ctx, start, name, ready)
			return err
		})
	}
	return lags, group.Wait()
}

// lagsOfAll has the members report a number of ready replicas for every Deployment, as soon as they all have it.
func (w *workload) lagsOfAll(ctx context.Context, ready int) (lags []time.Duration, err error) {
	var started sync.Map
	err = w.each(func(name string) error {
		if err := w.awaitMembers(ctx, func(held map[string]sighting) bool { return held[name].image != "" }); err != nil {
			return err
		}
		started.Store(name, time.Now())
		return w.reportReady(ctx, name, ready)
	})
	if err != nil {
		return nil, err
	}
	for name, start := range started.Range {
		lag, lagErr := w.lagSince(ctx, start.(time.Time), name.(string), ready)
		lags, err = append(lags, lag), errors.Join(err, lagErr)
	}
	return lags, err
}

// lagSince waits until a template shows that every member has a number of ready replicas, and returns how long after start that was.
func (w *workload) lagSince(ctx context.Context, start time.Time, name string, ready int) (lag time.Duration, err error) {
	err = w.onHub.await(ctx, func(held map[string]sighting) bool {
		lag = held[name].readyAt.Sub(start)
		return int(held[name].ready) >= ready*len(w.members)
	})
	return lag, err
}
