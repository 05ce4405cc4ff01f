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
	"":           func(*row) bool { return true },
	"attention":  func(r *row) bool { return r.Attention },
	"drifted":    func(r *row) bool { return r.Drifted },
	"rollouts":   func(r *row) bool { return r.Rollout != "" },
	"unselected": func(r *row) bool { return r.NoPolicy },
}

func isBound(r *row) bool { return !r.unbound }

// isListed is false for the many objects that are probably the hub's own. They are shown only to a user who looks for them.
func isListed(r *row) bool { return isBound(r) || r.Attention }

type gridPage struct {
	Members []column `json:"members"`
	// Namespaces and Kinds are those of the listed objects, to filter by.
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
	page := gridPage{Members: []column{}, Total: count(s.rows, isListed)}
	for _, m := range s.members {
		page.Members = append(page.Members, column{Name: m.Name, Down: !m.IsReady})
	}
	found := []*row{}
	namespaces, kinds := map[string]bool{}, map[string]bool{}
	for i := range s.rows {
		r := &s.rows[i]
		match := matches(r)
		if match {
			found = append(found, r)
		}
		if match || isListed(r) {
			namespaces[r.Namespace], kinds[r.Kind] = true, true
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
		return nil, badRequest{fmt.Errorf("show is %q: use attention, drifted, rollouts or unselected", query.Get("show"))}
	}
	namespace, kind, member := query.Get("namespace"), query.Get("kind"), query.Get("member")
	words := strings.Fields(strings.ToLower(query.Get("q")))
	searching := len(words) > 0 || query.Get("show") != ""
	return func(r *row) bool {
		return (searching || isListed(r)) && shown(r) && (namespace == "" || r.Namespace == namespace) && (kind == "" || r.Kind == kind) &&
			(member == "" || slices.ContainsFunc(r.Cells, func(c cell) bool { return c.Name == member })) &&
			!slices.ContainsFunc(words, func(word string) bool { return !r.hasWord(word) })
	}, nil
}

// hasWord reports whether a word in lower case is part of the object's title, or names it as for kubectl: deploy/web or deployments.apps/web.
func (r *row) hasWord(word string) bool {
	kind, name, both := strings.Cut(word, "/")
	kind, _, _ = strings.Cut(kind, ".")
	own := strings.ToLower(r.Kind)
	isKind := strings.HasPrefix(own, kind) || slices.Contains([]string{own + "s", own + "es", strings.TrimSuffix(own, "y") + "ies"}, kind)
	return strings.Contains(strings.ToLower(r.title), word) || both && isKind && strings.Contains(strings.ToLower(r.Name), name)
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
	unbound bool
	Summary string   `json:"summary"`
	Errors  []string `json:"errors,omitempty"`
	// Attention is set if `navarch status` would list it.
	Attention bool `json:"attention,omitempty"`
	Drifted   bool `json:"drifted,omitempty"`
	// NoPolicy is set if no policy selects it.
	NoPolicy bool `json:"noPolicy,omitempty"`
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
	binding := cmp.Or(object.Binding, &view.Binding{})
	return row{
		ref: ref(object.Ref), title: object.Object, unbound: object.Binding == nil, Summary: object.Summary, NoPolicy: object.Summary == view.NoPolicy,
		Errors: slices.Concat(object.Errors, binding.Errors), Cells: cellsOf(object),
		Attention: object.NeedsAttention(), Drifted: binding.Drift != nil, Rollout: binding.RolloutReason,
	}
}

func cellsOf(object *view.Object) []cell {
	cells := []cell{}
	for _, c := range object.Copies() {
		cells = append(cells, cell{Copy: c, State: c.State(), Drift: c.Drift})
	}
	return cells
}
