package hub

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// LastStatus returns what a member last reported of an object, as JSON, or nil if that cannot be had.
// Unlike the binding, the Work keeps it while the member is down.
func LastStatus(ctx context.Context, reader client.Reader, template names.Ref, member string) []byte {
	work, err := FindWork(ctx, reader, template, member, names.Work(template))
	if err != nil || len(work.Status.ManifestStatuses) == 0 || work.Status.ManifestStatuses[0].Status == nil {
		return nil
	}
	return work.Status.ManifestStatuses[0].Status.Raw
}
