package vgpu

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Ask is one container's request: a number of cards, and what it needs of each.
type Ask struct {
	Cards   int64 `json:"cards"`
	Memory  int64 `json:"memory,omitempty"`
	Percent int64 `json:"percent,omitempty"`
	Cores   int64 `json:"cores,omitempty"`
}

// Asks reads containers' requests, leaving out those that want no card.
func Asks(requests ...corev1.ResourceList) []Ask {
	var asks []Ask
	for _, list := range requests {
		amount := func(name corev1.ResourceName) int64 {
			quantity := list[name]
			return int64(min(max(math.Ceil(quantity.AsApproximateFloat64()), 0), 1<<24))
		}
		if ask := (Ask{Cards: amount(Number), Memory: amount(Memory), Percent: amount(Percentage), Cores: amount(Cores)}); ask.Cards+ask.Memory+ask.Percent > 0 {
			ask.Cards = max(ask.Cards, 1)
			asks = append(asks, ask)
		}
	}
	return asks
}

// AsksOf reads a Pod, whose limits have become requests. Volcano ignores init containers.
func AsksOf(pod *corev1.PodSpec) []Ask {
	var asks []Ask
	for i := range pod.Containers {
		asks = append(asks, Asks(pod.Containers[i].Resources.Requests)...)
	}
	return asks
}

func (a Ask) memory(ofCard int64) int64 {
	switch {
	case a.Percent > 0:
		return max(1, ofCard*a.Percent/100)
	case a.Memory > 0:
		return a.Memory
	}
	return max(1, ofCard)
}

// take is what one container takes from one card.
type take struct{ memory, cores, slots int64 }

func (a Ask) take(ofCard int64) take { return take{memory: a.memory(ofCard), cores: a.Cores, slots: 1} }

// fit returns how many times t fits on a card, and the resource that runs out first.
func (t take) fit(card *v1alpha1.Card) (int64, corev1.ResourceName) {
	times, lacks := card.FreeMemory/t.memory, Memory
	if slots := card.FreeSlots / t.slots; slots < times {
		times, lacks = slots, Number
	}
	switch {
	case times == 0:
	case card.FreeCores == 0 || t.cores >= allCores && !card.Idle:
		return 0, Cores
	case t.cores > 0 && card.FreeCores/t.cores < times:
		return card.FreeCores / t.cores, Cores
	}
	return times, lacks
}

// Demand is what one Pod wants of a Node's cards.
type Demand struct {
	Asks []Ask `json:"asks"`
	// Types and NotTypes are parts of a card's type, in any case.
	Types    []string `json:"types,omitempty"`
	NotTypes []string `json:"notTypes,omitempty"`
	IDs      []string `json:"ids,omitempty"`
	NotIDs   []string `json:"notIDs,omitempty"`
}

// NewDemand adds a Pod's choice of cards, from its annotations. It is nil if there are no asks.
func NewDemand(asks []Ask, annotations map[string]string) *Demand {
	if len(asks) == 0 {
		return nil
	}
	list := func(key string) []string {
		var items []string
		for _, item := range entries(annotations[key], ",") {
			items = append(items, strings.TrimSpace(item))
		}
		return items
	}
	return &Demand{
		Asks: asks, Types: list("nvidia.com/use-gputype"), NotTypes: list("nvidia.com/nouse-gputype"),
		IDs: list("volcano.sh/vgpu-use-gpuuuid"), NotIDs: list("volcano.sh/vgpu-nouse-gpuuuid"),
	}
}

// Valid reports whether NewDemand could have made d.
func (d *Demand) Valid() bool {
	return len(d.Asks) > 0 && !slices.ContainsFunc(d.Asks, func(a Ask) bool {
		return a.Cards < 1 || min(a.Memory, a.Percent, a.Cores) < 0 || max(a.Cards, a.Memory, a.Percent, a.Cores) > 1<<24
	})
}

// ByID reports whether Fit needs the cards' IDs.
func (d *Demand) ByID() bool { return len(d.IDs)+len(d.NotIDs) > 0 }

func (d *Demand) takesType(cardType string) bool {
	has := func(part string) bool {
		for i := 0; i+len(part) <= len(cardType); i++ {
			if strings.EqualFold(cardType[i:i+len(part)], part) {
				return true
			}
		}
		return false
	}
	return (len(d.Types) == 0 || slices.ContainsFunc(d.Types, has)) && !slices.ContainsFunc(d.NotTypes, has)
}

