// Package nodes is `navarch nodes`.
package nodes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/aggregate"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/names"
	"github.com/navarch-io/navarch/pkg/internal/printer"
	"github.com/navarch-io/navarch/pkg/internal/server"
)

// Report is what the command prints.
type Report struct {
	Nodes []row `json:"nodes"`
	// Notes say where the list is incomplete, and where a policy is held up.
	Notes []note `json:"notes,omitempty"`
}

type row struct {
	Member string `json:"member"`
	v1alpha1.UnhealthyNode
}

type note struct {
	Member  string `json:"member"`
	Message string `json:"message"`
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var format command.Format
	var only []string
	c := &cobra.Command{
		Use: "nodes", Short: "List the fleet's unhealthy Nodes, with the verdict on each and what happens next", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			api, err := flags.Installed(c.Context())
			if err != nil {
				return err
			}
			found, err := Read(c.Context(), api, only)
			switch {
			case err != nil:
				return api.Explain(err)
			case format != "":
				return format.Print(c.OutOrStdout(), found)
			}
			return found.print(c.OutOrStdout(), time.Now())
		},
	}
	format.Add(c)
	c.Flags().StringSliceVar(&only, "clusters", nil, "Only these members")
	c.AddCommand(releaseCommand(flags))
	return c
}

// Read looks at the members named, or at all.
func Read(ctx context.Context, api *server.Server, only []string) (Report, error) {
	found := Report{Nodes: []row{}}
	var clusters clusterv1alpha1.ClusterList
	var members v1alpha1.MemberList
	if err := cmp.Or(api.List(ctx, &clusters), api.List(ctx, &members)); err != nil {
		return found, err
	}
	for _, name := range only {
		if !slices.ContainsFunc(clusters.Items, func(c clusterv1alpha1.Cluster) bool { return c.Name == name }) {
			return found, notJoined(name)
		}
	}
	reports := map[string]*v1alpha1.NodeLifecycleReport{}
	for _, member := range members.Items {
		if member.Namespace == names.ExecutionNamespace(member.Name) {
			reports[member.Name] = member.Status.NodeLifecycle
		}
	}
	for _, cluster := range hub.Pointers(clusters.Items) {
		if len(only) == 0 || slices.Contains(only, cluster.Name) {
			found.add(cluster, reports[cluster.Name])
		}
	}
	return found, nil
}

func notJoined(name string) error {
	return fmt.Errorf("there is no member %q: `navarch status` lists them", name)
}

func (r *Report) add(cluster *clusterv1alpha1.Cluster, nodes *v1alpha1.NodeLifecycleReport) {
	say := func(message string) { r.Notes = append(r.Notes, note{Member: cluster.Name, Message: message}) }
	if why := aggregate.Unreachable(cluster); why != "" || nodes == nil {
		say(cmp.Or(why, "it has not reported its Nodes yet"))
		return
	}
	for _, node := range nodes.Unhealthy {
		r.Nodes = append(r.Nodes, row{Member: cluster.Name, UnhealthyNode: node})
	}
	if more := int(nodes.NotReady) - len(nodes.Unhealthy); more > 0 {
		say(fmt.Sprintf("%d more Nodes are not Ready, beyond those listed", more))
	}
	for _, condition := range nodes.Conditions {
		if condition.Status == metav1.ConditionFalse {
			say(condition.Reason + ": " + condition.Message)
		}
	}
}

func (r *Report) print(out io.Writer, now time.Time) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if len(r.Nodes) == 0 {
		fmt.Fprintln(table, "No member reports an unhealthy Node.")
	} else {
		fmt.Fprintln(table, "MEMBER\tNODE\tNOT READY\tVERDICT\tNEXT\tWHEN\tCAUSE")
	}
	for _, node := range r.Nodes {
		when := "-"
		if node.At != nil {
			if when = "next round"; node.At.After(now) {
				when = "in " + duration.HumanDuration(node.At.Sub(now))
			}
		}
		cells := []string{node.Member, node.Name, duration.HumanDuration(now.Sub(node.NotReadySince.Time)), node.Verdict, node.Next, when, node.Cause}
		for i, cell := range cells {
			cells[i] = printer.Plain(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if len(r.Notes) > 0 {
		fmt.Fprintln(table)
	}
	for _, note := range r.Notes {
		fmt.Fprintf(table, "%s: %s\n", note.Member, printer.Plain(note.Message))
	}
	return table.Flush()
}
