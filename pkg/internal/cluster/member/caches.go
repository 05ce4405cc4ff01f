package member

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
)

// Caches are the watched copies of a member's objects. They are safe for concurrent use.
type Caches struct {
	// Objects holds only the objects that some hub has delivered.
	Objects *dynamiccache.Cache
	// Claims holds every PersistentVolumeClaim, from the first call of ListClaims.
	Claims *dynamiccache.Cache
	// Nodes and Pods keep only the fields that controllers read.
	Nodes *Informer[*corev1.Node]
	Pods  *Informer[*Pod]

	catalog *discovery.Catalog
	taints  taintCount
}

// newCaches returns caches that last until ctx ends. The watches of Nodes and Pods start when the member first comes online.
func newCaches(ctx context.Context, connection *Connection, clock clock.PassiveClock) *Caches {
	unfinished := fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")
	c := &Caches{
		Objects: dynamiccache.New(ctx, connection.Dynamic, names.ManagedLabel+"=true", clock),
		Claims:  dynamiccache.New(ctx, connection.Dynamic, "", clock),
		Nodes:   NewInformer(ctx, connection, &corev1.Node{}, "nodes", fields.Everything(), trimNode),
		Pods:    NewInformer(ctx, connection, &corev1.Pod{}, "pods", unfinished, new(podTrimmer).trim),
		catalog: connection.Catalog, taints: taintCount{nodes: map[corev1.Taint]int{}},
	}
	c.taints.counted = c.Nodes.OnChange(c.taints.update)
	return c
}

// Kind returns the cache of a kind, and starts its watch if necessary.
func (c *Caches) Kind(ctx context.Context, kind schema.GroupVersionKind) (*dynamiccache.Kind, error) {
	resource, err := c.catalog.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	if !resource.Manageable {
		return nil, fmt.Errorf("%s cannot be listed, watched and deleted, so it cannot be delivered", kind.Kind)
	}
	return c.Objects.Watch(resource), nil
}

// Locate finds a manifest's kind, and makes its namespace agree with the kind's scope.
func (c *Caches) Locate(ctx context.Context, manifest *unstructured.Unstructured) (*dynamiccache.Kind, error) {
	kind, err := c.Kind(ctx, manifest.GroupVersionKind())
	switch {
	case err != nil:
		return nil, err
	case !kind.Namespaced:
		manifest.SetNamespace("")
	case manifest.GetNamespace() == "":
		return nil, fmt.Errorf("a %s needs metadata.namespace", kind.Kind)
	}
	return kind, nil
}

// ListClaims returns the member's PersistentVolumeClaims in a namespace, or in all if that is empty.
// The first call starts the watch, so that a member without stateful workloads does not pay for one.
func (c *Caches) ListClaims(ctx context.Context, namespace string) (*dynamiccache.Kind, []*dynamiccache.Object, error) {
	resource, err := c.catalog.Resource(ctx, corev1.SchemeGroupVersion.WithKind(interpreter.PersistentVolumeClaim.Kind))
	if err != nil {
		return nil, nil, err
	}
	kind := c.Claims.Watch(resource)
	if _, err := kind.Get(ctx, "", ""); err != nil {
		return nil, nil, err
	}
	return kind, kind.Select(namespace, ""), nil
}
