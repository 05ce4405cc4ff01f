package hub

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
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
