package view

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/rollout"
)

// maxDeletions limits how many deleted Works are read for each member, because each takes a request.
const maxDeletions = 10

// Fleet is what `navarch status` reports.
type Fleet struct {
	Members []Member `json:"members"`
	// Namespace is set if only that namespace was read.
	Namespace string    `json:"namespace,omitempty"`
	Objects   int       `json:"objects"`
	Problems  []Problem `json:"problems"`
	// Causes has the same problems in groups.
	Causes []Cause `json:"causes"`
	Kept   []Kept  `json:"kept,omitempty"`
	// Warning is for the caller to set, from a Heartbeat.
	Warning string `json:"warning,omitempty"`
	// Paused describes the pause of the whole hub, if there is one.
	Paused string `json:"paused,omitempty"`

	// Bound describes each object that has a binding. Unbound has the other templates that a policy could send.
	Bound   []*Object `json:"-"`
	Unbound []*Object `json:"-"`

	adviser
	// down has, for each member that is not ready, the cause that its copies' problems share with it.
	down   map[string]string
	paused map[string]bool
}

// FleetReader reads the members and the objects of every namespace. It reads only Namespace if the user chose it with -n, or may not list
// the others. It is not safe for concurrent use.
type FleetReader struct {
	Namespace string
	Chosen    bool

	inventory *inventory
}

// Read reads the fleet. What it says about policies and templates may come from a call in the last seconds.
func (f *FleetReader) Read(ctx context.Context, api *server.Server) (*Fleet, error) {
	var clusters clusterv1alpha1.ClusterList
	if err := api.List(ctx, &clusters); err != nil {
		return nil, err
	}
	r := &Fleet{Members: []Member{}, Problems: []Problem{}, down: map[string]string{}, paused: map[string]bool{}}
	var bindings []*hub.Binding
	var err error
	if !f.Chosen {
		bindings, err = hub.ListBindings(ctx, api)
	}
	if f.Chosen || apierrors.IsForbidden(err) {
		var list workv1alpha2.ResourceBindingList
		err = api.List(ctx, &list, client.InNamespace(f.Namespace))
		bindings, r.Namespace = hub.Pointers(list.Items), f.Namespace
	}
	if err == nil && (f.inventory == nil || time.Now().After(f.inventory.expires)) {
		f.inventory, err = readInventory(ctx, api, r.Namespace, bindings)
	}
	if err != nil {
		return nil, err
	}
	r.Objects, r.adviser = len(bindings), f.inventory.adviser

	stops := readPauses(ctx, api)
	if stops.all != nil {
		r.Paused = pause.Describe(stops.all)
	}
	for _, cluster := range hub.Pointers(clusters.Items) {
		r.addMember(cluster, stops.of(cluster))
	}
	rollouts, err := readRollouts(ctx, api, r.Namespace, bindings)
	if err != nil {
		return nil, err
	}
	for _, binding := range bindings {
		r.addBinding(binding, rollouts[names.TemplateOf(binding.Spec.Resource)])
	}
	r.addTemplates(f.inventory.findings)
	r.addPolicies(f.inventory.policies, clusters.Items, bindings)
	r.Problems = append(r.Problems, f.inventory.unread...)
	err = r.addMemberReports(ctx, api)
	if err == nil && r.Namespace == "" {
		err = r.addWorks(ctx, api)
	}
	r.Causes = causesOf(r.Problems)
	return r, err
}

// readRollouts makes no request while every rollout is complete.
func readRollouts(ctx context.Context, api *server.Server, namespace string, bindings []*hub.Binding) (map[names.Ref]*rollout.Status, error) {
	if !slices.ContainsFunc(bindings, func(b *hub.Binding) bool {
		return meta.IsStatusConditionFalse(b.Status.Conditions, v1alpha1.ConditionRolledOut)
	}) {
		return nil, nil
	}
	var list v1alpha1.StagedRolloutList
	err := api.List(ctx, &list, client.InNamespace(namespace))
	rollouts := map[names.Ref]*rollout.Status{}
	for _, staged := range hub.Pointers(list.Items) {
		rollouts[rollout.Template(staged)] = &staged.Status
	}
	return rollouts, ignoreForbidden(err)
}

