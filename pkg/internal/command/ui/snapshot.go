package ui

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/view"
)

// heading is what every page shows.
type heading struct {
	Hub string `json:"hub"`
	// Namespace is empty if all are shown.
	Namespace string `json:"namespace,omitempty"`
	// Trouble is why the rest is out of date.
	Trouble string `json:"trouble,omitempty"`
	Warning string `json:"warning,omitempty"`
	Paused  string `json:"paused,omitempty"`
}

// snapshot is the fleet at one time. It is never changed.
type snapshot struct {
	heading
	hub      *watched
	members  []member
	rows     []row
	problems []view.Problem
	// nodes is nil if the user may not read them.
	nodes *view.Nodes

	// confirmed is when the hub last answered. replaced is closed once there is a later snapshot.
	confirmed time.Time
	replaced  chan struct{}
}

func take(ctx context.Context, from *watched) (*snapshot, error) {
	fleet, err := view.ReadFleet(ctx, from.api, from.namespace, from.namespace != "")
	if err != nil {
		return nil, err
	}
	s := &snapshot{heading: heading{Namespace: from.namespace, Warning: fleet.Warning, Paused: fleet.Paused}, hub: from, problems: fleet.Problems}
	if from.covers(reflect.TypeFor[v1alpha1.Member](), "") {
		found, err := view.ReadNodes(ctx, from.api, nil)
		if err != nil {
			return nil, err
		}
		s.nodes = &found
	}

	var clusters clusterv1alpha1.ClusterList
	var works workv1alpha1.WorkList
	bindings, err := listBindings(ctx, from)
	if err = errors.Join(err, from.List(ctx, &clusters)); err == nil && from.covers(reflect.TypeFor[workv1alpha1.Work](), "") {
		err = from.List(ctx, &works)
	}
	if err != nil {
		return nil, err
	}
	s.members = describeMembers(fleet.Members, clusters.Items)
	down, drifts := unready(s.members), driftsOf(works.Items)
	for _, binding := range bindings {
		s.rows = append(s.rows, describeRow(binding, down, drifts[client.ObjectKeyFromObject(binding)]))
	}
	slices.SortFunc(s.rows, func(a, b row) int { return names.Compare(names.Ref(a.ref), names.Ref(b.ref)) })
	return s, nil
}

func listBindings(ctx context.Context, from *watched) ([]*hub.Binding, error) {
	if from.namespace == "" {
		return hub.ListBindings(ctx, from)
	}
	var list workv1alpha2.ResourceBindingList
	err := from.List(ctx, &list, client.InNamespace(from.namespace))
	return hub.Pointers(list.Items), err
}

func nodesView(_ context.Context, s *snapshot, _ url.Values) (any, error) {
	if s.nodes == nil {
		return nil, errors.New("your credentials may not read the Member objects, which hold the Nodes' verdicts")
	}
	return s.nodes, nil
}
