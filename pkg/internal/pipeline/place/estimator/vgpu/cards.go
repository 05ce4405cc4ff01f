// Package vgpu estimates capacity for Volcano's shared GPUs: what a Node's cards have left, and how many Pods are sure to fit on them.
package vgpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Volcano's resources.
const (
	Number     corev1.ResourceName = "volcano.sh/vgpu-number"
	Memory     corev1.ResourceName = "volcano.sh/vgpu-memory"
	Percentage corev1.ResourceName = "volcano.sh/vgpu-memory-percentage"
	Cores      corev1.ResourceName = "volcano.sh/vgpu-cores"
)

const (
	// NodeAnnotation lists a Node's cards.
	NodeAnnotation = "volcano.sh/node-vgpu-register"
	// PodAnnotation lists the parts of cards that a Pod was given.
	PodAnnotation = "volcano.sh/vgpu-ids-new"

	allCores = 100
	// maxText limits how much of an annotation is quoted.
	maxText = 64
)

// Card is one GPU of a Node.
type Card struct {
	ID string
	v1alpha1.Card
}

// Holder is an unfinished Pod on a Node.
type Holder struct {
	Pod string
	// Given is its PodAnnotation.
	Given string
	Asks  []Ask
}

// Cards returns a Node's healthy cards, less what its Pods hold. A Node that shares none has no cards and no error.
func Cards(node *corev1.Node, holders []Holder) ([]Card, error) {
	register := node.Annotations[NodeAnnotation]
	if register == "" {
		return nil, nil
	}
	cards, err := parseRegister(register)
	if err != nil {
		return nil, fmt.Errorf("annotation %s: %w", NodeAnnotation, err)
	}
	for _, name := range []corev1.ResourceName{Number, Memory, Cores} {
		if quantity := node.Status.Allocatable[name]; quantity.Sign() <= 0 {
			return nil, fmt.Errorf("it has cards but no allocatable %s, so Volcano ignores them", name)
		}
	}
	for _, holder := range holders {
		if err := takeGiven(cards, holder.Given); err != nil {
			return nil, fmt.Errorf("Pod %s: annotation %s: %w", holder.Pod, PodAnnotation, err)
		}
	}
	for _, holder := range holders {
		if holder.Given == "" {
			takeAsked(cards, holder.Asks)
		}
	}
	return cards, nil
}

func parseRegister(register string) ([]Card, error) {
	var cards []Card
	for i, entry := range entries(register, ":") {
		fields := strings.Split(entry, ",")
		if len(fields) < 6 {
			return nil, fmt.Errorf("card %d has %d of the 6 fields id,slots,memory,type,healthy,mode", i+1, len(fields))
		}
		amounts, err := counts(i, fields[1:3], "slots", "memory")
		if err != nil {
			return nil, err
		}
		healthy, err := strconv.ParseBool(fields[4])
		switch {
		case err != nil:
			return nil, fmt.Errorf("card %d has %q for healthy, not true or false", i+1, clip(fields[4]))
		case len(fields[0]) > maxText || len(fields[3]) > maxText:
			return nil, fmt.Errorf("card %d has an id or type of over %d characters", i+1, maxText)
		case slices.ContainsFunc(cards, func(c Card) bool { return c.ID == fields[0] }):
			return nil, fmt.Errorf("card %d repeats the id %q", i+1, fields[0])
		case fields[5] == "mig":
			return nil, fmt.Errorf("card %d is in MIG mode, which is not supported", i+1)
		case healthy:
			cards = append(cards, Card{ID: fields[0], Card: v1alpha1.Card{
				Type: fields[3], Memory: amounts[1], FreeMemory: amounts[1], FreeCores: allCores, FreeSlots: amounts[0], Idle: true,
			}})
		}
	}
	return cards, nil
}

func takeGiven(cards []Card, given string) error {
	for i, entry := range entries(given, ":;") {
		fields := strings.Split(entry, ",")
		if len(fields) < 4 {
			return fmt.Errorf("card %d has %d of the 4 fields id,type,memory,cores", i+1, len(fields))
		}
		amounts, err := counts(i, fields[2:4], "memory", "cores")
		if err != nil {
			return err
		}
		// A card that has failed or gone is not listed.
		if at := slices.IndexFunc(cards, func(c Card) bool { return c.ID == fields[0] }); at >= 0 {
			cards[at].take(amounts[0], amounts[1])
		}
	}
	return nil
}

// takeAsked accounts for a Pod on the Node that has no record of its cards. It chooses cards as Volcano does by default.
func takeAsked(cards []Card, asks []Ask) {
	for _, ask := range asks {
		left := ask.Cards
		for i := len(cards) - 1; i >= 0 && left > 0; i-- {
			if times, _ := ask.take(cards[i].Memory).fit(&cards[i].Card); times > 0 {
				cards[i].take(ask.memory(cards[i].Memory), ask.Cores)
				left--
			}
		}
	}
}

func (c *Card) take(memory, cores int64) {
	c.FreeMemory, c.FreeCores, c.FreeSlots, c.Idle = max(0, c.FreeMemory-memory), max(0, c.FreeCores-cores), max(0, c.FreeSlots-1), false
}

func entries(text, separators string) []string {
	return strings.FieldsFunc(strings.TrimSpace(text), func(r rune) bool { return strings.ContainsRune(separators, r) })
}

func counts(card int, fields []string, names ...string) ([]int64, error) {
	parsed := make([]int64, len(fields))
	for i, field := range fields {
		count, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("card %d has %q for %s, not a whole number", card+1, clip(field), names[i])
		}
		parsed[i] = int64(count)
	}
	return parsed, nil
}

func clip(text string) string { return text[:min(len(text), maxText)] }
