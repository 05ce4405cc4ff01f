package member

import (
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

func trimNode(node *corev1.Node) *corev1.Node {
	maps.DeleteFunc(node.Annotations, func(key, _ string) bool {
		return key != vgpu.NodeAnnotation && !strings.HasPrefix(key, "navarch.io/") && !strings.HasPrefix(key, "cluster.x-k8s.io/")
	})
	stripped := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, Labels: node.Labels, Annotations: node.Annotations,
			CreationTimestamp: node.CreationTimestamp, DeletionTimestamp: node.DeletionTimestamp,
		},
		Spec:   corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, ProviderID: node.Spec.ProviderID, Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{Allocatable: node.Status.Allocatable},
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			stripped.Status.Conditions = []corev1.NodeCondition{{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}}
		}
	}
	return stripped
}

// NodeReady reports whether a Node's Ready condition is True.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// taintCount counts the Nodes that have each taint, so that delivery does not have to scan all Nodes.
type taintCount struct {
	counted cache.ResourceEventHandlerRegistration
	mu      sync.Mutex
	nodes   map[corev1.Taint]int
	changed syncmap.Listeners[struct{}]
}

func (t *taintCount) update(before, after *corev1.Node) {
	t.mu.Lock()
	changed := false
	add := func(node *corev1.Node, step int) {
		if node == nil {
			return
		}
		for _, taint := range node.Spec.Taints {
			taint.TimeAdded = nil
			changed = changed || t.nodes[taint] == 0 || t.nodes[taint]+step == 0
			t.nodes[taint] += step
			if t.nodes[taint] == 0 {
				delete(t.nodes, taint)
			}
		}
	}
	add(after, 1)
	add(before, -1)
	t.mu.Unlock()
	if changed {
		t.changed.Notify(struct{}{})
	}
}

// Taints lists the taints that any Node has now. ok is false until the Nodes have been listed.
func (c *Caches) Taints() (taints []corev1.Taint, ok bool) {
	ok = c.taints.counted.HasSynced()
	c.taints.mu.Lock()
	defer c.taints.mu.Unlock()
	return slices.Collect(maps.Keys(c.taints.nodes)), ok
}

// OnTaints calls listener, which must not block, whenever Taints changes.
func (c *Caches) OnTaints(listener func()) { c.taints.changed.Add(func(struct{}) { listener() }) }
