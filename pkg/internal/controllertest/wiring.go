package controllertest

import (
	"context"
	"sync"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/memberconfig"
	"github.com/navarch-io/navarch/pkg/internal/cluster/controller/pushmember"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/test/harness"
)

// process is a group of goroutines that stop together.
type process struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// run calls work in the background, and fails the spec if work returns an error before it is stopped.
func (p *process) run(work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(p.ctx)
	done := make(chan struct{})
	p.running.Go(func() {
		defer close(done)
		defer ginkgo.GinkgoRecover()
		if err := work(ctx); ctx.Err() == nil {
			Expect(err).NotTo(HaveOccurred())
		}
	})
	return func() {
		cancel()
		<-done
	}
}

func (p *process) stop() {
	if p != nil {
		p.cancel()
		p.running.Wait()
	}
}

// Restart acts as a restart of the manager. It stops every controller, and replaces View, Templates and Kinds with ones that have new caches.
func (e *Env) Restart(ctx context.Context) {
	ginkgo.GinkgoHelper()
	e.process.stop()
	lifetime, cancel := context.WithCancel(log.IntoContext(context.Background(), ginkgo.GinkgoLogr))
	e.process = &process{ctx: lifetime, cancel: cancel}

	connection, err := hub.Connect(lifetime, e.Hub.Config, servers.identity, e.Clock)
	Expect(err).NotTo(HaveOccurred())
	e.View, e.Events, e.Kinds, e.Templates = connection.View, connection.Events, connection.Kinds, connection.Templates

	e.process.run(connection.Start)
	Expect(e.View.Cache.WaitForCacheSync(ctx)).To(BeTrue())
	Expect(e.Kinds.Refresh(ctx, 0)).Error().NotTo(HaveOccurred())
	e.Run(&templates.Follower{Templates: e.Templates, Informers: e.View.Cache})
}

// Run runs hub controllers until the spec ends or calls stop. Pass controllers that depend on each other in one call.
func (e *Env) Run(controllers ...loop.Controller) (stop func()) {
	return e.process.run(func(ctx context.Context) error { return loop.RunAll(ctx, controllers...) })
}

// RunMember runs per-member controllers for the server that Member returns, and returns once that member is online.
// As in the manager, the fleet controller starts them, and the memberconfig controller writes the Member object.
func (e *Env) RunMember(ctx context.Context, controllers ...member.Controller) *member.Member {
	ginkgo.GinkgoHelper()
	name := e.Member(ctx).Name
	online := make(chan *member.Member, 1)
	// This takes the place of the health controller.
	goOnline := func(ctx context.Context, m *member.Member) error {
		if _, err := m.Catalog.Refresh(ctx, 0); err != nil {
			return err
		}
		m.SetOnline(true)
		select {
		case online <- m:
		default:
		}
		<-ctx.Done()
		return nil
	}
	e.Run(&memberconfig.Controller{Hub: e.View}, &pushmember.Controller{Hub: e.View, Events: e.Events, Templates: e.Templates, Controllers: append(controllers, goOnline)})
	var m *member.Member
	Eventually(ctx, online).Should(Receive(&m))
	harness.Await[v1alpha1.Member](ctx, e.Hub, names.ExecutionNamespace(name), name)
	return m
}
