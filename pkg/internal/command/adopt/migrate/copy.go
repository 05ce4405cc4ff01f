package migrate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/claim"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/render"
)

var fieldOwner = client.FieldOwner("navarch-migrate")

// copy writes to the hub alone, with the members paused. It never changes an object that the hub has, so it can be repeated.
func (m *migration) copy(ctx context.Context) error {
	adds := len(m.sorted(func(i *item) bool { return !i.present && i.step < last })) > 0
	var digests []string
	for _, one := range m.members {
		if err := m.copyMember(ctx, one, adds); err != nil {
			return fmt.Errorf("copying the Cluster %s: %w", one.Name, err)
		}
		digests = append(digests, one.digest())
	}
	finished := !slices.ContainsFunc(m.members, func(one *memberCopy) bool { return !one.handedOver })
	for _, one := range m.sorted(func(i *item) bool { return finished && i.present }) {
		digests = append(digests, one.digest())
	}
	if err := m.record(ctx, digests); err != nil || finished {
		return err
	}
	for _, one := range m.members {
		if one.handedOver {
			continue
		}
		if err := m.await(ctx, "the manager to pause "+one.Name, func() (bool, error) { return m.isPaused(ctx, one) }); err != nil {
			return err
		}
	}
	m.say("The members to take over are paused.")
	for s := clusterRules; s < last; s++ {
		if err := m.copyStep(ctx, s); err != nil {
			return err
		}
	}
	m.say("Policies, templates and placements are copied.")
	return nil
}

// await polls, and says what it waited for if that takes too long.
func (m *migration) await(ctx context.Context, what string, done func() (bool, error)) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, m.wait, true, func(context.Context) (bool, error) { return done() })
	if wait.Interrupted(err) {
		return fmt.Errorf("waited %s for %s: see `navarch doctor` and `navarch status`, and run it again", m.wait, printer.Plain(what))
	}
	return err
}

// copyMember leaves a member paused, unless it has been handed over and the run adds nothing that could reach it.
func (m *migration) copyMember(ctx context.Context, one *memberCopy, adds bool) error {
	if !one.present {
		objects := []client.Object{one.DeepCopy()}
		if one.secret != nil {
			// The Secret comes first, or the member would start out not ready.
			space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: one.secret.Namespace, Labels: map[string]string{names.SystemLabel: "true"}}}
			objects = slices.Insert(objects, 0, client.Object(space), client.Object(one.secret.DeepCopy()))
		}
		for _, object := range objects {
			if err := client.IgnoreAlreadyExists(m.hub.Create(ctx, object, fieldOwner)); err != nil {
				return err
			}
		}
	}
	var cluster clusterv1alpha1.Cluster
	if err := m.hub.Get(ctx, client.ObjectKey{Name: one.Name}, &cluster); err != nil {
		return err
	}
	paused, before := pause.Of(&cluster, nil) != nil, cluster.DeepCopy()
	one.handedOver = cluster.Annotations[migratedAnnotation] != "" && !paused && !adds
	if !one.handedOver {
		names.Annotate(&cluster, migratedAnnotation, "true")
		if !paused {
			names.Annotate(&cluster, v1alpha1.PausedAnnotation, pauseReason)
		}
		if err := m.hub.Patch(ctx, &cluster, client.MergeFrom(before), fieldOwner); err != nil {
			return err
		}
	}
	return m.ownSecret(ctx, one, &cluster)
}

// ownSecret makes the Cluster the owner of its copied credential, so that they are deleted together.
func (m *migration) ownSecret(ctx context.Context, one *memberCopy, cluster *clusterv1alpha1.Cluster) error {
	if one.secret == nil || cluster.Spec.SecretRef == nil || *cluster.Spec.SecretRef != *one.Spec.SecretRef {
		return nil
	}
	var secret corev1.Secret
	if err := m.hub.Get(ctx, client.ObjectKeyFromObject(one.secret), &secret); err != nil || len(secret.OwnerReferences) > 0 {
		return client.IgnoreNotFound(err)
	}
	before := secret.DeepCopy()
	secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cluster, clusterKind.WithVersion(clusterv1alpha1.GroupVersion.Version))}
	return m.hub.Patch(ctx, &secret, client.MergeFrom(before), fieldOwner)
}

// isPaused reports whether the manager knows a member, and writes nothing to it.
func (m *migration) isPaused(ctx context.Context, one *memberCopy) (bool, error) {
	var cluster clusterv1alpha1.Cluster
	if err := errors.Join(
		m.hub.Get(ctx, client.ObjectKey{Name: one.Name}, &cluster),
		m.hub.Get(ctx, client.ObjectKey{Name: names.ExecutionNamespace(one.Name)}, &corev1.Namespace{}),
	); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
	if ready != nil && ready.Status == metav1.ConditionTrue {
		return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionPaused), nil
	}
	return ready != nil || cluster.Spec.SyncMode == clusterv1alpha1.Pull, nil
}

