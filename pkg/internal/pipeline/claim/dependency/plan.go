package dependency

import (
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Input is everything that the binding of one dependency depends on. Plan changes none of it.
type Input struct {
	Ref names.Ref
	// Template is nil if the dependency does not exist or cannot be read.
	Template *unstructured.Unstructured
	// Stored is its binding. If there is none, NewName is the name for one.
	Stored  *Binding
	NewName string
	// Workloads must include the bindings that declare one of Places(Ref), and those of Named that exist.
	Workloads map[types.NamespacedName]*Binding
	// Copies has, for each workload, the members whose copy of it names the dependency. That can differ from
	// what the workload declares, because a copy can be older than its template, or changed by an override.
	Copies map[types.NamespacedName][]string
	// Fleet has the Clusters. A workload needs nothing in a member that has left.
	Fleet            []*clusterv1alpha1.Cluster
	HubRunsWorkloads bool
}

// Named lists the workloads that Stored.Spec.RequiredBy or Copies name.
func (in Input) Named() []types.NamespacedName {
	keys := slices.Collect(maps.Keys(in.Copies))
	if in.Stored != nil {
		for _, entry := range in.Stored.Spec.RequiredBy {
			keys = append(keys, KeyOf(entry))
		}
	}
	return keys
}

// Placed reports whether a workload is placed in, or still being evicted from, a member that is not leaving the fleet.
func (in Input) Placed(workload types.NamespacedName, member string) bool {
	binding := in.Workloads[workload]
	return binding != nil && slices.ContainsFunc(Members(&binding.Spec), func(s Share) bool { return s.Name == member }) &&
		slices.ContainsFunc(in.Fleet, func(c *clusterv1alpha1.Cluster) bool { return c.Name == member && c.DeletionTimestamp.IsZero() })
}

// Places are the values of Where under which a workload can declare an object: by its name, or by a selector for its kind.
func Places(object names.Ref) []names.Ref {
	return []names.Ref{object, names.NewRef(object.GroupKind(), object.Namespace, "")}
}

// Plan returns what a dependency's binding should be, and the workloads that need it. The dependency controller
// writes the binding, and the simulation prints it. It is nil if nothing is to be written. A new one has no permanent ID yet.
func Plan(in Input) (*Binding, []Parent) {
	template, parents := in.Template, in.parents()
	if template != nil && !Sendable(in.Ref, template, in.HubRunsWorkloads) {
		// It keeps the members that it has, and gains none.
		template, parents = nil, confined(in.Stored, parents)
	}
	if in.Stored == nil && template == nil || len(parents) == 0 && (in.Stored == nil || !Attached(in.Stored)) {
		return nil, nil
	}
	return Attach(in.Stored, in.NewName, template, parents), parents
}

// parents finds the workloads that need the dependency, and those that needed it and are being deleted.
func (in Input) parents() (parents []Parent) {
	joined := make(map[string]bool, len(in.Fleet))
	for _, cluster := range in.Fleet {
		joined[cluster.Name] = cluster.DeletionTimestamp.IsZero()
	}
	served := map[types.NamespacedName][]Share{}
	if in.Stored != nil {
		for _, entry := range in.Stored.Spec.RequiredBy {
			served[KeyOf(entry)] = entry.Clusters
		}
	}
	for key, workload := range in.Workloads {
		members, wasServed := served[key]
		if !workload.DeletionTimestamp.IsZero() {
			if wasServed {
				parents = append(parents, Parent{Binding: workload, Members: members})
			}
			continue
		}
		parent, needs := Parent{Binding: workload}, in.declaredBy(workload, wasServed)
		if needs {
			parent.Members = slices.DeleteFunc(Members(&workload.Spec), func(s Share) bool { return !joined[s.Name] })
		}
		for _, member := range in.Copies[key] {
			if workload.Spec.PropagateDeps && !slices.ContainsFunc(parent.Members, func(s Share) bool { return s.Name == member }) {
				parent.Members = append(parent.Members, Share{Name: member, Replicas: workload.Spec.AssignedReplicasForCluster(member)})
				needs = true
			}
		}
		if needs {
			parents = append(parents, parent)
		}
	}
	return parents
}

// declaredBy reports whether one of a workload's references is to the dependency.
// If the dependency's labels are not known, a selector goes on matching only if it has matched so far.
func (in Input) declaredBy(workload *Binding, wasServed bool) bool {
	return names.TemplateOf(workload.Spec.Resource) != in.Ref && slices.ContainsFunc(Declared(workload), func(reference Reference) bool {
		if in.Template != nil {
			return Selects(reference, in.Ref, in.Template.GetLabels())
		}
		where := Where(reference)
		return where == in.Ref || wasServed && slices.Contains(Places(in.Ref), where)
	})
}
