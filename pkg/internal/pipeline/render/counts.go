package render

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// countedPods are the Pods that an object's whole numbers are about. With no members, those numbers are not divided.
type countedPods struct {
	byMember map[string]int32
	// surplus is how many of them run only until a move is over.
	surplus int64
}

// ownPods are those of a Divided workload.
func ownPods(spec *workv1alpha2.ResourceBindingSpec) countedPods {
	if !names.Divided(spec) {
		return countedPods{}
	}
	pods := countedPods{byMember: map[string]int32{}, surplus: max(0, scheduler.Total(spec.Clusters)-int64(spec.Replicas))}
	for _, share := range spec.Clusters {
		pods.byMember[share.Name] = max(0, share.Replicas)
	}
	return pods
}

// budgetedPods are those that a budget selects in the members that have it, if a Divided workload is among them.
func budgetedPods(budget *workv1alpha2.ResourceBindingSpec, selector labels.Selector, workloads []Workload) countedPods {
	pods, divided := countedPods{byMember: map[string]int32{}}, false
	for _, workload := range workloads {
		if !selector.Matches(workload.PodLabels) {
			continue
		}
		// An old copy serves until its replacement is healthy, so it needs the budget too.
		running := slices.Clone(workload.Spec.Clusters)
		for _, task := range workload.Spec.GracefulEvictionTasks {
			if !names.PurgesFirst(task) && !workload.Spec.TargetContains(task.FromCluster) {
				running = append(running, scheduler.Share{Name: task.FromCluster, Replicas: ptr.Deref(task.Replicas, 0)})
			}
		}
		running = slices.DeleteFunc(running, func(share scheduler.Share) bool { return !names.IsTarget(budget, share.Name) })
		for _, share := range running {
			if work := workload.Works[share.Name]; work != nil {
				share.Replicas = Replicas(work, share.Replicas)
			}
			pods.byMember[share.Name] = int32(min(math.MaxInt32, int64(pods.byMember[share.Name])+int64(max(0, share.Replicas))))
		}
		if names.Divided(workload.Spec) {
			divided = true
			pods.surplus += max(0, scheduler.Total(running)-int64(workload.Spec.Replicas))
		}
	}
	if !divided {
		return countedPods{}
	}
	return pods
}

func (p countedPods) digest() string {
	sum := sha256.Sum256(fmt.Append(nil, p.byMember, p.surplus))
	return fmt.Sprintf("%x", sum[:5])
}

func (p countedPods) shares() (shares []scheduler.Share) {
	for _, name := range slices.Sorted(maps.Keys(p.byMember)) {
		shares = append(shares, scheduler.Share{Name: name, Replicas: p.byMember[name]})
	}
	return shares
}

// parts divides a count among the members.
func (p countedPods) parts(count interpreter.PodCount, uid types.UID) map[string]int32 {
	shares := p.shares()
	total := scheduler.Total(shares)
	if !count.Protects || int64(count.Value) > total {
		return scheduler.DivideAllowance(count.Value, shares, uid)
	}
	// The surplus of a move stands in for Pods that are not ready yet, so it must not allow more than the author has.
	parts := maps.Clone(p.byMember)
	for member, allowed := range scheduler.DivideAllowance(int32(min(math.MaxInt32, max(0, total-p.surplus-int64(count.Value)))), shares, uid) {
		parts[member] -= allowed
	}
	return parts
}

// nearest returns parts that have the same sum as wanted, and differ as little as possible from the last ones.
// It is for a partition: dividing that afresh after a scaling could lower one part, and so restart a Pod that was held.
func (p countedPods) nearest(wanted, last map[string]int32, uid types.UID) map[string]int32 {
	parts, kept, free := map[string]int32{}, p.shares(), p.shares()
	var missing int64
	for i, share := range p.shares() {
		part := min(last[share.Name], share.Replicas)
		parts[share.Name], kept[i].Replicas, free[i].Replicas = part, part, share.Replicas-part
		missing += int64(wanted[share.Name] - part)
	}
	switch {
	case missing > scheduler.Total(free):
		return wanted
	case missing > 0:
		for member, more := range scheduler.DivideAllowance(int32(missing), free, uid) {
			parts[member] += more
		}
	case missing < 0:
		for member, fewer := range scheduler.DivideAllowance(int32(-missing), kept, uid) {
			parts[member] -= fewer
		}
	}
	return parts
}
