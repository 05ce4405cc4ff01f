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

	"github.com/navarch-io/navarch/pkg/internal/loop"
	"github.com/navarch-io/navarch/pkg/internal/member"
	"github.com/navarch-io/navarch/pkg/internal/names"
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

	home     *kubernetes.Clientset
	memberID string
	ready    atomic.Bool
	// term ends when the leader Lease in the member lapses.
	term atomic.Pointer[context.Context]
}

// fatal is a fault that only a person can mend. It ends the agent, which is how a Pod draws attention.
type fatal struct{ error }

// Ready reports whether the agent has heard from the hub what to run, or stands by for another that has.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Run returns when ctx ends, or with a fault that waiting cannot mend.
func (a *Agent) Run(ctx context.Context) (err error) {
	config := rest.CopyConfig(a.Member)
	config.Timeout, config.UserAgent = requestTimeout, names.FieldManager
	if a.home, err = kubernetes.NewForConfig(config); err != nil {
		return fmt.Errorf("the member's kubeconfig cannot be used: %w; check --kubeconfig", err)
	}
	if _, err := a.readHubKubeconfig(); err != nil {
		return err
	}
	if err := persist(ctx, a.settleIn); err != nil || ctx.Err() != nil {
		return err
	}
	serve := func(ctx context.Context) error {
		a.ready.Store(false)
		return persist(ctx, a.session)
	}
	if a.LeaderElect {
		return a.whileLeading(ctx, serve)
	}
	return serve(ctx)
}

// settleIn learns which cluster this is, and makes the agent's namespace if nobody has.
func (a *Agent) settleIn(ctx context.Context) error {
	namespaces := a.home.CoreV1().Namespaces()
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

// persist tries until attempt succeeds or meets a fatal error, or ctx ends. It logs a failure when it is new, and then once a minute.
func persist(ctx context.Context, attempt func(context.Context) error) error {
	const shortest, longest = 250 * time.Millisecond, 10 * time.Second
	var said string
	var saidAt time.Time
	for pause := shortest; ; pause = min(2*pause, longest) {
		start := time.Now()
		err := attempt(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case errors.As(err, &fatal{}):
			return err
		case err.Error() != said || time.Since(saidAt) > time.Minute:
			said, saidAt = err.Error(), time.Now()
			log.FromContext(ctx).Error(err, "Trying again")
		}
		if time.Since(start) > longest {
			pause = shortest
		}
		if !rested(ctx, pause) {
			return nil
		}
	}
}

// rested waits, and reports whether ctx outlasted that.
func rested(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
