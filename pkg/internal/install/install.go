// Package install makes an API server a hub, and checks that one is.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/loop"
)

// ErrCRDDeleted says that one of the CRDs is being deleted, which nothing can stop.
var ErrCRDDeleted = errors.New("the CRD is being deleted, and cannot be installed until it is gone: keep navarch-manager running so that it can release the CRD's objects, and then run `navarch init` again")

// Install installs or upgrades the CRDs, admission rules, roles and FlowSchemas, and returns when they have taken effect. An empty field of wanted keeps
// the value of an earlier install. On a first install it is generated or detected.
func Install(ctx context.Context, api *server.Server, wanted hub.Identity) (hub.Identity, error) {
	if err := api.Require(ctx,
		server.Right{Verb: "patch", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"},
		server.Right{Verb: "patch", Group: admissionGroup, Resource: "validatingadmissionpolicies"},
		server.Right{Verb: "patch", Group: admissionGroup, Resource: "validatingadmissionpolicybindings"},
		server.Right{Verb: "patch", Group: rbacv1.GroupName, Resource: "clusterroles"},
		server.Right{Verb: "escalate", Group: rbacv1.GroupName, Resource: "clusterroles"},
		server.Right{Verb: "bind", Group: rbacv1.GroupName, Resource: "clusterroles"},
		server.Right{Verb: "patch", Group: rbacv1.GroupName, Resource: "clusterrolebindings"},
		server.Right{Verb: "patch", Group: flowcontrolv1.GroupName, Resource: "flowschemas"},
		server.Right{Verb: "patch", Group: flowcontrolv1.GroupName, Resource: "prioritylevelconfigurations"},
		server.Right{Verb: "create", Resource: "namespaces"},
		server.Right{Verb: "create", Resource: "configmaps", Namespace: v1alpha1.SystemNamespace},
	); err != nil {
		return hub.Identity{}, err
	}
	identity, err := chooseIdentity(ctx, api, wanted)
	if err != nil {
		return identity, err
	}
	all, err := manifests()
	if err != nil {
		return identity, err
	}
	if all, err = withoutForeignCRDs(ctx, api, all); err != nil {
		return identity, err
	}

	space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SystemNamespace, Labels: systemLabel()}}
	if err := client.IgnoreAlreadyExists(api.Create(ctx, space)); err != nil {
		return identity, fmt.Errorf("creating the namespace %s: %w", space.Name, err)
	}
	for _, object := range all {
		if forOtherMode(object, identity.Mode) {
			err = client.IgnoreNotFound(api.Delete(ctx, object))
		} else {
			err = api.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership)
		}
		if err != nil {
			return identity, fmt.Errorf("installing %s: %w", names.RefOf(object), err)
		}
	}
	if err := awaitEffective(ctx, api); err != nil {
		return identity, err
	}
	// The identity is recorded last, because its presence means that the install is complete.
	return record(ctx, api, identity, wanted)
}

func chooseIdentity(ctx context.Context, api *server.Server, wanted hub.Identity) (hub.Identity, error) {
	stored, err := hub.ReadIdentity(ctx, api)
	if err != nil && !errors.As(err, &hub.NotInstalledError{}) {
		return stored, err
	}
	if stored.ID != "" && wanted.ID != "" && stored.ID != wanted.ID {
		return stored, fmt.Errorf("this hub's ID is %s, and its members' objects carry that ID: leave out --hub-id", stored.ID)
	}
	identity := hub.Identity{ID: cmp.Or(stored.ID, wanted.ID, string(uuid.NewUUID())), Mode: cmp.Or(wanted.Mode, stored.Mode)}
	if identity.Mode != "" {
		return identity, nil
	}
	// A full controller manager makes the default ServiceAccount; a dedicated hub's does not.
	var nodes corev1.NodeList
	if err := api.List(ctx, &nodes, client.Limit(1)); err != nil {
		return identity, fmt.Errorf("finding out whether the hub runs workloads: %w; say which with --hub-mode", err)
	}
	err = api.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{})
	identity.Mode = hub.Dedicated
	if err == nil || len(nodes.Items) > 0 {
		identity.Mode = hub.Shared
	}
	return identity, client.IgnoreNotFound(err)
}

