package clusterapi

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/navarch-io/navarch/pkg/internal/provider"
)

const (
	group            = "cluster.x-k8s.io"
	pausedAnnotation = group + "/paused"
	pageSize         = 500
)

// listing is all Machines of the namespace. It is not narrowed by label, since a lost label would look like a lost Machine.
type listing struct {
	byProviderID map[string][]machine
	names        map[string]bool
}

// list returns a complete listing, or nil and why not. The Cluster is read before and after, because
// Machines come and go during a move between management clusters, and only its pause shows that.
func (c *cluster) list(ctx context.Context) (*listing, provider.Verdict) {
	version := "v1beta2"
	before, err := c.resource(version, "clusters").Get(ctx, c.name, metav1.GetOptions{})
	if unserved(err) {
		version = "v1beta1"
		before, err = c.resource(version, "clusters").Get(ctx, c.name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, c.failed(ctx, "get Clusters", err)
	}
	if failure, bad := c.unsettled(before, before.GetUID()); bad {
		return nil, failure
	}

	all := &listing{byProviderID: map[string][]machine{}, names: map[string]bool{}}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := c.resource(version, "machines").List(ctx, options)
		if err != nil {
			return nil, c.failed(ctx, "list Machines", err)
		}
		if page.GetKind() != "MachineList" {
			return nil, provider.Unknownf("%s answered with something other than a list of Machines", who)
		}
		for i := range page.Items {
			m := machineOf(&page.Items[i])
			all.byProviderID[m.providerID] = append(all.byProviderID[m.providerID], m)
			all.names[m.name] = true
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			break
		}
	}

	after, err := c.resource(version, "clusters").Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return nil, c.failed(ctx, "get Clusters", err)
	}
	if failure, bad := c.unsettled(after, before.GetUID()); bad {
		return nil, failure
	}
	return all, provider.Verdict{}
}

func (c *cluster) resource(version, plural string) dynamic.ResourceInterface {
	return c.client.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: plural}).Namespace(c.namespace)
}

func (c *cluster) unsettled(object *unstructured.Unstructured, uid types.UID) (provider.Verdict, bool) {
	paused, _, _ := unstructured.NestedBool(object.Object, "spec", "paused")
	_, annotated := object.GetAnnotations()[pausedAnnotation]
	switch {
	case paused || annotated:
		return provider.Unknownf("the Cluster %s is paused, so its Machines may be on the move", c), true
	case object.GetUID() != uid:
		return provider.Unknownf("the Cluster %s was replaced while its Machines were listed", c), true
	}
	return provider.Verdict{}, false
}

// unserved tells a 404 for a whole resource from one for an object, which the API server names.
func unserved(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

func (c *cluster) failed(ctx context.Context, action string, err error) provider.Verdict {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered:
		return provider.Failed(ctx, who, err)
	case unserved(err):
		return provider.Unknownf("%s does not serve the Clusters and Machines of %s in v1beta2 or v1beta1: check that Cluster API runs there", who, group)
	case apierrors.IsNotFound(err):
		return provider.Unknownf("%s has no Cluster %s: check clusterAPI.namespace and clusterAPI.clusterName", who, c)
	case apierrors.IsForbidden(err):
		return provider.Unknownf("%s does not let these credentials %s in the namespace %s: grant that right", who, action, c.namespace)
	}
	return provider.Refused(who, int(status.ErrStatus.Code), "")
}
