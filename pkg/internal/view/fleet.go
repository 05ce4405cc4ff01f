package view

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/pause"
	"github.com/navarch-io/navarch/pkg/internal/removal"
	"github.com/navarch-io/navarch/pkg/internal/render"
	"github.com/navarch-io/navarch/pkg/internal/server"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// maxDeletions is how many of a member's deleted Works are read, at a request each.
const maxDeletions = 10

// Fleet is what `navarch status` reports.
type Fleet struct {
	Members []Member `json:"members"`
	// Namespace is set if only one was looked at.
	Namespace string    `json:"namespace,omitempty"`
	Objects   int       `json:"objects"`
	Problems  []Problem `json:"problems"`
	Kept      []Kept    `json:"kept,omitempty"`
	Warning   string    `json:"warning,omitempty"`
	// Paused is set if the whole hub is.
	Paused string `json:"paused,omitempty"`
}

// Member is one line of a Fleet.
type Member struct {
	Name    string   `json:"name"`
	Ready   string   `json:"ready"`
	Version string   `json:"version,omitempty"`
	Nodes   string   `json:"nodes,omitempty"`
	CPU     string   `json:"cpu,omitempty"`
	Memory  string   `json:"memory,omitempty"`
	Taints  []string `json:"taints,omitempty"`
	Paused  string   `json:"paused,omitempty"`
}

// Problem is one thing that is unhealthy.
type Problem struct {
	Object  string `json:"object"`
	Member  string `json:"member,omitempty"`
	Message string `json:"message"`
}

// ReadFleet looks at every namespace, unless one was chosen or the user may see no more than their own.
func ReadFleet(ctx context.Context, api *server.Server, namespace string, chosen bool) (*Fleet, error) {
	var clusters clusterv1alpha1.ClusterList
	if err := api.List(ctx, &clusters); err != nil {
		return nil, err
	}
	r := &Fleet{Members: []Member{}, Problems: []Problem{}, Warning: managerWarning(ctx, api)}
	down, stops := map[string]bool{}, readPauses(ctx, api)
	if stops.all != nil {
		r.Paused = pause.Describe(stops.all)
	}
	for _, cluster := range hub.Pointers(clusters.Items) {
		r.addMember(cluster, stops.of(cluster))
		down[cluster.Name] = !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
	}

	var bindings []*hub.Binding
	var err error
	if !chosen {
		bindings, err = hub.ListBindings(ctx, api)
	}
	if chosen || apierrors.IsForbidden(err) {
		var list workv1alpha2.ResourceBindingList
		err = api.List(ctx, &list, client.InNamespace(namespace))
		bindings, r.Namespace = hub.Pointers(list.Items), namespace
	}
	if err != nil {
		return nil, err
	}
	r.Objects = len(bindings)
	for _, binding := range bindings {
		r.addBinding(binding)
	}
	if err := r.addKeptClaims(ctx, api); err != nil {
		return nil, err
	}
	if r.Namespace == "" {
		return r, r.addWorks(ctx, api, down)
	}
	return r, nil
}

func (r *Fleet) addMember(cluster *clusterv1alpha1.Cluster, paused string) {
	row := Member{Name: cluster.Name, Ready: string(metav1.ConditionUnknown), Version: cluster.Status.KubernetesVersion, Paused: paused}
	add := func(message string) {
		r.Problems = append(r.Problems, Problem{Object: "Cluster " + cluster.Name, Member: cluster.Name, Message: message})
	}
	if ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady); ready != nil {
		row.Ready = string(ready.Status)
	} else {
		add("it has not been probed yet: is navarch-manager running?")
	}
	for _, condition := range cluster.Status.Conditions {
		ours := condition.Type == clusterv1alpha1.ClusterConditionReady || condition.Type == clusterv1alpha1.ClusterConditionCompleteAPIEnablements
		if ours && condition.Status != metav1.ConditionTrue {
			add(condition.Reason + ": " + condition.Message)
		}
		if condition.Type == v1alpha1.ConditionRemovalsHeld {
			add(condition.Message)
		}
	}
	if paused != "" {
		add(paused + ": nothing is written to it until `navarch resume " + cluster.Name + "`")
	}
	if !cluster.DeletionTimestamp.IsZero() && !removal.Engaged(cluster) {
		add("it is being unjoined: `navarch unjoin " + cluster.Name + "` says what that waits for")
	}
	for _, taint := range cluster.Spec.Taints {
		row.Taints = append(row.Taints, taint.ToString())
	}
	// The figures of a member that is not ready are old.
	if nodes, resources := cluster.Status.NodeSummary, cluster.Status.ResourceSummary; row.Ready == string(metav1.ConditionTrue) && nodes != nil && resources != nil {
		usage := func(name corev1.ResourceName, unit float64, suffix string) string {
			used, total := resources.Allocated[name], resources.Allocatable[name]
			return fmt.Sprintf("%.1f/%.0f%s", used.AsApproximateFloat64()/unit, total.AsApproximateFloat64()/unit, suffix)
		}
		row.Nodes = fmt.Sprintf("%d/%d", nodes.ReadyNum, nodes.TotalNum)
		row.CPU, row.Memory = usage(corev1.ResourceCPU, 1, ""), usage(corev1.ResourceMemory, 1<<30, "Gi")
	}
	r.Members = append(r.Members, row)
}