// addBinding adds an object. Its rollout may be nil.
func (r *Fleet) addBinding(binding *hub.Binding, staged *rollout.Status) {
	object := ofBinding(binding)
	object.addRollout(staged)
	r.Bound = append(r.Bound, object)
	if orphaned(binding) {
		own := names.Ref{Kind: workv1alpha2.ResourceKindResourceBinding, Namespace: binding.Namespace, Name: binding.Name}
		if own.Namespace == "" {
			own.Kind = workv1alpha2.ResourceKindClusterResourceBinding
		}
		r.addError(object, "it was deleted with orphaning, so its copies stay as they are", "create it again, or run `kubectl delete "+arguments(own)+"` to remove its copies")
	} else if why := whyReleased(binding); why != "" {
		r.addError(object, why, selectIt+", or delete it to remove its copies")
	}
	for _, message := range object.Binding.Errors {
		p := Problem{Object: object.Object, Template: &object.Ref, Message: message, next: object.Next}
		if conditionType := object.Binding.conditionOf[message]; conditionType != v1alpha1.ConditionRolledOut || p.next == "" {
			p.next = r.forCondition(object.Ref, conditionType)
		}
		r.Problems = append(r.Problems, p)
	}
	for i := range object.Binding.Members {
		c := &object.Binding.Members[i]
		c.memberNotReady, c.Paused = r.down[c.Name] != "", r.paused[c.Name]
		if c.Kept {
			r.Kept = append(r.Kept, Kept{Object: object.Object, Member: c.Name})
		} else if !c.OK() {
			r.Problems = append(r.Problems, Problem{
				Object: object.Object, Template: &object.Ref, Member: c.Name, Message: c.problem(), cause: cmp.Or(r.down[c.Name], c.reason), next: r.forCopy(object.Ref, *c),
			})
		}
	}
}

// addError records a problem of a template itself.
func (r *Fleet) addError(object *Object, message, next string) {
	object.Errors = append(object.Errors, message)
	r.Problems = append(r.Problems, Problem{Object: object.Object, Template: &object.Ref, Message: message, next: next})
}

func (r *Fleet) addTemplates(findings []finding) {
	bound := make(map[names.Ref]*Object, len(r.Bound))
	for _, object := range r.Bound {
		bound[object.Ref] = object
	}
	for _, f := range findings {
		object := bound[f.ref]
		// The finding is out of date if the binding has come or gone since.
		if f.bound != (object != nil) {
			continue
		}
		if object == nil {
			object = &Object{Object: f.ref.String(), Ref: f.ref, Summary: f.summary}
			r.Unbound = append(r.Unbound, object)
		}
		if f.problem != "" {
			r.addError(object, f.problem, f.next)
		}
	}
}

// addPolicies adds the policies that name an unknown member. For one namespace, a cluster-wide policy counts only if it claims something there.
func (r *Fleet) addPolicies(policies []*unstructured.Unstructured, clusters []clusterv1alpha1.Cluster, bindings []*hub.Binding) {
	claiming := sets.New[string]()
	for _, binding := range bindings {
		claiming.Insert(claim.MarkOn(binding).ID)
	}
	for _, policy := range policies {
		inScope := r.Namespace == "" || policy.GetNamespace() != "" || claiming.Has(string(policy.GetUID()))
		if message := UnknownMembers(policy, clusters); message != "" && inScope && policy.GetDeletionTimestamp() == nil {
			r.Problems = append(r.Problems, Problem{Object: names.RefOf(policy).String(), Message: message, next: CorrectMemberName})
		}
	}
}

