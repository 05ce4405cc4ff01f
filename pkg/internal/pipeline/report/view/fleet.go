package view

import (
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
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
	Kept      []Kept    `json:"kept,omitempty"`
	Warning   string    `json:"warning,omitempty"`
	// Paused describes the pause of the whole hub, if there is one.
	Paused string `json:"paused,omitempty"`

	// Bound describes each object that has a binding, from that binding alone.
	Bound []*Object `json:"-"`
}

// Problem is one thing that is unhealthy.
type Problem struct {
	Object  string `json:"object"`
	Member  string `json:"member,omitempty"`
	Message string `json:"message"`

	// OfMember is true if the member itself has the problem.
	OfMember bool `json:"-"`
	// Template is the object that has the problem. It is nil for a member or a Work.
	Template *names.Ref `json:"-"`
}

// ReadFleet reads the members and the objects of every namespace. It reads only the given namespace if the user chose it with -n, or may
// not list the others.
func ReadFleet(ctx context.Context, api *server.Server, namespace string, chosen bool) (*Fleet, error) {
	var clusters clusterv1alpha1.ClusterList
	if err := api.List(ctx, &clusters); err != nil {
		return nil, err
	}
	r := &Fleet{Members: []Member{}, Problems: []Problem{}, Warning: managerWarning(ctx, api)}
	down, stops := map[string]bool{}, readPauses(ctx, api)
	if stops.all != nil {
		r.Paused = pause.Describe(stops.all)
	}
	for _, cluster := range hub.Pointers(clusters.Items) {
		r.addMember(cluster, stops.of(cluster))
		down[cluster.Name] = !isReady(cluster)
	}

	var bindings []*hub.Binding
	var err error
	if !chosen {
		bindings, err = hub.ListBindings(ctx, api)
	}
	if chosen || apierrors.IsForbidden(err) {
		var list workv1alpha2.ResourceBindingList
		err = api.List(ctx, &list, client.InNamespace(namespace))
		bindings, r.Namespace = hub.Pointers(list.Items), namespace
	}
	if err != nil {
		return nil, err
	}
	r.Objects = len(bindings)
	for _, binding := range bindings {
		r.addBinding(binding, down)
	}
	if err := r.addKeptClaims(ctx, api); err != nil {
		return nil, err
	}
	if r.Namespace == "" {
		return r, r.addWorks(ctx, api, down)
	}
	return r, nil
}

func (r *Fleet) addBinding(binding *hub.Binding, down map[string]bool) {
	object := ofBinding(binding)
	r.Bound = append(r.Bound, object)
	for _, message := range object.Binding.Errors {
		r.Problems = append(r.Problems, Problem{Object: object.Object, Template: &object.Ref, Message: message})
	}
	for i := range object.Binding.Members {
		c := &object.Binding.Members[i]
		c.memberNotReady = down[c.Name]
		if c.Kept {
			r.Kept = append(r.Kept, Kept{Object: object.Object, Member: c.Name})
		} else if !c.OK() {
			r.Problems = append(r.Problems, Problem{Object: object.Object, Template: &object.Ref, Member: c.Name, Message: c.problem()})
		}
	}
}

// addWorks adds the problems that no binding shows: those of Namespaces, of Works that users wrote, and of unfinished deletions.
func (r *Fleet) addWorks(ctx context.Context, api *server.Server, down map[string]bool) error {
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
		if deleting[cluster] <= maxDeletions && bound && !down[cluster] {
			var whole workv1alpha1.Work
			if err := api.Get(ctx, client.ObjectKeyFromObject(work), &whole); err == nil {
				r.addWork(&whole)
			}
		}
	}
	for _, member := range r.Members {
		if count := deleting[member.Name]; count > 0 && down[member.Name] {
			r.addMemberProblem(member.Name, fmt.Sprintf("%d deletions wait for it to return", count))
		} else if count > maxDeletions {
			r.addMemberProblem(member.Name, fmt.Sprintf("%d deletions are under way, of which %d are listed", count, maxDeletions))
		}
	}
	if !unbound {
		return nil
	}
	works, err := UnboundWorks(ctx, api)
	for _, work := range works {
		if cluster, _ := names.ClusterOf(work.Namespace); !down[cluster] {
			r.addWork(work)
		}
	}
	return err
}

func (r *Fleet) addWork(work *workv1alpha1.Work) {
	if member := describeWork(work); !member.OK() {
		r.Problems = append(r.Problems, Problem{Object: "Work " + member.Work, Member: member.Name, Message: member.problem()})
	}
}

// managerWarning returns a warning if the manager's Lease exists but no manager holds it.
func managerWarning(ctx context.Context, api *server.Server) string {
	var lease coordinationv1.Lease
	if api.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "navarch-manager"}, &lease) != nil {
		return ""
	}
	// The margin is a whole minute because this machine's clock may differ from the manager's.
	if ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) < time.Minute {
		return ""
	}
	return "no navarch-manager holds the leader's Lease, so this may be out of date"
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

// addKeptClaims lists the claims that members made for workloads which have moved away.
func (r *Fleet) addKeptClaims(ctx context.Context, api *server.Server) error {
	var members v1alpha1.MemberList
	if err := api.List(ctx, &members); err != nil {
		return ignoreForbidden(err)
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
