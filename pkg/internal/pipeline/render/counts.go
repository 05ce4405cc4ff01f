package render

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// Workload is an object whose Pods a PodDisruptionBudget may count.
type Workload struct {
	PodLabels labels.Set
	Spec      *workv1alpha2.ResourceBindingSpec
}

// Workloads returns those among the bindings of a namespace, or none if none is Divided. read returns nil for a template that does not exist.
func Workloads(bindings []*workv1alpha2.ResourceBinding, read func(names.Ref) (*unstructured.Unstructured, error)) (workloads []Workload, err error) {
	bindings = slices.DeleteFunc(slices.Clone(bindings), func(binding *workv1alpha2.ResourceBinding) bool {
		return binding.Spec.Replicas == 0 && !interpreter.HasReplicas(names.TemplateOf(binding.Spec.Resource).GroupKind())
	})
	if !slices.ContainsFunc(bindings, func(binding *workv1alpha2.ResourceBinding) bool { return names.Divided(&binding.Spec) }) {
		return nil, nil
	}
	for _, binding := range bindings {
		ref := names.TemplateOf(binding.Spec.Resource)
		template, err := read(ref)
		if err != nil {
			return nil, fmt.Errorf("reading %s, whose Pods it may count: %w", ref, err)
		}
		if template != nil {
			workloads = append(workloads, Workload{PodLabels: interpreter.PodLabels(template), Spec: &binding.Spec})
		}
	}
	return workloads, nil
}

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

// part is a member's part of a count.
func (p countedPods) part(count interpreter.PodCount, member string, uid types.UID) int32 {
	var shares []scheduler.Share
	for _, name := range slices.Sorted(maps.Keys(p.byMember)) {
		shares = append(shares, scheduler.Share{Name: name, Replicas: p.byMember[name]})
	}
	if !count.Protects {
		return max(count.Least, scheduler.DivideAllowance(count.Value, shares, uid)[member])
	}
	// The surplus of a move stands in for Pods that are not ready yet, so it must not allow more than the author has.
	total := scheduler.Total(shares)
	if int64(count.Value) > total {
		return scheduler.DivideAllowance(count.Value, shares, uid)[member]
	}
	allowed := min(math.MaxInt32, max(0, total-p.surplus-int64(count.Value)))
	return p.byMember[member] - scheduler.DivideAllowance(int32(allowed), shares, uid)[member]
}
