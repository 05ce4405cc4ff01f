// Package providers lists the machine providers. It is the only package that knows them all.
package providers

import (
	"errors"

	"k8s.io/client-go/dynamic"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/clusterapi"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/httpprovider"
	"github.com/navarch-io/navarch/pkg/internal/node/provider/huawei"
)

// Chosen is the provider that a policy names.
type Chosen struct {
	// SecretRef names its credentials on the hub, or is nil.
	SecretRef *v1alpha1.SecretReference
	// New makes it for one member. own is that member's client.
	New func(member string, secret map[string][]byte, own dynamic.Interface) (provider.Provider, error)
}

// Choose fails unless spec names exactly one provider.
func Choose(spec v1alpha1.MachineProvider) (Chosen, error) {
	var named []Chosen
	if p := spec.Huawei; p != nil {
		named = append(named, Chosen{&p.SecretRef, func(_ string, secret map[string][]byte, _ dynamic.Interface) (provider.Provider, error) {
			return huawei.New(*p, secret)
		}})
	}
	if p := spec.ClusterAPI; p != nil {
		named = append(named, Chosen{p.SecretRef, func(member string, secret map[string][]byte, own dynamic.Interface) (provider.Provider, error) {
			return clusterapi.New(*p, member, secret, own)
		}})
	}
	if p := spec.HTTP; p != nil {
		named = append(named, Chosen{p.SecretRef, func(member string, secret map[string][]byte, _ dynamic.Interface) (provider.Provider, error) {
			return httpprovider.New(*p, member, secret)
		}})
	}
	if len(named) != 1 {
		return Chosen{}, errors.New("spec.provider needs exactly one of huawei, clusterAPI and http")
	}
	return named[0], nil
}
