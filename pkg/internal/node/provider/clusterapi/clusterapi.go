// Package clusterapi looks for machines among a management cluster's Cluster API Machines.
package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/node/provider"
)

const displayName = "the management cluster"

// cluster is one Cluster API Cluster.
type cluster struct {
	namespace, name string
	client          dynamic.Interface
	// transport is nil if the provider uses the member's own client.
	transport *http.Transport
}

// New makes the provider for one member. It uses own, the member's client, if spec names no Secret.
func New(spec v1alpha1.ClusterAPIProvider, member string, secret map[string][]byte, own dynamic.Interface) (provider.Provider, error) {
	c := &cluster{namespace: spec.Namespace, name: cmp.Or(spec.ClusterName, member), client: own}
	switch {
	case len(validation.IsDNS1123Label(c.namespace)) > 0:
		return nil, errors.New("clusterAPI.namespace is missing or malformed: set it to the namespace of the Cluster and its Machines")
	case len(validation.IsDNS1123Subdomain(c.name)) > 0:
		return nil, errors.New("clusterAPI.clusterName is malformed: set it to the name of the Cluster API Cluster")
	case spec.SecretRef != nil:
		var err error
		c.client, c.transport, err = connect(secret)
		if err != nil {
			return nil, err
		}
	case own == nil:
		return nil, errors.New("there is no connection to the member: set clusterAPI.secretRef to a Secret with a kubeconfig")
	}
	return c, nil
}

// Scope leaves out the management cluster, since a Cluster may move to another with its machines.
func (c *cluster) Scope() string  { return "clusterapi/" + c.String() }
func (c *cluster) String() string { return c.namespace + "/" + c.name }
func (c *cluster) Region() string { return "" }

// Recognises accepts every provider ID. A Node of another provider is recognized by its lack of Cluster API's annotations.
func (c *cluster) Recognises(string) bool { return true }

func (c *cluster) Close() {
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

// Round lists the Machines once, during the first question. If that fails, every question of the round gets the same failure.
func (c *cluster) Round() provider.Ask {
	var (
		machines *listing
		failure  provider.Verdict
	)
	first, listed := make(chan struct{}, 1), make(chan struct{})
	return func(ctx context.Context, machine provider.Machine) provider.Verdict {
		if machine.ProviderID == "" {
			return provider.Unknownf("the Node has no provider ID")
		}
		select {
		case first <- struct{}{}:
			machines, failure = c.list(ctx)
			close(listed)
		case <-listed:
		case <-ctx.Done():
			return provider.Failed(ctx, displayName, ctx.Err())
		}
		if machines == nil {
			return failure
		}
		return c.verdictFor(machines, machine)
	}
}
