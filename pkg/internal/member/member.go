// Package member owns one member: its connection, discovery, caches and controllers. Nothing else dials.
package member

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/events"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/tolerate"
)

// Hub is the little that per-member controllers have of the hub. They use it for their own Cluster and
// execution namespace only, so that the same code can run inside a member with no more rights than that.
type Hub struct {
	render.Hub
	// Client reads from Cache, once that has our own writes.
	Client client.Client
	Cache  client.Reader
	// Live bypasses the cache.
	Live   client.Client
	Events *events.Recorder
	Clock  clock.WithTicker
	// Debounce says how long status writes wait.
	Debounce loop.DebounceOptions
	// Deliveries and Reports count the changes that wait in this process's queues, on their way to members and back.
	Deliveries, Reports *loop.Depth
	// Unprojected is the pause that the Member should have. It counts too, as a Member lags behind it and goes before its Works do.
	Unprojected func(context.Context) (*v1alpha1.Pause, error)
	// TemplateDeleted reports whether a Work's template is gone. It is nil in an agent, which is told by an annotation on the Work.
	TemplateDeleted func(context.Context, *workv1alpha1.Work) (bool, error)
	// CutOff reports whether an agent has lost the hub. It is nil in the manager.
	CutOff func() bool
}

// Controller runs for one member until ctx ends.
type Controller func(ctx context.Context, m *Member) error

// Member is safe for concurrent use.
type Member struct {
	Name     string
	Settings Settings
	Hub      Hub
	Clock    clock.WithTicker
	// Debounce says how long status writes wait.
	Debounce loop.DebounceOptions
	// Deliveries counts the changed Works that wait to be applied in the member.
	Deliveries loop.Depth

	Client   *kubernetes.Clientset
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	// Events records in the member. Most members never need it, so it is made on first use.
	Events  func() *events.Recorder
	Catalog *catalog.Catalog
	Rules   *rulebook.Registry
	// Objects holds only what some hub has delivered.
	Objects *mirror.Mirror
	// Claims holds every PersistentVolumeClaim, from the first call of ListClaims.
	Claims *mirror.Mirror
	// Nodes and Pods are stripped to what controllers read.
	Nodes, Pods toolscache.SharedIndexInformer
	// NodesForbidden and PodsForbidden report whether the member refuses to list them.
	NodesForbidden, PodsForbidden func() bool
	// Outcomes is how delivery went, by Work name.
	Outcomes ledger.Map[string, Outcome]
	// Pending says, by Work name, which taint keeps its Pods Pending. It is empty once none does.
	Pending ledger.Map[string, string]
	// Offers, under the member's name, changes whenever workloads may need other tolerations.
	Offers ledger.Map[string, []Offer]
	// Tolerated is what those did to each workload.
	Tolerated ledger.Map[names.Ref, tolerate.Result]
	// Held is what a pause keeps from being written, other than for Works: under HeldNodes, and each workload's key.
	Held ledger.Map[string, []v1alpha1.HeldChange]

	config   *rest.Config
	token    tokenState
	pause    pauseState
	deleted  ledger.Map[names.Ref, *mirror.Object]
	taints   taintCount
	hangUp   func()
	lifetime context.Context
	stop     context.CancelFunc
	done     chan struct{}

	mu       sync.Mutex
	online   bool
	onOnline []func()

	onWork       ledger.Listeners[WorkEvent]
	onProjection ledger.Listeners[ProjectionEvent]
}

