package doctor

import (
	"context"
	"strings"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

func (e *examiner) checkStrays(ctx context.Context, c *check) error {
	c.Summary = "read each member's report of copies that have no Work"
	strays, err := view.ReadStrays(ctx, e.hub, names.Ref{})
	for _, stray := range strays {
		c.add(warning, stray.Object+" in "+stray.Member, stray.Message, sentence(stray.Next))
	}
	return err
}

// sentence makes a remedy of a next step of `navarch status`.
func sentence(step string) string { return strings.ToUpper(step[:1]) + step[1:] + "." }
