package estimator_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"pgregory.net/rapid"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/nodesummary"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/estimator/vgpu"
)

// dice draw a member and its workloads, and play its scheduler, which may choose any Node and any card that will do.
type dice struct{ *rand.Rand }

func roll(t *rapid.T) dice { return dice{rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))} }

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) nodes(count int, cards bool) (all []nodesummary.Node) {
	for range count {
		options := []option{
			using(fmt.Sprintf("cpu=%dm memory=%dMi pods=%d", d.IntN(40)*100, d.IntN(64)*64, d.IntN(4))),
			label("zone", d.of("a", "b", "c")), label("rack", fmt.Sprint(d.IntN(50))),
		}
		rare := []option{cordoned, ready("False"), ready("Unknown"), tainted("db", "NoSchedule"), tainted("gpu", "NoExecute"), label("disk", "ssd")}
		for _, o := range rare {
			if d.IntN(10) == 0 {
				options = append(options, o)
			}
		}
		if cards {
			var register, given string
			size := d.of("8", "16")
			for i := range 1 + d.IntN(4) {
				register += fmt.Sprintf("c%d,4,%s,T4,true,hami-core:", i, size)
				if d.IntN(2) == 0 {
					given += fmt.Sprintf("c%d,NVIDIA,%d,%s:;", i, d.IntN(9), d.of("0", "30", "50"))
				}
			}
			options = append(options, sharing(register, given))
		}
		all = append(all, nodes(1, d.of("cpu=4", "cpu=8")+" memory=8Gi "+d.of("pods=8", "pods=14")+d.of("", "", " nvidia.com/gpu=2"), options...)...)
	}
	return named(all)
}

func (d dice) template(cards bool) corev1.PodTemplateSpec {
	requests := d.of("", "cpu=100m", "cpu=700m", "cpu=1", "cpu=3") + d.of("", " memory=300Mi", " memory=2Gi") + d.of("", "", "", " nvidia.com/gpu=1")
	if cards {
		requests = d.of("", "cpu=1")
		for range 1 + d.IntN(3)/2 {
			requests += "|volcano.sh/vgpu-number=" + d.of("1", "1", "2", "3") + d.of("", " "+vmem+"2", " "+vmem+"3", " "+vmem+"7", " volcano.sh/vgpu-memory-percentage=25") +
				d.of("", "", " volcano.sh/vgpu-cores=20", " volcano.sh/vgpu-cores=50", " volcano.sh/vgpu-cores=100")
		}
	}
	return template(requests, d.of("tolerations: []", "tolerations: [{key: db}]", "tolerations: [{key: gpu, operator: Exists}, {key: node.kubernetes.io/unschedulable}]"),
		d.of("nodeSelector: {}", "nodeSelector: {}", "nodeSelector: {zone: a}", "nodeSelector: {disk: ssd}", "nodeSelector: {kubernetes.io/hostname: n2}",
			affinity("{matchExpressions: [{key: rack, operator: Lt, values: ['25']}]}"),
			affinity("{matchExpressions: [{key: disk, operator: DoesNotExist}, {key: rack, operator: NotIn, values: ['1']}]}, {matchFields: [{key: metadata.name, operator: In, values: [n1]}]}")))
}

// machine is a Node as its own scheduler sees it.
type machine struct {
	*corev1.Node
	free  map[corev1.ResourceName]int64
	cards []vgpu.Card
}

func machinesOf(all []nodesummary.Node) (machines []*machine) {
	for _, n := range all {
		m := &machine{Node: n.Node, free: map[corev1.ResourceName]int64{}, cards: must(vgpu.Cards(n.Node, n.Holders))}
		for name, quantity := range n.Status.Allocatable {
			m.free[name] = nodesummary.Amount(name, quantity) - n.Used[name]
		}
		machines = append(machines, m)
	}
	return machines
}

func (m *machine) admits(pod *corev1.Pod) bool {
	taints := slices.Clone(m.Spec.Taints)
	if m.Spec.Unschedulable {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	untolerated := slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	})
	return m.Status.Conditions[0].Status == corev1.ConditionTrue && !untolerated && must(nodeaffinity.GetRequiredNodeAffinity(pod).Match(m.Node))
}

// bind puts a Pod on a machine if it fits, trying the cards in any order and never going back.
func (d dice) bind(m *machine, requests map[corev1.ResourceName]int64, asks []vgpu.Ask) bool {
	for name, amount := range requests {
		if m.free[name] < amount {
			return false
		}
	}
	cards := slices.Clone(m.cards)
	for _, ask := range asks {
		left := ask.Cards
		for _, i := range d.Perm(len(cards)) {
			card, memory := &cards[i], ask.Memory
			if ask.Percent > 0 {
				memory = card.Memory * ask.Percent / 100
			} else if memory == 0 {
				memory = card.Memory
			}
			if left > 0 && card.FreeSlots > 0 && card.FreeMemory >= memory && card.FreeCores >= max(ask.Cores, 1) && (ask.Cores < 100 || card.Idle) {
				card.FreeSlots, card.FreeMemory, card.FreeCores, card.Idle, left = card.FreeSlots-1, card.FreeMemory-memory, card.FreeCores-ask.Cores, false, left-1
			}
		}
		if left > 0 {
			return false
		}
	}
	for name, amount := range requests {
		m.free[name] -= amount
	}
	m.cards = cards
	return true
}

