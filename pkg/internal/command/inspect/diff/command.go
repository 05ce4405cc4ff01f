// Package diff is `navarch diff`. It compares each member's objects with their Works, and the Works with the hub's templates.
package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/api/cluster/v1alpha1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
)

// The exit codes are those of `kubectl diff`.
const (
	differs = 1
	failed  = 2
)

type options struct {
	clusters []string
	format   command.Format
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "diff [KIND/NAME]",
		Short: "Show, for each member, how its objects differ from what the hub wants there",
		Long: "Show, for each member, how its objects differ from what the hub wants there. Lines with - are in the member, and lines with + are what the hub wants. A Secret's values are masked.\n" +
			"If you name no object, it compares all delivered objects, or those of one namespace if you give -n. It changes nothing.\n" +
			"The exit code is 0 if nothing differs, 1 if something does, and 2 if anything could not be compared.",
		Example: "  navarch diff\n  navarch diff deployment/web -n shop --clusters member1",
		RunE: func(c *cobra.Command, args []string) error {
			found, err := o.run(c.Context(), flags, args)
			if err == nil {
				err = command.Show(o.format, c.OutOrStdout(), found, printComparison)
			}
			if err == nil {
				err = failure(found)
			}
			switch {
			case err != nil:
				return command.Exit{Code: failed, Err: err}
			case len(found.Differences) > 0:
				return command.Exit{Code: differs}
			}
			return nil
		},
	}
	command.ExitOnFlagError(c, failed)
	c.Flags().StringSliceVar(&o.clusters, "clusters", nil, "The members to compare. Default: all")
	o.format.Add(c)
	return c
}

func (o options) run(ctx context.Context, flags command.Flags, args []string) (*view.Comparison, error) {
	api, scope, err := connect(ctx, flags, args)
	if err != nil {
		return nil, err
	}
	identity, err := hub.ReadIdentity(ctx, api)
	if err != nil {
		return nil, api.Explain(err)
	}
	clusters, err := command.Members(ctx, api, o.clusters)
	if err != nil {
		return nil, err
	}
	behind, wanted, err := view.FindBehind(ctx, api, clusters, scope)
	if err != nil {
		return nil, err
	}
	strays, err := view.ReadStrays(ctx, api, scope)
	if err != nil {
		return nil, api.Explain(err)
	}
	for _, stray := range strays {
		if len(o.clusters) == 0 || slices.Contains(o.clusters, stray.Member) {
			behind.Differences = append(behind.Differences, view.Difference{Member: stray.Member, Object: stray.Object, Cause: view.CauseStray, Note: stray.Message + "; " + stray.Next})
		}
	}
	clusters = slices.DeleteFunc(clusters, func(c clusterv1alpha1.Cluster) bool { return len(wanted[c.Name]) == 0 })
	if len(clusters)+len(behind.Differences) == 0 && scope.Name != "" {
		return nil, fmt.Errorf("%s is not sent to any of the members: check the name and -n, or see `navarch explain`", scope)
	}

	answers := command.Ask(ctx, flags, api, clusters, func(ctx context.Context, member *command.Reached) (*view.Comparison, error) {
		cluster := &clusters[slices.IndexFunc(clusters, func(c clusterv1alpha1.Cluster) bool { return c.Name == member.Name })]
		c, err := newComparer(ctx, api, identity.ID, cluster, member)
		if err != nil {
			return nil, err
		}
		return c.compareAll(ctx, wanted[member.Name]), nil
	})
	all := &view.Comparison{Differences: []view.Difference{}}
	all.Add(behind)
	for _, answer := range answers {
		if answer.Err != nil {
			answer.Value = unreached(answer.Cluster.Name, wanted[answer.Cluster.Name], answer.Err)
		}
		all.Add(answer.Value)
	}
	return all, ctx.Err()
}

// connect returns the hub, and the object to compare. A Ref with no name stands for a whole namespace, and an empty Ref for the whole hub.
func connect(ctx context.Context, flags command.Flags, args []string) (*server.Server, names.Ref, error) {
	if len(args) == 0 {
		api, err := flags.Installed(ctx)
		return api, names.Ref{Namespace: *flags.Namespace}, err
	}
	api, target, err := flags.Object(ctx, args)
	return api, target.Ref, err
}

// unreached reports the drift that the hub has recorded for a member that cannot be reached, such as one behind NAT.
func unreached(member string, all []view.Wanted, err error) *view.Comparison {
	r := &view.Comparison{Problems: []view.NotCompared{{Member: member, Message: err.Error()}}}
	for _, w := range all {
		if drifted := meta.FindStatusCondition(w.Work.Status.Conditions, v1alpha1.ConditionDrifted); drifted != nil && strings.Contains(drifted.Message, w.Ref.String()) {
			r.Differences = append(r.Differences, view.Difference{Member: member, Object: w.Ref.String(), Cause: view.CauseDrift, Note: "as last reported, " + drifted.Message})
		}
	}
	return r
}

func printComparison(out printer.Table, r *view.Comparison) {
	for i, d := range r.Differences {
		if i > 0 {
			out.Row()
		}
		fmt.Fprintln(out, printer.Plain(fmt.Sprintf("# %s in %s: %s", d.Object, d.Member, d.Note)))
		printer.Lines(out, d.Diff)
	}
	if len(r.Differences)+len(r.Problems) == 0 {
		fmt.Fprintf(out, "No differences. Copies compared: %d.\n", r.Compared)
	}
}

func failure(r *view.Comparison) (err error) {
	for _, p := range r.Problems {
		what := p.Member
		if p.Object != "" {
			what = p.Object + " in " + p.Member
		}
		err = errors.Join(err, errors.New(printer.Plain(what+" was not compared: "+p.Message)))
	}
	return err
}
