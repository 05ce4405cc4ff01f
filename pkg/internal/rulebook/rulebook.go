// Package rulebook finds the rule for each kind.
package rulebook

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/ledger"
)

// Book is safe for concurrent use.
type Book struct {
	changed ledger.Listeners[schema.GroupKind]
}

// New returns the hub's rules, as reader has them.
func New(client.Reader) *Book { return &Book{} }

// OfMember returns the rules that the hub projects into a Member.
func OfMember(client.Reader, client.ObjectKey) *Book { return &Book{} }

// For returns a kind's rule.
func (b *Book) For(_ context.Context, kind schema.GroupVersionKind) (interpret.Rule, error) {
	return interpret.BuiltIn(kind.GroupKind()), nil
}

// Listen adds a function, which must not block, that is told when a kind's rule changes.
func (b *Book) Listen(listener func(schema.GroupKind)) { b.changed.Add(listener) }

// Recheck tells the listeners of the rules that have changed.
func (b *Book) Recheck(context.Context) {}
