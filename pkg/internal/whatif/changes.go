package whatif

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/bind"
	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/render"
)

// Action is what happens to one member's copy.
type Action string

// A move is a removal and a creation of one object. A copy is lost when its member is.
const (
	Create  Action = "Create"
	Edit    Action = "Change"
	MoveIn  Action = "MoveIn"
	MoveOut Action = "MoveOut"
	Remove  Action = "Remove"
	Lose    Action = "Lose"
	// Keep is for a claim or volume that is no longer placed in a member, and stays there for its data.
	Keep Action = "Keep"
)

// Change is one member's part of a Plan for one object.
type Change struct {
	Ref    names.Ref
	Member string
	Action Action
	// Before and After are nil where there is no copy.
	Before, After *Held
	Note          string
	// LastCopy is set if no other member will have an object that is removed or lost.
	LastCopy bool
}

// Held is a member's copy.
type Held struct {
	// Manifest is nil if it may not be read.
	Manifest *unstructured.Unstructured
	// Replicas is nil for a kind that has none.
	Replicas *int32
}

func (p *Plan) warn(ref names.Ref, format string, args ...any) {
	p.Warnings = append(p.Warnings, Warning{Ref: ref, Message: fmt.Sprintf(format, args...)})
}

// add compares what members are sent of a template with what they would be. asked is set if the template was supposed.
func (p *Plan) add(ctx context.Context, before, after *Simulation, f *Result, asked bool) error {
	had, err := before.sent(ctx, f)
	if err != nil {
		return err
	}
	copies, err := after.Copies(ctx, f, f.foreseen())
	if err != nil {
		return err
	}
	has, frozen, complete := map[string]*Held{}, f.frozen(), true
	for _, member := range slices.Sorted(maps.Keys(copies)) {
		made := copies[member]
		if made.Err != nil {
			p.warn(f.Ref, "%s keeps what it has: %v", member, made.Err)
		}
		if made.Err != nil || frozen {
			has[member] = had[member]
			complete = complete && made.Err == nil && had[member] != nil
			continue
		}
		var earlier *unstructured.Unstructured
		if had[member] != nil {
			earlier = had[member].Manifest
		}
		has[member] = f.held(after.tolerated(member, made.Manifest, earlier), made.Replicas)
	}
	for member, old := range had {
		// No copy goes until every target has its Work, and one that is on its way out already is no news.
		_, target := has[member]
		if leaving := f.Stored != nil && !f.Everywhere && !names.IsTarget(&f.Stored.Spec, member); !target && (!complete || leaving) {
			has[member] = old
		}
	}
	changes, err := p.staged(ctx, before, after, f, compare(f, had, has, after))
	if err != nil {
		return err
	}
	for i := range changes {
		after.noteData(ctx, f, &changes[i], has)
	}
	p.Changes = append(p.Changes, changes...)

	for _, delay := range f.Outcome.Delays {
		if delay.Kind < bind.Exempt && !f.Outcome.Blind {
			p.warn(f.Ref, "%s", delay)
		}
	}
	switch placed := f.Binding != nil && f.Outcome.Done != nil && f.Outcome.Skipped == ""; {
	case f.Blocked != nil && (asked || f.Policy != nil):
		p.warn(f.Ref, "%s", f.Blocked)
	case f.Outcome.Blind:
		p.warn(f.Ref, "where it goes depends on the members' capacity, which you may not read")
	case placed && !f.Outcome.Fits && f.Outcome.WaitsForCapacity:
		p.warn(f.Ref, "%s; room that other workloads would give up is not counted", f.Outcome.Message())
	case placed && !f.Outcome.Fits:
		p.warn(f.Ref, "%s", f.Outcome.Message())
	case f.Stored != nil && claim.MarkOn(f.Stored).Held() && !claim.MarkOn(f.Binding).Held():
		p.warn(f.Ref, "no policy would claim it any more")
	case asked && f.Ineligible != "":
		p.warn(f.Ref, "it stays on the hub, as %s", f.Ineligible)
	case asked && f.Binding == nil && !f.Everywhere:
		p.warn(f.Ref, "it stays on the hub, as no policy selects it")
	}
	return nil
}

// foreseen is the binding at the end of its shift. A shift that is under way already is no news, and is shown where it stands.
func (f *Result) foreseen() *hub.Binding {
	switch shifted := bind.Shifted(f.Binding); {
	case f.Outcome.Blind || shifted == nil:
		return f.Binding
	case f.Stored != nil && bind.Shifting(f.Stored) && slices.Equal(shifted.Spec.Clusters, bind.Shifted(f.Stored).Spec.Clusters):
		standing := f.Binding.DeepCopy()
		standing.Spec.Clusters = f.Stored.Spec.Clusters
		names.SetHandovers(standing, names.Handovers(f.Stored))
		return standing
	default:
		return shifted
	}
}

