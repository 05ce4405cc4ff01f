package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	kubectldescribe "k8s.io/kubectl/pkg/cmd/describe"
	"k8s.io/kubectl/pkg/util/completion"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

type describeOptions struct {
	scope command.Scope
	query Query
	// eventsChosen is set if the user said whether to show events. kubectl otherwise shows them for single objects.
	events, eventsChosen bool
}

// NewDescribeCommand returns the command.
func NewDescribeCommand(flags command.Flags) *cobra.Command {
	o := &describeOptions{scope: command.Scope{Flags: flags}}
	c := &cobra.Command{
		Use:               "describe KIND [NAME...] | KIND/NAME... | -f FILE",
		Short:             "Describe objects in every member, as kubectl describe does in one",
		Example:           "  navarch describe deployment/web -n shop\n  navarch describe pods -l app=web --clusters member2",
		ValidArgsFunction: o.scope.Complete(completion.ResourceTypeAndNameCompletionFunc),
		RunE: func(c *cobra.Command, args []string) error {
			o.eventsChosen = c.Flags().Changed("show-events")
			if err := cmp.Or(o.query.Parse(args, c.InOrStdin()), o.query.CheckNamespace(flags)); err != nil {
				return err
			}
			return o.run(c.Context(), c.OutOrStdout(), c.ErrOrStderr())
		},
	}
	o.scope.Add(c)
	o.query.Add(c)
	c.Flags().BoolVar(&o.events, "show-events", true, "Show each object's events. Without this flag, events are shown only when you describe a single object")
	return c
}

func (o *describeOptions) run(ctx context.Context, out, errOut io.Writer) error {
	if err := o.scope.Open(ctx); err != nil {
		return err
	}
	tally, gap := &Tally{Out: errOut}, ""
	for batch := range command.AskInBatches(ctx, &o.scope, o.describe) {
		for _, answer := range batch {
			name, text, err := answer.Cluster.Name, answer.Value, answer.Err
			if errors.Is(err, command.ErrPullMember) {
				var known []Known
				known, err = readKnown(ctx, &o.scope, answer.Cluster, o.query, tally)
				text = describeKnown(known)
			}
			tally.Add(name, err)
			if text == "" {
				continue
			}
			if _, err := fmt.Fprintf(out, "%s=== %s ===\n%s\n", gap, name, strings.TrimRight(text, "\n")); err != nil {
				return err
			}
			gap = "\n"
		}
	}
	err := cmp.Or(ctx.Err(), tally.Err())
	if err == nil && gap == "" {
		fmt.Fprintln(errOut, "No resources found.")
	}
	return err
}

func (o *describeOptions) describe(_ context.Context, member *command.Reached) (string, error) {
	var text strings.Builder
	flags := kubectldescribe.NewDescribeFlags(o.scope.Factory(member.Server), genericiooptions.IOStreams{Out: &text, ErrOut: io.Discard})
	flags.Selector, flags.AllNamespaces = o.query.Labels, o.query.AllNamespaces
	flags.DescriberSettings.ShowEvents, flags.ShowEventsExplicitlySet = o.events, o.eventsChosen
	if !o.eventsChosen && o.query.HasFiles() {
		// kubectl is called for each object separately, and would show events for all of them.
		flags.DescriberSettings.ShowEvents = len(o.query.Wanted) == 1
	}
	err := o.query.Each(o.scope.Namespace, func(namespace string, args []string) error {
		options, err := flags.ToOptions("navarch", args)
		if err != nil {
			return err
		}
		if text.Len() > 0 && !strings.HasSuffix(text.String(), "\n\n") {
			text.WriteString("\n")
		}
		options.Namespace = namespace
		return options.Run()
	})
	return text.String(), err
}

// describeKnown leaves out the objects' content, which may be a Secret's.
func describeKnown(all []Known) string {
	var text strings.Builder
	for _, known := range all {
		applied := "Unknown (its agent has not reported)"
		if known.Applied != nil {
			applied = fmt.Sprintf("%s (%s)", known.Applied.Status, printer.Plain(cmp.Or(known.Applied.Message, known.Applied.Reason)))
		}
		for _, line := range [][2]string{
			{"Name:", known.Object.GetName()}, {"Namespace:", known.Object.GetNamespace()}, {"Kind:", known.Object.GetKind()},
			{"Work:", known.Work.Namespace + "/" + known.Work.Name}, {"Applied:", applied}, {"Health:", string(known.Health)},
		} {
			fmt.Fprintf(&text, "%-12s%s\n", line[0], printer.Plain(line[1]))
		}
		if status, reported := known.Object.Object["status"]; reported {
			encoded, _ := yaml.Marshal(map[string]any{"Status": status}) // It was decoded from JSON.
			text.WriteString(printers.EscapeTerminal(string(encoded)))
		}
		text.WriteString("\n")
	}
	return text.String()
}
