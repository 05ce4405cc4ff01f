// Package cli wires up the navarch command.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/admin/backup"
	"github.com/navarch-io/navarch/pkg/internal/command/admin/initialize"
	"github.com/navarch-io/navarch/pkg/internal/command/admin/kubeconfig"
	"github.com/navarch-io/navarch/pkg/internal/command/adopt/migrate"
	"github.com/navarch-io/navarch/pkg/internal/command/adopt/promote"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/diff"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/doctor"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/explain"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/nodes"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/plan"
	"github.com/navarch-io/navarch/pkg/internal/command/inspect/status"
	"github.com/navarch-io/navarch/pkg/internal/command/interpret"
	"github.com/navarch-io/navarch/pkg/internal/command/membership/drain"
	"github.com/navarch-io/navarch/pkg/internal/command/membership/join"
	"github.com/navarch-io/navarch/pkg/internal/command/membership/pause"
	"github.com/navarch-io/navarch/pkg/internal/command/membership/unjoin"
	"github.com/navarch-io/navarch/pkg/internal/command/resource"
	"github.com/navarch-io/navarch/pkg/internal/command/rollout"
	"github.com/navarch-io/navarch/pkg/internal/command/sandbox"
	"github.com/navarch-io/navarch/pkg/internal/command/ui"
	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
	"github.com/navarch-io/navarch/pkg/internal/kube/version"
	"github.com/navarch-io/navarch/pkg/manager"
)

// NewCommand returns navarch.
func NewCommand() *cobra.Command {
	flags := command.Flags{ConfigFlags: genericclioptions.NewConfigFlags(true)}
	embedded := manager.NewCommand()
	root := &cobra.Command{
		Use:           "navarch",
		Short:         "Run workloads across Kubernetes clusters from one hub",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRun: func(c *cobra.Command, _ []string) {
			// Commands report problems through their errors. The logs of libraries would only repeat them.
			if c != embedded {
				log.SetLogger(logr.Discard())
				klog.SetLogger(logr.Discard())
				rest.SetDefaultWarningHandler(rest.NoWarnings{})
			}
		},
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl navarch"}
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	flags.AddFlags(root.PersistentFlags())
	// All of kubectl's flags work. The rare ones are hidden, so that a command's own flags are easy to find in its help.
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "kubeconfig" && flag.Name != "context" && flag.Name != "namespace"
	})
	addCommands(root, flags, embedded)
	addCompletion(root, flags)
	return root
}

// ExitCode is the program's exit code for an error of the command.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[command.Exit](err); ok {
		return exit.Code
	}
	return 1
}

func versionCommand() *cobra.Command {
	var format command.Format
	c := &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return command.Show(format, c.OutOrStdout(), map[string]string{"version": version.String()}, func(out printer.Table, about map[string]string) {
				out.Row("navarch " + about["version"])
			})
		},
	}
	format.Add(c)
	return c
}

func addCommands(root *cobra.Command, flags command.Flags, manager *cobra.Command) {
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Inspecting",
		status.NewCommand(flags), explain.NewCommand(flags), plan.NewCommand(flags), diff.NewCommand(flags), nodes.NewCommand(flags), ui.NewCommand(flags))
	group("Workloads",
		resource.NewGetCommand(flags), resource.NewDescribeCommand(flags), resource.NewLogsCommand(flags), resource.NewExecCommand(flags),
		rollout.NewCommand(flags), promote.NewCommand(flags), interpret.NewCommand())
	group("Members",
		join.NewCommand(flags), unjoin.NewCommand(flags), pause.NewCommand(flags), pause.NewResumeCommand(flags),
		drain.NewCordonCommand(flags), drain.NewUncordonCommand(flags), drain.NewTaintCommand(flags), drain.NewCommand(flags))
	group("The hub",
		sandbox.NewCommand(manager), initialize.NewCommand(flags), kubeconfig.NewCommand(flags), doctor.NewCommand(flags),
		backup.NewCommand(flags), backup.NewRestoreCommand(flags), migrate.NewCommand(flags))
	root.AddCommand(versionCommand())
}
