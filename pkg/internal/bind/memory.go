package bind

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/volume"
)

// memory is what failover, failback and shifts keep on a binding, so that a restart loses none of it. Maps are by member.
type memory struct {
	// Revision is the template's content that Barred holds for.
	Revision string `json:"revision,omitempty"`
	// Proven is the largest share with which each copy has been healthy.
	Proven    map[string]int32 `json:"proven,omitempty"`
	Unhealthy map[string]clock `json:"unhealthy,omitempty"`
	Barred    map[string]bar   `json:"barred,omitempty"`
	// Home are the members that it had before a taint moved it, until it has them all again. Only failback needs them.
	Home []string `json:"home,omitempty"`
	// Displaced are the members that it had before an edit took it from one of them, while that edit can still be undone.
	Displaced []string `json:"displaced,omitempty"`
	// Shrinking has the shares that members will be left with at the end of a shift.
	Shrinking map[string]int32 `json:"shrinking,omitempty"`
	// Growing are the members whose Pods that shift waits for. None means all.
	Growing []string `json:"growing,omitempty"`
}

// clock times a copy that is unhealthy, from when it last got further than before.
type clock struct {
	Since    time.Time `json:"since"`
	Progress int64     `json:"progress,omitempty"`
}

// bar keeps an object from a member in which it has failed.
type bar struct {
	Until time.Time `json:"until"`
	Times int       `json:"times"`
}

func recall(binding *Binding) (m memory) {
	if text := binding.Annotations[v1alpha1.FailoverAnnotation]; text != "" && json.Unmarshal([]byte(text), &m) != nil {
		return memory{}
	}
	return m
}

func (m memory) store(binding *Binding) {
	text, _ := json.Marshal(m) // It holds nothing that JSON cannot.
	if string(text) == "{}" {
		text = nil
	}
	names.Annotate(binding, v1alpha1.FailoverAnnotation, string(text))
}

// forget drops what is remembered of members that no longer matter.
func (m *mover) forget() {
	kept := &m.memory
	if applicationFailover(m.binding) == nil {
		*kept = memory{Home: kept.Home, Displaced: kept.Displaced, Shrinking: kept.Shrinking, Growing: kept.Growing}
	}
	if len(kept.Proven)+len(kept.Unhealthy)+len(kept.Barred)+len(kept.Home) == 0 {
		return
	}
	shares, fleet := byMember(m.binding.Spec.Clusters), sets.New[string]()
	for _, cluster := range m.Clusters {
		fleet.Insert(cluster.Name)
	}
	left := func(member string) bool { _, placed := shares[member]; return !placed }
	maps.DeleteFunc(kept.Proven, func(member string, _ int32) bool { return left(member) })
	maps.DeleteFunc(kept.Unhealthy, func(member string, _ clock) bool { return left(member) })
	maps.DeleteFunc(kept.Barred, func(member string, _ bar) bool { return !fleet.Has(member) })
	away := slices.ContainsFunc(kept.Home, func(member string) bool { return left(member) && fleet.Has(member) })
	if !away || m.binding.Annotations[v1alpha1.FailbackAfterAnnotation] == "" {
		kept.Home = nil
	}
}

// noteRevision lifts the bars when the template's content changes, as that may be the cure.
func noteRevision(binding *Binding, hash string) {
	if applicationFailover(binding) == nil {
		return
	}
	if m := recall(binding); m.Revision != hash {
		m.Revision, m.Barred = hash, nil
		m.store(binding)
	}
}

func applicationFailover(binding *Binding) *policyv1alpha1.ApplicationFailoverBehavior {
	if binding.Spec.Failover == nil {
		return nil
	}
	return binding.Spec.Failover.Application
}

// ReadsStatus reports whether a change of a binding's status alone can change what Place does with it.
func ReadsStatus(binding *Binding) bool {
	return volume.Reported(binding) || len(binding.Spec.GracefulEvictionTasks) > 0 || applicationFailover(binding) != nil || reportsPhase(binding) ||
		binding.Annotations[v1alpha1.CeilingsAnnotation] != "" || binding.Annotations[v1alpha1.FailoverAnnotation] != "" ||
		binding.Annotations[v1alpha1.HandoverAnnotation] != ""
}
