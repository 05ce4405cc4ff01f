package view

import (
	"cmp"
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// Nodes is what `navarch nodes` reports.
type Nodes struct {
	Nodes []Node `json:"nodes"`
	// Notes name the members whose list is incomplete, or in which a policy cannot act.
	Notes []NodeNote `json:"notes,omitempty"`
}

// Node is an unhealthy Node of a member.
type Node struct {
	Member string `json:"member"`
	v1alpha1.UnhealthyNode
}

// NodeNote is a remark on all of a member's Nodes.
type NodeNote struct {
	Member  string `json:"member"`
	Message string `json:"message"`
}

// ReadNodes lists the unhealthy Nodes of these members.
func ReadNodes(ctx context.Context, api *server.Server, clusters []clusterv1alpha1.Cluster) (Nodes, error) {
	found := Nodes{Nodes: []Node{}}
	var members v1alpha1.MemberList
	if err := api.List(ctx, &members); err != nil {
		return found, err
	}
	reports := map[string]*v1alpha1.NodeLifecycleReport{}
	for _, member := range members.Items {
		if member.Namespace == names.ExecutionNamespace(member.Name) {
			reports[member.Name] = member.Status.NodeLifecycle
		}
	}
	for _, cluster := range hub.Pointers(clusters) {
		found.add(cluster, reports[cluster.Name])
	}
	return found, nil
}

func (r *Nodes) add(cluster *clusterv1alpha1.Cluster, nodes *v1alpha1.NodeLifecycleReport) {
	say := func(message string) { r.Notes = append(r.Notes, NodeNote{Member: cluster.Name, Message: message}) }
	if why := availability.Unreachable(cluster); why != "" || nodes == nil {
		say(cmp.Or(why, "it has not reported its Nodes yet"))
		return
	}
	for _, node := range nodes.Unhealthy {
		r.Nodes = append(r.Nodes, Node{Member: cluster.Name, UnhealthyNode: node})
	}
	if more := int(nodes.NotReady) - len(nodes.Unhealthy); more > 0 {
		say(fmt.Sprintf("%d more Nodes are not Ready, and are not listed", more))
	}
	for _, condition := range nodes.Conditions {
		if condition.Status == metav1.ConditionFalse {
			say(condition.Reason + ": " + condition.Message)
		}
	}
}
