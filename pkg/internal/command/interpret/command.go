// Package interpret is `navarch interpret`, which runs a kind's rule on local files.
package interpret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/lua"
	"github.com/navarch-io/navarch/pkg/internal/interpreter/registry"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

type options struct {
	files                                 []string
	desiredFile, observedFile, statusFile string
	operation                             string
	replicas                              *int32
	check                                 bool
	format                                command.Format
}

// NewCommand returns `navarch interpret`.
func NewCommand() *cobra.Command {
	var o options
	var replicas int32
	c := &cobra.Command{
		Use:   "interpret -f FILE",
		Short: "Run a kind's rule on local files, with no hub",
		Long: "Run a kind's rule on local files, as the manager would and within the same limits.\n\n" +
			"The files of -f may hold ResourceInterpreterCustomizations, CRDs and objects. Without --operation, the command runs\n" +
			"every operation for which the flags give the input. What a script prints goes to standard error.",
		Example: `  navarch interpret -f rule.yaml --check
  navarch interpret -f rule.yaml -f crd.yaml -f object.yaml
  navarch interpret -f rule.yaml --operation Retain --desired-file hub.yaml --observed-file member.yaml`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if c.Flags().Changed("desired-replica") {
				o.replicas = &replicas
			}
			return o.run(c.Context(), c.InOrStdin(), c.OutOrStdout(), c.ErrOrStderr())
		},
	}
	flags := c.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "Customizations, CRDs and objects; - is standard input. May be repeated")
	flags.BoolVar(&o.check, "check", false, "Only check that each script compiles, defines its function and would be used")
	flags.StringVar(&o.operation, "operation", "", "Run only one of "+operationNames())
	flags.StringVar(&o.desiredFile, "desired-file", "", "The object as the hub has it")
	flags.StringVar(&o.observedFile, "observed-file", "", "The object as a member has it")
	flags.StringVar(&o.statusFile, "status-file", "", "For AggregateStatus: a binding, or entries of its status.aggregatedStatus")
	flags.Int32Var(&replicas, "desired-replica", 0, "For ReviseReplica: the member's share")
	o.format.Add(c)
	for _, flag := range []string{"operation", "desired-file", "observed-file", "status-file", "desired-replica"} {
		c.MarkFlagsMutuallyExclusive("check", flag)
	}
	return c
}

func (o options) run(ctx context.Context, stdin io.Reader, out, printed io.Writer) error {
	chosen := operations
	if o.operation != "" {
		i := slices.IndexFunc(operations, func(op operation) bool {
			return strings.EqualFold(o.operation, string(op.name)) || strings.EqualFold(o.operation, op.alias)
		})
		if i < 0 {
			return fmt.Errorf("there is no operation %q: use one of %s", o.operation, operationNames())
		}
		chosen = operations[i : i+1]
	}
	if o.replicas != nil && *o.replicas < 0 {
		return errors.New("--desired-replica must be 0 or more")
	}
	in, err := o.read(stdin)
	if err != nil {
		return err
	}
	runner := lua.New()
	if o.check {
		return o.checkAll(ctx, in.sources, runner, out)
	}
	if len(in.cases) == 0 {
		return errors.New("there is no object to run the rule on: give one with -f, --desired-file or --observed-file, or use --check")
	}

	var results []map[string]any
	var failures []error
	definitions := in.sources.Definitions()
	for _, one := range in.cases {
		kind, ref := one.desired.GroupVersionKind(), names.RefOf(one.desired)
		if ref.Name == "" {
			return fmt.Errorf("the %s has no metadata.name: give it one, as every stored object has", printer.Plain(kind.Kind))
		}
		definition := definitions[kind]
		if len(in.sources.Scripts()) > 0 && !slices.ContainsFunc(definition.Scripts, func(s interpreter.Script) bool { return !s.Bundled }) {
			fmt.Fprintln(printed, printer.Plain(fmt.Sprintf("warning: no customization targets %s %s, so none was used for %s", kind.GroupVersion(), kind.Kind, ref)))
		}
		one.rule = interpreter.NewRule(kind.GroupKind(), definition, func(source, function string, args ...any) ([]any, error) {
			results, text, err := runner.Await(ctx, source, function, args...)
			for line := range strings.Lines(text) {
				fmt.Fprintln(printed, function+":", printer.Plain(strings.TrimSuffix(line, "\n")))
			}
			return results, err
		})
		result := map[string]any{"subject": ref.String()}
		for _, op := range chosen {
			if lacks := op.lacks(one); lacks != "" {
				if o.operation != "" {
					return fmt.Errorf("%s needs %s", op.name, lacks)
				}
			} else if err := op.run(one, result); err != nil {
				failures = append(failures, errors.New(printer.Plain(fmt.Sprintf("%s: %v", ref, err))))
			}
		}
		results = append(results, result)
	}
	var data any = results
	if len(results) == 1 {
		data = results[0]
	}
	format := cmp.Or(o.format, "yaml")
	return errors.Join(append(failures, format.Print(out, data))...)
}

func (o options) checkAll(ctx context.Context, sources registry.Sources, runner *lua.Runner, out io.Writer) error {
	type row struct {
		Customization string `json:"customization"`
		Operation     string `json:"operation"`
		Error         string `json:"error,omitempty"`
	}
	var rows []row
	var failures []error
	for _, script := range sources.Scripts() {
		next := row{Customization: script.Origin, Operation: string(script.Operation)}
		if err := runner.Check(ctx, script.Source, next.Operation); err != nil {
			next.Error = err.Error()
			failures = append(failures, errors.New(printer.Plain(fmt.Sprintf("%s: %v", script, err))))
		}
		rows = append(rows, next)
	}
	if len(rows) == 0 {
		return errors.New("there is no script to check: give a ResourceInterpreterCustomization with -f")
	}
	failures = append(failures, sources.Unused("")...)
	err := command.Show(o.format, out, rows, func(table printer.Table, rows []row) {
		table.Row("CUSTOMIZATION", "OPERATION", "RESULT")
		for _, r := range rows {
			table.Row(r.Customization, r.Operation, cmp.Or(r.Error, "ok"))
		}
	})
	return errors.Join(append(failures, err)...)
}