func (r *Fleet) addBinding(binding *hub.Binding) {
	object, node := names.TemplateOf(binding.Spec.Resource).String(), describeBinding(binding)
	for _, message := range node.Errors {
		r.Problems = append(r.Problems, Problem{Object: object, Message: message})
	}
	for _, member := range node.Members {
		if member.Kept {
			r.Kept = append(r.Kept, Kept{Object: object, Member: member.Name})
		} else if !member.Sound() {
			r.Problems = append(r.Problems, Problem{Object: object, Member: member.Name, Message: cmp.Or(strings.Join(member.Errors, "; "), member.Description())})
		}
	}
}

// addWorks covers what no binding shows: Namespaces, hand-written Works and deletions that wait.
func (r *Fleet) addWorks(ctx context.Context, api *server.Server, down map[string]bool) error {
	// Metadata only: most Works are accounted for, and their manifests are the bulk of the hub.
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(schema.GroupVersion(workv1alpha1.GroupVersion).WithKind("WorkList"))
	if err := api.List(ctx, &list); err != nil {
		return ignoreForbidden(err)
	}
	deleting, unbound := map[string]int{}, false
	for _, work := range hub.Pointers(list.Items) {
		_, bound := render.BindingOf(work)
		unbound = unbound || !bound
		cluster, _ := names.ClusterOf(work.Namespace)
		if work.DeletionTimestamp.IsZero() {
			if volume.Kept(work) && work.Annotations[v1alpha1.UnboundAnnotation] != "" {
				r.Kept = append(r.Kept, Kept{Object: "Work " + work.Name, Member: cluster})
			}
			continue
		}
		if deleting[cluster]++; deleting[cluster] <= maxDeletions && bound && !down[cluster] {
			var whole workv1alpha1.Work
			if err := api.Get(ctx, client.ObjectKeyFromObject(work), &whole); err == nil {
				r.addWork(&whole)
			}
		}
	}
	for _, member := range r.Members {
		if count := deleting[member.Name]; count > 0 && down[member.Name] {
			r.Problems = append(r.Problems, Problem{Object: "Cluster " + member.Name, Member: member.Name, Message: fmt.Sprintf("%d deletions wait for it to return", count)})
		} else if count > maxDeletions {
			r.Problems = append(r.Problems, Problem{Object: "Cluster " + member.Name, Member: member.Name, Message: fmt.Sprintf("%d deletions are under way, of which %d are listed", count, maxDeletions)})
		}
	}
	if !unbound {
		return nil
	}
	var works workv1alpha1.WorkList
	selector, err := labels.Parse("!" + workv1alpha2.ResourceBindingPermanentIDLabel + ",!" + workv1alpha2.ClusterResourceBindingPermanentIDLabel)
	if err == nil {
		err = api.List(ctx, &works, client.MatchingLabelsSelector{Selector: selector})
	}
	for _, work := range hub.Pointers(works.Items) {
		if cluster, _ := names.ClusterOf(work.Namespace); !down[cluster] {
			r.addWork(work)
		}
	}
	return err
}

func (r *Fleet) addWork(work *workv1alpha1.Work) {
	if member := describeWork(work); !member.Sound() {
		r.Problems = append(r.Problems, Problem{Object: "Work " + member.Work, Member: member.Name, Message: cmp.Or(strings.Join(member.Errors, "; "), member.Description())})
	}
}

// managerWarning is empty unless a manager has led and none does now.
func managerWarning(ctx context.Context, api *server.Server) string {
	var lease coordinationv1.Lease
	if api.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "navarch-manager"}, &lease) != nil {
		return ""
	}
	// A minute allows for this machine's clock.
	if ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < time.Minute {
		return ""
	}
	return "no navarch-manager holds the leader's Lease, so this may be out of date"
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// NoMemberError says that the hub has no member of a name.
func NoMemberError(name string) error {
	return fmt.Errorf("there is no member %q: `navarch status` lists them", name)
}
