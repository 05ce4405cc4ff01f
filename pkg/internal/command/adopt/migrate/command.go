// Package migrate is `navarch migrate`.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/hub"
	"github.com/navarch-io/navarch/pkg/internal/hub/server"
	"github.com/navarch-io/navarch/pkg/internal/kube/discovery"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// stopFirst tells the user what to do before anything is copied. If Karmada kept running, it would change placements after they were
// copied, and take the objects back.
const stopFirst = `Stop Karmada's controllers before you migrate. Leave its API servers running, and delete nothing there.
  On its host:          kubectl -n karmada-system scale deployment karmada-controller-manager karmada-scheduler --replicas=0
                        and the same for karmada-descheduler, and first for karmada-operator, if they run
  In each pull member:  kubectl -n karmada-system scale deployment karmada-agent --replicas=0
Workloads keep running meanwhile.`

type options struct {
	source                       source
	dryRun, yes, skipUnsupported bool
	wait                         time.Duration
	format                       command.Format
}

// migration is one run of the command.
type migration struct {
	options
	*plan
	flags    command.Flags
	hub      *server.Server
	identity hub.Identity
	progress io.Writer
	// copied has the digests of what this run and earlier ones have copied.
	copied sets.Set[string]
}

// NewCommand returns the command.
func NewCommand(flags command.Flags) *cobra.Command {
	var o options
	c := &cobra.Command{
		Use:   "migrate (--from-kubeconfig FILE | -f FILE)",
		Short: "Take over from Karmada, without restarting a Pod or moving a replica",
		Long: "Copy a Karmada control plane's Clusters, credentials, policies, templates and placements to the hub, and take its members' objects over in place.\n" +
			"It first reports what is not supported here. Members are paused during the copy, and each is resumed only after a check that the hub would change nothing there.\n" +
			"It writes nothing to Karmada, and may be interrupted and run again.",
		Example: "  navarch migrate --from-kubeconfig karmada.config --dry-run\n  navarch migrate --from-kubeconfig karmada.config\n  navarch migrate -f export/",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if o.source.live() == (len(o.source.files) > 0) {
				return errors.New("name Karmada's API server with --from-kubeconfig or --from-context, or else its exported YAML with -f")
			}
			if o.wait <= 0 {
				return errors.New("--wait must be above 0")
			}
			m := &migration{options: o, flags: flags, progress: o.format.Progress(c)}
			return m.run(c.Context(), c.InOrStdin(), c.OutOrStdout())
		},
	}
	c.Flags().StringVar(&o.source.kubeconfig, "from-kubeconfig", "", "The kubeconfig of Karmada's API server")
	c.Flags().StringVar(&o.source.context, "from-context", "", "Karmada's context. It is looked up in --from-kubeconfig, or without that in the hub's kubeconfig")
	c.Flags().StringSliceVarP(&o.source.files, "filename", "f", nil, "A file or folder of objects exported from Karmada; - for standard input")
	c.Flags().BoolVarP(&o.source.recursive, "recursive", "R", false, "Read the folders' subfolders too")
	c.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only print the report. Fail if a real run would be refused even with Karmada's controllers stopped")
	c.Flags().BoolVar(&o.skipUnsupported, "skip-unsupported", false, "Skip the objects that are not supported. Their copies stay in the members, unmanaged")
	c.Flags().BoolVar(&o.yes, "yes", false, "Do not ask whether Karmada's controllers have stopped")
	c.Flags().DurationVar(&o.wait, "wait", 5*time.Minute, "How long to wait for the manager at each step")
	o.format.Add(c)
	return c
}

func (m *migration) run(ctx context.Context, in io.Reader, out io.Writer) error {
	export, err := m.source.read(ctx, m.flags, in)
	if err != nil {
		return err
	}
	if err := m.survey(ctx, export); err != nil {
		return err
	}
	if err := command.Show(m.format, out, m.report(), printReport); err != nil {
		return err
	}
	switch {
	case len(m.blockers) > 0:
		return errors.New("nothing was changed: fix what stops the migration, and run the command again")
	case len(m.unsupported) > 0 && !m.skipUnsupported:
		return errors.New("nothing was changed: fix the objects that are not supported, or skip them with --skip-unsupported")
	case m.dryRun:
		fmt.Fprintf(m.progress, "\n%s\nThen run this again without --dry-run, on a fresh export if you use files.\n", stopFirst)
		return nil
	case len(export.running) > 0:
		return fmt.Errorf("nothing was changed, because Karmada is still running: the Leases %v are held\n%s", export.running, stopFirst)
	case !m.yes:
		fmt.Fprintf(m.progress, "\n%s\n", stopFirst)
		if err := command.Confirm(ctx, in, m.progress, "Had Karmada's controllers stopped before its objects were read?"); err != nil {
			return err
		}
	}
	if err = m.copy(ctx); err == nil {
		err = m.handOver(ctx)
	}
	if ctx.Err() != nil {
		return errors.New("interrupted: members may still be paused, so run it again to finish")
	}
	return m.hub.Explain(err)
}

// survey makes the plan, with no write.
func (m *migration) survey(ctx context.Context, export export) (err error) {
	m.hub, err = m.flags.Installed(ctx)
	if err != nil {
		return err
	}
	m.identity, err = hub.ReadIdentity(ctx, m.hub)
	if err != nil {
		return m.hub.Explain(err)
	}
	kinds, err := discovery.New(m.hub.Typed.DiscoveryClient).Refresh(ctx, 0)
	if err != nil {
		return m.hub.Explain(err)
	}
	m.plan, err = newPlan(export.objects, kinds)
	if err != nil {
		return err
	}
	if err := m.check(ctx); err != nil {
		return m.hub.Explain(err)
	}
	m.link()
	m.dropDeleted()
	return nil
}

func (m *migration) say(format string, args ...any) {
	fmt.Fprintln(m.progress, printer.Plain(fmt.Sprintf(format, args...)))
}
