// Package registry finds the interpreter rule for each kind.
package registry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/lua"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/syncmap"
)

// runner is shared by all registries, so that the whole program has a bounded number of child processes.
var runner = lua.New()

// Registry holds the rules of all kinds. It reads its sources on first use, and again at each Reload. It is safe for concurrent use.
type Registry struct {
	read    func(context.Context) (Sources, error)
	current atomic.Pointer[snapshot]
	changed syncmap.Listeners[schema.GroupKind]

	reading sync.Mutex
	// unanswered are the kinds that were asked for before the rules were known.
	unanswered sets.Set[schema.GroupKind]
}

// snapshot is the rules at one time.
type snapshot struct {
	sources Sources
	rules   map[schema.GroupVersionKind]interpreter.Rule
}

// For returns a kind's rule, whose scripts can run only until ctx ends. Until the rules are known, the error wraps dynamiccache.ErrNotSynced.
func (r *Registry) For(ctx context.Context, kind schema.GroupVersionKind) (interpreter.Rule, error) {
	now, err := r.snapshot(ctx, kind.GroupKind())
	if err != nil {
		return interpreter.Rule{}, err
	}
	if rule, ok := now.rules[kind]; ok {
		return rule.WithRunner(func(source, function string, args ...any) ([]any, error) {
			return runner.Run(ctx, source, function, args...)
		}), nil
	}
	return interpreter.BuiltIn(kind.GroupKind()), nil
}

// Sources returns what the rules are made from. It must not be changed.
func (r *Registry) Sources(ctx context.Context) (Sources, error) {
	now, err := r.snapshot(ctx)
	if err != nil {
		return Sources{}, err
	}
	return now.sources, nil
}

func (r *Registry) snapshot(ctx context.Context, askedFor ...schema.GroupKind) (*snapshot, error) {
	if now := r.current.Load(); now != nil {
		return now, nil
	}
	r.reading.Lock()
	defer r.reading.Unlock()
	if r.current.Load() == nil {
		if err := r.load(ctx); err != nil {
			r.unanswered = r.unanswered.Union(sets.New(askedFor...))
			return nil, err
		}
	}
	return r.current.Load(), nil
}

func (r *Registry) load(ctx context.Context) error {
	sources, err := r.read(ctx)
	if err != nil {
		return err
	}
	next := &snapshot{sources: sources, rules: map[schema.GroupVersionKind]interpreter.Rule{}}
	for kind, definition := range sources.Definitions() {
		next.rules[kind] = interpreter.NewRule(kind.GroupKind(), definition, nil).WithDefaults(sources.defaults[kind])
	}
	r.current.Store(next)
	return nil
}

// Listen adds a function, which must not block, that is told when a kind's rule changes or becomes known.
func (r *Registry) Listen(listener func(schema.GroupKind)) { r.changed.Add(listener) }

// Reload reads the sources again, and tells the listeners which rules have changed. If the read fails, the rules stay as they were.
func (r *Registry) Reload(ctx context.Context) {
	for kind := range r.reread(ctx) {
		r.changed.Notify(kind)
	}
}

func (r *Registry) reread(ctx context.Context) sets.Set[schema.GroupKind] {
	r.reading.Lock()
	defer r.reading.Unlock()
	before := r.current.Load()
	if err := r.load(ctx); err != nil {
		if !errors.Is(err, dynamiccache.ErrNotSynced) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Keeping the last known interpreter rules")
		}
		return nil
	}
	changed := r.unanswered.Clone()
	r.unanswered = nil
	if before == nil {
		return changed
	}
	now := r.current.Load()
	for _, side := range []*snapshot{before, now} {
		for kind := range side.rules {
			if before.rules[kind].Hash() != now.rules[kind].Hash() || !reflect.DeepEqual(before.sources.defaults[kind], now.sources.defaults[kind]) {
				changed.Insert(kind.GroupKind())
			}
		}
	}
	return changed
}

// Check reports whether a script compiles and defines its function.
func Check(ctx context.Context, script interpreter.Script) error {
	if err := runner.Check(ctx, script.Source, string(script.Operation)); err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}
	return nil
}

// IsTransient reports whether an error only means "ask again soon": a cache has not synced yet, or a script has not had its turn to run.
// Such an error says nothing about the object, so it must not be reported as the object's failure.
func IsTransient(err error) bool {
	return errors.Is(err, dynamiccache.ErrNotSynced) || errors.Is(err, lua.ErrBusy)
}
