// Package promote is `navarch promote`.
package promote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

type options struct {
	from                 string
	dependencies, dryRun bool
	wait                 time.Duration
	format               command.Format
}

// promotion is one run of the command.
type promotion struct {
	options
	hub      *server.Server
	identity hub.Identity
	member   *command.Reached
	notes    io.Writer

	ref names.Ref
	// live holds the member's versions of the workload and its dependencies.
	live map[names.Ref]*unstructured.Unstructured
	// objects are what the hub lacks, in the order in which to create them.
	objects []*unstructured.Unstructured
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "promote KIND/NAME --from MEMBER",
		Short: "Make the hub manage a workload that runs in a member, without restarting it",
		Long: "Make the hub manage a workload that runs in a member. The command copies the workload to the hub with its ConfigMaps, Secrets, ServiceAccount and claims,\n" +
			"and creates a policy that keeps it in that member.\n" +
			"It changes nothing if taking an object over would alter it, or send it to other members.",
		Example: "  navarch promote deployment/web -n shop --from member1\n  navarch promote deployment/web -n shop --from member1 --dry-run > web.yaml",
		ValidArgsFunction: func(c *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
			scope := command.Scope{Flags: flags}
			if o.from != "" {
				scope.Only = []string{o.from}
			}
			return scope.Complete(command.OneObject)(c, args, start)
		},
		RunE: func(c *cobra.Command, args []string) error {
			kind, name, err := command.KindAndName(args)
			switch {
			case err != nil:
				return err
			case o.from == "":
				return errors.New("name the member that runs it with --from")
			case o.format != "" && !o.dryRun:
				return errors.New("-o needs --dry-run")
			case o.wait <= 0:
				return errors.New("--wait must be above 0")
			}
			p := &promotion{options: o, notes: c.ErrOrStderr()}
			if err := p.connect(c.Context(), flags, kind, name); err != nil {
				return err
			}
			return p.run(c.Context(), c.OutOrStdout())
		},
	}
	c.Flags().StringVarP(&o.from, "from", "C", "", "The member that runs it")
	c.Flags().BoolVar(&o.dependencies, "dependencies", true, "Also promote the objects that its Pods refer to")
	c.Flags().BoolVar(&o.dryRun, "dry-run", false, "Print the YAML that would be created on the hub, Secrets included, and change nothing")
	c.Flags().DurationVar(&o.wait, "wait", 2*time.Minute, "How long to wait for the manager")
	o.format.Add(c)
	_ = c.RegisterFlagCompletionFunc("from", command.CompleteMembers(flags))
	return c
}

func (p *promotion) connect(ctx context.Context, flags command.Flags, kind, name string) (err error) {
	p.hub, err = flags.Installed(ctx)
	if err != nil {
		return err
	}
	p.identity, err = hub.ReadIdentity(ctx, p.hub)
	if err != nil {
		return p.hub.Explain(err)
	}
	clusters, err := command.Members(ctx, p.hub, []string{p.from})
	if err != nil {
		return err
	}
	p.member, err = flags.Reach(ctx, p.hub, &clusters[0])
	if err != nil {
		return err
	}
	target, err := flags.Resolve(p.member.Server, kind, name)
	p.ref = target.Ref
	return err
}

func (p *promotion) run(ctx context.Context, out io.Writer) error {
	switch err := p.gather(ctx); {
	case errors.Is(err, errManaged):
		fmt.Fprintf(p.notes, "%s in %s is already managed by the hub.\n", p.ref, p.from)
		return nil
	case err != nil:
		return p.hub.Explain(err)
	}
	if err := p.simulate(ctx); err != nil {
		return p.hub.Explain(err)
	}
	if p.dryRun {
		return p.print(out)
	}
	return p.hub.Explain(p.create(ctx, out))
}

func (p *promotion) print(out io.Writer) error {
	if p.format == "json" {
		return p.format.Print(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": p.objects})
	}
	format := command.Format("yaml")
	for _, object := range p.objects {
		fmt.Fprintln(out, "---")
		if err := format.Print(out, object); err != nil {
			return err
		}
	}
	return nil
}

func (p *promotion) note(format string, args ...any) {
	fmt.Fprintln(p.notes, "Note:", printer.Plain(fmt.Sprintf(format, args...)))
}
