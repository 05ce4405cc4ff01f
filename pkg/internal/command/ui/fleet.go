package ui

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/view"
)

// maxProblems is how many the first page lists. The grid has every object.
const maxProblems = 30

type member struct {
	view.Member
	Mode string `json:"mode,omitempty"`
	// Place is its provider and region.
	Place string `json:"place,omitempty"`
	// Bars is empty while the member's figures are unknown.
	Bars []bar `json:"bars,omitempty"`
}

// bar is how much of a resource Pods have requested.
type bar struct {
	Name  corev1.ResourceName `json:"name"`
	Used  float64             `json:"used"`
	Total float64             `json:"total"`
}

func describeMembers(lines []view.Member, clusters []clusterv1alpha1.Cluster) []member {
	members := make([]member, len(lines))
	for i, line := range lines {
		members[i].Member = line
		found := slices.IndexFunc(clusters, func(c clusterv1alpha1.Cluster) bool { return c.Name == line.Name })
		if found < 0 {
			continue
		}
		cluster := &clusters[found]
		members[i].Mode, members[i].Place = string(cluster.Spec.SyncMode), strings.TrimSpace(cluster.Spec.Provider+" "+cluster.Spec.Region)
		if line.CPU != "" {
			members[i].Bars = bars(cluster.Status.ResourceSummary)
		}
	}
	return members
}

// bars has CPU, memory and Pods, and then devices such as GPUs.
func bars(summary *clusterv1alpha1.ResourceSummary) (all []bar) {
	if summary == nil {
		return nil
	}
	devices := slices.DeleteFunc(slices.Sorted(maps.Keys(summary.Allocatable)), func(name corev1.ResourceName) bool {
		total := summary.Allocatable[name]
		return !strings.Contains(string(name), "/") || total.IsZero()
	})
	for _, name := range append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, devices...) {
		used, total := summary.Allocated[name], summary.Allocatable[name]
		all = append(all, bar{Name: name, Used: used.AsApproximateFloat64(), Total: total.AsApproximateFloat64()})
	}
	return all
}

func unready(members []member) map[string]bool {
	down := map[string]bool{}
	for _, m := range members {
		down[m.Name] = m.Ready != string(metav1.ConditionTrue)
	}
	return down
}

type problem struct {
	view.Problem
	// Link is nil for what has no page.
	Link *ref `json:"link,omitempty"`
}

type fleetPage struct {
	Members []member `json:"members"`
	Objects int      `json:"objects"`
	// The next three count objects.
	Attention  int `json:"attention"`
	Drifted    int `json:"drifted"`
	RollingOut int `json:"rollingOut"`
	// Nodes counts the unhealthy ones, and is nil if the user may not read them.
	Nodes        *int      `json:"nodes"`
	Problems     []problem `json:"problems"`
	MoreProblems int       `json:"moreProblems"`
}

func fleetView(_ context.Context, s *snapshot, _ url.Values) (any, error) {
	page := fleetPage{
		Members: s.members, Objects: len(s.rows), Problems: []problem{},
		Attention: count(s.rows, shows["attention"]), Drifted: count(s.rows, shows["drifted"]), RollingOut: count(s.rows, shows["rollouts"]),
	}
	if s.nodes != nil {
		page.Nodes = new(len(s.nodes.Nodes))
	}
	// A member that is down says so once, and not again for each of its objects.
	down, links := unready(s.members), map[string]*ref{}
	for i := range s.rows {
		if s.rows[i].Attention {
			links[s.rows[i].title] = &s.rows[i].ref
		}
	}
	for _, p := range s.problems {
		switch link := links[p.Object]; {
		case link != nil && down[p.Member]:
		case len(page.Problems) < maxProblems:
			page.Problems = append(page.Problems, problem{Problem: p, Link: link})
		default:
			page.MoreProblems++
		}
	}
	return page, nil
}

func count(rows []row, matches func(*row) bool) (n int) {
	for i := range rows {
		if matches(&rows[i]) {
			n++
		}
	}
	return n
}
