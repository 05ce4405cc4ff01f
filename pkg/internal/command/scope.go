package command

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// batchWindow is how long AskInBatches waits for another answer, so that answers can be printed together and in order.
const batchWindow = time.Second

// Scope is the members that a command asks.
type Scope struct {
	Flags Flags
	// Only is the value of --clusters.
	Only []string

	// The rest is set by Open.
	Hub       *server.Server
	Namespace string
	Clusters  []clusterv1alpha1.Cluster
	Kinds     *Kinds
}

// Add declares the flag.
func (s *Scope) Add(c *cobra.Command) {
	c.Flags().StringSliceVarP(&s.Only, "clusters", "C", nil, "Ask only these members")
}

// Open finds the members.
func (s *Scope) Open(ctx context.Context) (err error) {
	if s.Only != nil && len(s.Only) == 0 {
		// A script's empty variable must not widen a command to the whole fleet.
		return errors.New("--clusters is empty: name members, or leave the flag out to ask all of them")
	}
	s.Hub, err = s.Flags.Hub(ctx)
	if err != nil {
		return err
	}
	s.Kinds = KindsOf(s.Hub)
	s.Namespace, _, err = s.Flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return err
	}
	s.Clusters, err = Members(ctx, s.Hub, s.Only)
	if err == nil && len(s.Clusters) == 0 {
		err = errors.New("the hub has no members: add one with `navarch join`")
	}
	return err
}

// AskInBatches asks every member of a scope, and yields the answers sorted by member. Usually there is one batch, but slow members come in
// later ones. It returns when ctx ends, because kubectl's requests cannot be cancelled.
func AskInBatches[T any](ctx context.Context, s *Scope, ask func(context.Context, *Reached) (T, error)) iter.Seq[[]Answer[T]] {
	return func(yield func([]Answer[T]) bool) {
		answers := make(chan Answer[T], len(s.Clusters))
		for i := range s.Clusters {
			go func() { answers <- Ask(ctx, s.Flags, s.Hub, s.Clusters[i:i+1], ask)[0] }()
		}
		var batch []Answer[T]
		var due <-chan time.Time
		for left := len(s.Clusters); left > 0; {
			select {
			case <-ctx.Done():
				return
			case answer := <-answers:
				batch, due = append(batch, answer), time.After(batchWindow)
				left--
				if left > 0 {
					continue
				}
			case <-due:
			}
			slices.SortFunc(batch, func(a, b Answer[T]) int { return strings.Compare(a.Cluster.Name, b.Cluster.Name) })
			if !yield(batch) {
				return
			}
			batch, due = nil, nil
		}
	}
}

// AskAll waits for every answer.
func AskAll[T any](ctx context.Context, s *Scope, ask func(context.Context, *Reached) (T, error)) []Answer[T] {
	all := slices.Concat(slices.Collect(AskInBatches(ctx, s, ask))...)
	slices.SortFunc(all, func(a, b Answer[T]) int { return strings.Compare(a.Cluster.Name, b.Cluster.Name) })
	return all
}

// Factory gives kubectl's commands access to a server. Its default namespace is the one that the user has on the hub.
func (s *Scope) Factory(api *server.Server) cmdutil.Factory { return s.factory(api, api.Config) }

// StreamFactory is Factory for long-running requests. They have no timeout unless the user gave one.
func (s *Scope) StreamFactory(api *server.Server) cmdutil.Factory {
	config := rest.CopyConfig(api.Config)
	// The value was validated when the command connected.
	config.Timeout, _ = clientcmd.ParseTimeout(*s.Flags.Timeout)
	return s.factory(api, config)
}

func (s *Scope) factory(api *server.Server, config *rest.Config) cmdutil.Factory {
	// The wrapper fills in the defaults that exec's client needs.
	return cmdutil.NewFactory(cmdutil.NewMatchVersionFlags(getter{KindsOf(api), config, s.Flags.ToRawKubeConfigLoader()}))
}

// getter is a genericclioptions.RESTClientGetter.
type getter struct {
	*Kinds
	config *rest.Config
	loader clientcmd.ClientConfig
}

func (g getter) ToRESTConfig() (*rest.Config, error)                            { return rest.CopyConfig(g.config), nil }
func (g getter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) { return g.cache, nil }
func (g getter) ToRESTMapper() (meta.RESTMapper, error)                         { return g.mapper, nil }
func (g getter) ToRawKubeConfigLoader() clientcmd.ClientConfig                  { return g.loader }
