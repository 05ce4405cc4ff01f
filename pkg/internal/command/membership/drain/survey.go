package drain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/dependency"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim/volume"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/removal"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/simulate"
)

// state is what becomes of an object in a drain.
type state string

const (
	moving state = "Moving"
	// running is a batch workload that the drain waits for.
	running state = "Running"
	// lost is removed with no replacement.
	lost  state = "Removed"
	stays state = "Stays"
	// idle is left behind, and is no reason to wait or to fail.
	idle state = "Idle"
)

// verbs describe a drain that has started, and wouldVerbs one that has not.
var (
	verbs      = map[state]string{moving: "is leaving", running: "is still running", lost: "is being removed", stays: "cannot move", idle: "is left behind"}
	wouldVerbs = map[state]string{moving: "would leave", running: "is still running", lost: "would be removed", stays: "cannot move", idle: "would be left behind"}
)

// object is something that the member still has.
type object struct {
	Name  string `json:"object"`
	State state  `json:"state"`
	Why   string `json:"why"`
	// Data says what becomes of its volumes.
	Data string `json:"data,omitempty"`
	// LastCopy is set if it is removed and no other member has it.
	LastCopy bool `json:"lastCopy,omitempty"`
	// restarts is set for a batch workload that loses the work that it has done.
	restarts bool
}

func (o object) describe(verbs map[state]string) string {
	text := o.Name + " " + verbs[o.State] + ": " + o.Why
	if o.Data != "" {
		text += "; " + o.Data
	}
	if o.LastCopy {
		text += " (last copy)"
	}
	return printer.Plain(text)
}

// survey lists the member's objects and their states, using the manager's own decisions.
func (d *drain) survey(ctx context.Context, supposed ...client.Object) ([]object, error) {
	s, err := simulate.Start(ctx, d.api, "", supposed...)
	if err != nil {
		return nil, err
	}
	if cluster := s.Cluster(d.member); cluster == nil || !availability.Drained(cluster) {
		return nil, fmt.Errorf("%s has been uncordoned or unjoined, which ends the drain", d.member)
	}
	found, stored := map[client.ObjectKey]object{}, map[client.ObjectKey]*hub.Binding{}
	// The list is cloned because Place replaces its entries.
	for _, binding := range slices.Clone(s.World.Bindings) {
		key := client.ObjectKeyFromObject(binding)
		stored[key] = binding
		if !binding.DeletionTimestamp.IsZero() {
			continue
		}
		if task := place.TaskOf(&binding.Spec, d.member); task != nil && d.finishesRuns(s, binding) {
			found[key] = object{State: running, Why: "its old copy stays until " + place.Removal(*task, &binding.Spec)}
		} else if task != nil {
			found[key] = evicted(binding, *task)
		} else if binding.Spec.TargetContains(d.member) {
			found[key], err = d.placed(ctx, s, binding)
			if err != nil {
				return nil, err
			}
		}
	}
	left, err := d.unplacedWorks(ctx, s, found, stored)
	if err != nil {
		return nil, err
	}
	d.keepPrerequisites(s, found, stored)
	for key, binding := range stored {
		if _, own := found[key]; !own && names.IsTarget(&binding.Spec, d.member) && binding.DeletionTimestamp.IsZero() {
			found[key] = d.needed(binding, found, stored)
		}
	}
	for key, o := range found {
		if o, err = d.withData(ctx, s, stored[key], o); err != nil {
			return nil, err
		}
		o.Name = names.TemplateOf(stored[key].Spec.Resource).String()
		left = append(left, o)
	}
	slices.SortFunc(left, func(a, b object) int { return strings.Compare(a.Name, b.Name) })
	return left, nil
}

