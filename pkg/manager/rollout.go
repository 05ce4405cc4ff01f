package manager

import (
	"github.com/navarch-io/navarch/pkg/internal/controller/autoscaler"
	"github.com/navarch-io/navarch/pkg/internal/controller/dependency"
	"github.com/navarch-io/navarch/pkg/internal/controller/staging"
	"github.com/navarch-io/navarch/pkg/internal/controller/status"
	"github.com/navarch-io/navarch/pkg/internal/controller/works"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

func (w wiring) rendering() []loop.Controller {
	marker := &autoscaler.Marker{Hub: w.view, Templates: w.templates}
	return []loop.Controller{
		&status.Controller{Hub: w.view, Templates: w.templates, Outcomes: w.outcomes},
		&works.Controller{Hub: w.view, Templates: w.templates, Outcomes: w.outcomes, Autoscaled: marker.Autoscaled},
		&dependency.Controller{Hub: w.view, Templates: w.templates},
		&staging.Policies{Hub: w.view},
		&staging.Sweeper{Hub: w.view},
		marker,
		&autoscaler.Syncer{Hub: w.view, Templates: w.templates},
	}
}
