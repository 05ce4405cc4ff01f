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

// leads reports whether this process may speak for the member.
func (a *Agent) leads() bool {
	term := a.term.Load()
	return !a.LeaderElect || term != nil && (*term).Err() == nil
}

// whileLeading serves from when this process gets a Lease in the member until another has it. One on the hub would be lost with the hub.
// A Lease that merely lapses, as when the member's API server restarts, does not end serve, which holds what was last known of the hub.
func (a *Agent) whileLeading(ctx context.Context, serve func(context.Context) error) error {
	host, _ := os.Hostname()
	identity := host + "_" + string(uuid.NewUUID())
	elected, ousted := make(chan struct{}, 1), make(chan struct{}, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: enrol.ObjectName(a.Cluster)},
			Client:    a.home.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) {
				a.term.Store(&term)
				poke(elected)
			},
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != identity && leader != "" {
					poke(ousted)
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
		for standing.Err() == nil {
			elector.Run(standing)
		}
	}()
	defer func() {
		resign()
		<-resigned
	}()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-ousted:
			a.ready.Store(true)
		case <-elected:
			// Any signal that is still waiting is from before this term.
			select {
			case <-ousted:
			default:
			}
			if a.leads() {
				err = serveUntil(ctx, ousted, serve)
			}
		}
	}
	return err
}

// serveUntil passes the signal on, once serve has returned.
func serveUntil(ctx context.Context, ousted chan struct{}, serve func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() { served <- serve(ctx) }()
	select {
	case err := <-served:
		return err
	case <-ousted:
		stop()
		defer poke(ousted)
		return <-served
	}
}
