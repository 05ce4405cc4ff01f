// Package namespace sends the hub's Namespaces to every member, with no policy and no binding.
package namespace

import (
	"context"
	"errors"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/events"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/controller/workwriter"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render/override"
)

// Controller reconciles Namespaces by name.
type Controller struct {
	Hub    *hub.View
	Events *events.Recorder

	writer *workwriter.Writer
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("namespace", 4, c.Hub.Clock)
	all := func() {
		var list corev1.NamespaceList
		_ = c.Hub.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
		for i := range list.Items {
			queue.Enqueue(list.Items[i].Name)
		}
	}
	writer, err := workwriter.New(ctx, c.Hub, c.Events, func(namespace string) { queue.Recheck(namespace) })
	c.writer = writer
	err = errors.Join(err,
		loop.Watch(ctx, c.Hub.Cache, &corev1.Namespace{}, func(e loop.Event[*corev1.Namespace]) {
			queue.EnqueueEvent(e.Initial, e.Object.Name)
			if _, execution := names.ClusterOf(e.Object.Name); execution && e.Created && !e.Initial {
				all()
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) {
			if !e.Initial && (e.Created || hub.Retargeted(e)) {
				all()
			}
		}),
		c.Hub.Overrides.Watch(ctx, func(e loop.Event[*override.Policy]) {
			if e.Object.Namespace == "" && !e.Initial && e.Edited() {
				all()
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &workv1alpha1.Work{}, func(e loop.Event[*workv1alpha1.Work]) {
			if binding, _ := names.BindingOf(e.Object); binding.Namespace != "" || e.Created || !e.Edited() {
				return
			}
			if ref := hub.SoleManifest(e.Object); ref.GroupKind() == interpreter.Namespace {
				queue.Enqueue(ref.Name)
			}
		}))
	return queue.Runner(c.reconcile), err
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	var namespace corev1.Namespace
	if err := c.Hub.Cache.Get(ctx, client.ObjectKey{Name: name}, &namespace); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err) // The garbage collector deletes its Works.
	}
	if !namespace.DeletionTimestamp.IsZero() || !claim.AutoPropagated(&namespace, c.Hub.RunsWorkloads()) {
		return reconcile.Result{}, nil
	}
	template, revision, err := render.OfNamespace(&namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	policies, err := hub.OverridesFor(ctx, c.Hub.Cache, "", client.UnsafeDisableDeepCopy)
	if err != nil {
		return reconcile.Result{}, err
	}
	revision = revision.With(template, policies)
	clusters, err := c.Hub.Clusters.List(ctx)
	for _, cluster := range clusters {
		if cluster.DeletionTimestamp.IsZero() {
			err = errors.Join(err, c.send(ctx, template, revision, cluster))
		}
	}
	if err != nil && !loop.IsConflict(err) {
		c.Events.Warning("SyncWorkFailed", err.Error(), template)
	}
	return reconcile.Result{}, err
}

func (c *Controller) send(ctx context.Context, template *unstructured.Unstructured, revision render.Revision, cluster *clusterv1alpha1.Cluster) error {
	ref := names.RefOf(template)
	work, err := hub.FindWork(ctx, c.Hub.Client, ref, cluster.Name, names.Work(ref))
	if err != nil {
		return err
	}
	// If a policy sends the Namespace to this member, the works controller writes the Work.
	if _, bound := names.BindingOf(work); bound || !work.DeletionTimestamp.IsZero() {
		return nil
	}
	source := render.Source{Template: template, Revision: revision, Rule: interpreter.BuiltIn(interpreter.Namespace), Cluster: cluster}
	want := work.DeepCopy()
	want.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(template, template.GroupVersionKind())}
	made, err := render.Work(want, source, scheduler.Share{Name: cluster.Name})
	// Only an edit can mend an override, so it is not retried.
	if failure, failed := errors.AsType[*override.Error](err); failed {
		c.writer.OverrideFailed(cluster.Name, failure.Error(), template)
		return nil
	}
	var written bool
	if err == nil {
		written, err = c.writer.Write(ctx, work, want)
	}
	if written {
		c.writer.OverridesApplied(template, cluster.Name, made.Overrides)
	}
	// If the execution namespace does not exist yet, its creation will queue every Namespace.
	if err == nil || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return fmt.Errorf("for %s: %w", cluster.Name, err)
}
