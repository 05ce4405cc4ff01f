// Package hub gives commands and controllers typed access to the hub: its identity, its clients and caches, and listers of its kinds.
package hub

import (
	"context"
	"fmt"

	appsv1alpha1 "github.com/karmada-io/api/apps/v1alpha1"
	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	configv1alpha1 "github.com/karmada-io/api/config/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/api/policy/v1alpha1"
	remedyv1alpha1 "github.com/karmada-io/api/remedy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/api/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/api/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
)

// Scheme has every kind that Navarch reads as a Go type.
var Scheme = runtime.NewScheme()

func init() {
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		clusterv1alpha1.Install, policyv1alpha1.Install, workv1alpha1.Install, workv1alpha2.Install, v1alpha1.Install,
		appsv1alpha1.Install, configv1alpha1.Install, remedyv1alpha1.Install)
	utilruntime.Must(builder.AddToScheme(Scheme))
}

// Mode says whether a hub also runs workloads.
type Mode string

const (
	// Dedicated is a hub that runs no workloads, so Navarch writes the status of its templates.
	Dedicated Mode = "dedicated"
	// Shared is a hub that runs its templates too.
	Shared Mode = "shared"
)

// IdentityKey names the ConfigMap that holds a hub's Identity, under the keys id and mode.
var IdentityKey = client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "navarch-hub"}

// Identity is what `navarch init` recorded.
type Identity struct {
	ID   string
	Mode Mode
}

// RunsWorkloads reports whether the hub is Shared.
func (i Identity) RunsWorkloads() bool { return i.Mode == Shared }

// NotInstalledError says that an API server is not a hub.
type NotInstalledError struct{ Missing string }

func (e NotInstalledError) Error() string {
	return fmt.Sprintf("Navarch is not installed on this API server (it has no %s): run `navarch init`, or choose the hub with --kubeconfig and --context", e.Missing)
}

// ReadIdentity reads the Identity.
func ReadIdentity(ctx context.Context, reader client.Reader) (Identity, error) {
	var stored corev1.ConfigMap
	err := reader.Get(ctx, IdentityKey, &stored)
	if apierrors.IsNotFound(err) || err == nil && stored.Data["id"] == "" {
		return Identity{}, NotInstalledError{Missing: "ConfigMap " + IdentityKey.String()}
	}
	if err != nil {
		return Identity{}, fmt.Errorf("reading the hub's identity: %w", err)
	}
	return Identity{ID: stored.Data["id"], Mode: Mode(stored.Data["mode"])}, nil
}
