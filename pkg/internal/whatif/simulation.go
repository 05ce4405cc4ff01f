package whatif

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/catalog"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/override"
	"github.com/navarch-io/navarch/pkg/internal/rulebook"
	"github.com/navarch-io/navarch/pkg/internal/schedule"
)

// Simulation takes templates through the manager's steps. Each sees the room that the earlier ones have taken.
type Simulation struct {
	Hub   *Hub
	World bind.World
	// Unread names what the reader may not read, and the results therefore leave out.
	Unread []string

	kinds     *catalog.Snapshot
	rules     *rulebook.Registry
	identity  hub.Identity
	namespace string
	policies  []*claim.Policy
	overrides map[string][]*override.Policy

	// These index World. bindings has positions in its list.
	clusters map[string]*clusterv1alpha1.Cluster
	members  map[string]*v1alpha1.Member
	bindings map[client.ObjectKey]int
}

// New reads what every template's fate depends on. namespace is where a tenant, who may read no other, works.
func New(ctx context.Context, h *Hub, kinds *catalog.Snapshot, namespace string) (*Simulation, error) {
	s := &Simulation{Hub: h, kinds: kinds, rules: rulebook.New(h), namespace: namespace, overrides: map[string][]*override.Policy{}}
	var err error
	if s.World, err = hub.ReadWorld(ctx, h, namespace); err != nil {
		return nil, err
	}
	s.clusters, s.members, s.bindings = byName(s.World.Clusters), byName(s.World.Members), map[client.ObjectKey]int{}
	for i, binding := range s.World.Bindings {
		s.bindings[client.ObjectKeyFromObject(binding)] = i
	}
	if s.World.Reservations == nil {
		s.Unread = append(s.Unread, "the members' capacity")
	}
	// A tenant may not read it, and then loses one reason for an object being unclaimed.
	s.identity, _ = hub.ReadIdentity(ctx, h)

	var own policyv1alpha1.PropagationPolicyList
	var clusterWide policyv1alpha1.ClusterPropagationPolicyList
	if err = h.List(ctx, &own); apierrors.IsForbidden(err) {
		err = h.List(ctx, &own, client.InNamespace(namespace))
	}
	if err := errors.Join(s.excuse("PropagationPolicies", err), s.excuse("ClusterPropagationPolicies", h.List(ctx, &clusterWide))); err != nil {
		return nil, err
	}
	s.policies = hub.Pointers(own.Items)
	for i := range clusterWide.Items {
		s.policies = append(s.policies, (*claim.Policy)(&clusterWide.Items[i]))
	}
	return s, nil
}

func byName[T client.Object](objects []T) map[string]T {
	index := make(map[string]T, len(objects))
	for _, object := range objects {
		index[object.GetName()] = object
	}
	return index
}

// excuse notes a lack of rights, and returns any other error.
func (s *Simulation) excuse(what string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if !slices.Contains(s.Unread, what) {
		s.Unread = append(s.Unread, what)
	}
	return nil
}

// Fate is what becomes of one template.
type Fate struct {
	Ref names.Ref
	// Template is nil if it does not exist, or is Unreadable.
	Template   *unstructured.Unstructured
	Unreadable error
	Rule       interpret.Rule
	// Ineligible says why no policy may claim it.
	Ineligible string
	Standings  []claim.Standing
	// Holder is the claim that it has on the hub.
	Holder claim.Mark
	// Policy is nil if none claims it.
	Policy *claim.Policy
	// Held says why the template, or its policy, does not take effect as it is now.
	Held string
	// Stored is its binding on the hub, and Binding what that becomes. Either may be nil.
	Stored, Binding *hub.Binding
	Outcome         bind.Outcome
	// Everywhere is set for a Namespace that goes to every member with no policy.
	Everywhere bool

	freeName string
	// blocked is set if something that its Works need is missing.
	blocked bool
}

// Claim settles which policy has a template, and what its binding is before it is placed.
func (s *Simulation) Claim(ctx context.Context, ref names.Ref) (*Fate, error) {
	f := &Fate{Ref: ref, Rule: interpret.BuiltIn(ref.GroupKind())}
	var err error
	if f.Stored, f.freeName, err = hub.FindBinding(ctx, s.Hub, ref); s.excuse("the binding of "+ref.String(), err) != nil {
		return nil, err
	}
	if f.Stored != nil && !f.Stored.DeletionTimestamp.IsZero() {
		f.Stored, f.freeName = nil, f.Stored.Name
	}
	f.Binding = f.Stored.DeepCopy()
	versions := s.versions(ref.GroupKind())
	if len(versions) == 0 {
		return f, nil
	}
	kind := ref.GroupKind().WithVersion(versions[0])
	if f.Rule, err = s.Rule(ctx, ref.GroupKind()); err != nil {
		return nil, err
	}
	template := &unstructured.Unstructured{}
	template.SetGroupVersionKind(kind)
	if err := s.Hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, template); err != nil {
		f.Unreadable = client.IgnoreNotFound(err)
		return f, s.excuse(ref.Kind+" objects", f.Unreadable)
	}
	f.Template = template
	f.Everywhere = ref.GroupKind() == interpret.Namespace && claim.AutoPropagated(template, s.identity.RunsWorkloads())

	if f.Holder = claim.MarkOn(template); !f.Holder.Held() && f.Stored != nil {
		f.Holder = claim.MarkOn(f.Stored)
	}
	if f.Ineligible = claim.Ineligible(ref, template, s.identity.RunsWorkloads()); f.Ineligible == "" {
		f.Standings = claim.Standings(claim.Template{Ref: ref, Versions: versions, Labels: template.GetLabels()}, f.Holder.Policy, s.policies)
	}
	if len(f.Standings) > 0 && f.Standings[0].Won {
		f.Policy = f.Standings[0].Policy
		return f, s.bind(ctx, f)
	}
	// The holder may be a policy that the reader cannot see.
	if f.Binding != nil && (f.Holder.Policy.Namespace != "" || !slices.Contains(s.Unread, "ClusterPropagationPolicies")) {
		claim.Mark{}.Stamp(f.Binding)
		if i := slices.IndexFunc(s.policies, func(p *claim.Policy) bool { return claim.MarkFor(p).Policy == f.Holder.Policy }); i >= 0 {
			claim.Withdraw(f.Binding, s.policies[i])
		}
		if !f.Everywhere && !claim.Withdrawn(f.Binding) && f.Binding.Annotations[v1alpha1.TemplateHashAnnotation] != "" && len(f.Binding.Spec.RequiredBy) == 0 {
			f.Held = "no policy claims it any more: its copies stay as they are, and edits do not reach them"
		}
	}
	return f, nil
}

