package deliver

import (
	"errors"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"

	"github.com/navarch-io/navarch/pkg/internal/names"
)

const (
	repairBurst    = 10
	repairInterval = 10 * time.Second
)

var errFight = errors.New("something in the member keeps changing or deleting it, so it is repaired only every " + repairInterval.String() +
	": stop that, or leave the field out of the template")

// repairs limits how often one object is put right. A fight with a member's controller is all
// successful writes, which no back-off slows, and whose volume would hold up every member's status.
type repairs struct{ budgets *lru.Cache }

func newRepairs() repairs { return repairs{budgets: lru.New(1024)} }

func (r repairs) allowed(ref names.Ref) bool {
	budget, ok := r.budgets.Get(ref)
	return !ok || budget.(*rate.Limiter).Tokens() >= 1
}

func (r repairs) note(ref names.Ref) {
	budget, ok := r.budgets.Get(ref)
	if !ok {
		budget = rate.NewLimiter(rate.Every(repairInterval), repairBurst)
		r.budgets.Add(ref, budget)
	}
	budget.(*rate.Limiter).Allow()
}
