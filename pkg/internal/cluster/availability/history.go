package availability

import (
	"encoding/json"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// history records when a Cluster last lost a taint, which Kubernetes does not record.
type history struct {
	Taints []string  `json:"taints,omitempty"`
	Lifted time.Time `json:"lifted,omitzero"`
}

// historyOf returns the recorded history, updated with the Cluster's present taints.
func historyOf(cluster *clusterv1alpha1.Cluster, now time.Time) (h history) {
	text := cluster.Annotations[v1alpha1.TaintHistoryAnnotation]
	if text == "" && len(cluster.Spec.Taints) == 0 {
		return h
	}
	_ = json.Unmarshal([]byte(text), &h) // One that cannot be read starts anew.
	present := identities(slices.DeleteFunc(slices.Clone(cluster.Spec.Taints), func(t corev1.Taint) bool {
		return scheduler.FollowsHealth(t) || t.Effect == corev1.TaintEffectPreferNoSchedule
	}))
	if !present.HasAll(h.Taints...) {
		h.Lifted = now.UTC()
	}
	h.Taints = sets.List(present)
	return h
}

// RecordHistory stores a Cluster's taints in an annotation, and also the time if the Cluster has lost a taint since the last call.
func RecordHistory(cluster *clusterv1alpha1.Cluster, now time.Time) {
	if h := historyOf(cluster, now); len(h.Taints) > 0 || !h.Lifted.IsZero() {
		text, _ := json.Marshal(h) // It holds nothing that JSON cannot.
		names.Annotate(cluster, v1alpha1.TaintHistoryAnnotation, string(text))
	}
}

// HealthySince is when a member last became ready or lost a taint, whichever is later.
func HealthySince(cluster *clusterv1alpha1.Cluster, now time.Time) (since time.Time, ready bool) {
	ready, since = Readiness(cluster)
	if lifted := historyOf(cluster, now).Lifted; lifted.After(since) {
		since = lifted
	}
	return since, ready
}
