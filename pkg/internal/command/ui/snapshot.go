package ui

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"slices"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// heading is what every page shows.
type heading struct {
	Hub string `json:"hub"`
	// Namespace is empty if all are shown.
	Namespace string `json:"namespace,omitempty"`
	// Trouble says why the data is out of date. It is empty if the data is current.
	Trouble string `json:"trouble,omitempty"`
	Warning string `json:"warning,omitempty"`
	Paused  string `json:"paused,omitempty"`
}

// snapshot is the fleet at one time. It is never changed.
type snapshot struct {
	heading
	hub      *cachedHub
	members  []view.Member
	rows     []row
	problems []view.Problem
	// nodes is nil if the user may not read them.
	nodes *view.Nodes

	// confirmed is when the hub last answered. replaced is closed once there is a later snapshot.
	confirmed time.Time
	replaced  chan struct{}
}

func takeSnapshot(ctx context.Context, from *cachedHub) (*snapshot, error) {
	fleet, err := view.ReadFleet(ctx, from.api, from.namespace, from.namespace != "")
	if err != nil {
		return nil, err
	}
	s := &snapshot{heading: heading{Namespace: from.namespace, Warning: fleet.Warning, Paused: fleet.Paused}, hub: from, members: fleet.Members, problems: fleet.Problems}
	if from.covers(reflect.TypeFor[v1alpha1.Member](), "") {
		clusters, err := command.Members(ctx, from.api, nil)
		if err != nil {
			return nil, err
		}
		found, err := view.ReadNodes(ctx, from.api, clusters)
		if err != nil {
			return nil, err
		}
		s.nodes = &found
	}
	if from.covers(reflect.TypeFor[workv1alpha1.Work](), "") {
		var works workv1alpha1.WorkList
		if err := from.List(ctx, &works); err != nil {
			return nil, err
		}
		fleet.AddDrift(hub.Pointers(works.Items))
	}
	for _, object := range fleet.Bound {
		s.rows = append(s.rows, rowOf(object))
	}
	slices.SortFunc(s.rows, func(a, b row) int { return names.Compare(names.Ref(a.ref), names.Ref(b.ref)) })
	return s, nil
}

func nodesView(_ context.Context, s *snapshot, _ url.Values) (any, error) {
	if s.nodes == nil {
		return nil, errors.New("your credentials may not read the Member objects, which hold the Nodes' verdicts")
	}
	return s.nodes, nil
}
