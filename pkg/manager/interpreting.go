package manager

import (
	"github.com/navarch-io/navarch/pkg/internal/controller/customization"
	"github.com/navarch-io/navarch/pkg/internal/controller/status"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

func (p parts) interpreting() []loop.Controller {
	return []loop.Controller{
		&customization.Controller{Hub: p.view, Kinds: p.kinds},
		&status.Controller{Hub: p.view, Templates: p.watched, Outcomes: p.outcomes},
	}
}
