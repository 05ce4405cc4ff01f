// Package templates caches the templates on the hub. It watches a kind once a policy or binding names it and the hub serves it.
package templates

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// ErrNotServed says that the hub does not serve a kind at present. This does not prove that its objects are deleted.
var ErrNotServed = errors.New("the hub does not serve it")

// Templates reads templates of any kind. It is safe for concurrent use.
type Templates struct {
	catalog *discovery.Catalog
	cache   *dynamiccache.Cache
	wanted  sync.Map
	// pollFastUntil is the time, in Unix milliseconds, until which discovery is likely to change.
	pollFastUntil atomic.Int64
}

// New returns a Templates. The catalog must be refreshed before its first use.
func New(catalog *discovery.Catalog, cache *dynamiccache.Cache) *Templates {
	return &Templates{catalog: catalog, cache: cache}
}

// Listen adds a function that is told of every change to a template. It must not block.
func (t *Templates) Listen(listener func(dynamiccache.Change)) { t.cache.Listen(listener) }

// Edited reports whether anything but a template's status may have changed.
func Edited(change dynamiccache.Change) bool {
	return change.Old == nil || change.New == nil || change.Old == change.New || change.New.Generation == 0 ||
		change.Old.Generation != change.New.Generation || !loop.SameMetadata(change.Old, change.New)
}

// Kind returns the cache of a kind, in its preferred version. A kind that is not served yet is watched as soon as it is.
func (t *Templates) Kind(kind schema.GroupKind) (*dynamiccache.Kind, error) {
	if !claim.EligibleKind(kind) {
		return nil, fmt.Errorf("%s is never propagated", kind)
	}
	_, known := t.wanted.LoadOrStore(kind, true)
	served := t.catalog.Latest().Kinds[kind]
	switch {
	case len(served) == 0:
		if !known {
			t.pollFast()
		}
		return nil, fmt.Errorf("%s: %w", kind, ErrNotServed)
	case !served[0].Manageable:
		return nil, fmt.Errorf("%s cannot be listed, watched and deleted, so it is never propagated", kind)
	}
	return t.cache.Watch(served[0]), nil
}

// Get returns a template, or nil if there is none. An error means that this is not known.
func (t *Templates) Get(ctx context.Context, ref names.Ref) (*dynamiccache.Kind, *dynamiccache.Object, error) {
	kind, err := t.Kind(ref.GroupKind())
	if err != nil {
		return nil, nil, err
	}
	template, err := kind.Get(ctx, ref.Namespace, ref.Name)
	return kind, template, err
}

// SelectedBy returns the cached templates whose kind, namespace and name match a policy's selectors. It does not look at labels.
func (t *Templates) SelectedBy(policy *claim.Policy) []*dynamiccache.Object {
	var selected []*dynamiccache.Object
	for _, selector := range policy.Spec.ResourceSelectors {
		ref := claim.Selected(policy, selector)
		if kind, err := t.Kind(ref.GroupKind()); err == nil {
			selected = append(selected, kind.Select(ref.Namespace, ref.Name)...)
		}
	}
	return selected
}

// Versions lists the versions in which the hub serves a kind.
func (t *Templates) Versions(kind schema.GroupKind) []string {
	var versions []string
	for _, resource := range t.catalog.Latest().Kinds[kind] {
		versions = append(versions, resource.Version)
	}
	return versions
}

// Follower polls the hub's discovery, and starts and stops the watches of templates as kinds come and go.
type Follower struct {
	Templates *Templates
	Informers cache.Informers
}

// Watch implements loop.Controller.
func (f *Follower) Watch(ctx context.Context) (loop.Runner, error) {
	return f.Templates.run, loop.Watch(ctx, f.Informers, &apiextensionsv1.CustomResourceDefinition{},
		func(loop.Event[*apiextensionsv1.CustomResourceDefinition]) { f.Templates.pollFast() })
}

func (t *Templates) run(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		maxAge := 20 * time.Second
		if time.Now().UnixMilli() < t.pollFastUntil.Load() {
			maxAge = 0
		}
		before := t.catalog.Latest()
		if now, err := t.catalog.Refresh(ctx, maxAge); err != nil {
			log.FromContext(ctx).V(1).Info("Keeping the last known kinds", "error", err.Error())
		} else if now != before {
			t.follow(before, now)
		}
	}, 300*time.Millisecond)
	return nil
}

// pollFast makes the Follower poll often for a while, because discovery shows a new CRD a moment later than the watch of CRDs does.
func (t *Templates) pollFast() { t.pollFastUntil.Store(time.Now().Add(3 * time.Second).UnixMilli()) }

func (t *Templates) follow(before, now *discovery.Snapshot) {
	// A kind whose versions changed is listed afresh, so that selectors are matched again.
	t.cache.Retain(func(resource discovery.Resource) bool {
		kind := resource.GroupVersionKind().GroupKind()
		return slices.Equal(before.Kinds[kind], now.Kinds[kind])
	})
	t.wanted.Range(func(kind, _ any) bool {
		_, _ = t.Kind(kind.(schema.GroupKind))
		return true
	})
}