func record(ctx context.Context, api *server.Server, identity, wanted hub.Identity) (hub.Identity, error) {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: hub.IdentityKey.Namespace, Name: hub.IdentityKey.Name}}
	// Two first installs that run at the same time must agree on one ID.
	err := retry.OnError(retry.DefaultRetry, loop.IsConflict, func() error {
		_, err := controllerutil.CreateOrUpdate(ctx, api, stored, func() error {
			identity.ID = cmp.Or(stored.Data["id"], identity.ID)
			identity.Mode = cmp.Or(wanted.Mode, hub.Mode(stored.Data["mode"]), identity.Mode)
			stored.Labels, stored.Data = systemLabel(), map[string]string{"id": identity.ID, "mode": string(identity.Mode)}
			return nil
		})
		return err
	})
	return identity, err
}

// withoutForeignCRDs leaves out SIG Multicluster's CRD where another program has installed it. It refuses to take over
// the CRDs of a running Karmada, whose controllers would go on using them.
func withoutForeignCRDs(ctx context.Context, api *server.Server, all []*unstructured.Unstructured) (ours []*unstructured.Unstructured, err error) {
	for _, object := range all {
		live := &metav1.PartialObjectMetadata{}
		live.SetGroupVersionKind(object.GroupVersionKind())
		if object.GetKind() == "CustomResourceDefinition" {
			if err := api.Get(ctx, client.ObjectKeyFromObject(object), live); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
		if !live.DeletionTimestamp.IsZero() {
			return nil, fmt.Errorf("%s: %w", live.Name, ErrCRDDeleted)
		}
		foreign := live.UID != "" && live.Labels[managedByLabel] != names.FieldManager
		if foreign && strings.HasSuffix(live.Name, ".multicluster.x-k8s.io") {
			continue
		}
		if _, generated := live.Annotations["controller-gen.kubebuilder.io/version"]; generated && foreign {
			return nil, fmt.Errorf("the CRD %s belongs to another program, so this looks like a Karmada control plane: install Navarch on a different API server", live.Name)
		}
		ours = append(ours, object)
	}
	return ours, nil
}

// awaitEffective waits until the kinds are served and an invalid policy is refused.
func awaitEffective(ctx context.Context, api *server.Server) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		last = Served(ctx, api)
		if last != nil {
			return false, nil
		}
		invalid := &policyv1alpha1.ClusterPropagationPolicy{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "navarch-probe-"},
			Spec: policyv1alpha1.PropagationSpec{
				Preemption: policyv1alpha1.PreemptAlways, ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "v1", Kind: "ConfigMap"}},
			},
		}
		err := api.Create(ctx, invalid, client.DryRunAll)
		last = cmp.Or(err, errors.New("an invalid policy is accepted: switch on the ValidatingAdmissionPolicy admission plugin"))
		return apierrors.IsForbidden(err), nil
	})
	if err != nil {
		return fmt.Errorf("the CRDs and admission rules did not take effect: %w", cmp.Or(last, err))
	}
	return nil
}

// Verify checks that a server is a hub, and returns its identity.
func Verify(ctx context.Context, api *server.Server) (hub.Identity, error) {
	if err := Served(ctx, api); err != nil {
		return hub.Identity{}, err
	}
	identity, err := hub.ReadIdentity(ctx, api)
	return identity, api.Explain(err)
}

// Served checks that a server has every CRD. It needs no rights.
func Served(ctx context.Context, api *server.Server) error {
	all, err := CRDs()
	if err != nil {
		return err
	}
	snapshot, err := discovery.New(api.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return api.Explain(err)
	}
	for _, crd := range all {
		if len(snapshot.Kinds[crd.Kind.GroupKind()]) == 0 {
			return hub.NotInstalledError{Missing: "CRD " + crd.Name}
		}
	}
	return nil
}
