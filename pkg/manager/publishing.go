package manager

import (
	"github.com/navarch-io/navarch/pkg/internal/controller/profile"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

func (w wiring) publishing() []loop.Controller {
	return []loop.Controller{&profile.Controller{Hub: w.view}}
}
