// Package pushmember keeps one member.Member running for each Cluster in push mode.
package pushmember

import (
	"context"
	"errors"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/cluster/member"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/metrics"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/templates"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/deliver/ownership"
)

// rereadSecret is how often a member's Secret is read again. Only Secrets with the label that join sets are watched.
const rereadSecret = 30 * time.Second

// Controller starts Controllers for each member.
type Controller struct {
	Hub         *hub.View
	Events      *events.Recorder
	Templates   *templates.Templates
	Controllers []member.Controller
	supervisor  member.Supervisor
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("fleet", 4, c.Hub.Clock)
	c.supervisor.Controllers = c.Controllers
	err := errors.Join(
		c.supervisor.Watch(ctx, c.Hub.Cache),
		loop.Watch(ctx, c.Hub.Cache, &corev1.Namespace{}, func(e loop.Event[*corev1.Namespace]) {
			if e.Object.Name == v1alpha1.SystemNamespace {
				queue.Enqueue(c.supervisor.Names()...)
			}
		}),
		loop.WatchEdits(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) { queue.Enqueue(e.Object.Name) }),
		c.Hub.Clusters.WatchSecrets(ctx, func(cluster string, _ bool) { queue.Enqueue(cluster) }))
	return func(ctx context.Context) error {
		defer func() { c.supervisor.Stop(c.supervisor.Names()...) }()
		return queue.Run(ctx, func(reconcileCtx context.Context, name string) (reconcile.Result, error) {
			return c.reconcile(reconcileCtx, ctx, name)
		})
	}, err
}

// reconcile starts members under lifetime, which outlasts the ctx of one reconcile.
func (c *Controller) reconcile(ctx, lifetime context.Context, name string) (reconcile.Result, error) {
	cluster, err := c.Hub.Clusters.Get(ctx, name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if cluster == nil || bootstrap.Pulls(cluster) {
		c.supervisor.Stop(name)
		metrics.ForgetToken(name)
		if cluster == nil {
			metrics.ForgetMember(name)
			metrics.MemberPaused.DeleteLabelValues(name)
		}
		return reconcile.Result{}, nil
	}
	secret, err := member.SecretOf(ctx, c.Hub.Live, cluster)
	if err != nil {
		return reconcile.Result{}, err
	}
	// A failure must not keep the member from starting. It is retried when the Secret is next read.
	if err := c.moveProxyCredentials(ctx, cluster, secret); err != nil && !loop.IsConflict(err) {
		log.FromContext(ctx).Error(err, "Moving a proxy's credentials from the Cluster to its Secret")
	}
	_, err = c.supervisor.Ensure(lifetime, name, member.SettingsOf(cluster, secret), member.Hub{
		Hub: ownership.Hub{ID: c.Hub.ID}, Client: c.Hub.Client, Cache: c.Hub.Cache, Live: c.Hub.Live, Events: c.Events,
		Clock: c.Hub.Clock, Debounce: c.Hub.Debounce, Deliveries: &c.Hub.Deliveries, Reports: &c.Hub.Reports, Reporting: &c.Hub.Reporting,
		TemplateDeleted: c.Templates.DeletedFor,
		Unprojected:     func(ctx context.Context) (*v1alpha1.Pause, error) { return c.Hub.Clusters.Pause(ctx, name) },
	})
	return loop.RequeueAfter(rereadSecret), err
}

// moveProxyCredentials moves credentials that a Cluster got before admission began to refuse them. It does not touch a Secret
// that join or migrate did not create, because its owner could overwrite them. `navarch doctor` reports such Clusters.
func (c *Controller) moveProxyCredentials(ctx context.Context, cluster *clusterv1alpha1.Cluster, secret *corev1.Secret) error {
	if secret == nil || secret.Labels[names.SystemLabel] != "true" || cluster.Spec.ProxyURL == "" && len(cluster.Spec.ProxyHeader) == 0 {
		return nil
	}
	public, secret := cluster.DeepCopy(), secret.DeepCopy()
	if !member.MoveProxyCredentials(public, secret) {
		return nil
	}
	// The Secret is written first, so that the credentials are not lost if the second write fails.
	if err := c.Hub.Live.Update(ctx, secret); err != nil {
		return err
	}
	return c.Hub.Live.Patch(ctx, public, client.MergeFromWithOptions(cluster, client.MergeFromWithOptimisticLock{}))
}
