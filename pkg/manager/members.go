package manager

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/cluster/permember/capacity"
	"github.com/navarch-io/navarch/pkg/internal/cluster/permember/health"
	"github.com/navarch-io/navarch/pkg/internal/cluster/permember/token"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/permember/nodelifecycle"
	"github.com/navarch-io/navarch/pkg/internal/node/permember/toleration"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember/apply"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/permember/paused"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/keptclaims"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/strays"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/permember/workstatus"
)

// memberOptions tune the controllers that start and stop with a member.
type memberOptions struct {
	health     health.Options
	token      token.Options
	stuckAfter time.Duration
	debounce   loop.DebounceOptions
}

func (o *memberOptions) addFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.health.Period, "cluster-status-update-frequency", 10*time.Second, "How often each member is probed")
	flags.DurationVar(&o.health.FailureThreshold, "cluster-failure-threshold", 30*time.Second, "How long probes must fail before a member is not Ready")
	flags.DurationVar(&o.health.SuccessThreshold, "cluster-success-threshold", 30*time.Second, "How long probes must succeed before a member is Ready again")
	flags.DurationVar(&o.token.RenewAfter, "renew-tokens-after", 24*time.Hour, "How old a member's token, or an agent's certificate, gets before it is renewed")
	flags.DurationVar(&o.stuckAfter, "move-unschedulable-after", capacity.DefaultStuckAfter, "How long replicas stay unschedulable in a member before they are moved")
	flags.DurationVar(&o.debounce.Idle, "status-debounce-idle", 100*time.Millisecond, "How long a status write waits for further changes. A binding's status waits up to ten times as long for members that have yet to report")
	flags.DurationVar(&o.debounce.Max, "status-debounce-max", 5*time.Second, "The longest that a status write waits while deliveries of its namespace are queued")
}

func (o *memberOptions) check() error {
	if o.health.Period <= 0 || o.token.RenewAfter <= 0 || o.stuckAfter <= 0 {
		return errors.New("--cluster-status-update-frequency, --renew-tokens-after and --move-unschedulable-after must be above zero")
	}
	if o.debounce.Idle < 0 || o.debounce.Max < o.debounce.Idle {
		return errors.New("--status-debounce-idle must be between zero and --status-debounce-max")
	}
	return nil
}

// controllers are the same in the manager and in an agent.
func (o *memberOptions) controllers() []member.Controller {
	return []member.Controller{o.health.Run, capacity.Options{Period: o.health.Period, StuckAfter: o.stuckAfter}.Run, o.token.Run, apply.Run, workstatus.Run,
		new(nodelifecycle.Fleet).Run, toleration.Run, paused.Run, keptclaims.Run, strays.Run}
}
