package view

import (
	"context"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// Object is what `navarch status KIND/NAME` reports.
type Object struct {
	Object  string   `json:"object"`
	Summary string   `json:"summary,omitempty"`
	Errors  []string `json:"errors,omitempty"`
	Policy  string   `json:"policy,omitempty"`
	Binding *Binding `json:"binding,omitempty"`
	// Rollout is for an object that a rollout policy stages.
	Rollout *v1alpha1.StagedRolloutStatus `json:"rollout,omitempty"`
	// Next is the next step for a rollout that does not move on by itself.
	Next string `json:"next,omitempty"`
	// Members is for a Namespace that is sent with no policy.
	Members []Copy `json:"members,omitempty"`
	// Warning is for the caller to set, from a Heartbeat.
	Warning string `json:"warning,omitempty"`

	// Ref is the object that Object names in words.
	Ref names.Ref `json:"-"`
}

// ofBinding describes an object from its binding alone.
func ofBinding(binding *hub.Binding) *Object {
	ref, described := names.TemplateOf(binding.Spec.Resource), describeBinding(binding)
	return &Object{Object: ref.String(), Ref: ref, Summary: total(binding, described.Members), Binding: described}
}

// ReadBinding describes an object for a user who may read its binding but not the object, as a viewer may for a Secret.
func ReadBinding(ctx context.Context, api *server.Server, binding *hub.Binding) (*Object, error) {
	r := ofBinding(binding)
	if mark := claim.MarkOn(binding); mark.Held() {
		r.Policy = mark.String()
	}
	return r, r.addDetails(ctx, api, binding)
}

// NeedsAttention reports whether the object or one of its copies has a problem.
func (r *Object) NeedsAttention() bool {
	return len(r.Errors) > 0 || r.Binding != nil && len(r.Binding.Errors) > 0 || slices.ContainsFunc(r.Copies(), func(c Copy) bool { return !c.OK() })
}

// Copies lists the object's copies, whether or not it has a binding.
func (r *Object) Copies() []Copy {
	if r.Binding == nil {
		return r.Members
	}
	return slices.Concat(r.Binding.Members, r.Members)
}

// ReadObject reads the status of one object.
func ReadObject(ctx context.Context, api *server.Server, ref names.Ref, version string) (*Object, error) {
	template := &unstructured.Unstructured{}
	template.SetGroupVersionKind(ref.GroupKind().WithVersion(version))
	if err := api.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, template); apierrors.IsNotFound(err) {
		return nil, NoObjectError(ref)
	} else if err != nil {
		return nil, err
	}
	binding, _, err := hub.FindBinding(ctx, api, ref)
	if err != nil {
		return nil, err
	}
	// A tenant may not read the identity. The only loss is one of the reasons why an object cannot be claimed.
	identity, _ := hub.ReadIdentity(ctx, api)

	r := &Object{Object: ref.String(), Ref: ref}
	if mark := claim.MarkOn(template); mark.Held() {
		r.Policy = mark.String()
	}
	if binding == nil && ref.GroupKind() == interpreter.Namespace && claim.AutoPropagated(template, identity.RunsWorkloads()) {
		r.Summary = everywhere
		if err := r.addNamespaceWorks(ctx, api, ref); err != nil {
			return nil, err
		}
		return r, markMembers(ctx, api, r.Members)
	}
	if why := whyBlocked(ctx, api, template, binding, identity); why != "" {
		r.Errors = []string{why}
	}
	if binding == nil {
		return r, nil
	}
	r.Binding = describeBinding(binding)
	r.Summary = total(binding, r.Binding.Members)
	return r, r.addDetails(ctx, api, binding)
}

// addRollout adds a rollout, which may be nil, to an object that has a binding. One that waits for a person needs attention.
func (r *Object) addRollout(status *rollout.Status) {
	if status == nil || status.Phase == "" {
		return
	}
	r.Rollout, r.Next = status, forRollout(r.Ref, status)
	if r.Next != "" && r.Binding.RolloutReason == string(v1alpha1.RolloutProgressing) && status.Phase == v1alpha1.RolloutProgressing {
		r.Binding.RolloutReason = status.Reason
		r.Binding.addError(v1alpha1.ConditionRolledOut, rollout.Summary(status))
	}
}

