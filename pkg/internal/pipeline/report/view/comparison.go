package view

import (
	"context"

	"k8s.io/client-go/util/workqueue"
)

// Why a copy differs.
const (
	CauseDrift     = "Drift"
	CauseBehind    = "Behind"
	CausePending   = "Pending"
	CauseMissing   = "Missing"
	CauseUnmanaged = "Unmanaged"
)

// Comparison is what `navarch diff` reports.
type Comparison struct {
	// Compared counts copies, whether or not they differ.
	Compared    int           `json:"compared"`
	Differences []Difference  `json:"differences"`
	Problems    []NotCompared `json:"problems,omitempty"`
}

// Difference is one copy that is not as the hub wants it.
type Difference struct {
	Member string        `json:"member"`
	Object string        `json:"object"`
	Cause  string        `json:"cause"`
	Note   string        `json:"note"`
	Fields []EditedField `json:"fields,omitempty"`
	Diff   string        `json:"diff,omitempty"`
}

// EditedField is a field that someone has changed in a member.
type EditedField struct {
	Path    string `json:"path"`
	Manager string `json:"manager,omitempty"`
	Removed bool   `json:"removed,omitempty"`
}

// NotCompared is a member, or one object in it, that could not be compared.
type NotCompared struct {
	Member  string `json:"member"`
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
}

// Add appends another comparison.
func (r *Comparison) Add(other *Comparison) {
	r.Compared += other.Compared
	r.Differences, r.Problems = append(r.Differences, other.Differences...), append(r.Problems, other.Problems...)
}

// parallelReads limits the requests that are in flight to one server.
const parallelReads = 8

// CompareEach compares several items at a time, and adds up the results in the order of the items.
func CompareEach[T any](items []T, compare func(T) Comparison) *Comparison {
	parts := make([]Comparison, len(items))
	workqueue.ParallelizeUntil(context.Background(), parallelReads, len(items), func(i int) { parts[i] = compare(items[i]) })
	sum := &Comparison{}
	for i := range parts {
		sum.Add(&parts[i])
	}
	return sum
}