// placed returns the state of an object that the manager has not moved yet.
func (d *drain) placed(ctx context.Context, s *simulate.Simulation, binding *hub.Binding) (object, error) {
	f, err := s.Claim(ctx, names.TemplateOf(binding.Spec.Resource))
	if err != nil {
		return object{}, err
	}
	if f.Binding == nil || f.Binding.Name != binding.Name {
		f.Stored, f.Binding = binding, binding.DeepCopy() // It was written by hand.
	}
	s.Place(ctx, f)
	spec := &f.Binding.Spec
	i := slices.IndexFunc(f.Outcome.Delays, func(delay place.Delay) bool { return delay.Member == d.member })
	switch {
	case f.Outcome.Blind:
		return object{State: moving, Why: "where it goes depends on the members' capacity, which you may not read"}, nil
	case !spec.TargetContains(d.member) && names.CompletionsOf(f.Binding) != nil:
		return object{State: moving, Why: "any completions that it has not finished will run in another member", restarts: true}, nil
	case slices.Contains(f.Outcome.Abandoned, d.member):
		return object{State: lost, Why: "no other member can take it", LastCopy: !removal.Elsewhere(f.Binding, d.member)}, nil
	case !spec.TargetContains(d.member):
		o := object{State: moving, Why: "it will be in " + cmp.Or(scheduler.Describe(spec.Clusters, f.Rule.HasReplicas()), "what its scheduler chooses")}
		if d.finishesRuns(s, f.Binding) {
			o.Why += ", and its active Jobs finish here"
		} else if interpreter.ReflectedPhase(f.Ref.GroupKind(), hub.LastStatus(ctx, s.Hub, f.Ref, d.member)) == interpreter.Running {
			o.restarts, o.Why = true, o.Why+", where it starts again from the beginning"
		}
		return o, nil
	case i < 0:
		return object{State: stays, Why: f.Outcome.Message()}, nil
	}
	states := map[place.DelayKind]state{place.Pending: moving, place.Blocked: stays, place.Running: running, place.Exempt: stays, place.Finished: idle}
	return object{State: states[f.Outcome.Delays[i].Kind], Why: f.Outcome.Delays[i].String()}, nil
}

// finishesRuns reports whether a binding that has left the member is of a CronJob that keeps its active Jobs there.
func (d *drain) finishesRuns(s *simulate.Simulation, binding *hub.Binding) bool {
	return place.RunsIn(binding, interpreter.BuiltIn(interpreter.CronJob), s.World, d.member)
}

// evicted returns the state of an old copy that is being evicted.
func evicted(binding *hub.Binding, task workv1alpha2.GracefulEvictionTask) object {
	if place.Suppressed(task) {
		return object{State: stays, Why: "its old copy stays until " + place.Removal(task, &binding.Spec)}
	}
	why := "waiting until it is healthy in " + cmp.Or(scheduler.Describe(binding.Spec.Clusters, binding.Spec.Replicas > 0), "another member")
	for _, item := range binding.Status.AggregatedStatus {
		if binding.Spec.TargetContains(item.ClusterName) && !item.Applied && item.AppliedMessage != "" {
			return object{State: moving, Why: fmt.Sprintf("%s (%s: %s)", why, item.ClusterName, item.AppliedMessage)}
		}
		if binding.Spec.TargetContains(item.ClusterName) && aggregate.LacksStatus(binding, item) {
			return object{State: moving, Why: fmt.Sprintf("%s (%s: %s)", why, item.ClusterName, interpreter.NoStatus)}
		}
	}
	return object{State: moving, Why: why}
}

// needed returns the state of a dependency. It stays as long as any of its workloads stays.
func (d *drain) needed(binding *hub.Binding, found map[client.ObjectKey]object, stored map[client.ObjectKey]*hub.Binding) object {
	o, lastCopy := object{State: idle, Why: "the workloads that need it are left behind too"}, !removal.Elsewhere(binding, d.member)
	for _, entry := range binding.Spec.RequiredBy {
		parent := dependency.KeyOf(entry)
		switch {
		case !names.RequiresIn(entry, d.member):
		case found[parent].State == stays:
			return object{State: stays, Why: names.TemplateOf(stored[parent].Spec.Resource).String() + " needs it"}
		case found[parent].State != idle:
			lastCopy = lastCopy && found[parent].LastCopy
			o = object{State: moving, Why: "it follows the workloads that need it", LastCopy: lastCopy}
		}
	}
	return o
}

