package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
)

// parallelRequests limits the requests that are in flight to one server.
const parallelRequests = 8

// inParallel calls do for each item, and cancels the other calls when one fails.
func inParallel(ctx context.Context, items []*item, do func(ctx context.Context, i int, one *item) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, one := range items {
		group.Go(func() error { return do(ctx, i, one) })
	}
	return group.Wait()
}

// strictValidation refuses a field that the hub would otherwise drop, such as one of a later Karmada.
var strictValidation = client.FieldValidation(metav1.FieldValidationStrict)

// check asks the hub itself what it supports, with dry runs, so that no list of that has to be kept here.
func (m *migration) check(ctx context.Context) error {
	// Without full rights, a Forbidden error would be reported as an unsupported object.
	if err := m.hub.Require(ctx, server.Right{Verb: "*", Group: "*", Resource: "*"}); err != nil {
		return err
	}
	if err := m.readRecord(ctx); err != nil {
		return err
	}
	if err := m.checkMembers(ctx); err != nil {
		return err
	}
	var list corev1.NamespaceList
	var tolerations v1alpha1.TolerationPolicyList
	if err := errors.Join(m.hub.List(ctx, &list), m.hub.List(ctx, &tolerations)); err != nil {
		return err
	}
	for _, policy := range tolerations.Items {
		m.note(names.Ref{Kind: "TolerationPolicy", Name: policy.Name}, "this policy on the hub restarts the workloads that it matches when they are taken over")
	}
	if m.identity.RunsWorkloads() {
		m.notes = append(m.notes, finding{"The hub", "it runs workloads, so it will run every template too"})
	}
	namespaces, comingKinds, lacking := sets.New[string](), sets.New[schema.GroupKind](), sets.New[string]()
	for _, namespace := range list.Items {
		namespaces.Insert(namespace.Name)
	}
	for ref, one := range m.items {
		if ref.GroupKind() == interpreter.CRD {
			comingKinds.Insert(definedBy(one.Unstructured))
		}
		if ref.Namespace != "" && ref.GroupKind() != workKind && !namespaces.Has(ref.Namespace) && m.items[names.NewRef(interpreter.Namespace, "", ref.Namespace)] == nil {
			lacking.Insert(ref.Namespace)
		}
	}
	for _, name := range sets.List(lacking) {
		m.block(names.NewRef(interpreter.Namespace, "", name), "it holds exported objects, but it is not in the export: export the Namespaces too")
	}

	items := m.sorted(func(*item) bool { return true })
	refusals := make([]string, len(items))
	err := inParallel(ctx, items, func(ctx context.Context, i int, one *item) (err error) {
		refusals[i], err = m.try(ctx, one, namespaces, comingKinds)
		return err
	})
	for i, why := range refusals {
		if why != "" {
			m.leaveOut(names.RefOf(items[i].Unstructured), why)
		}
	}
	return err
}

// try returns why the hub would refuse an item, if it would.
func (m *migration) try(ctx context.Context, one *item, namespaces sets.Set[string], comingKinds sets.Set[schema.GroupKind]) (string, error) {
	kind := one.GroupVersionKind()
	namespaced, err := m.hub.IsObjectNamespaced(one)
	switch {
	case meta.IsNoMatchError(err) && comingKinds.Has(kind.GroupKind()):
		return "", nil
	case meta.IsNoMatchError(err):
		return fmt.Sprintf("the hub does not serve %s %s: export its CRD too, or install that there", kind.GroupVersion(), kind.Kind), nil
	case err != nil:
		return "", err
	case namespaced != (one.GetNamespace() != ""):
		return "its metadata.namespace does not fit its kind: export it again", nil
	}
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(kind)
	err = m.hub.Get(ctx, client.ObjectKeyFromObject(one), stored)
	if m.copied.Has(one.digest()) {
		one.present = err == nil && stored.DeletionTimestamp.IsZero()
		return "", client.IgnoreNotFound(err)
	}
	// Works and Pods get no dry run, because they can be admitted only when their execution namespace or PriorityClass exists.
	one.present = err == nil
	if !apierrors.IsNotFound(err) || kind.GroupKind() == workKind || kind.GroupKind() == interpreter.Pod {
		return "", client.IgnoreNotFound(err)
	}
	trial := one.DeepCopy()
	if namespaced && !namespaces.Has(trial.GetNamespace()) {
		command.MoveTo(trial, metav1.NamespaceDefault)
	}
	return refusal(m.hub.Create(ctx, trial, client.DryRunAll, strictValidation), one.Unstructured)
}

// refusal returns a message if the hub rejected the object, and an error if the request itself failed.
func refusal(err error, object *unstructured.Unstructured) (string, error) {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return "the hub refuses it: " + interpreter.Redact(err.Error(), object), nil
	}
	return "", client.IgnoreAlreadyExists(err)
}

// checkMembers reports each problem as a blocker. A member cannot be skipped, because its replicas would move.
func (m *migration) checkMembers(ctx context.Context) error {
	joined, err := command.Members(ctx, m.hub, nil)
	if err != nil {
		return err
	}
	for _, other := range joined {
		if !slices.ContainsFunc(m.members, func(one *memberCopy) bool { return one.Name == other.Name }) {
			m.note(names.NewRef(clusterKind, "", other.Name), "it is a member of the hub, but not of Karmada. It will get the Namespaces, and a copy of every object that a policy duplicates to it")
		}
	}
	for _, one := range m.members {
		ref := names.NewRef(clusterKind, "", one.Name)
		if why := conflictWith(one.Cluster, joined); why != "" {
			m.block(ref, why)
			continue
		}
		one.present = slices.ContainsFunc(joined, func(c clusterv1alpha1.Cluster) bool { return c.Name == one.Name })
		if one.present || m.copied.Has(one.digest()) {
			continue
		}
		why, err := refusal(m.hub.Create(ctx, one.DeepCopy(), client.DryRunAll, strictValidation), &unstructured.Unstructured{})
		switch {
		case err != nil:
			return err
		case why != "":
			m.block(ref, why)
		case one.fault != "":
			m.block(ref, fmt.Sprintf("the export gives no way to connect to it, because %s: export that too, or run `navarch join %s` first", one.fault, one.Name))
		case one.secret == nil:
			m.note(ref, fmt.Sprintf("it is in pull mode. It stays paused until you have run `navarch join %s --mode pull`. Then run this command again, with a context %[1]q for the member in your kubeconfig", one.Name))
		}
	}
	return nil
}

// conflictWith says how a Cluster conflicts with those that the hub has. It is empty if there is no conflict.
func conflictWith(cluster *clusterv1alpha1.Cluster, joined []clusterv1alpha1.Cluster) string {
	for _, other := range joined {
		same := other.Spec.ID == cluster.Spec.ID
		if other.Spec.ID == "" || cluster.Spec.ID == "" {
			same = other.Spec.APIEndpoint == cluster.Spec.APIEndpoint && (cluster.Spec.APIEndpoint != "" || other.Name == cluster.Name)
		}
		switch {
		case same && other.Name != cluster.Name:
			return fmt.Sprintf("it has joined the hub as %s, and policies know it by name: run `navarch unjoin %[1]s --keep-workloads`", other.Name)
		case !same && other.Name == cluster.Name:
			return "the hub has another cluster of that name: unjoin that one, and join it under another name"
		case same && other.DeletionTimestamp != nil:
			return "it is being unjoined from the hub: wait for that"
		}
	}
	return ""
}
