// Package pause is `navarch pause` and `navarch resume`.
package pause

import (
	"context"
	"errors"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// scope is the members that a command is about.
type scope struct {
	all  bool
	wait time.Duration

	hub      *server.Server
	clusters []*clusterv1alpha1.Cluster
}

func (s *scope) add(c *cobra.Command, all string) {
	c.Args = func(c *cobra.Command, args []string) error {
		switch {
		case s.all == (len(args) > 0):
			return fmt.Errorf("give a member's name or --all, and not both: %s", c.UseLine())
		case s.wait < 0:
			return errors.New("--wait cannot be negative")
		case s.all:
			return nil
		}
		return command.ClusterName(c, args)
	}
	c.Flags().BoolVar(&s.all, "all", false, all)
	c.Flags().DurationVar(&s.wait, "wait", 30*time.Second, "How long to wait for the manager's answer")
}

func (s *scope) connect(ctx context.Context, flags command.Flags, args []string) (err error) {
	s.hub, err = flags.Hub(ctx)
	if err != nil {
		return err
	}
	// This does not check for every CRD, because a hub that is older than this program must be pausable too, for example after a restore.
	if _, err := hub.ReadIdentity(ctx, s.hub); err != nil {
		return s.hub.Explain(err)
	}
	if s.all {
		var list clusterv1alpha1.ClusterList
		err = s.hub.List(ctx, &list)
		s.clusters = hub.Pointers(list.Items)
		return s.hub.Explain(err)
	}
	s.clusters = []*clusterv1alpha1.Cluster{{}}
	if err = s.hub.Get(ctx, client.ObjectKey{Name: args[0]}, s.clusters[0]); apierrors.IsNotFound(err) {
		return command.NoMemberError(args[0])
	}
	return s.hub.Explain(err)
}

// await polls the Member objects until done is true for each. It returns the members for which it was not true in time.
func (s *scope) await(ctx context.Context, members []string, done func(*v1alpha1.Member) bool) (late []string, err error) {
	late = members
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, s.wait, true, func(context.Context) (bool, error) {
		var left []string
		for _, name := range late {
			var member v1alpha1.Member
			err := s.hub.Get(ctx, client.ObjectKey{Namespace: names.ExecutionNamespace(name), Name: name}, &member)
			if client.IgnoreNotFound(err) != nil {
				return false, err
			}
			if err != nil || !done(&member) {
				left = append(left, name)
			}
		}
		late = left
		return len(late) == 0, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = nil
	}
	return late, err
}

// staying names the members that are not being unjoined. The others have no Member object in which to confirm a pause.
func staying(clusters []*clusterv1alpha1.Cluster) (members []string) {
	for _, cluster := range clusters {
		if cluster.DeletionTimestamp.IsZero() {
			members = append(members, cluster.Name)
		}
	}
	return members
}
