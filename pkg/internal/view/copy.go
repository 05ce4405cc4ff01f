package view

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

type bindingNode struct {
	Name string `json:"name"`
	// Holds lists the conditions that are True.
	Holds   []string `json:"conditions"`
	Errors  []string `json:"errors,omitempty"`
	Members []Copy   `json:"members"`
}

// Copy is how an object fares in one member.
type Copy struct {
	Name string `json:"name"`
	// Work is empty if there is none, or the user may not see it.
	Work     string `json:"work,omitempty"`
	Replicas *int32 `json:"replicas,omitempty"`
	Ready    *int32 `json:"ready,omitempty"`
	Applied  bool   `json:"applied"`
	Health   string `json:"health"`
	Summary  string `json:"summary,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
	// Kept is set for a claim or volume that stays only for its data.
	Kept   bool     `json:"kept,omitempty"`
	Errors []string `json:"errors,omitempty"`
}

// Sound reports whether the copy is applied and healthy, or only kept.
func (m Copy) Sound() bool {
	return m.Kept || m.Applied && m.Health == string(workv1alpha2.ResourceHealthy) && len(m.Errors) == 0
}

// Description is the health and the summary in a few words.
func (m Copy) Description() string {
	state := strings.TrimSuffix(m.Health+", "+m.Summary, ", ")
	if m.Paused {
		state += ", paused"
	}
	return state
}

func describeBinding(binding *hub.Binding) *bindingNode {
	node := &bindingNode{Name: "ClusterResourceBinding " + binding.Name, Holds: []string{}, Members: []Copy{}}
	if binding.Namespace != "" {
		node.Name = "ResourceBinding " + binding.Namespace + "/" + binding.Name
	}
	for _, condition := range binding.Status.Conditions {
		if condition.Type == v1alpha1.ConditionVolumesBound {
			continue // It is neither good nor bad.
		}
		if condition.Status == metav1.ConditionTrue {
			node.Holds = append(node.Holds, condition.Type)
		}
		// Why it is not fully applied is shown at the member concerned.
		failed := condition.Status != metav1.ConditionTrue && condition.Type != workv1alpha2.FullyApplied
		if condition.Type == v1alpha1.ConditionRolledOut && condition.Reason == string(v1alpha1.RolloutProgressing) {
			failed = false
		}
		if failed || condition.Type == v1alpha1.ConditionDrifted || condition.Type == workv1alpha2.Scheduled && strings.Contains(condition.Message, ", but ") {
			node.Errors = append(node.Errors, condition.Message)
		}
	}
	switch {
	case !binding.DeletionTimestamp.IsZero():
		node.Errors = append(node.Errors, fmt.Sprintf("it is being deleted, and waits for the finalizers %v", binding.Finalizers))
	case len(binding.Status.Conditions) == 0:
		node.Errors = append(node.Errors, "it has no status yet")
	}

	kind := names.TemplateOf(binding.Spec.Resource).GroupKind()
	for _, item := range binding.Status.AggregatedStatus {
		if aggregate.Kept(item) {
			node.Members = append(node.Members, Copy{Name: item.ClusterName, Health: "Kept", Summary: "for its data", Kept: true})
			continue
		}
		member := Copy{Name: item.ClusterName, Applied: item.Applied, Health: string(item.Health)}
		if interpret.HasReplicas(kind) || binding.Spec.Replicas > 0 {
			member.Replicas = new(binding.Spec.AssignedReplicasForCluster(item.ClusterName))
		}
		if item.AppliedMessage != "" {
			member.Errors = append(member.Errors, item.AppliedMessage)
		}
		if !render.IsTarget(&binding.Spec, item.ClusterName) && item.AppliedMessage == "" {
			member.Errors = append(member.Errors, "it is no longer placed here, and its copy is yet to be removed")
		}
		if item.Status != nil {
			member.read(kind, item.Status.Raw)
		} else if aggregate.LacksStatus(binding, item) {
			member.Errors = append(member.Errors, interpret.NoStatus)
		}
		node.Members = append(node.Members, member)
	}
	for _, target := range render.Targets(&binding.Spec) {
		if !slices.ContainsFunc(node.Members, func(m Copy) bool { return m.Name == target.Name }) {
			node.Members = append(node.Members, Copy{Name: target.Name, Health: string(workv1alpha2.ResourceUnknown), Summary: "no report yet"})
		}
	}
	return node
}

// read takes from a reflected status what is worth a few words.
func (m *Copy) read(kind schema.GroupKind, raw []byte) {
	var status struct {
		ReadyReplicas, NumberReady, DesiredNumberScheduled, Succeeded, Failed int32
		Phase                                                                 string
		Conditions                                                            []metav1.Condition
	}
	// A field of another shape, as a CronJob's or a custom resource's may be, is left at zero.
	_ = json.Unmarshal(raw, &status)
	switch kind {
	case interpret.Deployment, interpret.StatefulSet, interpret.ReplicaSet:
		m.Ready = &status.ReadyReplicas
	case interpret.DaemonSet:
		m.Ready, m.Replicas = &status.NumberReady, &status.DesiredNumberScheduled
	case interpret.Job:
		m.Summary = fmt.Sprintf("%d succeeded, %d failed", status.Succeeded, status.Failed)
	default:
		m.Summary = status.Phase
	}
	if m.Ready != nil && m.Replicas != nil {
		m.Summary = fmt.Sprintf("%d/%d ready", *m.Ready, *m.Replicas)
	}
	for _, c := range status.Conditions {
		failed := c.Status == metav1.ConditionTrue && (c.Type == "ReplicaFailure" || kind == interpret.Job && c.Type == "Failed")
		if failed || c.Reason == "ProgressDeadlineExceeded" {
			m.Errors = append(m.Errors, c.Reason+": "+c.Message)
		}
	}
}

// describeWork is for a Work that no binding's status speaks of.
func describeWork(work *workv1alpha1.Work) Copy {
	cluster, _ := names.ClusterOf(work.Namespace)
	member := Copy{Name: cluster, Work: work.Namespace + "/" + work.Name, Health: string(workv1alpha1.ResourceHealthy)}
	switch applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied); {
	case applied != nil && applied.ObservedGeneration == work.Generation && applied.Status != metav1.ConditionTrue:
		member.Errors = []string{applied.Message}
	case !work.DeletionTimestamp.IsZero():
		member.Errors = []string{"it is being removed from the member"}
	case applied == nil || applied.ObservedGeneration != work.Generation:
		member.Errors = []string{"waiting for the member to apply it"}
	default:
		member.Applied = true
	}
	if len(work.Status.ManifestStatuses) == 0 && len(work.Spec.Workload.Manifests) > 0 {
		member.Health = string(workv1alpha1.ResourceUnknown)
	}
	for _, entry := range work.Status.ManifestStatuses {
		if entry.Health != workv1alpha1.ResourceHealthy && member.Health != string(workv1alpha1.ResourceUnhealthy) {
			member.Health = string(entry.Health)
			member.Summary = names.Ref{Kind: entry.Identifier.Kind, Namespace: entry.Identifier.Namespace, Name: entry.Identifier.Name}.String()
		}
	}
	return member
}
