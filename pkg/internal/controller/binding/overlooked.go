package binding

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/navarch-io/navarch/pkg/internal/claim"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
)

// watchLag is the most that the watch of policies is taken to be behind that of templates.
const watchLag = time.Minute

// overlooked has the policies that were stored before a template, but seen only after its first claim had begun.
// A claim stays, so without it the template would be left for ever with a policy that should have lost.
type overlooked struct {
	mu sync.Mutex
	// claims has a *firstClaim by template UID.
	claims *cache.Expiring
}

type firstClaim struct {
	version string
	// missed has each policy's generation at the time.
	missed map[types.UID]int64
}

func newOverlooked() *overlooked { return &overlooked{claims: cache.NewExpiring()} }

// begin comes before the policies are read for an unclaimed template, so that none falls between the two.
func (o *overlooked) begin(template *mirror.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if first := o.of(template); first == nil || first.version != template.ResourceVersion {
		o.claims.Set(template.UID, &firstClaim{version: template.ResourceVersion}, watchLag)
	}
}

// seen is told of each version of a policy, with each template that it selects.
func (o *overlooked) seen(policy *claim.Policy, template *mirror.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	first := o.of(template)
	if first == nil {
		return
	}
	if order, err := resourceversion.CompareResourceVersion(policy.ResourceVersion, first.version); err == nil && order < 0 {
		if first.missed == nil {
			first.missed = map[types.UID]int64{}
		}
		first.missed[policy.UID] = policy.Generation
	}
}

// among returns those of the policies that were overlooked for a template, and have not been edited since.
func (o *overlooked) among(policies []*claim.Policy, template *mirror.Object) []*claim.Policy {
	o.mu.Lock()
	defer o.mu.Unlock()
	first := o.of(template)
	if first == nil || first.missed == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(policies), func(p *claim.Policy) bool { return first.missed[p.UID] != p.Generation })
}

func (o *overlooked) of(template *mirror.Object) *firstClaim {
	stored, _ := o.claims.Get(template.UID)
	first, _ := stored.(*firstClaim)
	return first
}
