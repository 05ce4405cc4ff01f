package estimator

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

// Workload is what a binding asks of a member, in parsed form. It is immutable.
type Workload struct {
	key    Key
	ref    names.Ref
	labels map[string]string
	// pods has one entry for each component, or the only one.
	pods []*pod
	// problem says why the binding cannot be estimated.
	problem string
}

// pod is one kind of replica.
type pod struct {
	// component and replicas are set for a component.
	component string
	replicas  int64
	// shape is equal for Pods that are interchangeable.
	shape     string
	namespace string
	// needs start with the scarcest sort of resource, which is the one to name when several are short.
	needs       []need
	nodes       selector
	tolerations []corev1.Toleration
	details     interpreter.Details
	// charges is what a replica costs, by the names that quotas use.
	charges    map[corev1.ResourceName]int64
	bestEffort bool
}

type need struct {
	name   corev1.ResourceName
	amount int64
	// inverse is one over amount.
	inverse float64
}

// maxFree caps a Node's free amounts, at about 560 TB, so that the floating-point arithmetic of times is exact.
const maxFree = 1 << 49

func newNeed(name corev1.ResourceName, amount int64) need {
	return need{name: name, amount: amount, inverse: 1 / float64(amount)}
}

// times is free divided by the amount. It multiplies, which is cheaper. Adding a half keeps rounding errors from changing the result.
func (n *need) times(free int64) int64 { return int64((float64(free) + 0.5) * n.inverse) }

// Parse reads a binding. labels are its template's, by which TolerationPolicies may select it.
func Parse(binding *workv1alpha2.ResourceBinding, labels map[string]string) *Workload {
	w := &Workload{key: KeyOf(binding.Namespace, binding.Name, IDOf(binding)), ref: names.TemplateOf(binding.Spec.Resource), labels: labels}
	add := func(component string, replicas int32, requirements workv1alpha2.ComponentReplicaRequirements, details string) {
		p, err := parsePod(w.ref.Namespace, requirements, details)
		if err != nil {
			w.problem = cmp.Or(w.problem, err.Error())
		}
		p.component, p.replicas = component, int64(max(replicas, 0))
		w.pods = append(w.pods, p)
	}
	for _, component := range binding.Spec.Components {
		add("its component "+component.Name, component.Replicas, *cmp.Or(component.ReplicaRequirements, &workv1alpha2.ComponentReplicaRequirements{}), "")
	}
	if len(w.pods) == 0 {
		r := cmp.Or(binding.Spec.ReplicaRequirements, &workv1alpha2.ReplicaRequirements{})
		add("", 0, workv1alpha2.ComponentReplicaRequirements{NodeClaim: r.NodeClaim, ResourceRequest: r.ResourceRequest, PriorityClassName: r.PriorityClassName},
			binding.Annotations[v1alpha1.PodDetailsAnnotation])
	}
	return w
}

// shapes caches recently parsed Pods, because many workloads of a namespace have equal ones.
var shapes = lru.New(256)

// parsePod returns as much as it could read, even with an error.
func parsePod(namespace string, requirements workv1alpha2.ComponentReplicaRequirements, details string) (*pod, error) {
	shape, shapeErr := json.Marshal(requirements)
	p := &pod{namespace: namespace, shape: namespace + string(shape) + details}
	if known, ok := shapes.Get(p.shape); ok {
		return new(known.(pod)), nil
	}
	detailsErr := p.readDetails(details)
	p.details.PriorityClass = cmp.Or(p.details.PriorityClass, requirements.PriorityClassName)
	if p.details.GPU == nil && details == "" {
		p.details.GPU = vgpu.NewDemand(vgpu.Asks(requirements.ResourceRequest), nil)
	}

	p.charges = map[corev1.ResourceName]int64{corev1.ResourcePods: 1, "count/pods": 1}
	for name, quantity := range requirements.ResourceRequest {
		amount := nodesummary.Amount(name, quantity)
		if amount == 0 || name == corev1.ResourcePods {
			continue
		}
		p.charges[name], p.charges["requests."+name], p.charges["limits."+name] = amount, amount, amount
		// Nodes do not offer a percentage as a resource. It is counted only against cards.
		if name != vgpu.Percentage {
			p.needs = append(p.needs, newNeed(name, amount))
		}
	}
	for name, quantity := range p.details.Limits {
		p.charges["limits."+name] = nodesummary.Amount(name, quantity)
	}
	p.bestEffort = p.charges[corev1.ResourceLimitsCPU]+p.charges[corev1.ResourceLimitsMemory] == 0
	slices.SortFunc(p.needs, func(a, b need) int {
		return cmp.Or(cmp.Compare(strings.Count(string(b.name), "/"), strings.Count(string(a.name), "/")), cmp.Compare(a.name, b.name))
	})
	p.needs = append(p.needs, newNeed(corev1.ResourcePods, 1))

	claim := cmp.Or(requirements.NodeClaim, &workv1alpha2.NodeClaim{}).DeepCopy()
	p.tolerations = claim.Tolerations
	var selectorErr error
	p.nodes, selectorErr = parseSelector(claim, p.details.Node)
	err := cmp.Or(shapeErr, detailsErr, selectorErr)
	if err == nil {
		shapes.Add(p.shape, *p)
	}
	return p, err
}

func (p *pod) readDetails(details string) error {
	if details == "" {
		return nil
	}
	err := json.Unmarshal([]byte(details), &p.details)
	if err == nil && p.details.GPU != nil && !p.details.GPU.Valid() {
		err = errors.New("its GPU amounts are out of range")
	}
	if err != nil {
		p.details = interpreter.Details{}
		return fmt.Errorf("the binding's annotation %s: %w", v1alpha1.PodDetailsAnnotation, err)
	}
	return nil
}

// Pods is how many Pods a member runs for its share.
func (w *Workload) Pods(share int32) int64 {
	if len(w.pods) == 1 && share > 0 {
		return int64(share)
	}
	var sum int64
	for _, p := range w.pods {
		sum += p.replicas
	}
	return sum
}

// Same reports whether two versions of a binding ask the same of a share.
func (w *Workload) Same(other *Workload) bool {
	return w.key == other.key && slices.EqualFunc(w.pods, other.pods, func(a, b *pod) bool { return a.shape == b.shape && a.replicas == b.replicas })
}
