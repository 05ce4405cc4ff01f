package scheduler

import (
	"math"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// spread is a placement's spread constraints, with their defaults.
type spread struct {
	given      bool
	members    dimension
	dimensions []dimension
}

// dimension limits how many groups of one kind, such as regions, the chosen members are in.
type dimension struct {
	field, label string
	least, most  int
}

const unbounded = math.MaxInt

func spreadOf(placement policyv1alpha1.Placement) spread {
	s := spread{given: len(placement.SpreadConstraints) > 0, members: dimension{field: "member", least: 1, most: unbounded}}
	for _, constraint := range placement.SpreadConstraints {
		d := dimension{field: string(constraint.SpreadByField), label: constraint.SpreadByLabel, least: max(1, constraint.MinGroups), most: unbounded}
		if constraint.MaxGroups > 0 {
			d.most = constraint.MaxGroups
		}
		if d.label == "" && (d.field == "" || constraint.SpreadByField == policyv1alpha1.SpreadByFieldCluster) {
			s.members.least, s.members.most = max(s.members.least, d.least), min(s.members.most, d.most)
		} else {
			s.dimensions = append(s.dimensions, d)
		}
	}
	return s
}

// upTo lowers each minimum to the number of replicas, but not below 1, since an object with no replicas is still placed.
func (s spread) upTo(replicas int32) spread {
	replicas = max(1, replicas)
	s.members.least = min(s.members.least, int(replicas))
	s.dimensions = slices.Clone(s.dimensions)
	for i := range s.dimensions {
		s.dimensions[i].least = min(s.dimensions[i].least, int(replicas))
	}
	return s
}

// missing names a field or label that a member needs and lacks, or is empty.
func (s spread) missing(cluster *clusterv1alpha1.Cluster) string {
	for _, d := range s.dimensions {
		switch {
		case len(d.groups(cluster)) > 0:
		case d.label != "":
			return "label " + d.label
		default:
			return d.field
		}
	}
	return ""
}

// holds reports whether some members meet every constraint.
func (s spread) holds(members []*clusterv1alpha1.Cluster) bool {
	for _, d := range s.dimensions {
		spanned := sets.New[string]()
		for _, member := range members {
			groups := d.groups(member)
			if len(groups) == 0 {
				return false
			}
			spanned.Insert(groups...)
		}
		if !d.allows(len(spanned)) {
			return false
		}
	}
	return s.members.allows(len(members))
}

func (d dimension) allows(groups int) bool { return d.least <= groups && groups <= d.most }

// groups returns the groups that a member is in. A member can be in several zones, and each of them counts.
func (d dimension) groups(cluster *clusterv1alpha1.Cluster) []string {
	if d.label != "" {
		if value, ok := cluster.Labels[d.label]; ok {
			return []string{value}
		}
		return nil
	}
	groups := field(cluster, d.field)
	if slices.Contains(groups, "") {
		return slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return group == "" })
	}
	return groups
}

func (d dimension) plural() string {
	if d.label != "" {
		return "values of the label " + d.label
	}
	return d.field + "s"
}
