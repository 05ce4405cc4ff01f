package view

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Nodes is what the command prints.
type Nodes struct {
	Nodes []Node `json:"nodes"`
	// Notes say where the list is incomplete, and where a policy is held up.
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

// ReadNodes looks at the members named, or at all.
func ReadNodes(ctx context.Context, api *server.Server, only []string) (Nodes, error) {
	found := Nodes{Nodes: []Node{}}
	var clusters clusterv1alpha1.ClusterList
	var members v1alpha1.MemberList
	if err := cmp.Or(api.List(ctx, &clusters), api.List(ctx, &members)); err != nil {
		return found, err
	}
	for _, name := range only {
		if !slices.ContainsFunc(clusters.Items, func(c clusterv1alpha1.Cluster) bool { return c.Name == name }) {
			return found, NoMemberError(name)
		}
	}
	reports := map[string]*v1alpha1.NodeLifecycleReport{}
	for _, member := range members.Items {
		if member.Namespace == names.ExecutionNamespace(member.Name) {
			reports[member.Name] = member.Status.NodeLifecycle
		}
	}
	for _, cluster := range hub.Pointers(clusters.Items) {
		if len(only) == 0 || slices.Contains(only, cluster.Name) {
			found.add(cluster, reports[cluster.Name])
		}
	}
	return found, nil
}

func (r *Nodes) add(cluster *clusterv1alpha1.Cluster, nodes *v1alpha1.NodeLifecycleReport) {
	say := func(message string) { r.Notes = append(r.Notes, NodeNote{Member: cluster.Name, Message: message}) }
	if why := aggregate.Unreachable(cluster); why != "" || nodes == nil {
		say(cmp.Or(why, "it has not reported its Nodes yet"))
		return
	}
	for _, node := range nodes.Unhealthy {
		r.Nodes = append(r.Nodes, Node{Member: cluster.Name, UnhealthyNode: node})
	}
	if more := int(nodes.NotReady) - len(nodes.Unhealthy); more > 0 {
		say(fmt.Sprintf("%d more Nodes are not Ready, beyond those listed", more))
	}
	for _, condition := range nodes.Conditions {
		if condition.Status == metav1.ConditionFalse {
			say(condition.Reason + ": " + condition.Message)
		}
	}
}
