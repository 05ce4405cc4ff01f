// Package memberconfig writes into each Member what the hub's policies mean for it, with its provider's Secret beside it.
package memberconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/agent/bootstrap"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/providers"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/place/scheduler"
)

// rereadSecret is how often a provider's Secret is read again. A watch would hold every Secret on the hub in memory.
const rereadSecret = 5 * time.Second

// providerKeys are the only keys that are copied from a provider's Secret.
var providerKeys = []string{"accessKey", "secretKey", "kubeconfig", "value", "token", "caBundle"}

// Controller reconciles Members by their Cluster's name.
type Controller struct {
	Hub *hub.View
}

// Watch implements loop.Controller.
func (c *Controller) Watch(ctx context.Context) (loop.Runner, error) {
	queue := loop.New[string]("memberconfig", 4, c.Hub.Clock)
	all := func() { queue.Enqueue(c.Hub.Clusters.Names(ctx)...) }
	c.Hub.Rules.Listen(func(schema.GroupKind) { all() })
	return queue.Runner(c.reconcile), errors.Join(
		loop.WatchEdits(ctx, c.Hub.Cache, &v1alpha1.NodeLifecyclePolicy{}, func(loop.Event[*v1alpha1.NodeLifecyclePolicy]) { all() }),
		loop.WatchEdits(ctx, c.Hub.Cache, &v1alpha1.TolerationPolicy{}, func(loop.Event[*v1alpha1.TolerationPolicy]) { all() }),
		loop.WatchEdits(ctx, c.Hub.Cache, &clusterv1alpha1.Cluster{}, func(e loop.Event[*clusterv1alpha1.Cluster]) { queue.Enqueue(e.Object.Name) }),
		loop.Watch(ctx, c.Hub.Cache, &v1alpha1.Member{}, func(e loop.Event[*v1alpha1.Member]) {
			if e.Edited() || e.Old.Status.Greeting != e.New.Status.Greeting {
				queue.Enqueue(e.Object.Name)
			}
		}),
		loop.Watch(ctx, c.Hub.Cache, &corev1.Namespace{}, func(e loop.Event[*corev1.Namespace]) {
			if name, ok := names.ClusterOf(e.Object.Name); ok && e.Created {
				queue.Enqueue(name)
			}
			if e.Object.Name == v1alpha1.SystemNamespace && e.Edited() {
				all()
			}
		}))
}

func (c *Controller) reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	cluster, err := c.Hub.Clusters.Get(ctx, name)
	if cluster == nil {
		return reconcile.Result{}, err
	}
	member := &v1alpha1.Member{ObjectMeta: metav1.ObjectMeta{Namespace: names.ExecutionNamespace(name), Name: name}}
	var usesSecret bool
	_, err = controllerutil.CreateOrUpdate(ctx, c.Hub.Client, member, func() (err error) {
		usesSecret, err = c.project(ctx, cluster, member)
		return err
	})
	// If the execution namespace does not exist yet, its creation enqueues the member again.
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	}
	if lifecycle := member.Spec.NodeLifecycle; err == nil && (lifecycle == nil || lifecycle.SecretVersion == "") {
		err = c.dropCopy(ctx, member.Namespace)
	}
	if err == nil && usesSecret {
		return loop.RequeueAfter(rereadSecret), nil
	}
	return reconcile.Result{}, err
}

// project sets a Member's spec and annotations. It reports whether they depend on a provider's Secret.
func (c *Controller) project(ctx context.Context, cluster *clusterv1alpha1.Cluster, member *v1alpha1.Member) (usesSecret bool, err error) {
	// An agent has no right to read any other object that shows the hub's ID.
	var hubID, greeting string
	if bootstrap.Pulls(cluster) {
		hubID, greeting = c.Hub.ID, member.Status.Greeting
	}
	names.Annotate(member, v1alpha1.HubAnnotation, hubID)
	names.Annotate(member, v1alpha1.GreetedAnnotation, greeting)
	pause, pauseErr := c.Hub.Clusters.Pause(ctx, cluster.Name)
	tolerations, tolerationsErr := hub.TolerationsFor(ctx, c.Hub.Cache, cluster)
	sources, rulesErr := c.Hub.Rules.Sources(ctx)
	if err := cmp.Or(pauseErr, tolerationsErr, rulesErr); err != nil {
		return false, err
	}
	// A Secret that cannot be read must not delay the tolerations or the creation of the Member.
	lifecycle, usesSecret, unread := c.nodeLifecycle(ctx, cluster)
	if unread != nil {
		lifecycle.Spec, lifecycle.Blocked = nil, &v1alpha1.Blocked{Reason: "SecretUnreadable", Message: unread.Error()}
	}
	member.Spec.Pause, member.Spec.Tolerations, member.Spec.Rules, member.Spec.NodeLifecycle = pause, tolerations, sources.ForMembers(), lifecycle
	return usesSecret, nil
}