// Rule is a kind's, or the built-in one if the kind is not served or the reader may not read its rule.
func (s *Simulation) Rule(ctx context.Context, kind schema.GroupKind) (interpret.Rule, error) {
	versions := s.versions(kind)
	if len(versions) == 0 {
		return interpret.BuiltIn(kind), nil
	}
	rule, err := s.rules.For(ctx, kind.WithVersion(versions[0]))
	if err != nil {
		return interpret.BuiltIn(kind), s.excuse("CRDs and interpreter rules", err)
	}
	return rule, nil
}

// versions are those in which a kind is served, or will be, the preferred one first.
func (s *Simulation) versions(kind schema.GroupKind) (versions []string) {
	for _, resource := range s.kinds.Kinds[kind] {
		versions = append(versions, resource.Version)
	}
	for ref, object := range s.Hub.supposed {
		if len(versions) == 0 && ref.GroupKind() == kind && object != nil {
			versions = []string{object.GroupVersionKind().Version}
		}
	}
	return versions
}

func (s *Simulation) bind(ctx context.Context, f *Fate) (err error) {
	if f.Held, err = hub.AwaitedOverrides(ctx, s.Hub, f.Policy); s.excuse("override policies", err) != nil {
		return err
	}
	if f.blocked = f.Held != ""; f.blocked && f.Stored == nil {
		return nil
	}
	revision, err := claim.ContentOf(f.Template)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Ref, err)
	}
	var boundHash string
	if f.Stored != nil {
		boundHash = f.Stored.Annotations[v1alpha1.TemplateHashAnnotation]
	}
	if !claim.Active(f.Policy, f.Template, f.Holder, revision.TemplateHash, boundHash) {
		if revision.TemplateHash != boundHash || f.Stored != nil && !samePlacement(f.Stored, f.Policy) {
			f.Held = fmt.Sprintf("%s is Lazy, and takes effect when the object is next edited", claim.MarkFor(f.Policy))
		}
		return nil
	}
	priority, err := hub.Priority(ctx, s.Hub, f.Policy)
	if err = s.excuse("PriorityClasses", err); err != nil && !errors.As(err, new(hub.MissingPriorityError)) {
		return err
	}
	if err = cmp.Or(claim.Check(f.Template.GetAnnotations()), err); err == nil {
		var made *hub.Binding
		if made, err = bind.Make(f.Stored, bind.Source{
			Name: f.freeName, Template: f.Template, Revision: revision, Rule: f.Rule, Policy: f.Policy, Priority: priority,
		}); err == nil {
			f.Binding = made
		}
	}
	if err != nil {
		f.Held = err.Error()
	}
	return nil
}

// frozen reports whether no Work can be written, as the binding was made from a version of the template that the hub no longer has.
func (f *Fate) frozen() bool {
	if f.blocked || f.Binding == nil || f.Template == nil {
		return f.blocked && !f.Everywhere
	}
	hash := f.Binding.Annotations[v1alpha1.TemplateHashAnnotation]
	revision, err := claim.ContentOf(f.Template)
	return !f.Everywhere && hash != "" && (err != nil || hash != revision.TemplateHash)
}

// Place schedules a claimed template's binding, if it has one.
func (s *Simulation) Place(ctx context.Context, f *Fate) {
	if f.Binding == nil {
		return
	}
	world := s.World
	world.Reflected = func(member string) []byte { return hub.LastStatus(ctx, s.Hub, f.Ref, member) }
	f.Outcome = bind.Place(f.Binding, bind.SubjectOf(f.Template, f.Rule), world)
	if f.Outcome.Blind {
		f.Binding.Spec.Clusters, f.Binding.Spec.GracefulEvictionTasks = nil, nil
		if f.Stored != nil {
			f.Binding.Spec.Clusters = schedule.Remaining(s.World.Clusters, f.Stored.Spec.Clusters)
			f.Binding.Spec.GracefulEvictionTasks = f.Stored.Spec.GracefulEvictionTasks
		}
	}
	s.record(f.Binding)
}

// record lets later decisions see a binding as it will be.
func (s *Simulation) record(binding *hub.Binding) {
	key := client.ObjectKeyFromObject(binding)
	if i, known := s.bindings[key]; known {
		s.World.Bindings[i] = binding
		return
	}
	s.bindings[key] = len(s.World.Bindings)
	s.World.Bindings = append(s.World.Bindings, binding)
}

// Cluster returns a member's, or nil.
func (s *Simulation) Cluster(name string) *clusterv1alpha1.Cluster { return s.clusters[name] }

func samePlacement(binding *hub.Binding, policy *claim.Policy) bool {
	return equality.Semantic.DeepEqual(binding.Spec.Placement, &policy.Spec.Placement)
}
