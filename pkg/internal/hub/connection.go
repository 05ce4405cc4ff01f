package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// View is what the hub's controllers share: clients, listers, and a clock. It has no behaviour of its own.
type View struct {
	Identity
	// Client reads from Cache, after waiting until that shows this process's writes. See NewClient.
	Client client.Client
	Cache  cache.Cache
	// Live reads from the hub itself, for kinds that are not worth caching.
	Live client.Client

	Bindings        BindingLister
	Policies        PolicyLister
	Overrides       OverrideLister
	RolloutPolicies RolloutPolicyLister
	Works           WorkLister
	Clusters        ClusterLister
	Namespaces      NamespaceReader
	Rules           *registry.Registry

	Clock clock.WithTicker
	// Debounce says how long status writes wait.
	Debounce loop.DebounceOptions
	// Deliveries counts the changes that wait to be placed, rendered or applied. Reports counts the Works whose status waits to be read.
	Deliveries, Reports loop.Depth
	// Reporting has each Work whose status is about to be written, with the resourceVersion that the write will replace.
	Reporting syncmap.Map[types.UID, string]
}

// Connection is the manager's connection to the hub. Its caches sync once Start is called.
type Connection struct {
	cluster.Cluster
	View   *View
	Events *events.Recorder
	// Kinds is empty until its first Refresh.
	Kinds     *discovery.Catalog
	Templates *templates.Templates
	Metadata  metadata.Interface
}

// Connect makes the clients and caches that the hub's controllers need. Events and the watches of templates last until ctx ends.
func Connect(ctx context.Context, config *rest.Config, identity Identity, clock clock.WithTicker) (*Connection, error) {
	// The workers bound the requests in flight, and the hub's priority and fairness rules bound them further.
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent = -1, names.FieldManager
	hub, err := cluster.New(config, func(o *cluster.Options) {
		o.Scheme, o.NewClient = Scheme, NewClient
		// The admission policy for bindings recognises the manager by this option.
		o.Client.FieldOwner = names.FieldManager
		o.Cache = cache.Options{
			DefaultTransform: dynamiccache.Compact,
			SyncPeriod:       new(time.Duration(0)),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{names.SystemLabel: "true"})},
				&apiextensionsv1.CustomResourceDefinition{}: {Transform: registry.SlimCRD},
				&policyv1alpha1.PropagationPolicy{}:         {Transform: keepWriters},
				&policyv1alpha1.ClusterPropagationPolicy{}:  {Transform: keepWriters},
			},
		}
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to the hub: %w", err)
	}
	httpClient, cached := hub.GetHTTPClient(), hub.GetCache()
	live, liveErr := client.New(config, client.Options{Scheme: Scheme, Mapper: hub.GetRESTMapper(), HTTPClient: httpClient})
	typed, typedErr := kubernetes.NewForConfigAndClient(config, httpClient)
	untyped, untypedErr := dynamic.NewForConfigAndClient(config, httpClient)
	partial, partialErr := metadata.NewForConfigAndClient(config, httpClient)
	if err := errors.Join(liveErr, typedErr, untypedErr, partialErr); err != nil {
		return nil, err
	}
	view := &View{
		Identity: identity, Client: hub.GetClient(), Cache: cached, Live: live, Clock: clock, Rules: registry.New(cached),
		Bindings: BindingLister{cached}, Policies: PolicyLister{cached}, Works: WorkLister{cached}, Clusters: ClusterLister{cached},
		Overrides: OverrideLister{cached}, RolloutPolicies: RolloutPolicyLister{cached},
		Namespaces: NamespaceReader{cache: cached, live: live, answers: lru.New(1024), locks: keymutex.NewHashed(64)},
	}
	kinds := discovery.New(typed.DiscoveryClient)
	return &Connection{
		Cluster: hub, View: view, Events: events.New(ctx, typed.CoreV1(), Scheme),
		Kinds: kinds, Templates: templates.New(kinds, dynamiccache.New(ctx, untyped, "", clock)), Metadata: partial,
	}, errors.Join(view.Bindings.index(ctx), view.Policies.index(ctx), view.Works.index(ctx))
}
