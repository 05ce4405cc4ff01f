package manager

import (
	"github.com/navarch-io/navarch/pkg/internal/controller/binding"
	"github.com/navarch-io/navarch/pkg/internal/controller/policy"
	"github.com/navarch-io/navarch/pkg/internal/controller/rebalancer"
	"github.com/navarch-io/navarch/pkg/internal/loop"
)

func (p parts) scheduling() []loop.Controller {
	return []loop.Controller{
		&binding.Controller{Hub: p.view, Templates: p.watched, Outcomes: p.outcomes},
		&policy.Controller{Hub: p.view, Templates: p.watched},
		&rebalancer.Controller{Hub: p.view},
	}
}
