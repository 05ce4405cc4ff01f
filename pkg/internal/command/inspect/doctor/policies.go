package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

type affinity = policyv1alpha1.ClusterAffinity

// anyPolicy has the fields by which the policies of every kind choose objects and members.
type anyPolicy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors"`
		Placement         policyv1alpha1.Placement          `json:"placement"`
		OverrideRules     []struct {
			TargetCluster *affinity `json:"targetCluster"`
		} `json:"overrideRules"`
		TargetCluster    *affinity `json:"targetCluster"`
		TargetClusters   *affinity `json:"targetClusters"`
		Clusters         *affinity `json:"clusters"`
		IncludeUnmanaged bool      `json:"includeUnmanaged"`
	} `json:"spec"`
}

func (e *examiner) sortedKinds() []schema.GroupKind {
	return slices.SortedFunc(maps.Keys(e.kinds.Kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
}

func (e *examiner) checkPolicies(ctx context.Context, c *check) error {
	clusters, err := command.Members(ctx, e.hub, nil)
	if err != nil {
		return err
	}
	count, templates := 0, map[schema.GroupKind][]claim.Template{}
	for _, kind := range e.sortedKinds() {
		if !view.IsPolicy(kind) {
			continue
		}
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(e.kinds.Kinds[kind][0].GroupVersionKind())
		if err := e.hub.List(ctx, list); err != nil {
			return err
		}
		for _, item := range list.Items {
			var policy anyPolicy
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &policy); err != nil {
				return err
			}
			if probing := strings.HasPrefix(policy.Name, probePrefix) && time.Since(policy.CreationTimestamp.Time) < e.wait+time.Minute; probing || policy.DeletionTimestamp != nil {
				continue
			}
			count++
			subject := names.RefOf(&item).String()
			if !policy.choosesAny(clusters) {
				c.add(warning, subject, "it matches no member", "Compare its cluster names, labels and fields with `kubectl get clusters --show-labels`.")
			} else if unknown := view.UnknownMembers(&item, clusters); unknown != "" {
				c.add(warning, subject, unknown, sentence(view.CorrectMemberName))
			}
			if err := e.checkSelectors(ctx, c, subject, strings.HasSuffix(kind.Kind, "OverridePolicy"), &policy, templates); err != nil {
				return err
			}
		}
	}
	c.Summary = fmt.Sprintf("%d, compared with the hub's objects and members", count)
	return nil
}

// choosesAny reports whether the policy selects at least one member. A policy that names no members selects all of them.
func (p *anyPolicy) choosesAny(clusters []clusterv1alpha1.Cluster) bool {
	var choices []*affinity
	for _, rule := range p.Spec.OverrideRules {
		choices = append(choices, rule.TargetCluster)
	}
	for _, group := range p.Spec.Placement.ClusterAffinities {
		choices = append(choices, &group.ClusterAffinity)
	}
	if len(choices) == 0 {
		choices = append(choices, cmp.Or(p.Spec.Placement.ClusterAffinity, p.Spec.TargetCluster, p.Spec.TargetClusters, p.Spec.Clusters))
	}
	return slices.ContainsFunc(choices, func(choice *affinity) bool {
		return choice == nil || slices.ContainsFunc(clusters, func(cluster clusterv1alpha1.Cluster) bool { return scheduler.Chooses(*choice, &cluster) })
	})
}

// checkSelectors fills templates with the kinds that it lists.
func (e *examiner) checkSelectors(ctx context.Context, c *check, subject string, overrides bool, policy *anyPolicy, templates map[schema.GroupKind][]claim.Template) error {
	selectors := policy.Spec.ResourceSelectors
	// Such policies also match objects that exist only in members.
	if len(selectors) == 0 || policy.Spec.IncludeUnmanaged {
		return nil
	}
	claiming := &claim.Policy{ObjectMeta: policy.ObjectMeta, Spec: policyv1alpha1.PropagationSpec{ResourceSelectors: selectors}}
	overriding := []*override.Policy{{ObjectMeta: policy.ObjectMeta, Spec: policyv1alpha1.OverrideSpec{ResourceSelectors: selectors}}}
	matches := func(template claim.Template) bool {
		if overrides {
			return len(override.Select(template.Ref, template.Labels, overriding)) > 0
		}
		return claim.Match(claiming, template) != claim.NoMatch
	}
	matched, unserved := false, 0
	for _, selector := range selectors {
		kind := schema.FromAPIVersionAndKind(selector.APIVersion, selector.Kind)
		if !slices.Contains(e.versions(kind.GroupKind()), kind.Version) {
			unserved++
			c.add(warning, subject, fmt.Sprintf("it selects %s %s, which the hub does not serve", selector.APIVersion, selector.Kind),
				"Compare the selector with `kubectl api-resources`, or install the CRD on the hub.")
			continue
		}
		if _, listed := templates[kind.GroupKind()]; !listed {
			var err error
			templates[kind.GroupKind()], err = e.templates(ctx, kind.GroupKind())
			if err != nil {
				return err
			}
		}
		matched = matched || slices.ContainsFunc(templates[kind.GroupKind()], matches)
	}
	if !matched && unserved < len(selectors) {
		c.add(warning, subject, "it matches no object on the hub", "Check its selectors' names, labels and namespace, or delete it.")
	}
	return nil
}

func (e *examiner) versions(kind schema.GroupKind) (versions []string) {
	for _, resource := range e.kinds.Kinds[kind] {
		versions = append(versions, resource.Version)
	}
	return versions
}

// templates lists the objects of a served kind that a policy could have.
func (e *examiner) templates(ctx context.Context, kind schema.GroupKind) (found []claim.Template, err error) {
	if !e.kinds.Kinds[kind][0].Manageable {
		return nil, nil
	}
	objects, err := e.metadata(ctx, e.kinds.Kinds[kind][0])
	versions := e.versions(kind)
	for _, object := range objects {
		if ref := names.NewRef(kind, object.Namespace, object.Name); claim.Ineligible(ref, object, false) == "" {
			found = append(found, claim.Template{Ref: ref, Versions: versions, Labels: object.Labels})
		}
	}
	return found, err
}

// checkRules compiles every script, as the manager does.
func (e *examiner) checkRules(ctx context.Context, c *check) error {
	var list configv1alpha1.ResourceInterpreterCustomizationList
	if err := e.hub.List(ctx, &list); err != nil {
		return err
	}
	c.Summary = fmt.Sprintf("%d ResourceInterpreterCustomizations", len(list.Items))
	if len(list.Items) == 0 {
		return nil
	}
	sources, err := registry.New(e.hub).Sources(ctx)
	if err != nil {
		return err
	}
	for _, customization := range hub.Pointers(list.Items) {
		subject := "ResourceInterpreterCustomization " + customization.Name
		for _, script := range interpreter.Scripts(customization) {
			if err := registry.Check(ctx, script); err != nil {
				c.add(failure, subject, err.Error(), "Correct the script. You can test it with `navarch interpret` before you apply it.")
			}
		}
		for _, problem := range sources.Unused(customization.Name) {
			c.add(warning, subject, problem.Error(), "Keep one script for each operation on a kind.")
		}
		target := registry.Target(customization)
		if versions := e.versions(target.GroupKind()); len(versions) == 0 || sources.EffectiveTarget(target.GroupKind().WithVersion(versions[0])) != target {
			c.add(warning, subject, fmt.Sprintf("no template is read as %s %s, so no template uses this rule", target.GroupVersion(), target.Kind),
				"Install the kind's CRD on the hub, and name its preferred version in spec.target.")
		}
	}
	return nil
}
