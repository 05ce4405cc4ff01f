package member

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/navarch-io/navarch/pkg/internal/interpret"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
)

// ListClaims returns the member's PersistentVolumeClaims in a namespace, or in all if that is empty.
// The first call starts the watch, which a member without stateful workloads is spared.
func (m *Member) ListClaims(ctx context.Context, namespace string) (*mirror.Kind, []*mirror.Object, error) {
	resource, err := m.Catalog.Resource(ctx, corev1.SchemeGroupVersion.WithKind(interpret.PersistentVolumeClaim.Kind))
	if err != nil {
		return nil, nil, err
	}
	kind := m.Claims.Watch(resource)
	if _, err := kind.Get(ctx, "", ""); err != nil {
		return nil, nil, err
	}
	return kind, kind.Select(namespace, ""), nil
}
