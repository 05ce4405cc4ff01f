package manager

import (
	"github.com/spf13/pflag"

	"github.com/navarch-io/navarch/pkg/internal/controller/binding"
	"github.com/navarch-io/navarch/pkg/internal/controller/rebalancer"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

type failoverOptions struct{}

func (*failoverOptions) addFlags(*pflag.FlagSet) {}

func (*failoverOptions) check() error { return nil }

func (w wiring) placing(failoverOptions) []loop.Controller {
	return []loop.Controller{
		&binding.Controller{Hub: w.view, Templates: w.templates, Outcomes: w.outcomes},
		&rebalancer.Controller{Hub: w.view},
	}
}
