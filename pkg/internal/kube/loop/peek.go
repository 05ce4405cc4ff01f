package loop

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Peek reads an object from a cache without a deep copy, so the caller must not change it. It returns nil if there is none.
func Peek[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