// New returns a Member that lives until ctx ends or it is stopped. It does not dial.
func New(ctx context.Context, name string, settings Settings, hub Hub) (*Member, error) {
	config, hangUp := settings.Config()
	hub.TakeOver = settings.TakeOver
	m := &Member{Name: name, Settings: settings, Hub: hub, Clock: hub.Clock, Debounce: hub.Debounce, hangUp: hangUp, done: make(chan struct{})}
	m.taints.nodes = map[corev1.Taint]int{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gate{m, next} })
	m.config, m.token.current = rest.CopyConfig(config), settings.Token
	if settings.Own == nil && config.BearerToken != "" {
		config.BearerToken = ""
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearer{m, next} })
	}
	err := m.connect(config)
	if err == nil {
		m.Nodes, m.Pods = nodeInformer(m.Client), podInformer(m.Client)
		m.NodesForbidden, m.PodsForbidden = Forbidden(m.Nodes), Forbidden(m.Pods)
		m.taints.counted, err = onChange(m.Nodes, m.taints.note)
	}
	if err != nil {
		return nil, fmt.Errorf("making clients for %s: %w", name, err)
	}
	ctx, m.stop = context.WithCancel(log.IntoContext(ctx, log.FromContext(ctx).WithValues("member", name)))
	m.lifetime = ctx
	m.Catalog = catalog.New(m.Client.DiscoveryClient)
	m.Rules = rulebook.OfMember(hub.Cache, client.ObjectKey{Namespace: names.ExecutionNamespace(name), Name: name})
	m.OnProjection(func(e ProjectionEvent) {
		if e.Edited() {
			m.Rules.Recheck(ctx)
			m.Pause()
		}
	})
	m.Objects = mirror.New(ctx, m.Dynamic, names.ManagedLabel+"=true")
	m.Claims = mirror.New(ctx, m.Dynamic, "")
	m.Objects.Listen(func(change mirror.Change) { m.rememberDeleted(ctx, change) })
	m.Events = sync.OnceValue(func() *events.Recorder { return events.New(ctx, m.Client.CoreV1(), runtime.NewScheme()) })
	m.OnOnline(sync.OnceFunc(func() {
		go m.Nodes.RunWithContext(ctx)
		go m.Pods.RunWithContext(ctx)
	}))
	return m, nil
}

// Start runs the controllers, and returns at once.
func (m *Member) Start(controllers []Controller) {
	group, ctx := errgroup.WithContext(m.lifetime)
	for _, controller := range controllers {
		group.Go(func() error { return controller(ctx, m) })
	}
	go func() {
		defer close(m.done)
		if err := group.Wait(); err != nil {
			log.FromContext(ctx).Error(err, "A controller stopped, so the member will be started again")
		}
		m.stop()
		m.hangUp()
	}()
}

func (m *Member) connect(config *rest.Config) error {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	typed := rest.CopyConfig(config)
	typed.ContentType = runtime.ContentTypeProtobuf
	if m.Client, err = kubernetes.NewForConfigAndClient(typed, httpClient); err != nil {
		return err
	}
	if m.Metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return err
	}
	m.Dynamic, err = dynamic.NewForConfigAndClient(config, httpClient)
	return err
}

// Stop returns once every controller has.
func (m *Member) Stop() {
	m.stop()
	<-m.done
}

// Stopped reports whether the controllers have ended.
func (m *Member) Stopped() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

// Cluster reads the member's Cluster.
func (m *Member) Cluster(ctx context.Context, options ...client.GetOption) (*clusterv1alpha1.Cluster, error) {
	var cluster clusterv1alpha1.Cluster
	return &cluster, m.Hub.Client.Get(ctx, client.ObjectKey{Name: m.Name}, &cluster, options...)
}

// Online reports whether the last probe succeeded. Unlike the Ready condition, it follows at once.
func (m *Member) Online() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.online
}

// OnOnline calls listener, which must not block, each time the member comes online, and now if it is.
func (m *Member) OnOnline(listener func()) {
	m.mu.Lock()
	m.onOnline = append(m.onOnline, listener)
	online := m.online
	m.mu.Unlock()
	if online {
		listener()
	}
}

// CutOff reports whether the hub is out of reach, so that Hub shows what was last known. Nothing is deleted meanwhile.
func (m *Member) CutOff() bool { return m.Hub.CutOff != nil && m.Hub.CutOff() }

// HubReturned has the controllers look at everything again, as when the member comes online.
func (m *Member) HubReturned() {
	m.mu.Lock()
	online, listeners := m.online, m.onOnline
	m.mu.Unlock()
	if online {
		for _, listener := range listeners {
			listener()
		}
	}
}

// SetOnline records a probe.
func (m *Member) SetOnline(online bool) {
	m.mu.Lock()
	was, listeners := m.online, m.onOnline
	m.online = online
	m.mu.Unlock()
	if !online {
		// Frees workers and watches that wait on a dead connection.
		m.hangUp()
	} else if !was {
		for _, listener := range listeners {
			listener()
		}
	}
}
