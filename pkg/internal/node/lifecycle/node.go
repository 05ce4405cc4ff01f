// Package lifecycle decides whether an unready Node is deleted, tainted or left alone.
// A Node that is deleted by mistake does not come back, so the Node is kept whenever there is doubt.
package lifecycle

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

// ShutdownTaint is the taint that cloud controllers put on the Node of a stopped machine.
const ShutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"

// Elsewhere is the scope recorded on a Node that is alive although the account does not have its machine.
const Elsewhere = "elsewhere"

// Node holds the fields of a Node that the decisions use.
type Node struct {
	Name    string
	UID     types.UID
	Created time.Time
	Ready   bool
	// NotReadySince is zero while the Node is Ready.
	NotReadySince time.Time
	Machine       provider.Machine
	Region, Zone  string
	// Scope is the account in which the Node's machine was once found, or empty.
	Scope                           string
	ControlPlane, Ignored, Deleting bool
	// Taints are the sorted keys of the taints that Navarch added.
	Taints []string
}

// NodeOf extracts the fields that the decisions use.
func NodeOf(node *corev1.Node) Node {
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	_, master := node.Labels["node-role.kubernetes.io/master"]
	// Any value counts: someone who misspells it still meant to protect the Node.
	_, labelled := node.Labels[v1alpha1.NodeLifecycleKey]
	_, annotated := node.Annotations[v1alpha1.NodeLifecycleKey]
	n := Node{
		Name: node.Name, UID: node.UID, Created: node.CreationTimestamp.Time, NotReadySince: node.CreationTimestamp.Time,
		Machine: provider.Machine{ProviderID: node.Spec.ProviderID},
		Region:  node.Labels[corev1.LabelTopologyRegion], Zone: node.Labels[corev1.LabelTopologyZone],
		Scope:        node.Annotations[v1alpha1.MachineScopeAnnotation],
		ControlPlane: controlPlane || master, Ignored: labelled || annotated, Deleting: !node.DeletionTimestamp.IsZero(),
		Taints: strings.FieldsFunc(node.Annotations[v1alpha1.TaintsAnnotation], func(r rune) bool { return r == ',' }),
	}
	slices.Sort(n.Taints)
	for key, value := range node.Annotations {
		if strings.HasPrefix(key, "cluster.x-k8s.io/") {
			if n.Machine.Annotations == nil {
				n.Machine.Annotations = map[string]string{}
			}
			n.Machine.Annotations[key] = value
		}
	}
	for _, condition := range node.Status.Conditions {
		switch {
		case condition.Type != corev1.NodeReady:
		case condition.Status == corev1.ConditionTrue:
			n.Ready, n.NotReadySince = true, time.Time{}
		case !condition.LastTransitionTime.IsZero():
			n.NotReadySince = condition.LastTransitionTime.Time
		}
	}
	return n
}

// Unchanged reports whether a decision about n still holds for a newer copy of the Node.
func (n Node) Unchanged(fresh Node) bool {
	return n.UID == fresh.UID && n.Machine.ProviderID == fresh.Machine.ProviderID &&
		n.Ready == fresh.Ready && n.NotReadySince.Equal(fresh.NotReadySince) && n.Region == fresh.Region && n.Scope == fresh.Scope &&
		n.ControlPlane == fresh.ControlPlane && n.Ignored == fresh.Ignored && n.Deleting == fresh.Deleting
}

// SetTaints makes keys the full list of the taints that Navarch keeps on a Node. It leaves taints that others added as they are.
func SetTaints(node *corev1.Node, keys []string, now time.Time) {
	ours := NodeOf(node).Taints
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return slices.Contains(ours, t.Key) && !slices.Contains(keys, t.Key) && t.MatchTaint(taintFor(t.Key, now))
	})
	var added []string
	for _, key := range keys {
		present := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
		if !present {
			node.Spec.Taints = append(node.Spec.Taints, *taintFor(key, now))
		}
		if !present || slices.Contains(ours, key) {
			added = append(added, key)
		}
	}
	names.Annotate(node, v1alpha1.TaintsAnnotation, strings.Join(added, ","))
}

func taintFor(key string, now time.Time) *corev1.Taint {
	if key == corev1.TaintNodeOutOfService {
		return &corev1.Taint{Key: key, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: now}}
	}
	return &corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
}
