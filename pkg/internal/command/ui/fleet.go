package ui

import (
	"context"
	"net/url"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// maxProblems limits the problems on the first page. The grid has every object.
const maxProblems = 30

// member is a view.Member with the fields that only the dashboard shows.
type member struct {
	view.Member
	Mode  clusterv1alpha1.ClusterSyncMode `json:"mode,omitempty"`
	Place string                          `json:"place,omitempty"`
	Bars  []view.Usage                    `json:"bars,omitempty"`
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
		Members: []member{}, Objects: len(s.rows), Problems: []problem{},
		Attention: count(s.rows, shows["attention"]), Drifted: count(s.rows, shows["drifted"]), RollingOut: count(s.rows, shows["rollouts"]),
	}
	if s.nodes != nil {
		page.Nodes = new(len(s.nodes.Nodes))
	}
	ready := map[string]bool{}
	for _, m := range s.members {
		page.Members = append(page.Members, member{Member: m, Mode: m.Mode, Place: m.Location, Bars: m.Usage})
		ready[m.Name] = m.IsReady
	}
	for _, p := range s.problems {
		switch isReady, joined := ready[p.Member]; {
		case p.Template != nil && joined && !isReady:
		// A member that is not ready is listed once, and not again for each of its objects.
		case len(page.Problems) < maxProblems:
			page.Problems = append(page.Problems, problem{Problem: p, Link: (*ref)(p.Template)})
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
