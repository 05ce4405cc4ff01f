package ui

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// pageSize limits how many rows the browser receives and draws, however large the fleet is.
const pageSize = 50

// shows are the values of the grid's filter "show".
var shows = map[string]func(*row) bool{
	"":          func(*row) bool { return true },
	"attention": func(r *row) bool { return r.Attention },
	"drifted":   func(r *row) bool { return r.Drifted },
	"rollouts":  func(r *row) bool { return r.Rollout != "" },
}

type gridPage struct {
	Members []column `json:"members"`
	// Namespaces and Kinds are those of all objects, to filter by.
	Namespaces []string `json:"namespaces"`
	Kinds      []string `json:"kinds"`
	Total      int      `json:"total"`
	Matching   int      `json:"matching"`
	// Page and First count from 1.
	Page  int    `json:"page"`
	Pages int    `json:"pages"`
	First int    `json:"first"`
	Rows  []*row `json:"rows"`
}

type column struct {
	Name string `json:"name"`
	Down bool   `json:"down,omitempty"`
}

func gridView(_ context.Context, s *snapshot, query url.Values) (any, error) {
	matches, err := filter(query)
	if err != nil {
		return nil, err
	}
	wanted, err := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	if err != nil {
		return nil, badRequest{fmt.Errorf("the page is %q: give a number", query.Get("page"))}
	}
	page := gridPage{Members: []column{}, Total: len(s.rows)}
	for _, m := range s.members {
		page.Members = append(page.Members, column{Name: m.Name, Down: !m.IsReady})
	}
	found := []*row{}
	namespaces, kinds := map[string]bool{}, map[string]bool{}
	for i := range s.rows {
		r := &s.rows[i]
		namespaces[r.Namespace], kinds[r.Kind] = true, true
		if matches(r) {
			found = append(found, r)
		}
	}
	delete(namespaces, "")
	page.Namespaces, page.Kinds = slices.Sorted(maps.Keys(namespaces)), slices.Sorted(maps.Keys(kinds))

	// Objects come and go, so a page past the end is the last one.
	page.Matching, page.Pages = len(found), max(1, (len(found)+pageSize-1)/pageSize)
	page.Page = min(max(wanted, 1), page.Pages)
	page.First = (page.Page-1)*pageSize + 1
	page.Rows = found[page.First-1 : min(len(found), page.Page*pageSize)]
	return page, nil
}

func filter(query url.Values) (func(*row) bool, error) {
	shown := shows[query.Get("show")]
	if shown == nil {
		return nil, badRequest{fmt.Errorf("show is %q: use attention, drifted or rollouts", query.Get("show"))}
	}
	namespace, kind, member := query.Get("namespace"), query.Get("kind"), query.Get("member")
	words := strings.Fields(strings.ToLower(query.Get("q")))
	return func(r *row) bool {
		return shown(r) && (namespace == "" || r.Namespace == namespace) && (kind == "" || r.Kind == kind) &&
			(member == "" || slices.ContainsFunc(r.Cells, func(c cell) bool { return c.Name == member })) &&
			!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(strings.ToLower(r.title), word) })
	}, nil
}

// ref is names.Ref as the page has it.
type ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// row is one object in the grid.
type row struct {
	ref
	title   string
	Summary string   `json:"summary"`
	Errors  []string `json:"errors,omitempty"`
	// Attention is set if `navarch status` would list it.
	Attention bool `json:"attention,omitempty"`
	Drifted   bool `json:"drifted,omitempty"`
	// Rollout is why its staged rollout is not complete, if it is not.
	Rollout string `json:"rollout,omitempty"`
	Cells   []cell `json:"cells"`
}

// cell is an object's copy in one member.
type cell struct {
	view.Copy
	State view.State  `json:"state"`
	Drift *view.Drift `json:"drift,omitempty"`
}

func rowOf(object *view.Object) row {
	return row{
		ref: ref(object.Ref), title: object.Object, Summary: object.Summary, Errors: object.Binding.Errors, Cells: cellsOf(object),
		Attention: object.NeedsAttention(), Drifted: object.Binding.Drift != nil, Rollout: object.Binding.RolloutReason,
	}
}

func cellsOf(object *view.Object) []cell {
	cells := []cell{}
	for _, c := range object.Copies() {
		cells = append(cells, cell{Copy: c, State: c.State(), Drift: c.Drift})
	}
	return cells
}
