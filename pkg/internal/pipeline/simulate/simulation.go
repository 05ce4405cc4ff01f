package simulate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Simulation takes templates through the manager's steps. Each template sees the capacity that earlier ones have left.
type Simulation struct {
	Hub   *Hub
	World place.World
	// Unread names what the reader may not read. The results do not take it into account.
	Unread []string

	kinds     *discovery.Snapshot
	rules     *registry.Registry
	identity  hub.Identity
	policies  []*claim.Policy
	overrides map[string][]*override.Policy

	// These index World. bindings has positions in its list.
	clusters map[string]*clusterv1alpha1.Cluster
	members  map[string]*v1alpha1.Member
	bindings map[client.ObjectKey]int
	// settled has the bindings that have been placed, with the shares that budgets follow.
	settled map[client.ObjectKey]*hub.Binding
}

// Start returns a Simulation of a hub as it is now, except for the supposed objects. namespace is the one that a tenant may read.
func Start(ctx context.Context, api *server.Server, namespace string, supposed ...client.Object) (*Simulation, error) {
	h := NewHub(api)
	for _, object := range supposed {
		if err := h.put(object); err != nil {
			return nil, err
		}
	}
	kinds, err := discovery.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	return New(ctx, h, kinds, namespace)
}

// New reads what the result of every template depends on. namespace is the one that a tenant may read.
func New(ctx context.Context, h *Hub, kinds *discovery.Snapshot, namespace string) (*Simulation, error) {
	s := &Simulation{Hub: h, kinds: kinds, overrides: map[string][]*override.Policy{}, settled: map[client.ObjectKey]*hub.Binding{}}
	var err error
	s.World, err = hub.ReadWorld(ctx, h, namespace)
	if err != nil {
		return nil, err
	}
	s.clusters, s.members, s.bindings = byName(s.World.Clusters), byName(s.World.Members), map[client.ObjectKey]int{}
	for i, binding := range s.World.Bindings {
		s.bindings[client.ObjectKeyFromObject(binding)] = i
	}
	if s.World.Reservations == nil {
		s.Unread = append(s.Unread, "the members' capacity")
	}
	return s, s.prepareClaims(ctx, namespace)
}

// ClaimOf is Claim for one template. It does not read the fleet, which only the later steps need.
func ClaimOf(ctx context.Context, api *server.Server, ref names.Ref) (*Result, error) {
	kinds, err := discovery.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return nil, err
	}
	s := &Simulation{Hub: NewHub(api), kinds: kinds}
	if err := s.prepareClaims(ctx, ref.Namespace); err != nil {
		return nil, err
	}
	return s.Claim(ctx, ref)
}

// prepareClaims reads what Claim depends on.
func (s *Simulation) prepareClaims(ctx context.Context, namespace string) (err error) {
	h := s.Hub
	s.rules = registry.New(h)
	// A tenant may not read it, and then loses one reason for an object being unclaimed.
	s.identity, _ = hub.ReadIdentity(ctx, h)

	var own policyv1alpha1.PropagationPolicyList
	var clusterWide policyv1alpha1.ClusterPropagationPolicyList
	if err = h.List(ctx, &own); apierrors.IsForbidden(err) {
		err = h.List(ctx, &own, client.InNamespace(namespace))
	}
	err = errors.Join(s.excuse("PropagationPolicies", err), s.excuse("ClusterPropagationPolicies", h.List(ctx, &clusterWide)))
	s.policies = hub.Pointers(own.Items)
	for i := range clusterWide.Items {
		s.policies = append(s.policies, (*claim.Policy)(&clusterWide.Items[i]))
	}
	return err
}

func byName[T client.Object](objects []T) map[string]T {
	index := make(map[string]T, len(objects))
	for _, object := range objects {
		index[object.GetName()] = object
	}
	return index
}

// excuse records in Unread that the reader may not read something, and returns any other error.
func (s *Simulation) excuse(what string, err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if !slices.Contains(s.Unread, what) {
		s.Unread = append(s.Unread, what)
	}
	return nil
}

// Result is what becomes of one template.
type Result struct {
	Ref names.Ref
	// Template is nil if it does not exist, or is Unreadable.
	Template   *unstructured.Unstructured
	Unreadable error
	Rule       interpreter.Rule
	// Ineligible says why no policy may claim it.
	Ineligible string
	Standings  []claim.Standing
	// Holder is the claim that it has on the hub.
	Holder claim.Mark
	// Policy is nil if none claims it.
	Policy *claim.Policy
	// Blocked says why the template, or its policy, does not take effect as it is now.
	Blocked *names.Blocked
	// Stored is its binding on the hub, and Binding what that becomes. Either may be nil.
	Stored, Binding *hub.Binding
	Outcome         place.Outcome
	// Everywhere is set for a Namespace that goes to every member with no policy.
	Everywhere bool

	// newName is the name for a new binding, and revision is claim.Result.Revision.
	newName, revision string
	// blocked is set if something that its Works need is missing.
	blocked bool
}