func (m *migration) copyStep(ctx context.Context, s step) error {
	items := m.sorted(func(i *item) bool { return i.step == s })
	digests := make([]string, len(items))
	err := inParallel(ctx, items, func(ctx context.Context, i int, one *item) error {
		if m.copied.Has(one.digest()) {
			return nil
		}
		if err := m.copyItem(ctx, one); err != nil {
			return fmt.Errorf("copying %s: %s; the members stay paused: fix that and run the command again",
				names.RefOf(one.Unstructured), printer.Plain(interpreter.Redact(m.hub.Explain(err).Error(), one.Unstructured)))
		}
		digests[i] = one.digest()
		return nil
	})
	if err := errors.Join(err, m.record(ctx, digests)); err != nil {
		return err
	}
	for _, one := range items {
		if err := m.await(ctx, "the hub to accept "+names.RefOf(one.Unstructured).String(), func() (bool, error) { return m.isEffective(ctx, one) }); err != nil {
			return err
		}
	}
	return nil
}

// isEffective reports whether later steps can rely on an item. If the manager had not seen a policy yet, it would remove that policy's claim
// from a template.
func (m *migration) isEffective(ctx context.Context, one *item) (bool, error) {
	switch ref := names.RefOf(one.Unstructured); {
	case isPolicy(ref):
		policy, err := hub.GetPolicy(ctx, m.hub, client.ObjectKeyFromObject(one))
		return policy != nil && command.PolicySeen(policy), err
	case ref.GroupKind() == interpreter.CRD:
		_, err := m.hub.RESTMapper().RESTMapping(definedBy(one.Unstructured))
		return err == nil, nil
	}
	return true, nil
}

// copyItem writes a template's binding before the template, which the manager would otherwise place anew.
func (m *migration) copyItem(ctx context.Context, one *item) (err error) {
	object := one.DeepCopy()
	var policy *claim.Policy
	if one.holder.Held() {
		if policy, err = hub.GetPolicy(ctx, m.hub, one.holder.Policy); err != nil {
			return err
		}
		claim.MarkFor(policy).Stamp(object)
		claim.Salt(object, rand.Text)
	}
	old := m.bindings[names.RefOf(object)]
	placed, waits := old != nil && len(old.Spec.Clusters) > 0, old == nil && policy != nil
	var hash string
	if placed || waits {
		if hash, err = m.storedHash(ctx, one.present, object.DeepCopy()); err != nil {
			return err
		}
	}
	if waits {
		// The policy is Lazy, and copying the template must not count as an edit.
		names.Annotate(object, v1alpha1.LazyHoldAnnotation, hash)
	}
	if placed {
		if err := client.IgnoreAlreadyExists(m.hub.Create(ctx, hub.BindingObject(seededBinding(old, policy, hash)), fieldOwner)); err != nil {
			return err
		}
	}
	if !one.present {
		if err := client.IgnoreAlreadyExists(m.hub.Create(ctx, object, fieldOwner, strictValidation)); err != nil {
			return err
		}
	}
	// The manager sets the owner of the other bindings itself, which shows that it has processed them.
	if placed && (policy == nil || claim.Lazy(policy)) {
		return m.own(ctx, client.ObjectKeyFromObject(old), object)
	}
	return nil
}

// storedHash returns the hash of a template with the hub's defaults. Any other hash would count as an edit, and activate a Lazy policy.
func (m *migration) storedHash(ctx context.Context, present bool, template *unstructured.Unstructured) (_ string, err error) {
	if present {
		err = m.hub.Get(ctx, client.ObjectKeyFromObject(template), template)
	} else {
		err = m.hub.Create(ctx, template, fieldOwner, client.DryRunAll)
	}
	if err != nil {
		return "", err
	}
	revision, err := render.NewRevision(template)
	return revision.TemplateHash, err
}

// own makes a template the owner of its binding.
func (m *migration) own(ctx context.Context, key client.ObjectKey, template *unstructured.Unstructured) error {
	if err := m.hub.Get(ctx, client.ObjectKeyFromObject(template), template); err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		binding, err := hub.GetBinding(ctx, m.hub, key)
		if binding == nil || metav1.GetControllerOfNoCopy(binding) != nil {
			return err
		}
		binding.OwnerReferences = append(binding.OwnerReferences, *metav1.NewControllerRef(template, template.GroupVersionKind()))
		binding.Spec.Resource.UID, binding.Spec.Resource.ResourceVersion = template.GetUID(), template.GetResourceVersion()
		return m.hub.Update(ctx, hub.BindingObject(binding), fieldOwner)
	})
}
