package simulate

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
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
	Before, After *Sent
	Note          string
	// LastCopy is set if no other member will have an object that is removed or lost.
	LastCopy bool
}

// Sent is the copy that a member is sent.
type Sent struct {
	// Manifest is nil if it may not be read.
	Manifest *unstructured.Unstructured
	// Replicas is nil for a kind that has none.
	Replicas *int32
}

func (p *Plan) warn(ref names.Ref, format string, args ...any) {
	p.Warnings = append(p.Warnings, Warning{Ref: ref, Message: fmt.Sprintf(format, args...)})
}

// add compares what the members are sent of a template now with what they would be sent. asked is set if the supposition has the template.
func (p *Plan) add(ctx context.Context, before, after *Simulation, f *Result, asked bool) error {
	had, works, err := before.sent(ctx, f)
	if err != nil {
		return err
	}
	has, err := p.foresee(ctx, after, f, had, works)
	if err != nil {
		return err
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
		if delay.Kind < place.Exempt && !f.Outcome.Blind {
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

// compare lists the members whose copy differs.
func compare(f *Result, had, has map[string]*Sent, after *Simulation) (changes []Change) {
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
			if task := place.TaskOf(&f.Binding.Spec, change.Member); task != nil && names.PurgesFirst(*task) {
				notes = append(notes, "before its replacement starts")
			} else if task != nil {
				notes = append(notes, "once "+place.Removal(*task, &f.Binding.Spec))
			}
			if _, shrinks := place.Goal(f.Binding, change.Member); shrinks {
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

// unmarked is a copy without Navarch's marks, which differ after every change and tell the reader nothing.
func (s *Sent) unmarked() *Sent {
	if s == nil {
		return nil
	}
	plain := &Sent{Manifest: s.Manifest.DeepCopy(), Replicas: s.Replicas}
	if plain.Manifest != nil {
		render.Release(plain.Manifest)
	}
	return plain
}