// Claim decides which policy claims a template, and what its binding is before it is placed.
func (s *Simulation) Claim(ctx context.Context, ref names.Ref) (*Result, error) {
	f := &Result{Ref: ref, Rule: interpreter.BuiltIn(ref.GroupKind())}
	var err error
	f.Stored, f.newName, err = hub.FindBinding(ctx, s.Hub, ref)
	if s.excuse("the binding of "+ref.String(), err) != nil {
		return nil, err
	}
	if f.Stored != nil && !f.Stored.DeletionTimestamp.IsZero() {
		f.skipOldBinding()
	}
	f.Binding = f.Stored.DeepCopy()
	versions := s.versions(ref.GroupKind())
	if len(versions) == 0 {
		return f, nil
	}
	kind := ref.GroupKind().WithVersion(versions[0])
	f.Rule, err = s.Rule(ctx, ref.GroupKind())
	if err != nil {
		return nil, err
	}
	template := &unstructured.Unstructured{}
	template.SetGroupVersionKind(kind)
	if err := s.Hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, template); err != nil {
		f.Unreadable = client.IgnoreNotFound(err)
		return f, s.excuse(ref.Kind+" objects", f.Unreadable)
	}
	f.Template = template
	f.Everywhere = ref.GroupKind() == interpreter.Namespace && claim.AutoPropagated(template, s.identity.RunsWorkloads())

	if f.Stored != nil && claim.Superseded(f.Stored, template) {
		f.skipOldBinding()
	}
	f.Holder, f.Ineligible = claim.Holder(template, f.Stored), claim.Ineligible(ref, template, s.identity.RunsWorkloads())
	if f.Ineligible == "" {
		f.Standings = claim.Standings(claim.Template{Ref: ref, Versions: versions, Labels: template.GetLabels()}, f.Holder.Policy, s.policies)
	}
	if len(f.Standings) > 0 && f.Standings[0].Won {
		f.Policy = f.Standings[0].Policy
	}
	if f.Policy == nil && f.Holder.Policy.Namespace == "" && slices.Contains(s.Unread, "ClusterPropagationPolicies") {
		return f, nil // A policy that the reader cannot see may have it.
	}
	return f, s.planClaim(ctx, f)
}

// skipOldBinding goes on to the time when the stored binding is gone. The manager waits for that before it makes a new one.
func (f *Result) skipOldBinding() { f.Stored, f.Binding, f.newName = nil, nil, f.Stored.Name }

func (s *Simulation) planClaim(ctx context.Context, f *Result) error {
	in := claim.Input{
		Template: f.Template, Stored: f.Stored, NewName: f.newName, NewSalt: rand.Text(), Rule: f.Rule, Policy: f.Policy, HubRunsWorkloads: s.identity.RunsWorkloads(),
	}
	if err := hub.CompleteClaimInput(ctx, s.Hub, &in, s.excuse); err != nil {
		return err
	}
	plan, err := claim.Plan(in)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Ref, err)
	}
	// The binding's hash is of the template with its salt.
	if salt := plan.Marks.Annotations[v1alpha1.HashSaltAnnotation]; salt != "" {
		names.Annotate(f.Template, v1alpha1.HashSaltAnnotation, salt)
	}
	f.Binding, f.revision, f.blocked = plan.Binding, plan.Revision, in.MissingOverrides != ""
	// For a template that no policy has claimed, Standings and Ineligible give the reason in more detail.
	if f.Policy != nil || plan.Blocked.Is(claim.ReasonReleased) {
		f.Blocked = plan.Blocked
	}
	if f.Binding == nil {
		return nil
	}
	return s.excuse("some policies", hub.ReleaseIfPolicyGone(ctx, s.Hub, f.Binding))
}

// Subject is what placing needs to know of the template.
func (f *Result) Subject() place.Subject {
	subject := place.SubjectOf(f.Ref, f.Template, f.Unreadable)
	subject.Rule, subject.Revision = f.Rule, f.revision
	subject.Scaling = place.ScalingOf(f.Stored, f.Binding, subject, f.Template.GetManagedFields)
	return subject
}

// Rule is a kind's, or the built-in one if the kind is not served or the reader may not read its rule.
func (s *Simulation) Rule(ctx context.Context, kind schema.GroupKind) (interpreter.Rule, error) {
	versions := s.versions(kind)
	if len(versions) == 0 {
		return interpreter.BuiltIn(kind), nil
	}
	rule, err := s.rules.For(ctx, kind.WithVersion(versions[0]))
	if err != nil {
		return interpreter.BuiltIn(kind), s.excuse("CRDs and interpreter rules", err)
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

// Place schedules a claimed template's binding, if it has one.
func (s *Simulation) Place(ctx context.Context, f *Result) {
	if f.Binding == nil {
		return
	}
	world := s.World
	world.Reflected = func(member string) []byte { return hub.LastStatus(ctx, s.Hub, f.Ref, member) }
	f.Outcome = place.Place(f.Binding, f.Subject(), world)
	if f.Outcome.Blind {
		f.Binding.Spec.Clusters, f.Binding.Spec.GracefulEvictionTasks = nil, nil
		if f.Stored != nil {
			f.Binding.Spec.Clusters = scheduler.Remaining(s.World.Clusters, f.Stored.Spec.Clusters)
			f.Binding.Spec.GracefulEvictionTasks = f.Stored.Spec.GracefulEvictionTasks
		}
	}
	s.record(f.Binding)
	s.noteShares(f)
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

// binding returns one of World.Bindings, or nil.
func (s *Simulation) binding(key client.ObjectKey) *hub.Binding {
	if i, known := s.bindings[key]; known {
		return s.World.Bindings[i]
	}
	return nil
}

// Cluster returns a member's, or nil.
func (s *Simulation) Cluster(name string) *clusterv1alpha1.Cluster { return s.clusters[name] }
