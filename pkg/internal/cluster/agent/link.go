package agent

import (
	"context"
	"errors"
	"net/http"
	"path"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

var errCutOff = errors.New("the hub is out of reach")

// link is a transport to the hub that the heartbeat switches on and off. A request that fails only triggers an early heartbeat.
type link struct {
	next http.RoundTripper
	// checkNow asks for a heartbeat at once.
	checkNow chan struct{}

	mu sync.Mutex
	up bool
	// epochCtx is cancelled when up changes.
	epochCtx context.Context
	endEpoch context.CancelFunc
}

func newLink(next http.RoundTripper, checkNow chan struct{}, up bool) *link {
	l := &link{next: next, checkNow: checkNow, up: up}
	l.epochCtx, l.endEpoch = context.WithCancel(context.Background())
	return l
}

func (l *link) set(up bool) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up == up {
		return false
	}
	l.endEpoch()
	l.up = up
	l.epochCtx, l.endEpoch = context.WithCancel(context.Background())
	return true
}

func (l *link) state() (up bool, epochCtx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up, l.epochCtx
}

func (l *link) cutOff() bool {
	up, _ := l.state()
	return !up
}

// await returns once the link is up, or ctx has ended.
func (l *link) await(ctx context.Context) error {
	for up, epochCtx := l.state(); !up; up, epochCtx = l.state() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-epochCtx.Done():
		}
	}
	return nil
}

// RoundTrip fails at once while the link is down, so that no worker waits for a hub that is not there.
func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.cutOff() {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errCutOff
	}
	response, err := l.next.RoundTrip(request)
	if err != nil && request.Context().Err() == nil || err == nil && (response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusUnauthorized) {
		signal(l.checkNow)
	}
	return response, err
}

// retryingTransport makes lists and watches wait until an outage ends, so that they resume at once and not after the informer's back-off.
type retryingTransport struct {
	works, others *link
	clock         clock.Clock
}

func (p retryingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	l := p.others
	if path.Base(request.URL.Path) == workv1alpha1.ResourcePluralWork {
		l = p.works
	}
	for {
		if err := l.await(request.Context()); err != nil {
			return nil, err
		}
		if response, err := l.RoundTrip(request); err == nil || !loop.Sleep(request.Context(), p.clock, 500*time.Millisecond) {
			return response, err
		}
	}
}

// signal sends on a channel that has a buffer of one, without blocking.
func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// lastKnown is the client of an agent's controllers. While the hub cannot be reached, it reads the last known state.
type lastKnown struct {
	client.Client
	session *session
}

// Get waits for the cache to show our own writes only while the link is up. While it is down they would never arrive.
func (l lastKnown) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	up, epochCtx := l.session.link.state()
	var err error
	if up {
		whileUp, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(epochCtx, cancel)()
		err = l.Client.Get(whileUp, key, object, options...)
	}
	if !up || err != nil && epochCtx.Err() != nil {
		err = l.session.cache.Get(ctx, key, object, options...)
	}
	if work, ok := object.(*workv1alpha1.Work); ok && err == nil && !work.DeletionTimestamp.IsZero() {
		return l.awaitCluster(ctx)
	}
	return err
}

// awaitCluster fails for a deleted Work until the cached Cluster is up to date. The Cluster says whether the Work's objects
// are to stay, as in an unjoin or a pause, and its watch may be behind that of the Works.
func (l lastKnown) awaitCluster(ctx context.Context) error {
	key := client.ObjectKey{Name: l.session.Cluster}
	var cached clusterv1alpha1.Cluster
	var live metav1.PartialObjectMetadata
	live.SetGroupVersionKind(schema.GroupVersion(clusterv1alpha1.GroupVersion).WithKind(clusterv1alpha1.ResourceKindCluster))
	if err := l.session.live.Get(ctx, key, &live); err != nil {
		return err
	}
	if err := l.session.cache.Get(ctx, key, &cached, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if !loop.SameMetadata(&live, &cached) {
		return apierrors.NewConflict(schema.GroupResource{Group: clusterv1alpha1.GroupName, Resource: "clusters"}, key.Name, errors.New("the agent's cache is behind the hub"))
	}
	return nil
}
