package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	checkEvery = 15 * time.Second
	// roundLimit is far more than the largest database takes.
	roundLimit = 30 * time.Minute
)

// Schedule says when a member is looked after. A period of 0 means never.
type Schedule struct {
	SnapshotEvery, DefragmentEvery time.Duration
	// Keep is how many snapshots stay.
	Keep int
	// Index is the member's place among Members.
	Index, Members int
}

// period numbers this member's defragmentation periods by wall-clock time, so that restarts do not postpone them. A member serves no requests
// while it defragments, so the members' periods are offset from each other.
func (s Schedule) period(now time.Time) int64 {
	if s.DefragmentEvery <= 0 {
		return 0
	}
	offset := s.DefragmentEvery / time.Duration(s.Members) * time.Duration(s.Index)
	return now.Add(-offset).UnixNano() / int64(s.DefragmentEvery)
}

// retryFull is how often a full member is defragmented although it reports no free space. Without writes, that figure can stay out of date.
const retryFull = 10 * time.Minute

// Upkeep takes a member's snapshots and defragments it.
type Upkeep struct {
	member                     Member
	snapshots                  SnapshotDir
	schedule                   Schedule
	period                     int64
	lastDefragmented           time.Time
	lastSnapshot, defragmented prometheus.Gauge
}

// NewUpkeep returns an Upkeep whose first defragmentation is at the start of the member's next period.
func NewUpkeep(member Member, snapshots SnapshotDir, schedule Schedule, metrics prometheus.Registerer) *Upkeep {
	gauge := func(name, help string) prometheus.Gauge {
		return promauto.With(metrics).NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &Upkeep{
		member: member, snapshots: snapshots, schedule: schedule, period: schedule.period(time.Now()),
		lastSnapshot: gauge("navarch_etcd_snapshot_timestamp_seconds", "When the member's newest snapshot was taken; 0 if it has none."),
		defragmented: gauge("navarch_etcd_defragmentation_timestamp_seconds", "When the member was last defragmented; 0 if not since this process started."),
	}
}

// Run goes on until the context ends.
func (u *Upkeep) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(checkEvery):
		}
		if err := u.Round(ctx, time.Now()); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot take a snapshot of etcd or defragment it, and will keep trying")
		}
	}
}

// Round does what is due.
func (u *Upkeep) Round(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	return errors.Join(u.defragment(ctx, now), u.snapshot(ctx, now))
}

// defragment also runs outside the schedule if the member has reached its quota, because etcd accepts no writes until the alarm is cleared.
func (u *Upkeep) defragment(ctx context.Context, now time.Time) error {
	s, err := u.member.status(ctx)
	if err != nil {
		return err
	}
	full := slices.ContainsFunc(s.Errors, func(alarm string) bool {
		return strings.Contains(alarm, "NOSPACE") && strings.Contains(alarm, "memberID:"+s.Header.Member)
	})
	if period := u.schedule.period(now); period != u.period || full && (s.InUse < s.Size/10*9 || now.Sub(u.lastDefragmented) >= retryFull) {
		before := s.Size
		if err := u.member.call(ctx, "maintenance/defragment", object{}, into(&object{})); err != nil {
			return err
		}
		u.period, u.lastDefragmented = period, now
		u.defragmented.Set(float64(now.Unix()))
		if s, err = u.member.status(ctx); err != nil {
			return err
		}
		log.FromContext(ctx).Info("Defragmented", "bytesBefore", before, "bytes", s.Size)
	}
	if !full {
		return nil
	}
	if s.Size > s.Quota/10*9 {
		return fmt.Errorf("etcd holds %d bytes, its quota is %d, and it takes no writes: raise etcd.quotaGiB", s.Size, s.Quota)
	}
	log.FromContext(ctx).Info("Clearing the alarm, because etcd is below its quota again")
	return u.member.call(ctx, "maintenance/alarm", object{"action": "DEACTIVATE", "alarm": "NOSPACE", "memberID": s.Header.Member}, into(&object{}))
}

func (u *Upkeep) snapshot(ctx context.Context, now time.Time) error {
	held, err := u.snapshots.List()
	if err != nil {
		return err
	}
	var newest time.Time
	if len(held) > 0 {
		newest = held[len(held)-1].Taken
		u.lastSnapshot.Set(float64(newest.Unix()))
	}
	if u.schedule.SnapshotEvery <= 0 || now.Sub(newest) < u.schedule.SnapshotEvery {
		return nil
	}
	// A member that is cut off from the others would save stale snapshots that look new.
	if err := u.member.CatchUp(ctx); err != nil {
		return err
	}
	next, err := u.member.Describe(ctx)
	if err != nil {
		return err
	}
	next.Taken = now
	if err := u.snapshots.put(next.Name(), func(to io.Writer) error { return u.member.Dump(ctx, to) }); err != nil {
		if errors.Is(err, syscall.ENOSPC) && len(held) > 1 {
			// Otherwise a full volume would stop snapshots permanently. The next round tries again.
			err = errors.Join(err, os.Remove(u.snapshots.path(held[0].Name())))
		}
		return fmt.Errorf("taking a snapshot: %w", err)
	}
	u.lastSnapshot.Set(float64(now.Unix()))
	log.FromContext(ctx).Info("Took a snapshot", "name", next.Name())
	for _, old := range held[:max(0, len(held)+1-u.schedule.Keep)] {
		err = errors.Join(err, os.Remove(u.snapshots.path(old.Name())))
	}
	return err
}
