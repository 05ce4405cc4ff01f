package command

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// LeaseHeld reports whether a Lease has a holder and has not expired.
func LeaseHeld(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil &&
		now.Sub(spec.RenewTime.Time) < time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second
}