// unplacedWorks covers the member's Works that no placement accounts for, except those of automatically propagated Namespaces. It adds the ones
// with a binding to found, and returns the others.
func (d *drain) unplacedWorks(ctx context.Context, s *simulate.Simulation, found map[client.ObjectKey]object, stored map[client.ObjectKey]*hub.Binding) (left []object, err error) {
	var works metav1.PartialObjectMetadataList
	works.SetGroupVersionKind(schema.GroupVersion(workv1alpha1.GroupVersion).WithKind("WorkList"))
	if err := d.api.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(d.member))); err != nil {
		return nil, fmt.Errorf("listing the Works of %s: %w", d.member, err)
	}
	paused, err := pause.OfMember(ctx, d.api, s.Cluster(d.member))
	if err != nil {
		return nil, err
	}
	ready, _ := availability.Readiness(s.Cluster(d.member))
	for _, work := range hub.Pointers(works.Items) {
		key, bound := names.BindingOf(work)
		o, binding := object{Name: "Work " + work.Name, State: moving, Why: "the member is removing it"}, stored[key]
		if _, listed := found[key]; listed || binding != nil && binding.DeletionTimestamp.IsZero() && names.IsTarget(&binding.Spec, d.member) {
			continue
		}
		switch wanted := work.DeletionTimestamp.IsZero(); {
		case wanted && !bound && work.Annotations[v1alpha1.RevisionAnnotation] != "":
			continue
		case wanted && !bound:
			o.State, o.Why = stays, "a user wrote this Work for this member"
		case wanted && volume.Kept(work):
			o.State, o.Why = idle, "it is kept for its data"
		case wanted && binding == nil:
			o.State, o.Why = stays, "its binding was deleted, and no policy has made another"
		case binding != nil && names.Suspended(&binding.Spec, d.member):
			o.State, o.Why = stays, "its policy suspends dispatching to the member"
		case paused != nil:
			o.State, o.Why = stays, "the member is paused"
		case !ready:
			o.State, o.Why = idle, "it is removed when the member is ready again"
		case wanted:
			o.Why = cmp.Or(view.AppliedMessage(binding, d.member), o.Why)
		}
		if binding != nil {
			found[key] = o
		} else {
			left = append(left, o)
		}
	}
	return left, nil
}

// withData notes what happens to the data of an object that is leaving.
func (d *drain) withData(ctx context.Context, s *simulate.Simulation, binding *hub.Binding, o object) (object, error) {
	ref := names.TemplateOf(binding.Spec.Resource)
	if o.State != moving && o.State != lost || !volume.Stores(ref.GroupKind()) && !volume.BoundIn(binding, d.member) {
		return o, nil
	}
	f, err := s.Claim(ctx, ref)
	if err != nil {
		return o, err
	}
	data := s.DataIn(ctx, f, d.member)
	o.Data, o.LastCopy = data.Note, o.LastCopy && !data.Kept
	return o, nil
}

// keepPrerequisites marks as staying the objects that a workload which cannot move may need.
func (d *drain) keepPrerequisites(s *simulate.Simulation, found map[client.ObjectKey]object, stored map[client.ObjectKey]*hub.Binding) {
	cluster := s.Cluster(d.member)
	keys := slices.SortedFunc(maps.Keys(found), func(a, b client.ObjectKey) int {
		return names.Compare(names.TemplateOf(stored[a].Spec.Resource), names.TemplateOf(stored[b].Spec.Resource))
	})
	stuck := slices.DeleteFunc(slices.Clone(keys), func(key client.ObjectKey) bool {
		_, _, evicted := place.EvictingTaint(stored[key], cluster, s.World.Now)
		return found[key].State != stays || !evicted && names.IsTarget(&stored[key].Spec, d.member)
	})
	// An object that stays can make other objects stay too.
	for ; len(stuck) > 0; stuck = stuck[1:] {
		holder := stored[stuck[0]]
		for _, key := range keys {
			if state := found[key].State; (state == moving || state == lost) && removal.Outlasts(stored[key], holder, cluster) {
				found[key] = object{State: stays, Why: names.TemplateOf(holder.Spec.Resource).String() + " cannot move, and may need this object"}
				stuck = append(stuck, key)
			}
		}
	}
}
