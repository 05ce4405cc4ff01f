// Package discovery caches an API server's discovery. Unlike client-go's caches, it keeps the last good answer for an API group that fails.
package discovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
)

// Resource is one kind in one version.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Manageable is set when its objects can be listed, watched and deleted.
	Manageable bool
	hasStatus  bool
}

// GroupVersionKind is the resource's kind.
func (r Resource) GroupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(r.Kind)
}

// Snapshot is the result of one discovery. It is never changed.
type Snapshot struct {
	// Kinds has each kind's versions, the preferred one first. For a group that failed, it has the last known ones.
	Kinds map[schema.GroupKind][]Resource
	// Failed are the group versions that did not answer.
	Failed []schema.GroupVersion
	taken  time.Time
}

// NotServedError says that a server does not have a kind.
type NotServedError struct{ Kind schema.GroupVersionKind }

func (e NotServedError) Error() string {
	return fmt.Sprintf("%s %s is not served there: install or propagate its CRD", e.Kind.GroupVersion(), e.Kind.Kind)
}

// Catalog holds the latest Snapshot of one server. It is safe for concurrent use.
type Catalog struct {
	client     *discovery.DiscoveryClient
	refreshing sync.Mutex
	latest     atomic.Pointer[Snapshot]
}

// New returns an empty Catalog.
func New(client *discovery.DiscoveryClient) *Catalog {
	c := &Catalog{client: client}
	c.latest.Store(&Snapshot{})
	return c
}

// Latest returns what is known, without asking the server.
func (c *Catalog) Latest() *Snapshot { return c.latest.Load() }

// Resource finds a kind in one version. If the kind is not known, it asks the server, at most once a second.
func (c *Catalog) Resource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	if resource, ok := c.Latest().find(kind); ok {
		return resource, nil
	}
	snapshot, err := c.Refresh(ctx, time.Second)
	if err != nil {
		return Resource{}, err
	}
	if resource, ok := snapshot.find(kind); ok {
		return resource, nil
	}
	if slices.Contains(snapshot.Failed, kind.GroupVersion()) {
		return Resource{}, fmt.Errorf("the API %s does not answer there", kind.GroupVersion())
	}
	return Resource{}, NotServedError{Kind: kind}
}

// Refresh asks the server, unless the last answer is younger than maxAge. On failure it keeps the last answer.
func (c *Catalog) Refresh(ctx context.Context, maxAge time.Duration) (*Snapshot, error) {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	old := c.Latest()
	if time.Since(old.taken) < maxAge {
		return old, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	groups, lists, err := c.client.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return old, fmt.Errorf("listing APIs: %w", err)
	}
	// Every API server has the core group and other groups. If we believed a list without them, their objects would seem deleted.
	lacks := func(core bool) bool {
		return !slices.ContainsFunc(groups, func(g *metav1.APIGroup) bool { return len(g.Versions) > 0 && (g.Name == "") == core })
	}
	if lacks(true) || lacks(false) {
		return old, errors.New("listing APIs: the list is empty")
	}

	next := &Snapshot{Kinds: index(groups, lists), taken: time.Now()}
	next.Failed = slices.SortedFunc(maps.Keys(failed), func(a, b schema.GroupVersion) int { return strings.Compare(a.String(), b.String()) })
	for kind, versions := range old.Kinds {
		if slices.ContainsFunc(versions, func(r Resource) bool { return failed[r.GroupVersion()] != nil }) {
			next.Kinds[kind] = versions
		}
	}
	c.latest.Store(next)
	return next, nil
}

func (s *Snapshot) find(kind schema.GroupVersionKind) (Resource, bool) {
	for _, resource := range s.Kinds[kind.GroupKind()] {
		if resource.Version == kind.Version {
			return resource, true
		}
	}
	return Resource{}, false
}

func index(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) map[schema.GroupKind][]Resource {
	byVersion, subresources := map[string][]metav1.APIResource{}, sets.New[string]()
	for _, list := range lists {
		for _, served := range list.APIResources {
			if strings.Contains(served.Name, "/") {
				subresources.Insert(list.GroupVersion + "/" + served.Name)
			} else {
				byVersion[list.GroupVersion] = append(byVersion[list.GroupVersion], served)
			}
		}
	}
	kinds := map[schema.GroupKind][]Resource{}
	for _, group := range groups {
		for _, version := range group.Versions {
			for _, served := range byVersion[version.GroupVersion] {
				has := func(verb string) bool { return slices.Contains(served.Verbs, verb) }
				resource := Resource{
					GroupVersionResource: schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: served.Name},
					Kind:                 served.Kind, Namespaced: served.Namespaced, Manageable: has("list") && has("watch") && has("delete"),
					hasStatus: subresources.Has(version.GroupVersion + "/" + served.Name + "/status"),
				}
				kind := schema.GroupKind{Group: group.Name, Kind: served.Kind}
				position := len(kinds[kind])
				if version == group.PreferredVersion {
					position = 0
				}
				kinds[kind] = slices.Insert(kinds[kind], position, resource)
			}
		}
	}
	return kinds
}

// HasStatus reports whether a kind has a status subresource.
func (s *Snapshot) HasStatus(kind schema.GroupVersionKind) bool {
	found, _ := s.find(kind)
	return found.hasStatus
}

// Serves reports whether a resource is among the kinds.
func (s *Snapshot) Serves(resource Resource) bool {
	found, _ := s.find(resource.GroupVersionKind())
	return found == resource
}
