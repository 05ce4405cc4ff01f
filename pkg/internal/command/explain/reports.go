package explain

import (
	"context"

	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Read returns what the command prints as JSON, for other commands to show.
func Read(ctx context.Context, api *server.Server, ref names.Ref) (any, error) {
	return read(ctx, api, ref)
}
