// Package rulebook finds the rule for each kind.
package rulebook

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/lua"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
)

// runner is shared by the hub's Book and every member's, which bounds the children of the whole program.
var runner = lua.New()

// Book is safe for concurrent use. It reads its source at the first question, and again at each Recheck.
type Book struct {
	read    func(context.Context) (Sources, error)
	current atomic.Pointer[edition]
	changed ledger.Listeners[schema.GroupKind]

	reading sync.Mutex
	// unanswered are the kinds that were asked for before the rules were known.
	unanswered sets.Set[schema.GroupKind]
}

// edition is the rules at one time.
type edition struct {
	sources Sources
	rules   map[schema.GroupVersionKind]interpret.Rule
}

// For returns a kind's rule. Until the rules are known, the error wraps mirror.ErrNotFilled.
func (b *Book) For(ctx context.Context, kind schema.GroupVersionKind) (interpret.Rule, error) {
	now, err := b.edition(ctx, kind.GroupKind())
	if err != nil {
		return interpret.Rule{}, err
	}
	if rule, ok := now.rules[kind]; ok {
		return rule, nil
	}
	return interpret.BuiltIn(kind.GroupKind()), nil
}

// Sources returns what the rules are made from. It must not be changed.
func (b *Book) Sources(ctx context.Context) (Sources, error) {
	now, err := b.edition(ctx)
	if err != nil {
		return Sources{}, err
	}
	return now.sources, nil
}

func (b *Book) edition(ctx context.Context, askedFor ...schema.GroupKind) (*edition, error) {
	if now := b.current.Load(); now != nil {
		return now, nil
	}
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.current.Load() == nil {
		if err := b.load(ctx); err != nil {
			b.unanswered = b.unanswered.Union(sets.New(askedFor...))
			return nil, err
		}
	}
	return b.current.Load(), nil
}

func (b *Book) load(ctx context.Context) error {
	sources, err := b.read(ctx)
	if err != nil {
		return err
	}
	next := &edition{sources: sources, rules: map[schema.GroupVersionKind]interpret.Rule{}}
	for kind, definition := range sources.Definitions() {
		next.rules[kind] = interpret.NewRule(kind.GroupKind(), definition, run)
	}
	b.current.Store(next)
	return nil
}

// Listen adds a function, which must not block, that is told when a kind's rule changes or becomes known.
func (b *Book) Listen(listener func(schema.GroupKind)) { b.changed.Add(listener) }

// Recheck tells the listeners of the rules that have changed. Rules that cannot be read stay as they were.
func (b *Book) Recheck(ctx context.Context) {
	for kind := range b.reread(ctx) {
		b.changed.Tell(kind)
	}
}

func (b *Book) reread(ctx context.Context) sets.Set[schema.GroupKind] {
	b.reading.Lock()
	defer b.reading.Unlock()
	before := b.current.Load()
	if err := b.load(ctx); err != nil {
		if !errors.Is(err, mirror.ErrNotFilled) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Keeping the last known interpreter rules")
		}
		return nil
	}
	changed := b.unanswered.Clone()
	if b.unanswered = nil; before == nil {
		return changed
	}
	now := b.current.Load()
	for _, side := range []*edition{before, now} {
		for kind := range side.rules {
			if before.rules[kind].Hash() != now.rules[kind].Hash() {
				changed.Insert(kind.GroupKind())
			}
		}
	}
	return changed
}

// Check reports whether a script compiles and defines its function.
func Check(script interpret.Script) error {
	if err := runner.Check(script.Source, string(script.Operation)); err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}
	return nil
}

func run(source, function string, args ...any) ([]any, error) {
	results, err := runner.Run(source, function, args...)
	if errors.Is(err, lua.ErrBusy) {
		err = notYet{err}
	}
	return results, err
}

// notYet has callers treat an error as they do a cache that has yet to fill: they ask again.
type notYet struct{ error }

// Unwrap is for errors.Is.
func (e notYet) Unwrap() []error { return []error{e.error, mirror.ErrNotFilled} }
