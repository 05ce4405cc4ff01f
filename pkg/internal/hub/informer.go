package hub

import (
	"errors"
	"net/http"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/wire"
)

// NewInformer is the type of that option of a cache.
type NewInformer = func(cache.ListerWatcher, runtime.Object, time.Duration, cache.Indexers) cache.SharedIndexInformer

// QuickInformers watches the two busiest kinds through wire. The cache must want all of their objects.
func QuickInformers(config *rest.Config, httpClient *http.Client) (NewInformer, error) {
	works, worksErr := wire.Watcher(config, httpClient, workResource, func() runtime.Object { return &workv1alpha1.Work{} })
	bindings, bindingsErr := wire.Watcher(config, httpClient, bindingResource, func() runtime.Object { return &Binding{} })
	return func(source cache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
		list := cache.ToListerWatcherWithContext(source).ListWithContext
		switch kind.(type) {
		case *workv1alpha1.Work:
			source = &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: works}
		case *Binding:
			source = &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: bindings}
		}
		return cache.NewSharedIndexInformer(source, kind, resync, indexers)
	}, errors.Join(worksErr, bindingsErr)
}
