package resource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// unknownKind is the start of kubectl's error for a kind that a server lacks. kubectl has no error type for it.
const unknownKind = "the server doesn't have a resource type"

// Tally collects the members' results into the command's result. An object that a member lacks is an error only if every member lacks it.
type Tally struct {
	Out io.Writer
	// IgnoreAbsent accepts an object that no member has.
	IgnoreAbsent bool

	answered int
	failed   []string
	// absent maps each NotFound message to the members that returned it.
	absent map[string][]string
}

// Add takes a member's outcome, and reports a failure at once.
func (t *Tally) Add(member string, err error) {
	if errors.Is(err, command.ErrPullMember) {
		t.Note(member, err.Error())
		return
	}
	parts := []error{err}
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		parts = utilerrors.Flatten(all).Errors()
	}
	failed := false
	for _, part := range parts {
		switch {
		case part == nil:
		case apierrors.IsNotFound(part) || strings.HasPrefix(part.Error(), unknownKind):
			if t.absent == nil {
				t.absent = map[string][]string{}
			}
			if members := t.absent[part.Error()]; !slices.Contains(members, member) {
				t.absent[part.Error()] = append(members, member)
			}
		default:
			failed = true
			t.Note(member, part.Error())
		}
	}
	if failed {
		t.failed = append(t.failed, member)
	} else {
		t.answered++
	}
}

// run calls do for every member of a scope at once, and adds each outcome.
func (t *Tally) run(ctx context.Context, scope *command.Scope, do func(context.Context, *command.Reached) error) {
	ask := func(ctx context.Context, member *command.Reached) (struct{}, error) {
		return struct{}{}, do(ctx, member)
	}
	for batch := range command.AskInBatches(ctx, scope, ask) {
		for _, answer := range batch {
			t.Add(answer.Cluster.Name, answer.Err)
		}
	}
}

// Note says something about a member.
func (t *Tally) Note(member, text string) {
	fmt.Fprintf(t.Out, "%s: %s\n", member, printer.Plain(text))
}

// Err is the command's result.
func (t *Tally) Err() error {
	var problems []error
	for _, message := range slices.Sorted(maps.Keys(t.absent)) {
		members, kind := t.absent[message], strings.HasPrefix(message, unknownKind)
		everywhere := len(members) >= t.answered
		switch where := strings.Join(members, ", "); {
		case kind && everywhere:
			problems = append(problems, fmt.Errorf("%s: %s; for the hub's own kinds use kubectl", where, printer.Plain(message)))
		case kind:
			t.Note(where, message)
		case everywhere && !t.IgnoreAbsent:
			problems = append(problems, fmt.Errorf("%s: %s", where, printer.Plain(message)))
		}
	}
	switch {
	case len(t.failed) > 0:
		problems = append(problems, fmt.Errorf("it failed in %s", strings.Join(slices.Sorted(slices.Values(t.failed)), ", ")))
	case t.answered == 0:
		problems = append(problems, errors.New("no member was reached"))
	}
	return errors.Join(problems...)
}
