// Package unjoin is `navarch unjoin`.
package unjoin

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var u unjoining
	var member command.MemberFlags
	c := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Take a cluster out of the fleet",
		Long: "Take a cluster out of the fleet, after listing what that removes from it. Namespaces and CRDs always stay.\n" +
			"Objects that move to other members are started there first. Each old copy runs until its replacement is healthy.\n" +
			"The command waits for Jobs and other batch workloads that have started.\n" +
			"If you give the member's kubeconfig, it also removes the account or the agent that join made there.",
		Args: command.ClusterName,
		RunE: func(c *cobra.Command, args []string) (err error) {
			u.name, u.in, u.out = args[0], c.InOrStdin(), c.OutOrStdout()
			u.hub, err = flags.Hub(c.Context())
			if err != nil {
				return err
			}
			if member.Given() {
				u.member, err = member.Connect(c.Context(), flags, u.name)
				if err != nil {
					if !u.force {
						return fmt.Errorf("%w\nIf %s is permanently gone, add --force", err, u.name)
					}
					fmt.Fprintf(u.out, "Continuing without the member: %v\n", err)
					u.member = nil
				}
			}
			return u.hub.Explain(u.run(c.Context()))
		},
	}
	member.Add(c)
	f := c.Flags()
	f.StringVar(&u.namespace, "cluster-namespace", "", "The namespace given to join. Needed only to clean up after a join that did not finish")
	f.BoolVar(&u.keep, "keep-workloads", false, "Leave the delivered objects in the member, and remove Navarch's labels and annotations from them")
	f.BoolVar(&u.force, "force", false, "Do not wait for running Jobs. If the member cannot be cleaned up, remove it from the hub anyway")
	f.BoolVarP(&u.yes, "yes", "y", false, "Do not ask for confirmation")
	f.BoolVar(&u.dryRun, "dry-run", false, "List what would be removed, and change nothing")
	f.DurationVar(&u.wait, "wait", time.Minute, "How long to wait for the replacements, then for running Jobs, and then for the member to be cleaned up")
	return c
}