// addWorks adds the problems that no binding shows: those of Namespaces, of Works that users wrote, and of unfinished deletions.
func (r *Fleet) addWorks(ctx context.Context, api *server.Server) error {
	// Only metadata is listed. Bindings already describe most Works, and their manifests are most of the hub's data.
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(schema.GroupVersion(workv1alpha1.GroupVersion).WithKind("WorkList"))
	if err := api.List(ctx, &list); err != nil {
		return ignoreForbidden(err)
	}
	deleting, unbound := map[string]int{}, false
	for _, work := range hub.Pointers(list.Items) {
		_, bound := names.BindingOf(work)
		unbound = unbound || !bound
		cluster, _ := names.ClusterOf(work.Namespace)
		if work.DeletionTimestamp.IsZero() {
			if volume.Kept(work) && work.Annotations[v1alpha1.UnboundAnnotation] != "" {
				r.Kept = append(r.Kept, Kept{Object: "Work " + work.Name, Member: cluster})
			}
			continue
		}
		deleting[cluster]++
		if deleting[cluster] <= maxDeletions && bound && r.down[cluster] == "" {
			var whole workv1alpha1.Work
			if err := api.Get(ctx, client.ObjectKeyFromObject(work), &whole); err == nil {
				r.addWork(&whole)
			}
		}
	}
	for _, member := range r.Members {
		if count := deleting[member.Name]; count > 0 && r.down[member.Name] != "" {
			r.addMemberProblem(member.Name, fmt.Sprintf("%d deletions wait for it to return", count), "bring it back, or "+r.run("navarch unjoin "+member.Name+" --force")+" if it is gone for good")
		} else if count > maxDeletions {
			r.addMemberProblem(member.Name, fmt.Sprintf("%d deletions are under way, of which %d are listed", count, maxDeletions), r.forDelay())
		}
	}
	if !unbound {
		return nil
	}
	works, err := UnboundWorks(ctx, api)
	for _, work := range works {
		if cluster, _ := names.ClusterOf(work.Namespace); r.down[cluster] == "" {
			r.addWork(work)
		}
	}
	return err
}

func (r *Fleet) addWork(work *workv1alpha1.Work) {
	if member := describeWork(work); !member.OK() {
		r.Problems = append(r.Problems, Problem{
			Object: "Work " + member.Work, Member: member.Name, Message: member.problem(), cause: member.reason,
			next: "run `kubectl describe work/" + work.Name + " -n " + work.Namespace + "`",
		})
	}
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// UnboundWorks lists the Works that belong to no binding: those of Namespaces, and those that users have written.
func UnboundWorks(ctx context.Context, reader client.Reader) ([]*workv1alpha1.Work, error) {
	selector, err := labels.Parse("!" + workv1alpha2.ResourceBindingPermanentIDLabel + ",!" + workv1alpha2.ClusterResourceBindingPermanentIDLabel)
	if err != nil {
		return nil, err
	}
	var works workv1alpha1.WorkList
	err = reader.List(ctx, &works, client.MatchingLabelsSelector{Selector: selector})
	return hub.Pointers(works.Items), err
}

// Kept is a claim or volume that stays in a member only for its data.
type Kept struct {
	Object string `json:"object"`
	Member string `json:"member"`
	// For names the workload that the member made the claim for. It is empty for one that has a template.
	For string `json:"for,omitempty"`
}

// addMemberReports adds what only the members know: the strays, and the claims that they made for workloads which have moved away.
func (r *Fleet) addMemberReports(ctx context.Context, api *server.Server) error {
	var members v1alpha1.MemberList
	if err := api.List(ctx, &members); err != nil {
		return ignoreForbidden(err)
	}
	for _, stray := range straysOf(members.Items, names.Ref{Namespace: r.Namespace}) {
		r.Problems = append(r.Problems, Problem{Object: stray.Object, Member: stray.Member, Message: stray.Message, next: stray.Next})
	}
	for _, member := range members.Items {
		for _, claim := range member.Status.KeptClaims {
			if r.Namespace == "" || r.Namespace == claim.Namespace {
				ref := names.NewRef(interpreter.PersistentVolumeClaim, claim.Namespace, claim.Name)
				r.Kept = append(r.Kept, Kept{Object: ref.String(), Member: member.Name, For: claim.Workload})
			}
		}
	}
	return nil
}
