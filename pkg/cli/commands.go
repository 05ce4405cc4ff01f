package cli

import (
	"github.com/spf13/cobra"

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
		rollout.NewCommand(flags), promote.NewCommand(flags), interpret.NewCommand())
	group("Members",
		join.NewCommand(flags), unjoin.NewCommand(flags), pause.NewCommand(flags), pause.NewResumeCommand(flags),
		drain.NewCordonCommand(flags), drain.NewUncordonCommand(flags), drain.NewTaintCommand(flags), drain.NewCommand(flags))
	group("The hub",
		sandbox.NewCommand(manager), initialize.NewCommand(flags), kubeconfig.NewCommand(flags), doctor.NewCommand(flags),
		backup.NewCommand(flags), backup.NewRestoreCommand(flags), migrate.NewCommand(flags))
	root.AddCommand(versionCommand())
}
