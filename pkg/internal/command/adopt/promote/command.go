// Package promote is `navarch promote`.
package promote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/navarch-io/navarch/pkg/apis/v1alpha1"
	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/names"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/pipeline/report/view"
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
			p := &promotion{options: o, notes: c.ErrOrStderr(), live: map[names.Ref]*unstructured.Unstructured{}}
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

// create may be interrupted and repeated. The workload comes last, so nothing is delivered until all else is there.
func (p *promotion) create(ctx context.Context, out io.Writer) error {
	for _, object := range p.objects {
		ref := names.RefOf(object)
		if ref == p.ref {
			// A claim is permanent. If the manager had not seen this policy yet, a broader policy would claim the workload.
			if err := p.await(ctx, p.policySeen); err != nil {
				return err
			}
		}
		// Validation is strict, because a field that an older hub dropped would then be removed from the member's object too.
		if err := p.hub.Create(ctx, object, client.FieldOwner("navarch-promote"), client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
			return fmt.Errorf("creating %s on the hub: %s; fix that, and run the command again", ref, interpreter.Redact(p.hub.Explain(err).Error(), object))
		}
		fmt.Fprintln(out, "Created", ref)
	}
	if err := p.await(ctx, p.adopted); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s in %s is now managed by the hub. From now on, edit it on the hub.\n", p.ref, p.from)
	return nil
}

// await polls check, which says what is still missing, until that is empty.
func (p *promotion) await(ctx context.Context, check func(context.Context) (string, error)) error {
	var lacking string
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, p.wait, true, func(context.Context) (done bool, err error) {
		lacking, err = check(ctx)
		return lacking == "", err
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted: run it again to finish")
	case wait.Interrupted(err):
		return fmt.Errorf("after %s, %s; run the command again to keep waiting", p.wait, printer.Plain(lacking))
	}
	return err
}

func (p *promotion) policySeen(ctx context.Context) (string, error) {
	policy, err := hub.GetPolicy(ctx, p.hub, p.policyKey())
	if policy == nil || !command.PolicySeen(policy) {
		return "no manager has processed the policy: see `navarch doctor`", err
	}
	return "", nil
}

func (p *promotion) adopted(ctx context.Context) (string, error) {
	found, err := p.find(ctx, p.ref)
	if err != nil || len(found) > 0 && found[0].GetAnnotations()[v1alpha1.HubAnnotation] == p.identity.ID {
		return "", err
	}
	lacking := fmt.Sprintf("the hub has not taken %s over", p.ref)
	binding, _, _ := hub.FindBinding(ctx, p.hub, p.ref)
	if message := view.AppliedMessage(binding, p.from); message != "" {
		lacking += " (" + message + ")"
	}
	return lacking + ": see `navarch status`", nil
}
