package deliver

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/ledger"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/mirror"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/order"
)

// filling is how long deletions wait, after a start, for a kind whose first list does not arrive.
const filling = 30 * time.Second

// copies finds the member's objects by what they depend on. A Work may have moved on to
// other prerequisites, or dropped the manifest, while the member still runs the old version.
type copies struct {
	mu sync.Mutex
	// following is by prerequisite. It may be a moment behind the mirror, so its entries are checked there.
	following map[names.Ref]sets.Set[names.Ref]
	// whole is set once every kind that a Work has is accounted for.
	whole    atomic.Bool
	patience ledger.Stopwatch[struct{}]
}

func newCopies() *copies { return &copies{following: map[names.Ref]sets.Set[names.Ref]{}} }

func prerequisitesOf(object *mirror.Object) []names.Ref {
	if object == nil {
		return nil
	}
	after, _ := order.DependsOn(object.Annotations)
	return after
}

func (c *copies) note(change mirror.Change) {
	before, after, ref := prerequisitesOf(change.Old), prerequisitesOf(change.New), change.Object().Ref
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, prerequisite := range before {
		if c.following[prerequisite].Delete(ref).Len() == 0 {
			delete(c.following, prerequisite)
		}
	}
	for _, prerequisite := range after {
		if c.following[prerequisite] == nil {
			c.following[prerequisite] = sets.New[names.Ref]()
		}
		c.following[prerequisite].Insert(ref)
	}
}

// copiesFollowing returns the delivered objects whose depends-on, as the member has it, names an object.
func (d deliverer) copiesFollowing(ctx context.Context, ref names.Ref) ([]*mirror.Object, error) {
	if err := d.fillCopies(ctx); err != nil {
		return nil, err
	}
	d.copies.mu.Lock()
	dependents := slices.SortedFunc(maps.Keys(d.copies.following[ref]), func(a, b names.Ref) int { return strings.Compare(a.Key(), b.Key()) })
	d.copies.mu.Unlock()
	var found []*mirror.Object
	for _, dependent := range dependents {
		for _, kind := range d.Objects.Kinds() {
			if kind.GroupVersionKind().GroupKind() != dependent.GroupKind() {
				continue
			}
			if live := kind.Select(dependent.Namespace, dependent.Name); len(live) == 1 && slices.Contains(prerequisitesOf(live[0]), ref) {
				found = append(found, live[0])
				break
			}
		}
	}
	return found, nil
}

// fillCopies keeps a deletion that comes just after a start from overlooking a kind that is not watched yet.
func (d deliverer) fillCopies(ctx context.Context) error {
	if d.copies.whole.Load() {
		return nil
	}
	var works workv1alpha1.WorkList
	if err := d.Hub.Cache.List(ctx, &works, client.InNamespace(names.ExecutionNamespace(d.Name)), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	versions := sets.New[schema.GroupVersionKind]()
	for i := range works.Items {
		for _, node := range member.NodesOf(&works.Items[i]) {
			versions.Insert(node.Ref.GroupKind().WithVersion(node.Version))
		}
	}
	var kinds []*mirror.Kind
	for version := range versions {
		// One that the member lacks, or cannot list, has had nothing delivered that could be seen.
		if kind, _ := d.anyVersion(ctx, version); kind != nil {
			kinds = append(kinds, kind)
		}
	}
	for _, kind := range kinds {
		if _, err := kind.Get(ctx, "", ""); ctx.Err() != nil || errors.Is(err, mirror.ErrNotSynced) && (d.copies.patience.Start(struct{}{}, d.Clock.Now()) < filling || errors.Is(err, mirror.ErrSyncInProgress)) {
			return errors.Join(err, ctx.Err())
		}
		for _, object := range kind.Select("", "") {
			d.copies.note(mirror.Change{New: object})
		}
	}
	d.copies.whole.Store(true)
	return nil
}
