package manager

import "github.com/navarch-io/navarch/pkg/internal/loop"

func (w wiring) publishing() []loop.Controller {
	return nil
}
