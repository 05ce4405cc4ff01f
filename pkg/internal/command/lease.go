package command

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
)

// Held reports whether someone has a Lease, and has renewed it in time.
func Held(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil &&
		now.Sub(spec.RenewTime.Time) < time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second
}
