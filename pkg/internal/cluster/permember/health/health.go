// Package health probes a member, and writes its readiness, version and APIs to its Cluster.
package health

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/cluster/availability"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/dynamiccache"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

const (
	probeTimeout = 10 * time.Second
	// retryInterval is the most time between the probes of a member that fails.
	retryInterval = 2 * time.Second
)

// Options say how often a member is probed, and how long a change must hold before it is published.
type Options struct {
	Period, FailureThreshold, SuccessThreshold time.Duration
}

// Run is a member.Controller.
func (o Options) Run(ctx context.Context, m *member.Member) error {
	// A delivered CRD triggers an early probe, so that its custom resources do not wait a whole period for discovery.
	early := make(chan struct{}, 1)
	probeEarly := func() {
		select {
		case early <- struct{}{}:
		default:
		}
	}
	m.Objects.Listen(func(change dynamiccache.Change) {
		if change.Object().Ref.GroupKind() == interpreter.CRD && !change.Initial {
			probeEarly()
		}
	})
	if m.Settings.Own != nil {
		// An agent that reaches the hub again also probes early, so that its Cluster does not stay Unknown.
		m.OnOnline(probeEarly)
	}
	var streak Streak
	var discovering discoverer
	defer discovering.stop()
	for {
		began := m.Clock.Now()
		observed := probe(ctx, m, o.Timeout(streak, began))
		if ctx.Err() != nil {
			return nil
		}
		streak = streak.After(observed.Status == metav1.ConditionTrue, began, m.Clock.Now())
		if availability.IsRejection(&observed) {
			streak.Rejected = streak.Until
		}
		m.SetOnline(streak.Ready)
		var found *discovered
		if streak.Ready {
			found = discovering.await(ctx, m, o.Next(streak))
		} else {
			discovering.stop()
		}
		if err := o.publish(ctx, m, observed, streak, found); client.IgnoreNotFound(err) != nil && ctx.Err() == nil && !m.CutOff() {
			log.FromContext(ctx).Error(err, "Writing the Cluster's health")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-m.Clock.After(o.Next(streak).Sub(m.Clock.Now())):
		case <-early:
			loop.Sleep(ctx, m.Clock, 500*time.Millisecond)
		}
	}
}

// publish leaves the version and the APIs as they are if found is nil.
func (o Options) publish(ctx context.Context, m *member.Member, observed metav1.Condition, streak Streak, found *discovered) error {
	if found != nil && found.apisErr == nil && len(found.apis.Kinds) > 0 {
		m.Objects.Retain(m.Catalog.Latest().Serves)
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		cluster, err := m.Cluster(ctx)
		if err != nil {
			return err
		}
		status, before := &cluster.Status, cluster.Status.DeepCopy()
		// The scheduler would pass over a member that became ready before its APIs were known.
		if (found != nil || !streak.Ready) && o.Due(meta.FindStatusCondition(status.Conditions, observed.Type), streak) {
			meta.SetStatusCondition(&status.Conditions, observed)
		}
		if found != nil {
			status.KubernetesVersion = cmp.Or(found.version, status.KubernetesVersion)
			setAPIs(status, found.apis, found.apisErr)
		}
		if !equality.Semantic.DeepEqual(before, status) {
			if err := m.Hub.Client.Status().Update(ctx, cluster); err != nil {
				return err
			}
		}
		ready := 0.0
		if meta.IsStatusConditionTrue(status.Conditions, observed.Type) {
			ready = 1
		}
		metrics.ClusterReady.WithLabelValues(m.Name).Set(ready)
		return nil
	})
}

func probe(ctx context.Context, m *member.Member, timeout time.Duration) metav1.Condition {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	get := func(path string) error {
		return m.Client.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
	}
	path := "/readyz"
	err := get(path)
	if apierrors.IsNotFound(err) {
		path = "/healthz"
		err = get(path)
	}

	condition := metav1.Condition{Type: clusterv1alpha1.ClusterConditionReady, Status: metav1.ConditionFalse}
	var answer apierrors.APIStatus
	switch {
	case err == nil:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "ClusterReady", "the member is ready"
	case errors.Is(err, member.ErrUnusable):
		condition.Reason, condition.Message = "StatusCollectionFailed", cause(err)
	case apierrors.IsUnauthorized(err) && m.Settings.Own != nil:
		condition.Reason, condition.Message = "ClusterNotReady", availability.AuthenticationFailed+"the member rejects its agent's credentials; renew the agent's --kubeconfig, or replace its Pod"
	case apierrors.IsUnauthorized(err):
		condition.Reason, condition.Message = "ClusterNotReady", availability.AuthenticationFailed+"the member rejects the hub's token; run `navarch join` again for a new one"
	case errors.As(err, &answer):
		code := int(answer.Status().Code)
		condition.Reason, condition.Message = "ClusterNotReady", fmt.Sprintf("the member answers %s with %d %s", path, code, http.StatusText(code))
	default:
		condition.Reason, condition.Message = "ClusterNotReachable", fmt.Sprintf("cannot reach %s: %s", m.Settings.Endpoint, cause(err))
	}
	return condition
}

// cause leaves out local ports and the time of day, which would make each probe's message new and cost a write.
func cause(err error) string {
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the name %s does not resolve", dnsErr.Name)
	}
	if certErr, ok := errors.AsType[x509.CertificateInvalidError](err); ok && certErr.Reason == x509.Expired {
		return "its certificate has expired or is not yet valid"
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr.Err
	} else if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in " + probeTimeout.String()
	}
	return events.Clip(err.Error())
}
