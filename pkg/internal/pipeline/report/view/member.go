package view

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
)

// Member is the status of one member.
type Member struct {
	Name    string   `json:"name"`
	Ready   string   `json:"ready"`
	Version string   `json:"version,omitempty"`
	Nodes   string   `json:"nodes,omitempty"`
	CPU     string   `json:"cpu,omitempty"`
	Memory  string   `json:"memory,omitempty"`
	Taints  []string `json:"taints,omitempty"`
	Paused  string   `json:"paused,omitempty"`

	// IsReady reports whether Ready is True.
	IsReady bool                            `json:"-"`
	Mode    clusterv1alpha1.ClusterSyncMode `json:"-"`
	// Location is the member's provider and region.
	Location string `json:"-"`
	// Usage is empty while the member's capacity is unknown.
	Usage []Usage `json:"-"`
}

// Usage is how much of one resource the Pods of a member have requested.
type Usage struct {
	Name  corev1.ResourceName `json:"name"`
	Used  float64             `json:"used"`
	Total float64             `json:"total"`
}

func isReady(cluster *clusterv1alpha1.Cluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
}

// usageOf lists CPU, memory and Pods, in that order, and then devices such as GPUs.
func usageOf(summary *clusterv1alpha1.ResourceSummary) (all []Usage) {
	devices := slices.DeleteFunc(slices.Sorted(maps.Keys(summary.Allocatable)), func(name corev1.ResourceName) bool {
		total := summary.Allocatable[name]
		return !strings.Contains(string(name), "/") || total.IsZero()
	})
	for _, name := range append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, devices...) {
		used, total := summary.Allocated[name], summary.Allocatable[name]
		all = append(all, Usage{Name: name, Used: used.AsApproximateFloat64(), Total: total.AsApproximateFloat64()})
	}
	return all
}

// addMemberProblem records a problem of a member itself.
func (r *Fleet) addMemberProblem(member, message, next string) {
	r.Problems = append(r.Problems, Problem{Object: "Cluster " + member, Member: member, Message: message, OfMember: true, next: next})
}

func (r *Fleet) addMember(cluster *clusterv1alpha1.Cluster, paused string) {
	row := Member{
		Name: cluster.Name, Ready: string(metav1.ConditionUnknown), IsReady: isReady(cluster), Version: cluster.Status.KubernetesVersion, Paused: paused,
		Mode: cluster.Spec.SyncMode, Location: strings.TrimSpace(cluster.Spec.Provider + " " + cluster.Spec.Region),
	}
	add := func(message, next string) { r.addMemberProblem(cluster.Name, message, next) }
	// If the member is not ready, the problem that says so is the cause of its copies' problems too.
	notReady := func(message string) {
		add(message, r.run("navarch doctor"))
		r.down[cluster.Name] = r.Problems[len(r.Problems)-1].key()
	}
	if ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady); ready != nil {
		row.Ready = string(ready.Status)
	} else {
		notReady("it has not been probed yet: check that navarch-manager is running")
	}
	for _, condition := range cluster.Status.Conditions {
		switch message := condition.Reason + ": " + condition.Message; {
		case condition.Status == metav1.ConditionTrue:
		case condition.Type == clusterv1alpha1.ClusterConditionReady:
			notReady(message)
		case condition.Type == clusterv1alpha1.ClusterConditionCompleteAPIEnablements:
			add(message, "repair or remove the member's APIService that does not answer")
		}
	}
	if nodes := cluster.Status.NodeSummary; row.IsReady && nodes != nil && nodes.ReadyNum < nodes.TotalNum {
		add(fmt.Sprintf("%d of its %d Nodes are not ready", nodes.TotalNum-nodes.ReadyNum, nodes.TotalNum), r.run("navarch nodes"))
	}
	if held := HeldRemovals(cluster); held != "" {
		add(held, r.run("navarch resume "+cluster.Name+" --dry-run")+" to list the removals")
	}
	if paused != "" {
		add(paused+": nothing is written to it until you run `navarch resume "+cluster.Name+"`", r.run("navarch resume "+cluster.Name+" --dry-run")+" to see what waits")
		r.paused[cluster.Name] = true
	}
	if !cluster.DeletionTimestamp.IsZero() && !removal.Engaged(cluster) {
		add("it is being unjoined: run `navarch unjoin "+cluster.Name+"` to see what that is waiting for", r.forDelay())
	}
	for _, taint := range cluster.Spec.Taints {
		row.Taints = append(row.Taints, taint.ToString())
	}
	// The figures of a member that is not ready are out of date, so they are left out.
	if nodes, resources := cluster.Status.NodeSummary, cluster.Status.ResourceSummary; row.IsReady && nodes != nil && resources != nil {
		const gibibyte = 1 << 30
		row.Usage = usageOf(resources)
		cpu, memory := row.Usage[0], row.Usage[1]
		row.Nodes = fmt.Sprintf("%d/%d", nodes.ReadyNum, nodes.TotalNum)
		row.CPU = fmt.Sprintf("%.1f/%.0f", cpu.Used, cpu.Total)
		row.Memory = fmt.Sprintf("%.1f/%.0fGi", memory.Used/gibibyte, memory.Total/gibibyte)
	}
	r.Members = append(r.Members, row)
}

// HeldRemovals says which removals from a member the brake is holding, and what the user can do. It is empty if there are none.
func HeldRemovals(cluster *clusterv1alpha1.Cluster) string {
	if !removal.Engaged(cluster) {
		return ""
	}
	return meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionRemovalsHeld).Message
}

// pauses holds the pause of the whole hub. unread is true if the user may not read it.
type pauses struct {
	all    *v1alpha1.Pause
	unread bool
}

func readPauses(ctx context.Context, api *server.Server) pauses {
	all, err := pause.OfHub(ctx, api)
	return pauses{all: all, unread: err != nil}
}

// of describes a member's pause, or is empty. For a user who may not read the hub's pause, it uses the Cluster's condition.
func (p pauses) of(cluster *clusterv1alpha1.Cluster) string {
	if stop := pause.Of(cluster, p.all); stop != nil {
		return pause.Describe(stop)
	}
	if condition := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionPaused); condition != nil && p.unread {
		return condition.Message
	}
	return ""
}

// markMembers notes on each copy whether its member is paused or not ready. A copy with nothing to change would not show either.
func markMembers(ctx context.Context, api *server.Server, copies []Copy) error {
	var clusters clusterv1alpha1.ClusterList
	if err := api.List(ctx, &clusters); err != nil {
		return ignoreForbidden(err)
	}
	paused := readPauses(ctx, api)
	for _, cluster := range hub.Pointers(clusters.Items) {
		if i := slices.IndexFunc(copies, func(c Copy) bool { return c.Name == cluster.Name }); i >= 0 {
			copies[i].Paused, copies[i].memberNotReady = paused.of(cluster) != "", !isReady(cluster)
		}
	}
	return nil
}
