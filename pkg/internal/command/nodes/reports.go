package nodes

import (
	"context"

	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Report is what the command prints, for other commands to show.
type Report = report

// Read looks at every member.
func Read(ctx context.Context, api *server.Server) (Report, error) { return read(ctx, api, nil) }
