package controllertest

import (
	"context"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/controller/fleet"
	"github.com/navarch-io/navarch/pkg/internal/controller/projection"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/templates"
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

	config := rest.CopyConfig(e.Hub.Config)
	config.UserAgent = names.FieldManager
	connection, err := cluster.New(config, func(o *cluster.Options) {
		o.Scheme, o.Client.Cache = hub.Scheme, &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}
		o.Cache = cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(), SyncPeriod: new(time.Duration(0)),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{names.SystemLabel: "true"})},
				&apiextensionsv1.CustomResourceDefinition{}: {Transform: rulebook.SlimCRD},
			},
		}
	})
	Expect(err).NotTo(HaveOccurred())
	typed := kubernetes.NewForConfigOrDie(config)
	e.View = &hub.View{
		Identity: servers.identity, Client: connection.GetClient(), Cache: connection.GetCache(), Live: harness.Connect("hub", config),
		Events: events.New(lifetime, typed.CoreV1(), hub.Scheme), Rules: rulebook.New(connection.GetCache()), Clock: e.Clock,
	}
	Expect(e.View.Index(ctx)).To(Succeed())
	e.Kinds = catalog.New(typed.DiscoveryClient)
	e.Templates = templates.New(e.Kinds, mirror.New(lifetime, dynamic.NewForConfigOrDie(config), ""))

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
// As in the manager, the fleet controller starts them, and the projection controller writes the Member object.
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
	e.Run(&projection.Controller{Hub: e.View}, &fleet.Controller{Hub: e.View, Templates: e.Templates, Controllers: append(controllers, goOnline)})
	var m *member.Member
	Eventually(ctx, online).Should(Receive(&m))
	harness.Await[v1alpha1.Member](ctx, e.Hub, names.ExecutionNamespace(name), name)
	return m
}
