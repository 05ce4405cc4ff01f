package agent

import (
	"context"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/navarch-io/navarch/pkg/internal/enrol"
)

// whileLeading serves whenever this process holds a Lease in the member. One on the hub would be lost with the hub.
func (a *Agent) whileLeading(ctx context.Context, serve func(context.Context) error) error {
	for ctx.Err() == nil {
		if err := a.term(ctx, serve); err != nil {
			return err
		}
	}
	return nil
}

func (a *Agent) term(ctx context.Context, serve func(context.Context) error) error {
	host, _ := os.Hostname()
	identity := host + "_" + string(uuid.NewUUID())
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: enrol.ObjectName(a.Cluster)},
			Client:    a.home.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != identity && leader != "" {
					a.ready.Store(true)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	// The Lease is given up only once serve has returned.
	standing, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(standing)
	}()
	defer func() {
		resign()
		<-resigned
	}()
	select {
	case <-ctx.Done():
		return nil
	case leading := <-elected:
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(leading, stop)()
		return serve(ctx)
	}
}
