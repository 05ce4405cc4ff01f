package templates

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// Find returns the templates of a kind with a namespace and name. An empty string matches all.
// A kind that is not served has no templates. An error means that they are not known.
func (t *Templates) Find(ctx context.Context, where names.Ref) ([]metav1.Object, error) {
	// Get fails if the cache cannot be trusted.
	kind, _, err := t.Get(ctx, where)
	if errors.Is(err, ErrNotServed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found []metav1.Object
	for _, object := range kind.Select(where.Namespace, where.Name) {
		found = append(found, object)
	}
	return found, nil
}
