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

	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

const (
	group            = "cluster.x-k8s.io"
	pausedAnnotation = group + "/paused"
	pageSize         = 500
)

// listing holds all Machines of the namespace. It is not filtered by label, because a Machine that lost a label would look deleted.
type listing struct {
	byProviderID map[string][]machine
	names        map[string]bool
}

// list returns a complete listing, or nil and the reason. It reads the Cluster before and after the Machines.
// During a move to another management cluster Machines disappear, and the only sign of a move is that the Cluster is paused.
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
	if failure, bad := c.mayBeMoving(before, before.GetUID()); bad {
		return nil, failure
	}

	all := &listing{byProviderID: map[string][]machine{}, names: map[string]bool{}}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := c.resource(version, "machines").List(ctx, options)
		if err != nil {
			return nil, c.failed(ctx, "list Machines", err)
		}
		if page.GetKind() != "MachineList" {
			return nil, provider.Unknownf("%s answered with something other than a list of Machines", displayName)
		}
		for i := range page.Items {
			m := machineOf(&page.Items[i])
			all.byProviderID[m.providerID] = append(all.byProviderID[m.providerID], m)
			all.names[m.name] = true
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			break
		}
	}

	after, err := c.resource(version, "clusters").Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return nil, c.failed(ctx, "get Clusters", err)
	}
	if failure, bad := c.mayBeMoving(after, before.GetUID()); bad {
		return nil, failure
	}
	return all, provider.Verdict{}
}

func (c *cluster) resource(version, plural string) dynamic.ResourceInterface {
	return c.client.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: plural}).Namespace(c.namespace)
}

func (c *cluster) mayBeMoving(object *unstructured.Unstructured, uid types.UID) (provider.Verdict, bool) {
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

// unserved reports whether a 404 is about a whole resource. A 404 about one object carries the object's name.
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
		return provider.Failed(ctx, displayName, err)
	case unserved(err):
		return provider.Unknownf("%s does not serve the Clusters and Machines of %s in v1beta2 or v1beta1: check that Cluster API runs there", displayName, group)
	case apierrors.IsNotFound(err):
		return provider.Unknownf("%s has no Cluster %s: check clusterAPI.namespace and clusterAPI.clusterName", displayName, c)
	case apierrors.IsForbidden(err):
		return provider.Unknownf("%s does not let these credentials %s in the namespace %s: grant that right", displayName, action, c.namespace)
	}
	return provider.Refused(displayName, int(status.ErrStatus.Code), "")
}
