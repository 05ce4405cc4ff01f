package clusterapi

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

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
