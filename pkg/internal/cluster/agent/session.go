package agent

import (
	"context"
	"errors"
	"net/http"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
)

// session lasts for as long as the agent has rights on the hub, whether or not the hub can be reached.
type session struct {
	*Agent
	hub *connection
	// reach is up while the hub answers. link, which the controllers use, is up once the hub's manager has answered too.
	reach, link  *link
	cache        cache.Cache
	cached, live client.Client
	outbox       outbox
	events       *events.Recorder
	// changed signals an edit of the Cluster or the Member.
	changed    chan struct{}
	supervisor member.Supervisor
}

func (a *Agent) session(ctx context.Context) error {
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	defer c.disconnect()
	defer a.ready.Store(false)
	checkNow := make(chan struct{}, 1)
	s := &session{Agent: a, hub: c, reach: newLink(c.transport, checkNow, true), link: newLink(c.transport, checkNow, false), outbox: make(outbox, outboxSize), changed: make(chan struct{}, 1)}
	s.supervisor.Controllers = a.Controllers
	s.events = events.Divert(hub.Scheme, s.outbox.add)
	if err := s.watch(ctx); err != nil {
		return err
	}
	return loop.Together(s.cache.Start, s.heartbeat, s.openLinkAfterGreeting, s.renewCertificates, s.sendEvents, s.supervise)(ctx)
}

func (s *session) watch(ctx context.Context) (err error) {
	s.cache, err = cache.New(s.hub.config, cache.Options{
		HTTPClient: &http.Client{Transport: retryingTransport{works: s.link, others: s.reach, clock: s.Clock}}, Scheme: hub.Scheme, Mapper: hubKinds(),
		DefaultTransform: cache.TransformStripManagedFields(), SyncPeriod: new(time.Duration(0)), ReaderFailOnMissingInformer: true,
		DefaultNamespaces: map[string]cache.Config{names.ExecutionNamespace(s.Cluster): {}},
		ByObject:          map[client.Object]cache.ByObject{&clusterv1alpha1.Cluster{}: {Field: fields.OneTermEqualSelector("metadata.name", s.Cluster)}},
	})
	if err != nil {
		return err
	}
	var cachedErr, liveErr error
	s.cached, cachedErr = s.hub.newClient(&http.Client{Transport: s.link}, &client.CacheOptions{Reader: s.cache})
	s.live, liveErr = s.hub.newClient(&http.Client{Transport: s.link}, nil)
	return errors.Join(cachedErr, liveErr, s.supervisor.Watch(ctx, s.cache),
		loop.WatchEdits(ctx, s.cache, &clusterv1alpha1.Cluster{}, func(loop.Event[*clusterv1alpha1.Cluster]) { signal(s.changed) }),
		loop.WatchEdits(ctx, s.cache, &v1alpha1.Member{}, func(member.ObjectEvent) { signal(s.changed) }))
}

// supervise keeps the member's controllers running, as the manager does for a push member.
func (s *session) supervise(ctx context.Context) error {
	defer s.supervisor.Stop(s.Cluster)
	for s.cache.WaitForCacheSync(ctx) && ctx.Err() == nil {
		if err := s.reconcile(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-s.changed:
		case <-s.Clock.After(30 * time.Second):
		}
	}
	return nil
}

func (s *session) reconcile(ctx context.Context) error {
	cluster := &clusterv1alpha1.Cluster{}
	var memberObject v1alpha1.Member
	if err := errors.Join(client.IgnoreNotFound(s.cache.Get(ctx, client.ObjectKey{Name: s.Cluster}, cluster)),
		client.IgnoreNotFound(s.cache.Get(ctx, s.memberObjectKey(), &memberObject))); err != nil {
		return err
	}
	if err := s.mayServe(cluster); err != nil {
		return err
	}
	hubID := memberObject.Annotations[v1alpha1.HubAnnotation]
	settings := member.Settings{Own: s.Member, Endpoint: s.Member.Host, TakeOver: cluster.Annotations[v1alpha1.TakeOverAnnotation]}
	if hubID == "" {
		s.supervisor.Stop(s.Cluster)
		return nil // The manager is making the Member anew.
	}
	started, err := s.supervisor.Ensure(ctx, s.Cluster, settings, member.Hub{
		Hub: ownership.Hub{ID: hubID}, Client: lastKnown{s.cached, s}, Cache: s.cache, Live: s.live, Events: s.events,
		Clock: s.Clock, Debounce: s.Debounce, Deliveries: &loop.Depth{}, Reports: &loop.Depth{}, Reporting: &syncmap.Map[types.UID, string]{},
		Unprojected: s.unprojected, CutOff: s.link.cutOff,
	})
	if started {
		s.ready.Store(true)
		log.FromContext(ctx).Info("Serving", "cluster", s.Cluster, "hub", hubID)
	}
	return err
}

func (s *session) memberObjectKey() client.ObjectKey {
	return client.ObjectKey{Namespace: names.ExecutionNamespace(s.Cluster), Name: s.Cluster}
}

// unprojected returns the Cluster's own pause. A pause of the whole hub reaches an agent only through its Member.
func (s *session) unprojected(ctx context.Context) (*v1alpha1.Pause, error) {
	var cluster clusterv1alpha1.Cluster
	err := s.cache.Get(ctx, client.ObjectKey{Name: s.Cluster}, &cluster, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		return &v1alpha1.Pause{Reason: "it has left the fleet"}, nil
	}
	return pause.Of(&cluster, nil), err
}
