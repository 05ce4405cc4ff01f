// Package nodes is `navarch nodes`.
package nodes

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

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
		fmt.Fprintln(table, "MEMBER\tNODE\tNOT READY\tVERDICT\tNEXT\tWHEN\tCAUSE")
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