// nodeLifecycle returns a result with every error, so that the caller can record the error in the result.
func (c *Controller) nodeLifecycle(ctx context.Context, cluster *clusterv1alpha1.Cluster) (result *v1alpha1.MemberNodeLifecycle, usesSecret bool, err error) {
	var list v1alpha1.NodeLifecyclePolicyList
	if err := c.Hub.Cache.List(ctx, &list); err != nil {
		return &v1alpha1.MemberNodeLifecycle{}, true, err
	}
	policies := map[string]v1alpha1.NodeLifecycleSpec{}
	for _, policy := range list.Items {
		if scheduler.Chooses(policy.Spec.Clusters, cluster) && policy.DeletionTimestamp.IsZero() {
			policies[policy.Name] = policy.Spec
		}
	}
	if len(policies) == 0 || !cluster.DeletionTimestamp.IsZero() {
		return nil, false, nil
	}
	chosen := slices.Sorted(maps.Keys(policies))
	result = &v1alpha1.MemberNodeLifecycle{Policy: strings.Join(chosen, ",")}
	if len(chosen) > 1 {
		result.Blocked = &v1alpha1.Blocked{Reason: "Overlap", Message: fmt.Sprintf(
			"the NodeLifecyclePolicies %s all choose %s, so none acts there: narrow their spec.clusters", strings.Join(chosen, ", "), cluster.Name)}
		return result, false, nil
	}

	spec := policies[chosen[0]]
	spec.Clusters = policyv1alpha1.ClusterAffinity{}
	if released, err := time.Parse(time.RFC3339, cluster.Annotations[v1alpha1.ReleaseBreakerAnnotation]); err == nil {
		result.ReleasedAt = new(metav1.NewTime(released.Truncate(time.Second)))
	}
	named, _ := providers.Choose(spec.Provider) // The member's controller reports a provider that is not valid.
	ref := named.SecretRef
	if ref != nil {
		result.SecretVersion, result.Blocked, err = c.copySecret(ctx, *ref, names.ExecutionNamespace(cluster.Name))
	}
	if result.Blocked == nil {
		result.Spec = &spec
	}
	return result, ref != nil, err
}

func (c *Controller) copySecret(ctx context.Context, ref v1alpha1.SecretReference, namespace string) (version string, blocked *v1alpha1.Blocked, err error) {
	var source corev1.Secret
	key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	switch err := c.Hub.Live.Get(ctx, key, &source); {
	case apierrors.IsNotFound(err):
		return "", &v1alpha1.Blocked{Reason: "SecretMissing", Message: fmt.Sprintf("the Secret %s does not exist: create it on the hub", key)}, nil
	case err != nil:
		return "", nil, fmt.Errorf("reading the Secret %s: %w", key, err)
	case source.Labels[names.SystemLabel] == "true":
		// Without this check, anyone who may write a policy could have a member's token sent to an address of their choice.
		return "", &v1alpha1.Blocked{Reason: "SecretRefused", Message: fmt.Sprintf("the Secret %s is the control plane's own: make one for the provider", key)}, nil
	}
	maps.DeleteFunc(source.Data, func(key string, _ []byte) bool { return !slices.Contains(providerKeys, key) })
	duplicate := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.ProviderSecretName}}
	if _, err := controllerutil.CreateOrUpdate(ctx, c.Hub.Live, duplicate, func() error {
		duplicate.Labels, duplicate.Data = map[string]string{names.SystemLabel: "true"}, source.Data
		return nil
	}); err != nil {
		return "", nil, fmt.Errorf("copying the Secret %s: %w", key, err)
	}
	return duplicate.ResourceVersion, nil, nil
}

func (c *Controller) dropCopy(ctx context.Context, namespace string) error {
	duplicate := &metav1.PartialObjectMetadata{}
	duplicate.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	err := c.Hub.Cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha1.ProviderSecretName}, duplicate)
	if err == nil {
		err = c.Hub.Live.Delete(ctx, &corev1.Secret{ObjectMeta: duplicate.ObjectMeta})
	}
	return client.IgnoreNotFound(err)
}
