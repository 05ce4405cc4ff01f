package manager

import (
	"github.com/navarch-io/navarch/pkg/internal/controller/autoscaler"
	"github.com/navarch-io/navarch/pkg/internal/controller/dependency"
	"github.com/navarch-io/navarch/pkg/internal/controller/works"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

func (p parts) rendering() []loop.Controller {
	return []loop.Controller{
		&works.Controller{Hub: p.view, Templates: p.watched, Outcomes: p.outcomes},
		&dependency.Controller{Hub: p.view, Templates: p.watched},
		&autoscaler.Marker{Hub: p.view, Templates: p.watched},
		&autoscaler.Syncer{Hub: p.view, Templates: p.watched},
	}
}
