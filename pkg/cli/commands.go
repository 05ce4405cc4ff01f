package cli

import (
	"github.com/spf13/cobra"

	"github.com/navarch-io/navarch/pkg/internal/command"
	"github.com/navarch-io/navarch/pkg/internal/command/backup"
	"github.com/navarch-io/navarch/pkg/internal/command/diff"
	"github.com/navarch-io/navarch/pkg/internal/command/doctor"
	"github.com/navarch-io/navarch/pkg/internal/command/drain"
	"github.com/navarch-io/navarch/pkg/internal/command/explain"
	"github.com/navarch-io/navarch/pkg/internal/command/initialize"
	"github.com/navarch-io/navarch/pkg/internal/command/interpreter"
	"github.com/navarch-io/navarch/pkg/internal/command/join"
	"github.com/navarch-io/navarch/pkg/internal/command/kubeconfig"
	"github.com/navarch-io/navarch/pkg/internal/command/migrate"
	"github.com/navarch-io/navarch/pkg/internal/command/nodes"
	"github.com/navarch-io/navarch/pkg/internal/command/pause"
	"github.com/navarch-io/navarch/pkg/internal/command/plan"
	"github.com/navarch-io/navarch/pkg/internal/command/promote"
	"github.com/navarch-io/navarch/pkg/internal/command/resource"
	"github.com/navarch-io/navarch/pkg/internal/command/rollout"
	"github.com/navarch-io/navarch/pkg/internal/command/sandbox"
	"github.com/navarch-io/navarch/pkg/internal/command/status"
	"github.com/navarch-io/navarch/pkg/internal/command/ui"
	"github.com/navarch-io/navarch/pkg/internal/command/unjoin"
)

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
		rollout.NewCommand(flags), promote.NewCommand(flags), interpreter.NewCommand())
	group("Members",
		join.NewCommand(flags), unjoin.NewCommand(flags), pause.NewCommand(flags), pause.NewResumeCommand(flags),
		drain.NewCordonCommand(flags), drain.NewUncordonCommand(flags), drain.NewTaintCommand(flags), drain.NewCommand(flags))
	group("The hub",
		sandbox.NewCommand(manager), initialize.NewCommand(flags), kubeconfig.NewCommand(flags), doctor.NewCommand(flags),
		backup.NewCommand(flags), backup.NewRestoreCommand(flags), migrate.NewCommand(flags))
	root.AddCommand(versionCommand())
}
