package view

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// The leader renews its Lease every two seconds. This machine's clock may differ from the leader's, so a Lease that looks overdue
// counts as abandoned only when it has also been seen to stand still.
const (
	overdueAfter = 6 * time.Second
	stillFor     = 3 * time.Second
	// maxSkew is the age at which no second look is needed.
	maxSkew = time.Minute
)

// Heartbeat follows the manager's Lease over repeated readings. The zero value is ready for use.
type Heartbeat struct {
	// renewed is the last time in the Lease, by the leader's clock. seen is when it was first read, by ours.
	renewed, seen time.Time
}

// Warning returns a warning if the manager's Lease exists but no manager holds it. The first call takes a few seconds if that is in doubt.
func (h *Heartbeat) Warning(ctx context.Context, api client.Reader) string {
	var lease coordinationv1.Lease
	if api.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "navarch-manager"}, &lease) != nil {
		return ""
	}
	first := h.seen.IsZero()
	switch {
	case h.stopped(lease.Spec, time.Now()):
		return "no navarch-manager holds the leader's Lease, so this may be out of date"
	case first && time.Since(h.renewed) > overdueAfter && loop.Sleep(ctx, clock.RealClock{}, stillFor):
		return h.Warning(ctx, api)
	}
	return ""
}

func (h *Heartbeat) stopped(lease coordinationv1.LeaseSpec, now time.Time) bool {
	if ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil {
		return true
	}
	if !lease.RenewTime.Time.Equal(h.renewed) {
		h.renewed, h.seen = lease.RenewTime.Time, now
	}
	age, still := now.Sub(h.renewed), now.Sub(h.seen)
	return age > maxSkew || still > overdueAfter || age > overdueAfter && still >= stillFor
}
