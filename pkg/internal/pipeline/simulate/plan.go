package simulate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

var clusterKind = schema.GroupKind{Group: clusterv1alpha1.GroupName, Kind: "Cluster"}

// Supposition is the change to the hub that a plan is made for.
type Supposition struct {
	// Objects are as the hub would store them.
	Objects []*unstructured.Unstructured
	// New are those of them that the hub does not have.
	New sets.Set[names.Ref]
	// Without are members that leave the fleet.
	Without []string
	// Namespace is the one that is read if the user may not list all namespaces.
	Namespace string
}

// Plan is what would have changed in the members once the manager has finished.
type Plan struct {
	// Changes are sorted by object, then by member.
	Changes  []Change
	Warnings []Warning
	// Unread names what the user may not read, and what the plan therefore leaves out.
	Unread []string
}

// Warning is what would go wrong for one object, or is uncertain about it.
type Warning struct {
	Ref     names.Ref
	Message string
}

// Suppose works out a Plan.
func Suppose(ctx context.Context, api *server.Server, what Supposition) (*Plan, error) {
	kinds, err := discovery.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	// Both hubs share what has been read, so they differ only in what is supposed.
	h := NewHub(api)
	changed := &Hub{stored: h.stored, supposed: map[names.Ref]*unstructured.Unstructured{}}
	for _, object := range what.Objects {
		changed.supposed[names.RefOf(object)] = object
	}
	for _, member := range what.Without {
		changed.supposed[names.NewRef(clusterKind, "", member)] = nil
	}
	if err := cmp.Or(retaint(ctx, changed, what), reproject(ctx, changed)); err != nil {
		return nil, err
	}
	before, err := New(ctx, h, kinds, what.Namespace)
	if err != nil {
		return nil, err
	}
	after, err := New(ctx, changed, kinds, what.Namespace)
	if err != nil {
		return nil, err
	}
	// A plan shows the fleet once it has settled.
	before.World.EvictionSettlePeriod, after.World.EvictionSettlePeriod = 0, 0
	refs, err := after.affected(ctx, what)
	if err != nil {
		return nil, err
	}

	results := map[names.Ref]*Result{}
	var queue []*Result
	for _, ref := range refs {
		if results[ref] != nil {
			continue
		}
		results[ref], err = after.Claim(ctx, ref)
		if err != nil {
			return nil, err
		}
		queue = append(queue, results[ref])
	}
	slices.SortStableFunc(queue, func(a, b *Result) int { return cmp.Compare(priority(b), priority(a)) })
	plan := &Plan{}
	for ref := range what.New {
		if ref.GroupKind() == clusterKind {
			plan.warn(ref, "it has not reported its APIs or capacity, so the plan places nothing there")
		}
	}
	for _, f := range queue {
		if what.New.Has(f.Ref) && after.tied(f) {
			plan.warn(f.Ref, "members tie for it, and its UID, which the hub has yet to give it, will decide among them")
		}
		after.Place(ctx, f)
	}
	if err := after.attach(ctx, results); err != nil {
		return nil, err
	}
	for _, ref := range slices.SortedFunc(maps.Keys(results), names.Compare) {
		if err := plan.add(ctx, before, after, results[ref], changed.supposed[ref] != nil); err != nil {
			return nil, err
		}
	}
	plan.addBrake(after, results)
	if err := plan.addOutage(ctx, before, what.Without, queue); err != nil {
		return nil, err
	}
	slices.SortStableFunc(plan.Warnings, func(a, b Warning) int { return names.Compare(a.Ref, b.Ref) })
	plan.Unread = sets.List(sets.New(slices.Concat(before.Unread, after.Unread)...))
	return plan, nil
}

func priority(f *Result) int32 {
	if f.Binding == nil {
		return 0
	}
	return f.Binding.Spec.SchedulePriorityValue()
}

// reproject brings the Members in line with the supposed Clusters and TolerationPolicies.
func reproject(ctx context.Context, h *Hub) error {
	var members v1alpha1.MemberList
	var clusters clusterv1alpha1.ClusterList
	if err := cmp.Or(h.List(ctx, &members), h.List(ctx, &v1alpha1.TolerationPolicyList{}), h.List(ctx, &clusters)); apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return err
	}
	named := byName(hub.Pointers(clusters.Items))
	for _, member := range hub.Pointers(members.Items) {
		if named[member.Name] == nil {
			continue
		}
		var err error
		member.Spec.Tolerations, err = hub.TolerationsFor(ctx, h, named[member.Name])
		if err != nil {
			return err
		}
		if err := h.put(member); err != nil {
			return err
		}
	}
	return nil
}

// affected lists the templates whose copies could change, those of the supposition first. It may repeat some.
func (s *Simulation) affected(ctx context.Context, what Supposition) (refs []names.Ref, err error) {
	// An empty namespace stands for all.
	namespaces, places := sets.New[string](), sets.New[names.Ref]()
	if len(what.Without) > 0 {
		namespaces.Insert("")
	}
	for _, object := range what.Objects {
		ref := names.RefOf(object)
		if claim.EligibleKind(ref.GroupKind()) {
			refs = append(refs, ref)
		}
		if !claim.EligibleKind(ref.GroupKind()) || ref.GroupKind() == interpreter.CRD || ref.Kind == "PriorityClass" {
			namespaces.Insert(ref.Namespace)
		}
	}
	for _, policy := range s.policies {
		// A policy may have been waiting for an override policy or a PriorityClass, so its templates may have no binding yet.
		supposed := s.Hub.supposed[PolicyRef(client.ObjectKeyFromObject(policy))] != nil
		if waits := len(policy.Spec.DependentOverrides) > 0 || policy.Spec.SchedulePriority != nil; supposed || waits && namespaces.HasAny("", policy.Namespace) {
			for _, selector := range policy.Spec.ResourceSelectors {
				places.Insert(claim.Selected(policy, selector))
			}
		}
	}
	if namespaces.Has("") {
		places.Insert(names.NewRef(interpreter.Namespace, "", ""))
	}
	var others []names.Ref
	for where := range places {
		if served := s.kinds.Kinds[where.GroupKind()]; !claim.EligibleKind(where.GroupKind()) || len(served) > 0 && !served[0].Namespaced && where.Namespace != "" {
			continue
		}
		objects, err := s.find(ctx, where)
		if s.excuse(where.Kind+" objects", err) != nil {
			return nil, err
		}
		for _, object := range objects {
			others = append(others, names.NewRef(where.GroupKind(), object.GetNamespace(), object.GetName()))
		}
	}
	for _, binding := range s.World.Bindings {
		if namespaces.HasAny("", binding.Namespace) {
			others = append(others, names.TemplateOf(binding.Spec.Resource))
		}
	}
	others = append(others, s.budgetsBeside(slices.Concat(refs, others))...)
	slices.SortFunc(others, names.Compare)
	return append(refs, others...), nil
}

// PolicyRef names a propagation policy. One with no namespace is a ClusterPropagationPolicy.
func PolicyRef(policy client.ObjectKey) names.Ref {
	kind := policyv1alpha1.ResourceKindPropagationPolicy
	if policy.Namespace == "" {
		kind = policyv1alpha1.ResourceKindClusterPropagationPolicy
	}
	return names.Ref{Group: policyv1alpha1.GroupName, Kind: kind, Namespace: policy.Namespace, Name: policy.Name}
}
