package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// maxCauses limits the causes on the first page. The grid has every object.
const maxCauses = 30

// member is a view.Member with the fields that only the dashboard shows.
type member struct {
	view.Member
	Mode  clusterv1alpha1.ClusterSyncMode `json:"mode,omitempty"`
	Place string                          `json:"place,omitempty"`
	Bars  []view.Usage                    `json:"bars,omitempty"`
}

type cause struct {
	view.Cause
	Examples []problem `json:"examples"`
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
	Nodes      *int    `json:"nodes"`
	Causes     []cause `json:"causes"`
	MoreCauses int     `json:"moreCauses"`
}

func fleetView(_ context.Context, s *snapshot, _ url.Values) (any, error) {
	page := fleetPage{
		Members: []member{}, Objects: count(s.rows, isBound), Causes: []cause{}, MoreCauses: max(0, len(s.causes)-maxCauses),
		Attention: count(s.rows, shows["attention"]), Drifted: count(s.rows, shows["drifted"]), RollingOut: count(s.rows, shows["rollouts"]),
	}
	if s.nodes != nil {
		page.Nodes = new(len(s.nodes.Nodes))
	}
	for _, m := range s.members {
		page.Members = append(page.Members, member{Member: m, Mode: m.Mode, Place: m.Location, Bars: m.Usage})
	}
	for _, c := range s.causes[:len(s.causes)-page.MoreCauses] {
		examples := []problem{}
		for _, p := range c.Examples {
			examples = append(examples, problem{Problem: p, Link: (*ref)(p.Template)})
		}
		page.Causes = append(page.Causes, cause{Cause: c, Examples: examples})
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

type objectPage struct {
	Status *view.Object `json:"status"`
	Cells  []cell       `json:"cells"`
	// Drift is the binding's summary for all members. A user who may read Works also gets each member's drift, in Cells.
	Drift *view.Drift `json:"drift,omitempty"`
	// Placement is an opaque value that changes when the scheduler's reasons have probably changed. The page asks for the reasons then, because
	// they are expensive to compute.
	Placement string `json:"placement"`
}

// requestedObject is the object that a query names.
func requestedObject(s *snapshot, query url.Values) (names.Ref, error) {
	ref := names.Ref{Group: query.Get("group"), Kind: query.Get("kind"), Namespace: query.Get("namespace"), Name: query.Get("name")}
	switch {
	case ref.Kind == "" || ref.Name == "":
		return ref, badRequest{errors.New("name an object by its kind and name")}
	case s.Namespace != "" && ref.Namespace != s.Namespace:
		return ref, badRequest{fmt.Errorf("this dashboard shows only the namespace %s", s.Namespace)}
	case s.Trouble != "":
		return ref, errors.New(s.Trouble)
	}
	return ref, nil
}

func objectView(ctx context.Context, s *snapshot, query url.Values) (any, error) {
	ref, err := requestedObject(s, query)
	if err != nil {
		return nil, err
	}
	mapping, err := s.hub.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, err
	}
	object, err := view.ReadObject(ctx, s.hub.api, ref, mapping.GroupVersionKind.Version)
	if apierrors.IsForbidden(err) {
		// A viewer may read a Secret's binding, but not the Secret.
		binding, _, findErr := hub.FindBinding(ctx, s.hub, ref)
		if binding == nil {
			return nil, cmp.Or(findErr, err)
		}
		object, err = view.ReadBinding(ctx, s.hub.api, binding)
	}
	if err != nil {
		return nil, err
	}
	page := objectPage{Status: object, Cells: cellsOf(object), Placement: object.Policy}
	for _, m := range s.members {
		page.Placement += fmt.Sprint(" ", m.Name, m.IsReady)
	}
	if binding := object.Binding; binding != nil {
		page.Placement += fmt.Sprint(binding.Generation, binding.Errors)
		page.Drift = binding.Drift
	}
	return page, nil
}

func reasonsView(ctx context.Context, s *snapshot, query url.Values) (any, error) {
	ref, err := requestedObject(s, query)
	if err != nil {
		return nil, err
	}
	return view.Explain(ctx, s.hub.api, ref)
}