// place schedules up to count Pods, and returns how many found a Node.
func (d dice) place(machines []*machine, template corev1.PodTemplateSpec, count int) (placed int) {
	pod, requests := &corev1.Pod{Spec: template.Spec}, map[corev1.ResourceName]int64{corev1.ResourcePods: 1}
	for name, quantity := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
		requests[name] = nodesummary.Amount(name, quantity)
	}
	delete(requests, vgpu.Percentage)
	asks, open := vgpu.AsksOf(&pod.Spec), slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return !m.admits(pod) })
	for len(open) > 0 && placed < count {
		if i := d.IntN(len(open)); d.bind(open[i], requests, asks) {
			placed++
		} else {
			open = slices.Delete(open, i, i+1)
		}
	}
	return placed
}

const unbounded = 1 << 30

var _ = Describe("Against placing Pods one by one on the Nodes themselves", func() {
	It("the count is never too high, and is exact unless it says otherwise", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, d := NewWithT(t), roll(t)
			all := d.nodes(rapid.SampledFrom([]int{1, 5, 30, 200, 300}).Draw(t, "nodes"), false)
			member := estimator.NewMember(memberOf(all))
			for range 5 {
				wanted := d.template(false)
				result, placed := member.Estimate(estimator.Parse(bindingOf("web", wanted), nil)), d.place(machinesOf(all), wanted, unbounded)
				g.Expect(result.Replicas).To(BeNumerically("<=", placed))
				g.Expect(result.Rough || int(result.Replicas) == placed).To(BeTrue(), "%d fit, not %d: %v", placed, result.Replicas, result)
				g.Expect(result.Rough && len(all) <= 30).To(BeFalse(), "a small member loses no detail")
				coarse := result.Code == estimator.Coarse
				g.Expect(coarse).To(Equal(result.Rough && result.Replicas == 0))
			}
		})
	})

	DescribeTable("it holds wherever promised Pods go",
		func(cards bool, sizes []int) {
			rapid.Check(GinkgoT(), func(t *rapid.T) {
				d := roll(t)
				all := d.nodes(rapid.SampledFrom(sizes).Draw(t, "nodes"), cards)
				member := estimator.NewMember(memberOf(all))
				for range min(30, 300/len(all)+2) {
					machines, wanted := machinesOf(all), d.template(cards)
					var reservations []estimator.Reservation
					for i := range d.IntN(3) {
						promised, pods := wanted, 1+d.IntN(4)
						if d.IntN(3) > 0 {
							promised = d.template(cards)
						}
						d.place(machines, promised, pods)
						reservations = append(reservations, estimator.Reservation{Workload: estimator.Parse(bindingOf(fmt.Sprint(i), promised), nil), Pods: int64(pods)})
					}
					result := member.With(reservations).Estimate(estimator.Parse(bindingOf("web", wanted), nil))
					NewWithT(t).Expect(result.Replicas).To(BeNumerically("<=", d.place(machines, wanted, unbounded)))
				}
			})
		},
		Entry("on Nodes", false, []int{1, 2, 3, 6, 6, 160}),
		Entry("on cards", true, []int{1, 1, 1, 2, 4, 4, 150}),
	)

	It("components that are said to fit do, in any order", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			d := roll(t)
			all := d.nodes(2+d.IntN(5), false)
			components := map[string]int{}
			for range 2 + d.IntN(2) {
				components[fmt.Sprintf("cpu=%dm memory=%dMi", 100+d.IntN(2500), d.IntN(2000))] = 1 + d.IntN(3)
			}
			var described, pods []string
			for _, requests := range slices.Sorted(maps.Keys(components)) {
				described, pods = append(described, fmt.Sprint(components[requests], " ", requests)), append(pods, slices.Repeat([]string{requests}, components[requests])...)
			}
			sets := estimator.NewMember(memberOf(all)).Estimate(setOf(described...)).Replicas
			for range 10 * sets {
				machines := machinesOf(all)
				for _, i := range d.Perm(len(pods)) {
					NewWithT(t).Expect(d.place(machines, template(pods[i]), 1)).To(Equal(1), strings.Join(described, ", "))
				}
			}
		})
	})

	It("the summary does not depend on the order of the Nodes", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			d := roll(t)
			all := d.nodes(d.IntN(200), d.IntN(2) == 0)
			want := nodesummary.Summarize(all)
			d.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			NewWithT(t).Expect(nodesummary.Summarize(all)).To(Equal(want))
		})
	})
})
