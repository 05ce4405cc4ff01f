package binding

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"

	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
)

// watchLag is the most that the watch of policies is assumed to be behind the watch of templates.
const watchLag = time.Minute

// latePolicies has the policies that were stored before a template, but reached the cache only after its first claim had begun.
// Claims are sticky, so without this record the template would stay forever with a policy that should have lost.
type latePolicies struct {
	mu sync.Mutex
	// claims has a *firstClaim by template UID.
	claims *cache.Expiring
}

type firstClaim struct {
	version string
	// missed has the generation that each late policy had then.
	missed map[types.UID]int64
}

func newLatePolicies(clock clock.Clock) *latePolicies {
	return &latePolicies{claims: cache.NewExpiringWithClock(clock)}
}

// begin must be called before the policies are read for an unclaimed template, so that no policy arrives unnoticed in between.
func (l *latePolicies) begin(template *dynamiccache.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first := l.of(template); first == nil || first.version != template.ResourceVersion {
		l.claims.Set(template.UID, &firstClaim{version: template.ResourceVersion, missed: map[types.UID]int64{}}, watchLag)
	}
}

// observe is called with each version of a policy, for each template that it selects.
func (l *latePolicies) observe(policy *claim.Policy, template *dynamiccache.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.of(template)
	if first == nil {
		return
	}
	if order, err := resourceversion.CompareResourceVersion(policy.ResourceVersion, first.version); err == nil && order < 0 {
		first.missed[policy.UID] = policy.Generation
	}
}

// among returns those of the policies that were late for a template, and have not been edited since.
func (l *latePolicies) among(policies []*claim.Policy, template *dynamiccache.Object) []*claim.Policy {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.of(template)
	if first == nil || len(first.missed) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(policies), func(p *claim.Policy) bool { return first.missed[p.UID] != p.Generation })
}

func (l *latePolicies) of(template *dynamiccache.Object) *firstClaim {
	stored, _ := l.claims.Get(template.UID)
	first, _ := stored.(*firstClaim)
	return first
}