func (f *Result) held(manifest *unstructured.Unstructured, share int32) *Held {
	if !f.Rule.HasReplicas() {
		return &Held{Manifest: manifest}
	}
	// An override may have set the count.
	if manifest != nil {
		if needs, err := f.Rule.Needs(manifest); err == nil {
			share = needs.Replicas
		}
	}
	return &Held{Manifest: manifest, Replicas: &share}
}

// sent is what members are sent of a template now: its Works, or for a reader who may not read those, what they are made from.
func (s *Simulation) sent(ctx context.Context, f *Result) (map[string]*Held, error) {
	members := sets.New[string]()
	if f.Stored != nil {
		for _, share := range names.Targets(&f.Stored.Spec) {
			members.Insert(share.Name)
		}
		// These include the members that still have a copy though the placement has left them.
		for _, item := range f.Stored.Status.AggregatedStatus {
			members.Insert(item.ClusterName)
		}
	}
	for _, cluster := range s.World.Clusters {
		if f.Everywhere {
			members.Insert(cluster.Name)
		}
	}
	sent := map[string]*Held{}
	for member := range members {
		work, err := hub.FindWork(ctx, s.Hub, f.Ref, member, names.Work(f.Ref))
		if apierrors.IsForbidden(err) {
			return s.rendered(ctx, f.Ref)
		} else if err != nil {
			return nil, err
		}
		if manifest := soleManifest(work); manifest != nil {
			share, _ := strconv.ParseInt(work.Annotations[v1alpha1.ReplicasAnnotation], 10, 32)
			sent[member] = f.held(s.tolerated(member, manifest, nil), int32(share))
		}
	}
	return sent, nil
}

func soleManifest(work *workv1alpha1.Work) *unstructured.Unstructured {
	if len(work.Spec.Workload.Manifests) != 1 || !work.DeletionTimestamp.IsZero() {
		return nil
	}
	manifest, _ := render.Parse(work.Spec.Workload.Manifests[0])
	return manifest
}

func (s *Simulation) rendered(ctx context.Context, ref names.Ref) (map[string]*Held, error) {
	f, err := s.Claim(ctx, ref)
	if err != nil {
		return nil, err
	}
	copies, err := s.Copies(ctx, f, f.Stored)
	sent := map[string]*Held{}
	for member, made := range copies {
		sent[member] = f.held(s.tolerated(member, made.Manifest, nil), made.Replicas)
	}
	return sent, err
}

// compare lists the members whose copy differs.
func compare(f *Result, had, has map[string]*Held, after *Simulation) (changes []Change) {
	var entered, left []string
	for _, member := range sets.List(sets.KeySet(had).Union(sets.KeySet(has))) {
		change := Change{Ref: f.Ref, Member: member, Action: Edit, Before: had[member].unmarked(), After: has[member].unmarked()}
		switch {
		case change.Before == nil && change.After == nil:
			continue
		case after.Cluster(member) == nil:
			change.Action, change.After, left = Lose, nil, append(left, member)
		case change.Before == nil:
			change.Action, entered = Create, append(entered, member)
		case change.After == nil:
			change.Action, left = Remove, append(left, member)
		case change.Before.Manifest == nil || change.After.Manifest == nil:
			change.Before.Manifest, change.After.Manifest = nil, nil
		}
		if !equality.Semantic.DeepEqual(change.Before, change.After) {
			changes = append(changes, change)
		}
	}
	for i := range changes {
		change := &changes[i]
		var notes []string
		switch {
		case change.Action == Create && len(left) > 0:
			change.Action, notes = MoveIn, []string{"from " + strings.Join(left, ", ")}
		case change.Action == Remove && len(entered) > 0:
			change.Action, notes = MoveOut, []string{"to " + strings.Join(entered, ", ")}
		}
		if f.Binding != nil && change.Action != Lose {
			if task := bind.TaskOf(&f.Binding.Spec, change.Member); task != nil && names.PurgesFirst(*task) {
				notes = append(notes, "before its replacement starts")
			} else if task != nil {
				notes = append(notes, "once "+bind.Removal(*task, &f.Binding.Spec))
			}
			if _, shrinks := bind.Goal(f.Binding, change.Member); shrinks {
				notes = append(notes, "step by step, as the replicas that move become ready")
			}
			if names.Suspended(&f.Binding.Spec, change.Member) {
				notes = append(notes, "once dispatching is resumed")
			}
		}
		if member := after.members[change.Member]; change.Action != Lose && member != nil && member.Spec.Pause != nil {
			notes = append(notes, "once the member is resumed")
		}
		change.Note = strings.Join(notes, ", ")
	}
	return changes
}

// unmarked is a copy without Navarch's marks, which change with everything and tell the reader nothing.
func (h *Held) unmarked() *Held {
	if h == nil {
		return nil
	}
	plain := &Held{Manifest: h.Manifest.DeepCopy(), Replicas: h.Replicas}
	if plain.Manifest != nil {
		render.Release(plain.Manifest)
	}
	return plain
}
