// Package resource is `navarch get`, `describe`, `logs` and `exec`. They ask all members at once, with kubectl's libraries.
package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	kubectlget "k8s.io/kubectl/pkg/cmd/get"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/completion"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

type getOptions struct {
	scope command.Scope
	query Query
	// GetOptions has the rest of kubectl's flags, and checks them.
	*kubectlget.GetOptions
}

// NewGetCommand returns the command.
func NewGetCommand(flags command.Flags) *cobra.Command {
	o := &getOptions{scope: command.Scope{Flags: flags}, GetOptions: &kubectlget.GetOptions{PrintFlags: kubectlget.NewGetPrintFlags(), ChunkSize: cmdutil.DefaultChunkSize}}
	c := &cobra.Command{
		Use:   "get KIND [NAME...] | KIND/NAME... | -f FILE | --raw PATH",
		Short: "List objects in every member, as kubectl get does in one",
		Long: "List objects in every member, as kubectl get does in one. Tables get the column CLUSTER, and objects get the annotation " + clusterAnnotation + ".\n" +
			"If a member fails, the command reports that, still shows the other members, and exits with code 1.",
		Example:           "  navarch get pods -n shop -o wide\n  navarch get nodes --clusters member1,member2\n  navarch get deployment/web --watch\n  navarch get -f web.yaml",
		ValidArgsFunction: o.scope.Complete(completion.ResourceTypeAndNameCompletionFunc),
		RunE: func(c *cobra.Command, args []string) error {
			if o.Raw != "" {
				return o.raw(c.Context(), args, c.OutOrStdout(), c.ErrOrStderr())
			}
			if err := cmp.Or(o.query.Parse(args, c.InOrStdin()), o.query.CheckNamespace(flags), o.Validate()); err != nil {
				return err
			}
			return o.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr())
		},
	}
	o.scope.Add(c)
	o.query.Add(c)
	o.PrintFlags.AddFlags(c)
	c.Flags().Lookup("output").Usage = "wide, json, yaml, name, custom-columns=…, jsonpath=…, go-template=…, or another of kubectl's formats"
	c.Flags().StringVar(&o.query.Fields, "field-selector", "", "Only objects with these fields, such as status.phase=Running")
	c.Flags().BoolVarP(&o.Watch, "watch", "w", false, "After listing, print each change")
	c.Flags().BoolVar(&o.WatchOnly, "watch-only", false, "Print each change, without listing first")
	c.Flags().BoolVar(&o.OutputWatchEvents, "output-watch-events", false, "Mark each change as ADDED, MODIFIED or DELETED")
	c.Flags().BoolVar(&o.IgnoreNotFound, "ignore-not-found", false, "Do not fail if no member has an object that was named")
	c.Flags().StringVar(&o.Raw, "raw", "", "Ask each member for this path, such as /readyz, and print its answer")
	cmdutil.AddChunkSizeFlag(c, &o.ChunkSize)
	cmdutil.AddSubresourceFlags(c, &o.Subresource, "Get this subresource of the objects.")
	return c
}

func (o *getOptions) watches() bool { return o.Watch || o.WatchOnly }

func (o *getOptions) sortBy() string { return *o.PrintFlags.HumanReadableFlags.SortBy }

func (o *getOptions) run(ctx context.Context, out, errOut io.Writer) error {
	if o.watches() && (len(o.query.Wanted) > 1 || o.sortBy() != "" || o.Subresource != "") {
		return errors.New("--watch takes one kind or one object, and neither --sort-by nor --subresource")
	}
	show, err := newPrinter(o, out)
	if err != nil {
		return err
	}
	if err := o.scope.Open(ctx); err != nil {
		return err
	}
	tally := &Tally{Out: errOut, IgnoreAbsent: o.IgnoreNotFound || o.watches()}
	if o.watches() {
		return o.watch(ctx, show, tally)
	}

	// Only a table that is not sorted can be printed before the slowest member has answered.
	batches := command.AskInBatches(ctx, &o.scope, o.list)
	if !o.IsHumanReadablePrinter || o.sortBy() != "" {
		batches = func(yield func([]command.Answer[listing]) bool) { yield(command.AskAll(ctx, &o.scope, o.list)) }
	}
	for batch := range batches {
		if err := show.print(o.gather(ctx, batch, tally), ""); err != nil {
			return err
		}
	}
	if err := cmp.Or(ctx.Err(), tally.Err()); err != nil || show.printed || !o.IsHumanReadablePrinter || o.IgnoreNotFound {
		return err
	}
	if o.query.AllNamespaces {
		fmt.Fprintln(errOut, "No resources found.")
	} else {
		fmt.Fprintf(errOut, "No resources found in %s namespace.\n", o.scope.Namespace)
	}
	return nil
}

// gather adds a batch of answers to the tally. For pull members it reads what the hub knows.
func (o *getOptions) gather(ctx context.Context, batch []command.Answer[listing], tally *Tally) (pieces []piece) {
	for _, answer := range batch {
		name, err := answer.Cluster.Name, answer.Err
		if errors.Is(err, command.ErrPullMember) {
			var known []Known
			known, err = readKnown(ctx, &o.scope, answer.Cluster, o.query, tally)
			answer.Value.pieces = knownPieces(name, known)
		}
		tally.Add(name, err)
		pieces = append(pieces, answer.Value.pieces...)
	}
	return pieces
}

// raw streams each member's response for a path. With a single member the lines get no prefix, so that another program can read them.
func (o *getOptions) raw(ctx context.Context, args []string, out, errOut io.Writer) error {
	if len(args) > 0 || o.query.HasFiles() || o.query.Labels != "" || o.query.Fields != "" {
		return errors.New("--raw takes only a path: leave out arguments, files and selectors")
	}
	if err := o.Validate(); err != nil {
		return err
	}
	if err := o.scope.Open(ctx); err != nil {
		return err
	}
	lines, tally := NewLines(out), &Tally{Out: errOut, IgnoreAbsent: o.IgnoreNotFound}
	tally.run(ctx, &o.scope, func(ctx context.Context, member *command.Reached) error {
		typed, err := o.scope.StreamFactory(member.Server).KubernetesClientSet()
		if err != nil {
			return err
		}
		body, err := typed.RESTClient().Get().RequestURI(o.Raw).Stream(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		if len(o.scope.Only) == 1 {
			_, err = io.Copy(out, body)
			return err
		}
		prefixed := lines.From(member.Name, member.Name)
		_, err = io.Copy(prefixed, body)
		return cmp.Or(err, prefixed.Close())
	})
	return cmp.Or(ctx.Err(), tally.Err())
}
