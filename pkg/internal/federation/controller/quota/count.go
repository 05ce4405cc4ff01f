package quota

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

var services = schema.GroupResource{Resource: "services"}

// counted returns the resource whose objects a limit counts. It is false for amounts such as CPU and storage, which nothing uses on the hub.
func counted(limit corev1.ResourceName) (schema.GroupResource, bool) {
	switch limit {
	case corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims, corev1.ResourcePods, corev1.ResourceQuotas,
		corev1.ResourceReplicationControllers, corev1.ResourceSecrets, corev1.ResourceServices:
		return schema.GroupResource{Resource: string(limit)}, true
	case corev1.ResourceServicesLoadBalancers, corev1.ResourceServicesNodePorts:
		return services, true
	}
	name, found := strings.CutPrefix(string(limit), "count/")
	return schema.ParseGroupResource(name), found
}

// count returns the status of a quota that applies to the hub itself.
func (c *Controller) count(ctx context.Context, quota *corev1.ResourceQuota) (corev1.ResourceQuotaStatus, error) {
	status := corev1.ResourceQuotaStatus{Hard: corev1.ResourceList{}, Used: corev1.ResourceList{}}
	// Scopes select running Pods and their volumes, and the hub has neither.
	if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
		return status, nil
	}
	for limit, hard := range quota.Spec.Hard {
		if _, isCount := counted(limit); !isCount {
			continue
		}
		used, err := c.used(ctx, quota.Namespace, limit)
		if err != nil {
			return status, fmt.Errorf("counting %s: %w", limit, err)
		}
		status.Hard[limit], status.Used[limit] = hard, *resource.NewQuantity(int64(used), resource.DecimalSI)
	}
	return status, nil
}

// used asks the API server, because a stale cache would count too few objects.
func (c *Controller) used(ctx context.Context, namespace string, limit corev1.ResourceName) (int, error) {
	wanted, _ := counted(limit)
	served, found := c.ensureWatch(c.Kinds.Latest(), wanted)
	switch {
	case !found:
		// The API server counts from zero once the kind is installed.
		return 0, nil
	case limit == corev1.ResourceServicesLoadBalancers || limit == corev1.ResourceServicesNodePorts:
		var list corev1.ServiceList
		err := c.Hub.Live.List(ctx, &list, client.InNamespace(namespace))
		return serviceUsage(list.Items)[limit], err
	}
	list, err := c.Metadata.Resource(served).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	return len(list.Items), nil
}

// serviceUsage counts load balancers and node ports as the API server charges them.
func serviceUsage(all []corev1.Service) map[corev1.ResourceName]int {
	usage := map[corev1.ResourceName]int{}
	for i := range all {
		spec := &all[i].Spec
		balanced := spec.Type == corev1.ServiceTypeLoadBalancer
		if balanced {
			usage[corev1.ResourceServicesLoadBalancers]++
		}
		for _, port := range spec.Ports {
			if spec.Type == corev1.ServiceTypeNodePort || balanced && (port.NodePort != 0 || ptr.Deref(spec.AllocateLoadBalancerNodePorts, true)) {
				usage[corev1.ResourceServicesNodePorts]++
			}
		}
	}
	return usage
}

// ensureWatch watches a namespaced resource if the hub serves it, and stops the watches of those that it no longer serves.
func (c *Controller) ensureWatch(kinds *discovery.Snapshot, wanted schema.GroupResource) (served schema.GroupVersionResource, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for resource, stop := range c.watches {
		if !kinds.Serves(resource) {
			stop()
			delete(c.watches, resource)
		}
	}
	for _, versions := range kinds.Kinds {
		if resource := versions[0]; resource.GroupResource() == wanted && resource.Namespaced && resource.Manageable {
			if c.watches[resource] == nil {
				ctx, stop := context.WithCancel(c.lifetime)
				c.watches[resource] = stop
				go c.watchUsage(ctx, resource.GroupVersionResource)
			}
			return resource.GroupVersionResource, true
		}
	}
	return served, false
}

// watchUsage counts again whenever a namespace's usage of a resource may have dropped, until ctx ends.
func (c *Controller) watchUsage(ctx context.Context, resource schema.GroupVersionResource) {
	informer := metadatainformer.NewFilteredMetadataInformer(c.Metadata, resource, metav1.NamespaceAll, 0, nil, nil).Informer()
	// Neither call can fail before the informer runs.
	_ = informer.SetTransform(onlyName)
	_, _ = informer.AddEventHandler(loop.Handler(func(e loop.Event[*metav1.PartialObjectMetadata]) {
		// An edit of a Service can give up a load balancer or node ports.
		if e.Deleted || !e.Created && resource.GroupResource() == services {
			c.recount(c.lifetime, e.Object.Namespace)
		}
	}))
	go informer.RunWithContext(ctx)
	// Objects may have gone between the first count and the watch's first list.
	if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		c.recount(c.lifetime, metav1.NamespaceAll)
	}
}

// onlyName saves memory, and drops annotations that can hold a Secret's data.
func onlyName(object any) (any, error) {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		partial.ObjectMeta = metav1.ObjectMeta{Namespace: partial.Namespace, Name: partial.Name, UID: partial.UID, ResourceVersion: partial.ResourceVersion}
	}
	return object, nil
}