// whyBlocked says why the template as it is now has not reached its binding, which may be nil.
func whyBlocked(ctx context.Context, api *server.Server, template *unstructured.Unstructured, binding *hub.Binding, identity hub.Identity) string {
	blocked := claim.WhyBlocked(template, binding, identity.RunsWorkloads())
	if !blocked.Is(claim.ReasonNoPolicy) && !blocked.Is(claim.ReasonNotSeen) {
		return blocked.String()
	}
	// The manager has stored no reason if it is behind, or if the hub refuses its writes. So its decision is made here too.
	const remedy = "; if this lasts, run `navarch doctor`, and see the object's events for a write that the hub refuses"
	switch result, err := simulate.ClaimOf(ctx, api, names.RefOf(template)); {
	case err != nil || result.Policy == nil:
		return blocked.Message
	case result.Blocked != nil:
		return result.Blocked.Message
	case blocked.Is(claim.ReasonNoPolicy):
		return notClaimedYet(result.Policy) + remedy
	}
	return blocked.Message + remedy
}

func total(binding *hub.Binding, members []Copy) string {
	// changed is what overrides and the members' autoscalers add to the shares.
	var ready, wanted, changed int32
	healthy, counted := 0, false
	members = slices.DeleteFunc(slices.Clone(members), func(member Copy) bool { return member.Kept })
	for _, member := range members {
		if member.OK() {
			healthy++
		}
		if member.Replicas != nil {
			wanted += *member.Replicas
		}
		if member.Replicas != nil && binding.Spec.TargetContains(member.Name) {
			changed += *member.Replicas - binding.Spec.AssignedReplicasForCluster(member.Name)
		}
		if member.Ready != nil {
			ready, counted = ready+*member.Ready, true
		}
	}
	summary := fmt.Sprintf("healthy in %d of %d members", healthy, len(members))
	switch {
	case counted && names.Divided(&binding.Spec):
		return fmt.Sprintf("%d/%d ready, divided, %s", ready, binding.Spec.Replicas+changed, summary)
	case counted:
		return fmt.Sprintf("%d/%d ready, duplicated, %s", ready, wanted, summary)
	}
	return summary
}

// addDetails adds what the binding does not show: the rollout, the Works' names, drift, removals that are under way, pauses and outages.
func (r *Object) addDetails(ctx context.Context, api *server.Server, binding *hub.Binding) error {
	if staged, err := hub.FindRollout(ctx, api, r.Ref); ignoreForbidden(err) != nil {
		return err
	} else if staged != nil {
		r.addRollout(&staged.Status)
	}
	label := names.BindingIDLabel(binding)
	var list workv1alpha1.WorkList
	if err := api.List(ctx, &list, client.MatchingLabels{label: binding.Labels[label]}); ignoreForbidden(err) != nil {
		return err
	}
	for _, work := range hub.Pointers(list.Items) {
		described := describeWork(work)
		if i := slices.IndexFunc(r.Binding.Members, func(m Copy) bool { return m.Name == described.Name }); i >= 0 {
			r.Binding.Members[i].Work, r.Binding.Members[i].Drift = described.Work, driftIn(work.Status.Conditions)
		} else if !work.DeletionTimestamp.IsZero() {
			described.Health, described.Summary = string(workv1alpha1.ResourceUnknown), ""
			r.Binding.Members = append(r.Binding.Members, described)
		}
	}
	return markMembers(ctx, api, r.Binding.Members)
}

func (r *Object) addNamespaceWorks(ctx context.Context, api *server.Server, ref names.Ref) error {
	var clusters clusterv1alpha1.ClusterList
	if err := api.List(ctx, &clusters); err != nil {
		return err
	}
	for _, cluster := range hub.Pointers(clusters.Items) {
		work, err := hub.FindWork(ctx, api, ref, cluster.Name, names.Work(ref))
		if err != nil {
			return ignoreForbidden(err)
		}
		member := describeWork(work)
		if work.ResourceVersion == "" {
			member = Copy{Name: cluster.Name, Health: string(workv1alpha1.ResourceUnknown)}
			member.wait(names.WaitingForWork)
		}
		if why := availability.Unreachable(cluster); why != "" {
			member = Copy{Name: member.Name, Work: member.Work, Health: string(workv1alpha1.ResourceUnknown), Errors: []string{why}}
		}
		r.Members = append(r.Members, member)
	}
	return nil
}

// NoObjectError says that the hub does not have an object.
func NoObjectError(ref names.Ref) error {
	return fmt.Errorf("the hub has no %s: check the name and the namespace (-n)", ref)
}
