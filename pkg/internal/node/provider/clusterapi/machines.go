package clusterapi

import (
	"context"
	"errors"
	"fmt"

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

// Cluster API puts these on its Nodes.
const (
	machineAnnotation   = group + "/machine"
	clusterAnnotation   = group + "/cluster-name"
	namespaceAnnotation = group + "/cluster-namespace"
	ownerKindAnnotation = group + "/owner-kind"
)

// machine is what a verdict needs of a Machine.
type machine struct {
	name, cluster, providerID, phase string
	deleting, infrastructureDeleted  bool
}

func machineOf(object *unstructured.Unstructured) machine {
	m := machine{name: object.GetName(), deleting: object.GetDeletionTimestamp() != nil}
	m.cluster, _, _ = unstructured.NestedString(object.Object, "spec", "clusterName")
	m.providerID, _, _ = unstructured.NestedString(object.Object, "spec", "providerID")
	m.phase, _, _ = unstructured.NestedString(object.Object, "status", "phase")
	// v1beta1 shows the newer conditions in a place of their own.
	for _, path := range [][]string{{"status", "conditions"}, {"status", "v1beta2", "conditions"}} {
		conditions, _, _ := unstructured.NestedSlice(object.Object, path...)
		for _, item := range conditions {
			c, _ := item.(map[string]any)
			if c["type"] == "InfrastructureReady" && c["status"] == "False" && c["reason"] == "ObjectDeleted" {
				m.infrastructureDeleted = true
			}
		}
	}
	return m
}

func (c *cluster) verdictFor(all *listing, node provider.Machine) provider.Verdict {
	found := all.byProviderID[node.ProviderID]
	switch {
	case len(found) == 0:
		return c.verdictForMissing(all, node.Annotations)
	case len(found) > 1:
		return provider.Unknownf("the Machines %s and %s have the same provider ID", found[0].name, found[1].name)
	}
	m := found[0]
	switch {
	case m.cluster != c.name:
		return provider.Unknownf("the Machine %s belongs to another Cluster than %s: check clusterAPI.clusterName", m.name, c)
	case m.deleting || m.phase == "Deleting":
		return provider.Verdict{State: provider.Exists, Cause: fmt.Sprintf("the Machine %s is being deleted, and Cluster API will remove its Node", m.name)}
	case m.infrastructureDeleted:
		return provider.Unknownf("the infrastructure object of the Machine %s was deleted, but the machine may still run", m.name)
	}
	// A phase does not tell the power state, so this provider never answers Stopped.
	v := provider.Verdict{Cause: fmt.Sprintf("the Machine %s is in the phase %s", m.name, provider.Word(m.phase))}
	switch m.phase {
	case "Pending", "Provisioning", "Provisioned", "Running", "Updating":
		v.State = provider.Exists
	}
	return v
}

// verdictForMissing answers Gone only for a Node whose annotations name a Machine of this Cluster.
func (c *cluster) verdictForMissing(all *listing, annotations map[string]string) provider.Verdict {
	name := annotations[machineAnnotation]
	switch {
	case annotations[ownerKindAnnotation] == "MachinePool":
		return provider.Unknownf("the Node is a MachinePool's, which need not have a Machine for it")
	case name == "" || annotations[clusterAnnotation] != c.name || annotations[namespaceAnnotation] != c.namespace:
		return provider.Unknownf("no Machine has the provider ID, and the Node's annotations name no Machine of the Cluster %s", c)
	case all.names[name]:
		return provider.Unknownf("the Node's Machine %s is there, but not with the Node's provider ID", name)
	}
	return provider.Verdict{State: provider.Gone, Cause: fmt.Sprintf("the Cluster %s has no Machine with the provider ID", c)}
}
