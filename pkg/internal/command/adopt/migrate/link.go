package migrate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// link checks that the remaining templates, policies, bindings and members are consistent. A template whose policy or placement is missing
// is left out too, because the manager would place it anew.
func (p *plan) link() {
	for _, template := range p.sorted(func(i *item) bool { return i.holder.Held() }) {
		ref, policy := names.RefOf(template.Unstructured), p.items[simulate.PolicyRef(template.holder.Policy)]
		switch {
		case policy == nil:
			p.leaveOut(ref, fmt.Sprintf("its %s is not supported, or is not in the export", template.holder))
		case p.bindings[ref] == nil && !lazy(policy.Unstructured):
			p.leaveOut(ref, "its binding is not in the export, so where it runs is not known: export the ResourceBindings and ClusterResourceBindings too")
		}
	}
	said, skipped := sets.New[string](), map[client.ObjectKey]names.Ref{}
	for _, f := range p.unsupported {
		said.Insert(f.Object)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(p.bindings), names.Compare) {
		binding := p.bindings[ref]
		if p.items[ref] != nil {
			p.checkPlacement(ref, binding)
			continue
		}
		delete(p.bindings, ref)
		if !said.Has(ref.String()) && len(names.Targets(&binding.Spec)) > 0 {
			p.leaveOut(ref, "its binding is in the export, but the object is not: export the templates too")
		}
		skipped[client.ObjectKeyFromObject(binding)] = ref
	}
	// The hub would delete a dependency once none of its own workloads needed it.
	for _, ref := range slices.SortedFunc(maps.Keys(p.bindings), names.Compare) {
		for _, entry := range p.bindings[ref].Spec.RequiredBy {
			if workload, ok := skipped[dependency.KeyOf(entry)]; ok && !p.items[ref].holder.Held() {
				p.leaveOut(ref, workload.String()+" needs it and is left out, so this object is left out too and stays in the members")
				delete(p.bindings, ref)
				break
			}
		}
	}
}

func lazy(policy *unstructured.Unstructured) bool {
	preference, _, _ := unstructured.NestedString(policy.Object, "spec", "activationPreference")
	return preference == string(policyv1alpha1.LazyActivation)
}

func (p *plan) checkPlacement(ref names.Ref, binding *hub.Binding) {
	for _, share := range binding.Spec.Clusters {
		if !slices.ContainsFunc(p.members, func(m *memberCopy) bool { return m.Name == share.Name }) {
			p.block(ref, fmt.Sprintf("it is placed in %s, which is not among the Clusters, so its replicas would move: export that too", share.Name))
		}
	}
	for _, task := range binding.Spec.GracefulEvictionTasks {
		p.unsupported = append(p.unsupported, finding{ref.String(),
			fmt.Sprintf("it is still moving out of %s: let Karmada finish that, or delete the old copy there yourself afterwards", task.FromCluster)})
	}
	var applied policyv1alpha1.Placement
	if json.Unmarshal([]byte(binding.Annotations[names.AppliedPlacementAnnotation]), &applied) == nil && binding.Spec.Placement != nil &&
		!equality.Semantic.DeepEqual(&applied, binding.Spec.Placement) {
		p.note(ref, "Karmada has not applied its latest placement. Divided replicas stay where they are until they are rebalanced")
	}
}

// placed is where Karmada has each template that is copied: by its own placement, and for the workloads that are copied and need it.
func (p *plan) placed() map[names.Ref]sets.Set[string] {
	copied := sets.New[client.ObjectKey]()
	for _, binding := range p.bindings {
		copied.Insert(client.ObjectKeyFromObject(binding))
	}
	where := map[names.Ref]sets.Set[string]{}
	for ref, binding := range p.bindings {
		shares := slices.Clone(binding.Spec.Clusters)
		for _, workload := range binding.Spec.RequiredBy {
			if copied.Has(dependency.KeyOf(workload)) {
				shares = append(shares, workload.Clusters...)
			}
		}
		where[ref] = sets.New[string]()
		for _, share := range shares {
			where[ref].Insert(share.Name)
		}
	}
	return where
}
