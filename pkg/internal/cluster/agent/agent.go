// Package agent runs one member's controllers inside that member. It only dials out.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// requestTimeout bounds each of the agent's own requests. Its controllers bound theirs.
const requestTimeout = 10 * time.Second

// Agent must not be copied.
type Agent struct {
	// Cluster is the member's name, and Namespace the member's namespace that holds the agent's credential.
	Cluster, Namespace string
	// HubKubeconfig is the path of an enrolment, or of a supplied kubeconfig. It is read again at each attempt to connect.
	HubKubeconfig string
	Member        *rest.Config
	LeaderElect   bool
	// Period is the time between renewals of the Lease on the hub, and LeaseDuration how long each lasts.
	Period, LeaseDuration time.Duration
	// RenewAfter is how old a certificate gets before it is renewed.
	RenewAfter  time.Duration
	Controllers []member.Controller
	Clock       clock.WithTicker
	Debounce    loop.DebounceOptions

	memberClient *kubernetes.Clientset
	memberID     string
	ready        atomic.Bool
	// term is cancelled when the leader Lease in the member expires.
	term atomic.Pointer[context.Context]
}

// fatal is an error that only a person can fix. The agent exits, so that its Pod's restarts draw attention.
type fatal struct{ error }

// Ready reports whether the agent has started its controllers, or is the standby of another agent.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Run returns when ctx ends, or with an error that a retry cannot fix.
func (a *Agent) Run(ctx context.Context) (err error) {
	config := rest.CopyConfig(a.Member)
	config.Timeout, config.UserAgent = requestTimeout, names.FieldManager
	if a.memberClient, err = kubernetes.NewForConfig(config); err != nil {
		return fmt.Errorf("the member's kubeconfig cannot be used: %w; check --kubeconfig", err)
	}
	if _, err := a.readHubKubeconfig(); err != nil {
		return err
	}
	if err := a.retry(ctx, a.prepareMember); err != nil || ctx.Err() != nil {
		return err
	}
	serve := func(ctx context.Context) error {
		a.ready.Store(false)
		return a.retry(ctx, a.session)
	}
	if a.LeaderElect {
		return a.whileLeading(ctx, serve)
	}
	return serve(ctx)
}

// prepareMember reads the member's cluster ID, and creates the agent's namespace if it does not exist.
func (a *Agent) prepareMember(ctx context.Context) error {
	namespaces := a.memberClient.CoreV1().Namespaces()
	system, err := namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err == nil {
		a.memberID = string(system.UID)
		if _, err = namespaces.Get(ctx, a.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace, Labels: map[string]string{names.SystemLabel: "true"}}}
			_, err = namespaces.Create(ctx, space, metav1.CreateOptions{})
		}
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("asking the member at %s: %w; check that it is running, and --kubeconfig", a.Member.Host, err)
	}
	return nil
}

// retry calls attempt until it succeeds or returns a fatal error, or ctx ends. It logs a failure when it is new, and then once a minute.
func (a *Agent) retry(ctx context.Context, attempt func(context.Context) error) error {
	const shortest, longest = 250 * time.Millisecond, 10 * time.Second
	var logged string
	var loggedAt time.Time
	for delay := shortest; ; delay = min(2*delay, longest) {
		start := a.Clock.Now()
		err := attempt(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case errors.As(err, &fatal{}):
			return err
		case err.Error() != logged || a.Clock.Since(loggedAt) > time.Minute:
			logged, loggedAt = err.Error(), a.Clock.Now()
			log.FromContext(ctx).Error(err, "Trying again")
		}
		if a.Clock.Since(start) > longest {
			delay = shortest
		}
		if !loop.Sleep(ctx, a.Clock, delay) {
			return nil
		}
	}
}