// takes returns, for a card with the given memory, a take that covers any one container, and a take that covers all containers together.
func (d *Demand) takes(ofCard int64) (largest, all take) {
	largest.slots = 1
	for _, ask := range d.Asks {
		t := ask.take(ofCard)
		largest.memory, largest.cores = max(largest.memory, t.memory), max(largest.cores, t.cores)
		// Even a container that asks for no cores is refused by a card that has none left.
		all = take{memory: all.memory + t.memory, cores: all.cores + max(t.cores, 1), slots: all.slots + 1}
	}
	if largest.cores == 0 {
		all.cores = 0
	}
	return largest, all
}

// Fit returns how many Pods fit on a Node's cards, in whichever order Volcano tries them, and the resource that runs out.
// Volcano never revises a choice, so the best possible packing would be an overestimate.
func (d *Demand) Fit(cards []v1alpha1.Card, ids []string) (pods int64, lacks string) {
	if len(cards) > 0 && len(d.Asks) == 1 && d.Asks[0].Cards == 1 && len(d.Types)+len(d.NotTypes) == 0 && !d.ByID() {
		return d.Asks[0].fitAny(cards)
	}
	return d.fitChosen(cards, ids)
}

// fitAny is the fast path for the usual request. A decision calls it for every group of Nodes.
func (a Ask) fitAny(cards []v1alpha1.Card) (pods int64, lacks string) {
	for i := range cards {
		capacity, short := a.take(cards[i].Memory).fit(&cards[i])
		if pods += capacity; i == 0 || capacity == 0 {
			lacks = string(short)
		}
	}
	return pods, lacks
}

func (d *Demand) fitChosen(cards []v1alpha1.Card, ids []string) (pods int64, lacks string) {
	var buffer [v1alpha1.MaxNodeCards]int64
	capacities, lacks := buffer[:0], "a GPU of the type or ID asked for"
	var sum, together, togetherOnOne int64
	var largest, all take
	size, choosy := int64(-1), len(d.Types)+len(d.NotTypes) > 0
	for i := range cards {
		card := &cards[i]
		if choosy && !d.takesType(card.Type) || d.ByID() && (len(d.IDs) > 0 && !slices.Contains(d.IDs, ids[i]) || slices.Contains(d.NotIDs, ids[i])) {
			continue
		}
		if card.Memory != size {
			size = card.Memory
			largest, all = d.takes(size)
		}
		capacity, short := largest.fit(card)
		if len(capacities) == 0 || capacity == 0 {
			lacks = string(short)
		}
		capacities, sum = append(capacities, capacity), sum+capacity
		if len(d.Asks) > 1 {
			capacity, _ = all.fit(card)
			together, togetherOnOne = together+capacity, max(togetherOnOne, capacity)
		}
	}
	containers, most, fewest, total := int64(len(d.Asks)), int64(0), int64(math.MaxInt64), int64(0)
	for _, ask := range d.Asks {
		most, fewest, total = max(most, ask.Cards), min(fewest, ask.Cards), total+ask.Cards
	}
	switch {
	case len(capacities) == 0:
		return 0, lacks
	case int64(len(capacities)) < most:
		return 0, string(Number)
	case most == 1:
		// A card with capacity for a whole Pod ensures that the Pod is placed. Each of its containers uses up at most one such place.
		return max(sum/containers, togetherOnOne, (together+containers-1)/containers), lacks
	}
	// A container fails only once all but most-1 cards are full. In the worst case, the emptiest cards are the ones left over.
	slices.Sort(capacities)
	last := len(capacities) - int(most)
	for _, capacity := range capacities[last+1:] {
		sum -= capacity
	}
	return max((sum+fewest-1)/total, capacities[last]/containers), lacks
}

// Displaced returns the most Pods of d that one Pod of other can displace, on any of the cards.
func (d *Demand) Displaced(other *Demand, cards []v1alpha1.Card) int64 {
	if slices.Equal(d.Asks, other.Asks) && slices.Equal(d.Types, other.Types) && slices.Equal(d.NotTypes, other.NotTypes) && !d.ByID() && !other.ByID() {
		return 1
	}
	var pods int64
	for _, ask := range other.Asks {
		var worst int64
		for i := range cards {
			theirs := ask.take(cards[i].Memory)
			ours, _ := d.takes(cards[i].Memory)
			worst = max(worst, 1, (theirs.memory+ours.memory-1)/ours.memory)
			if ours.cores > 0 {
				worst = max(worst, (theirs.cores+ours.cores-1)/ours.cores)
			} else if theirs.cores > 0 {
				// It may take a card's last core, which closes the card.
				worst = max(worst, min(cards[i].FreeSlots, cards[i].Memory/ours.memory))
			}
		}
		pods += worst * ask.Cards
	}
	return pods
}
