package nodesummary

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

const (
	// maxCommonBytes and maxPoolBytes bound the text of the member's labels, and of all the pools' together.
	maxCommonBytes = 16 << 10
	maxPoolBytes   = 64 << 10
)

// usualKeys are selected on so often that they are the first to be kept.
var usualKeys = []string{corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelTopologyZone}

// labels decides which of a member's labels the summary keeps.
type labels struct {
	common map[string]string
	// keys are all the other keys, starting with those that need the fewest pools.
	keys []string
	// values counts the distinct values of each key. A missing label counts as one value.
	values map[string]int
	// allowance is each pool's part of maxPoolBytes.
	allowance int
}

func newLabels(nodes []*node, withoutHostname bool) *labels {
	counts := map[string]map[string]int{}
	for _, n := range nodes {
		for key, value := range n.Labels {
			if counts[key] == nil {
				counts[key] = map[string]int{}
			}
			counts[key][value]++
		}
	}
	if withoutHostname {
		delete(counts, corev1.LabelHostname)
	}
	l := &labels{common: map[string]string{}, values: map[string]int{}}
	left := maxCommonBytes
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		var having int
		for _, count := range counts[key] {
			having += count
		}
		l.values[key] = len(counts[key]) + min(1, len(nodes)-having)
		if value := nodes[0].Labels[key]; l.values[key] == 1 && left >= len(key)+len(value) {
			l.common[key], left = value, left-len(key)-len(value)
		} else {
			l.keys = append(l.keys, key)
		}
	}
	cost := func(key string) int {
		if slices.Contains(usualKeys, key) {
			return 0
		}
		return l.values[key]
	}
	slices.SortStableFunc(l.keys, func(a, b string) int { return cmp.Compare(cost(a), cost(b)) })
	return l
}

// refine divides pools by one key after another, and skips each key that would make too many pools.
func (l *labels) refine(pools [][]*node) [][]*node {
	for _, key := range l.keys {
		if l.values[key] > 1 && l.values[key] <= v1alpha1.MaxNodePools {
			pools = divide(pools, key)
		}
	}
	slices.SortFunc(pools, func(a, b []*node) int { return strings.Compare(a[0].Name, b[0].Name) })
	l.allowance = maxPoolBytes / len(pools)
	return pools
}

// divide splits pools by a key. It returns them unchanged if the result would be too many.
func divide(pools [][]*node, key string) [][]*node {
	type label struct {
		value string
		set   bool
	}
	var finer [][]*node
	for _, pool := range pools {
		places := map[label]int{}
		for _, n := range pool {
			value, set := n.Labels[key]
			at, known := places[label{value, set}]
			if !known {
				if at = len(finer); at == v1alpha1.MaxNodePools {
					return pools
				}
				places[label{value, set}], finer = at, append(finer, nil)
			}
			finer[at] = append(finer[at], n)
		}
	}
	return finer
}

func (l *labels) describe(pool *v1alpha1.NodePool, nodes []*node) {
	pool.Labels = map[string]string{}
	left := l.allowance
	for _, key := range l.keys {
		value, set := nodes[0].Labels[key]
		varies := slices.ContainsFunc(nodes[1:], func(n *node) bool {
			other, otherSet := n.Labels[key]
			return other != value || otherSet != set
		})
		switch size := len(key) + len(value); {
		case !set && !varies:
		case size > left:
			pool.LabelsOmitted = true
		case varies:
			pool.VaryingLabels, left = append(pool.VaryingLabels, key), left-size
		default:
			pool.Labels[key], left = value, left-size
		}
	}
	slices.Sort(pool.VaryingLabels)
}
