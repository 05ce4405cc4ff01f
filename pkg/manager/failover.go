package manager

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/navarch-io/navarch/pkg/internal/controller/binding"
	"github.com/navarch-io/navarch/pkg/internal/controller/rebalancer"
	"github.com/navarch-io/navarch/pkg/internal/controller/taint"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

type failoverOptions struct {
	evictionRate float64
	// probePeriod is the flag that says how often members are probed.
	probePeriod func() time.Duration
}

func (o *failoverOptions) addFlags(flags *pflag.FlagSet) {
	flags.Float64Var(&o.evictionRate, "resource-eviction-rate", 0.5, "How many objects failover and failback may move in a second")
	o.probePeriod = func() time.Duration {
		period, _ := flags.GetDuration("cluster-status-update-frequency")
		return period
	}
}

func (o *failoverOptions) check() error {
	if o.evictionRate >= 0.001 && o.evictionRate <= 1000 {
		return nil
	}
	return errors.New("--resource-eviction-rate must be from 0.001 to 1000")
}

func (w wiring) placing(o failoverOptions) []loop.Controller {
	// Members that fail together are found to within a period, or the two seconds between probes of one that fails. Times on the hub are cut to seconds.
	doubt := o.probePeriod() + 3*time.Second
	return []loop.Controller{
		&binding.Controller{Hub: w.view, Templates: w.templates, Outcomes: w.outcomes, EvictionRate: o.evictionRate, Doubt: doubt},
		&rebalancer.Controller{Hub: w.view},
		&taint.Controller{Hub: w.view},
	}
}
