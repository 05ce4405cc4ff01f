package pause

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/cluster/pause"
	"github.com/navarch-io/navarch/pkg/internal/command"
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
