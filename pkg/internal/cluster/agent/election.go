package agent

import (
	"context"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
)

// leads reports whether this process may act for the member.
func (a *Agent) leads() bool {
	term := a.term.Load()
	return !a.LeaderElect || term != nil && (*term).Err() == nil
}

// whileLeading runs serve from when this process gets the leader Lease until another process has it.
// The Lease is in the member, because a Lease on the hub would be lost whenever the hub is.
// A Lease that only expires, as when the member's API server restarts, does not end serve. Ending it would lose the last known state of the hub.
func (a *Agent) whileLeading(ctx context.Context, serve func(context.Context) error) error {
	host, _ := os.Hostname()
	identity := host + "_" + string(uuid.NewUUID())
	elected, lost := make(chan struct{}, 1), make(chan struct{}, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: bootstrap.ObjectName(a.Cluster)},
			Client:    a.memberClient.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) {
				a.term.Store(&term)
				signal(elected)
			},
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != identity && leader != "" {
					signal(lost)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	// The Lease is given up only once serve has returned.
	electionCtx, resign := context.WithCancel(context.WithoutCancel(ctx))
	var electing sync.WaitGroup
	defer electing.Wait()
	defer resign()
	electing.Go(func() {
		for electionCtx.Err() == nil {
			elector.Run(electionCtx)
		}
	})
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-lost:
			a.ready.Store(true)
		case <-elected:
			// Any signal that is still waiting is from before this term.
			select {
			case <-lost:
			default:
			}
			if a.leads() {
				err = serveUntil(ctx, lost, serve)
			}
		}
	}
	return err
}

// serveUntil runs serve until lost is signalled, and then signals lost again for its caller.
func serveUntil(ctx context.Context, lost chan struct{}, serve func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- serve(ctx) }()
	select {
	case err := <-served:
		return err
	case <-lost:
		stop()
		defer signal(lost)
		return <-served
	}
}
