package hub

import (
	"context"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

// Keeps reports whether a binding is the one that the controllers keep for its template, and not a further one written by hand.
func (v *View) Keeps(ctx context.Context, binding *Binding) (bool, error) {
	kept, _, err := FindBinding(ctx, v.Cache, names.TemplateOf(binding.Spec.Resource))
	return kept != nil && kept.UID == binding.UID, err
}
