// Package nodes is `navarch nodes`.
package nodes

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	var only []string
	c := &cobra.Command{
		Use: "nodes", Short: "List the fleet's unhealthy Nodes, what Navarch has decided about each, and what happens next", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			clusters, err := command.Members(c.Context(), api, only)
			if err != nil {
				return err
			}
			found, err := view.ReadNodes(c.Context(), api, clusters)
			if err != nil {
				return api.Explain(err)
			}
			return command.Show(format, c.OutOrStdout(), found, printNodes)
		},
	}
	format.Add(c)
	c.Flags().StringSliceVar(&only, "clusters", nil, "List only the Nodes of these members")
	c.AddCommand(releaseCommand(flags))
	return c
}

func printNodes(table printer.Table, r view.Nodes) {
	now := time.Now()
	if len(r.Nodes) == 0 {
		fmt.Fprintln(table, "No member reports an unhealthy Node.")
	} else {
		table.Row("MEMBER", "NODE", "NOT READY", "VERDICT", "NEXT", "WHEN", "CAUSE")
	}
	for _, node := range r.Nodes {
		when := "-"
		if node.At != nil {
			when = "next round"
			if node.At.After(now) {
				when = "in " + duration.HumanDuration(node.At.Sub(now))
			}
		}
		table.Row(node.Member, node.Name, duration.HumanDuration(now.Sub(node.NotReadySince.Time)), node.Verdict, node.Next, when, node.Cause)
	}
	if len(r.Notes) > 0 {
		fmt.Fprintln(table)
	}
	for _, note := range r.Notes {
		fmt.Fprintf(table, "%s: %s\n", note.Member, printer.Plain(note.Message))
	}
}

func releaseCommand(flags command.Flags) *cobra.Command {
	return &cobra.Command{
		Use:   "release MEMBER",
		Short: "Allow the cleanup of a member's unready Nodes, which the breaker has stopped",
		Long: "The breaker stops the cleanup of Nodes when too many fail at once. This command releases it for one day, for the member's Nodes that are unready now.\n" +
			"All other rules still apply. The release does not cover Nodes that fail later.",
		Args: command.OneName,
		RunE: func(c *cobra.Command, args []string) error {
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			if err := command.AnnotateCluster(c.Context(), api, args[0], v1alpha1.ReleaseBreakerAnnotation, time.Now().UTC().Format(time.RFC3339)); apierrors.IsNotFound(err) {
				return command.NoMemberError(args[0])
			} else if err != nil {
				return api.Explain(err)
			}
			fmt.Fprintf(c.OutOrStdout(), "The breaker of %s is released for the Nodes that are unready now. Follow them with `navarch nodes`.\n", args[0])
			return nil
		},
	}
}
