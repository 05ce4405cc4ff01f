// Package pause is `navarch pause` and `navarch resume`.
package pause

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
)

// NewCommand returns `navarch pause`.
func NewCommand(flags command.Flags) *cobra.Command {
	var s scope
	var reason string
	c := &cobra.Command{
		Use:   "pause NAME|--all",
		Short: "Stop every write to a member, or to all of them",
		Long: "Stop every write to a member, or to all of them: applies, repairs, deletions, changes to Nodes and tolerations.\n" +
			"Workloads keep running, status is still reported and credentials are still renewed. The command returns when the last write has ended.",
		Example: "  navarch pause member1 --reason 'etcd repair'\n  navarch pause --all",
		RunE: func(c *cobra.Command, args []string) error {
			if err := s.connect(c.Context(), flags, args); err != nil {
				return err
			}
			return s.hub.Explain(s.pause(c.Context(), c.OutOrStdout(), reason))
		},
	}
	s.add(c, "Pause the whole hub, including members that join later")
	c.Flags().StringVar(&reason, "reason", "", "The reason for the pause, which navarch status shows")
	return c
}

func (s *scope) pause(ctx context.Context, out io.Writer, reason string) (err error) {
	subject, undo := "Every member", "--all"
	if s.all {
		err = pause.All(ctx, s.hub, reason, time.Now())
	} else {
		subject, undo = s.clusters[0].Name, s.clusters[0].Name
		err = pause.One(ctx, s.hub, subject, reason, time.Now())
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s is paused. To undo that: navarch resume %s\n", subject, undo)
	if s.wait == 0 {
		return nil
	}
	late, err := s.await(ctx, staying(s.clusters), func(m *v1alpha1.Member) bool {
		return m.Spec.Pause != nil && m.Status.Pause != nil && m.Status.Pause.ObservedGeneration == m.Generation
	})
	switch {
	case err != nil:
		return fmt.Errorf("the pause is stored, but the command cannot check whether writes have stopped: %w", err)
	case len(late) > 0:
		return fmt.Errorf("the pause is stored, but after %s no manager has confirmed it for %s. A manager that starts now obeys the pause at once. If a manager is already running, stop it",
			s.wait, strings.Join(late, ", "))
	}
	fmt.Fprintln(out, "Writes have stopped.")
	return nil
}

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
